# Single operations on SIMD vectors. simd.h selects the vector length for the dispatch target.

from libc.stdint cimport int16_t, int32_t, uint8_t, uint64_t


cdef extern from "simd/simd.h" nogil:
    # Declared as scalars, so that Cython passes + - * through to the C compiler.
    ctypedef float vec_f32
    ctypedef double vec_f64
    enum:
        NLANES_F32
        NLANES_F64
        N_REGISTERS  # vector registers of the CPU

    vec_f64 load_f64(const double*)
    vec_f64 load_partial_f64(const double*, Py_ssize_t n_lanes, double fill)
    void store_f64(double*, vec_f64)
    void store_partial_f64(double*, Py_ssize_t n_lanes, vec_f64)
    vec_f64 broadcast_f64(double)
    double extract_lane_f64(vec_f64, int)
    bint has_nan_f64(vec_f64)  # Each lane must be zero or NaN.
    vec_f64 abs_f64(vec_f64)
    void reduce_sum_x2_f64(vec_f64 a, vec_f64 b, double* sum_a, double* sum_b)
    vec_f64 gather_f64(const double*, const int32_t* indices)
    vec_f64 make_tail_mask_f64(Py_ssize_t n_lanes)  # 1 in the last `n_lanes` lanes, else 0
    # Load one column, or two adjacent columns, of NLANES_F64 rows.
    vec_f64 load_strided_f64(const double*, Py_ssize_t row_stride)
    void load_strided_x2_f64(const double*, Py_ssize_t row_stride, vec_f64* out)

    vec_f32 load_f32(const float*)
    vec_f32 load_f64_as_f32(const double*)
    vec_f32 load_i16_as_f32(const int16_t*)
    vec_f32 load_u8_as_f32(const uint8_t*)
    void store_f32(float*, vec_f32)
    void store_rounded_i16(int16_t*, vec_f32)
    vec_f32 broadcast_f32(float)
    vec_f32 make_tail_mask_f32(Py_ssize_t n_lanes)  # 1 in the last `n_lanes` lanes, else 0
    vec_f32 muladd_f32(vec_f32, vec_f32, vec_f32)
    vec_f32 pin_register_f32(vec_f32)
    vec_f32 abs_f32(vec_f32)
    # These two compare absolute values by their bit patterns, so NaN is the maximum.
    vec_f32 max_f32(vec_f32, vec_f32)
    float reduce_max_f32(vec_f32)
    float reduce_sum_f32(vec_f32)
    void store_sums_x4_f32(float*, vec_f32, vec_f32, vec_f32, vec_f32)

    # These return one bit for each lane.
    unsigned compare_gt_mask_f64(vec_f64, vec_f64)
    unsigned compare_gt_mask_f32(vec_f32, float)

    vec_f64 select_le_f64(vec_f64 a, vec_f64 b, vec_f64 c)  # c where a <= b, else 0
    vec_f64 select_eq_f64(const int32_t* keys, int32_t key, double if_equal, double otherwise)

    bint isunordered "__builtin_isunordered"(double, double)
    int count_trailing_zeros "__builtin_ctzll"(uint64_t)
    int count_set_bits "__builtin_popcountll"(uint64_t)
    void prefetch_l1(const void*)
    void prefetch_l2(const void*)
