# The tagger's constants that are tuned for speed or memory, each with the benchmark case that
# it serves. None of them can change a result.

cdef enum:
    # A feature also gets a dense row if nnz >= TAGGER_MIN_DENSE_NNZ and
    # n_classes <= nnz * TAGGER_DENSE_CLASSES_PER_WEIGHT + TAGGER_DENSE_EXTRA_CLASSES
    # ("tag them, second pass" and "memory over NLTK's, a tagger with 150 tags").
    TAGGER_MIN_DENSE_NNZ = 5
    TAGGER_DENSE_CLASSES_PER_WEIGHT = 3
    TAGGER_DENSE_EXTRA_CLASSES = 32

    # The cache is discarded at this many entries, which are terms and pairs of terms. A term
    # counts as one more entry for every TAGGER_CHARS_PER_CACHE_ENTRY characters
    # ("tag them, second pass").
    TAGGER_MAX_CACHE_SIZE = 1 << 17
    TAGGER_CHARS_PER_CACHE_ENTRY = 64

    # Tokens whose weights are prefetched together ("tag 259,000 tokens, first pass").
    TAGGER_BATCH_SIZE = 16
