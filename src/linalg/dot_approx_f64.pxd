# Approximate dot products in float64, summed in vectors and therefore not from left to right.
#
# Two summation orders of n products differ by at most about `n * 2^-52 * abs_sum`, where
# `abs_sum` is the sum of the products' absolute values. docs/exactness.md has the proof.

from dataset.dataset cimport Row
from linalg.error_bounds cimport error_bound_factor
from simd.vector cimport (
    NLANES_F64, abs_f64, broadcast_f64, gather_f64, load_f64, load_partial_f64, make_tail_mask_f64,
    prefetch_l1, reduce_sum_x2_f64, vec_f64,
)


cdef struct ApproxDot:
    double value
    double abs_sum  # zero if `value` is the sequential sum, and negative if it is unknown


cdef inline ApproxDot make_exact_dot(double value) noexcept nogil:
    return ApproxDot(value, 0.0)


cdef inline ApproxDot make_unknown_dot() noexcept nogil:
    return ApproxDot(0.0, -1.0)


cdef inline double compute_relative_error(Py_ssize_t n_products) noexcept nogil:
    return n_products * 2.0 ** -52 * error_bound_factor


cdef inline double compute_error_bound(ApproxDot dot, double relative_error) noexcept nogil:
    # Doubling comes first, so that the bound is infinite if any partial sum could overflow.
    return (dot.abs_sum + dot.abs_sum) * relative_error


cdef inline Py_ssize_t count_vectors(Py_ssize_t n_features) noexcept nogil:
    return max(1, (n_features + NLANES_F64 - 1) // NLANES_F64)


cdef inline ApproxDot approximate_dense_dot(
    Row row, const double* weights, Py_ssize_t n_vectors, bint is_padded,
    const char* prefetch_address,
) noexcept nogil:
    """Process a row of `n_vectors` vectors, and prefetch as many bytes.

    `is_padded` says that `weights` is padded with zeros to that length.
    """
    cdef Py_ssize_t j = 0, tail_start = (n_vectors - 1) * NLANES_F64
    cdef Py_ssize_t tail_length = row.nnz - tail_start
    cdef vec_f64 products, next_products, tail_weights
    cdef ApproxDot dot
    if is_padded:
        tail_weights = load_f64(weights + tail_start)
    else:
        tail_weights = load_partial_f64(weights + tail_start, tail_length, 0)
    cdef vec_f64 sums = load_partial_f64(row.data + tail_start, tail_length, 0) * tail_weights
    cdef vec_f64 abs_sums = abs_f64(sums)
    while j + NLANES_F64 < tail_start:  # Adding pairs halves the dependency chains.
        prefetch_l1(prefetch_address + j * sizeof(double))
        if NLANES_F64 == 8:
            prefetch_l1(prefetch_address + j * sizeof(double) + 64)
        products = load_f64(row.data + j) * load_f64(weights + j)
        next_products = load_f64(row.data + j + NLANES_F64) * load_f64(weights + j + NLANES_F64)
        sums = sums + (products + next_products)
        abs_sums = abs_sums + (abs_f64(products) + abs_f64(next_products))
        j += 2 * NLANES_F64
    prefetch_l1(prefetch_address + j * sizeof(double))
    if j < tail_start:
        if NLANES_F64 == 8:
            prefetch_l1(prefetch_address + j * sizeof(double) + 64)
        products = load_f64(row.data + j) * load_f64(weights + j)
        sums, abs_sums = sums + products, abs_sums + abs_f64(products)
    prefetch_l1(prefetch_address + row.nnz * sizeof(double) - 1)
    reduce_sum_x2_f64(sums, abs_sums, &dot.value, &dot.abs_sum)
    return dot


cdef inline ApproxDot approximate_sparse_dot(Row row, const double* weights) noexcept nogil:
    """`row.nnz` must be at least NLANES_F64."""
    cdef Py_ssize_t k = 0, tail_start = row.nnz - NLANES_F64
    cdef vec_f64 products, sums = broadcast_f64(0.0), abs_sums = sums
    cdef ApproxDot dot
    while k < tail_start:
        products = load_f64(row.data + k) * gather_f64(weights, row.indices + k)
        sums, abs_sums = sums + products, abs_sums + abs_f64(products)
        k += NLANES_F64
    # The last vector overlaps the previous one, and masks the entries that have been added.
    products = load_f64(row.data + tail_start) * make_tail_mask_f64(row.nnz - k)
    products = products * gather_f64(weights, row.indices + tail_start)
    reduce_sum_x2_f64(sums + products, abs_sums + abs_f64(products), &dot.value, &dot.abs_sum)
    return dot


cdef inline void approximate_norms(
    const double* weights, Py_ssize_t n_features, double* sq_norm, double* l1_norm
) noexcept nogil:
    cdef vec_f64 values, square_sums = broadcast_f64(0.0), abs_sums = square_sums
    cdef Py_ssize_t v
    for v in range(count_vectors(n_features)):
        values = load_partial_f64(weights + v * NLANES_F64, n_features - v * NLANES_F64, 0)
        square_sums, abs_sums = square_sums + values * values, abs_sums + abs_f64(values)
    reduce_sum_x2_f64(square_sums, abs_sums, sq_norm, l1_norm)
