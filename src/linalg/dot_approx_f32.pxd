# The approximate dot product in float32 of one dense row and one model.

from dataset.dataset cimport RowScale
from dataset.rows_f32 cimport (
    get_padded_length, get_row_scale, item_type, load_as_f32, make_row_tail_mask,
)
from simd.compiler cimport unlikely
from simd.vector cimport (
    NLANES_F32, abs_f32, broadcast_f32, compare_gt_mask_f32, load_f32, max_f32, muladd_f32,
    pin_register_f32, prefetch_l1, reduce_sum_f32, vec_f32,
)


cdef enum:
    N_ACCUMULATORS = 4  # The final reduction is written for four.


cdef inline RowScale make_unknown_row_scale() noexcept nogil:
    return RowScale(-1.0, 1.0)


cdef inline double approximate_dot_f32(
    const item_type* x,
    const float* weights,
    Py_ssize_t n_features,
    RowScale uint8_scale,
    const char* prefetch_address,
    RowScale* row_scale,  # IN, OUT
) noexcept nogil:
    """Return the dot product, set `row_scale`, and prefetch as many bytes as the row has.

    The horizontal maximum is slow. For a float32 row, the previous `row_scale` is therefore kept
    if its `max_abs` also bounds this row.
    """
    cdef Py_ssize_t j = 0, tail_start = get_padded_length(n_features) - NLANES_F32
    cdef vec_f32 values = load_as_f32(x + n_features - NLANES_F32) * make_row_tail_mask(n_features)
    cdef vec_f32 sums[N_ACCUMULATORS]
    cdef vec_f32 max_abs[2]
    cdef int v
    for v in range(N_ACCUMULATORS):
        sums[v], max_abs[v % 2] = broadcast_f32(0), abs_f32(values)
    sums[0] = values * load_f32(weights + tail_start)
    while j + N_ACCUMULATORS * NLANES_F32 <= tail_start:
        for v in range(N_ACCUMULATORS):
            if v * NLANES_F32 * sizeof(item_type) % 64 == 0:
                prefetch_l1(prefetch_address + j * sizeof(item_type))
            values = pin_register_f32(load_as_f32(x + j))
            sums[v] = muladd_f32(values, load_f32(weights + j), sums[v])
            max_abs[v % 2] = max_f32(max_abs[v % 2], abs_f32(values))
            j += NLANES_F32
    for v in range(1, N_ACCUMULATORS):
        prefetch_l1(prefetch_address + j * sizeof(item_type))
        if j == tail_start:
            break
        values = pin_register_f32(load_as_f32(x + j))
        sums[v] = muladd_f32(values, load_f32(weights + j), sums[v])
        max_abs[v % 2] = max_f32(max_abs[v % 2], abs_f32(values))
        j += NLANES_F32
    prefetch_l1(prefetch_address + (n_features + 1) * sizeof(item_type) - 1)
    max_abs[0] = max_f32(max_abs[0], max_abs[1])
    if item_type is not float or unlikely(compare_gt_mask_f32(max_abs[0], row_scale.max_abs)):
        row_scale[0] = get_row_scale(x, n_features, uint8_scale, max_abs[0])
    return reduce_sum_f32((sums[0] + sums[1]) + (sums[2] + sums[3])) * row_scale.scale
