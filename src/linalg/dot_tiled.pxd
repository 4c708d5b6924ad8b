# Approximate dot products in float32 of TILE_ROWS rows and several models, which share each load.
# The loop is compute-bound, so it also prefetches later rows.

from libc.stdint cimport int32_t

from dataset.dataset cimport Dataset, RowScale, get_sample_index
from dataset.rows_f32 cimport get_filter_item_size, get_filter_row, get_padded_length, read_row_f32
from simd.arena cimport Arena, allocate_aligned, allocate_zeros
from simd.compiler cimport noinline_void
from simd.prefetch cimport get_prefetch_distance, prefetch_bytes
from simd.vector cimport (
    NLANES_F32, broadcast_f32, load_f32, muladd_f32, pin_register_f32, prefetch_l2,
    store_sums_x4_f32, vec_f32,
)
from tuning cimport PREFETCH_BYTES


cdef enum:
    TILE_ROWS = 4  # fixed by `store_sums_x4_f32`

cdef struct Tile:
    Py_ssize_t n_models, padded_length
    float* rows  # shape (TILE_ROWS, padded_length)
    RowScale row_scales[TILE_ROWS]
    float* dots  # shape (n_models, TILE_ROWS), before `row_scales` is applied
    const char* prefetch_addresses[TILE_ROWS]  # of later rows
    int n_pending_prefetches
    Py_ssize_t item_size  # of the values at those addresses


cdef inline int allocate_tile(
    Tile* tile, Py_ssize_t n_models, Py_ssize_t n_features, Arena* arena
) except -1 nogil:
    tile.n_models, tile.padded_length = n_models, get_padded_length(n_features)
    tile.dots = <float*>allocate_aligned(arena, TILE_ROWS * n_models * sizeof(float))
    tile.rows = <float*>allocate_zeros(arena, TILE_ROWS * tile.padded_length * sizeof(float))
    return 0


cdef inline float* get_tile_row(const Tile* tile, int tile_row) noexcept nogil:
    return tile.rows + tile_row * tile.padded_length


cdef inline noinline_void approximate_tile_dots(
    Tile* tile, Dataset* X, const float* weights, const int32_t* order, Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    """Read up to TILE_ROWS rows from position `start` on, and process them under every model.

    `weights` has shape (n_models, padded_length).
    """
    cdef Py_ssize_t model_index = 0, n_models = tile.n_models
    cdef int i
    tile.n_pending_prefetches = min(TILE_ROWS, stop - start)
    tile.item_size = get_filter_item_size(X)
    cdef Py_ssize_t row_bytes = X.n_features * tile.item_size
    cdef Py_ssize_t distance = TILE_ROWS + get_prefetch_distance(row_bytes)
    for i in range(tile.n_pending_prefetches):
        tile.row_scales[i] = read_row_f32(
            X, get_sample_index(order, start + i, stop), get_tile_row(tile, i)
        )
        tile.prefetch_addresses[i] = get_filter_row(
            X, get_sample_index(order, start + i + distance, stop)
        )
    while model_index < n_models:
        if n_models - model_index == 1:
            model_index = approximate_model_dots(tile, weights, model_index, 1)
        elif n_models - model_index in (2, 4):
            model_index = approximate_model_dots(tile, weights, model_index, 2)
        else:
            model_index = approximate_model_dots(tile, weights, model_index, 3)
    while tile.n_pending_prefetches:
        tile.n_pending_prefetches -= 1
        prefetch_bytes(
            tile.prefetch_addresses[tile.n_pending_prefetches], min(PREFETCH_BYTES, row_bytes)
        )


cdef inline Py_ssize_t approximate_model_dots(
    Tile* tile, const float* weights, Py_ssize_t first_model, int n_models
) noexcept nogil:
    """Return the index of the next model. `n_models` is constant, so sums stay in registers."""
    cdef Py_ssize_t j = 0, prefetch_stride = 0, length = tile.padded_length
    cdef const float* rows = tile.rows
    cdef const char* prefetch_address = <const char*>rows
    cdef vec_f32 sums[3][TILE_ROWS]
    cdef vec_f32 w[3]
    cdef vec_f32 x
    cdef int i, m
    weights += first_model * length
    if tile.n_pending_prefetches:
        tile.n_pending_prefetches -= 1
        prefetch_address = tile.prefetch_addresses[tile.n_pending_prefetches]
        prefetch_stride = NLANES_F32 * tile.item_size
    for m in range(n_models):
        for i in range(TILE_ROWS):
            sums[m][i] = broadcast_f32(0)
    while j < length:
        prefetch_l2(prefetch_address)
        if NLANES_F32 == 16:
            prefetch_l2(prefetch_address + prefetch_stride // 2)
        prefetch_address += prefetch_stride
        for m in range(n_models):
            w[m] = pin_register_f32(load_f32(weights + m * length + j))
        for i in range(TILE_ROWS):
            x = pin_register_f32(load_f32(rows + i * length + j))
            for m in range(n_models):
                sums[m][i] = muladd_f32(x, w[m], sums[m][i])
        j += NLANES_F32
    for m in range(n_models):
        store_sums_x4_f32(
            tile.dots + (first_model + m) * TILE_ROWS,
            sums[m][0], sums[m][1], sums[m][2], sums[m][3],
        )
    return first_model + n_models
