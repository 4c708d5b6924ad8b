# The backend's constants that are tuned for speed, each with the benchmark case that it serves.
# Within the limits stated here, none can change a result. The tagger has its own file.

from simd.vector cimport N_REGISTERS


cdef enum:
    # Rows with fewer features are not approximated in float32 ("50,000 x 10, 10 classes").
    # It must be at least NLANES_F32.
    MIN_F32_FEATURES = 24
    # Up to this many features, one model scores a batch of rows at once ("1,000,000 x 8, noisy").
    MAX_BATCHED_FEATURES = 8
    # With fewer features, losses and norms are summed sequentially ("scaled breast cancer, l2").
    MIN_APPROX_FEATURES = 16
    # CSR rows with this many entries on average are summed in vectors ("movie reviews").
    MIN_APPROX_ROW_NNZ = 32
    # Fewer samples do not amortize a float32 copy of the weights ("one row of 784").
    MIN_F32_SAMPLES = 8
    # If more than one score in this many falls back to the sequential sum, a more precise solver
    # takes over ("unscaled columns", "a timestamp column").
    MIN_SCORES_PER_FALLBACK = 4

    # Quantization. Smaller datasets stay in the cache ("2,000 x 100" and "digits"), rows with
    # fewer features save less than their updates cost ("400,000 x 30, noisy"), and fewer passes
    # do not amortize the copy ("100,000 x 100, 1 epoch"). Shuffled rows are slower to read, so
    # their limits are lower.
    MIN_QUANTIZE_BYTES = 1 << 22
    MIN_SHUFFLED_QUANTIZE_BYTES = 1 << 19
    MIN_QUANTIZE_FEATURES = 48
    MIN_QUANTIZE_PASSES = 4
    MAX_QUANTIZED_MEGABYTES = 2048

    # Safe screening ("1,000,000 x 8, clean, 50 epochs"). It starts when an epoch's mistakes,
    # times the square root of n_features, are fewer than one for this many samples.
    SCREENING_SAMPLES_PER_MISTAKE = 40
    MIN_SCREENING_SAMPLES = 4096
    MIN_SCREENING_EPOCHS = 4  # that remain
    SCREENING_PREFETCH_ROWS = 256  # the distance at which unscreened rows are prefetched

    # About the bytes that memory delivers within its own latency ("fit, 200,000 x 20 floats").
    PREFETCH_BYTES = 2048
    # The prefetch distance for rows that are read sequentially ("100,000 x 100, float32").
    STREAM_PREFETCH_BYTES = 8192
    # Rows are cast in blocks of this size, which fit the L1 cache ("1,000,000 x 4, float32").
    BLOCK_BYTES = 1 << 14
    # From this many weights on, those that a CSR row needs are prefetched ("WordNet").
    MIN_PREFETCHED_WEIGHTS = 1 << 17
    # The prefetch distance for shuffled rows ("WordNet").
    PREFETCH_ROWS = 12
    # The entries of a CSR row that are prefetched ("WordNet"), and the entries for which the
    # weights of several models are ("WordNet, averaged and joint").
    PREFETCH_NNZ = 24
    MAX_PREFETCHED_COLUMNS = 64
    # Epochs times subproblems that a trainer reports in one call ("XOR, 10^6 epochs").
    MAX_EPOCH_RECORDS = 256
    # A single row with up to this many features is copied to the stack ("predict on one list
    # of two").
    MAX_STACK_FEATURES = 64
    # The minimum size of an arena's block. Below 1 KB, malloc serves it from a thread-local
    # cache ("online step").
    ARENA_BLOCK_BYTES = 896
    # Lists with more numbers than this are copied into an array ("AND gate from lists").
    MAX_ARENA_NUMBERS = 4096
    # Less work is done without releasing the GIL ("AND gate from lists").
    MAX_WORK_WITH_GIL = 1024
    # Multiplications between two checks for pending signals ("ms from Ctrl-C").
    CHUNK_WORK = 1 << 21
    # Very wide rows get longer chunks, to amortize each chunk's pass over the weights
    # ("1,000 x 20,000").
    MIN_CHUNK_SAMPLES = 256

    # Vectors of rows that `binary_batched` scores at once. After a mistake, the remaining scores
    # are discarded ("1,000,000 x 2, noisy"). The batch must fit a 32-bit mask.
    BATCH_VECTORS = 2
    # Vectors of classes that `multiclass_low_dim` trains together ("50,000 x 10, 10 classes").
    # It must be 2.
    CLASS_VECTORS = 2
    # Rows that are transposed at a time ("10,000 x 4"). It must be at least a batch.
    TRANSPOSE_ROWS = 256
    # Models whose sums fit the registers together ("decision_function, 300 classes").
    # It must be at least 3.
    MODELS_PER_PASS = N_REGISTERS // 5
    # Updates that the float64 weights may lag behind ("100,000 x 100, noisy"). The error bound
    # of the float32 filter grows with it.
    MAX_PENDING = 64
    # Scores that a prediction buffers at a time ("predict_many, 1,000,000 x 4").
    SCORE_BUFFER_SIZE = 1024
