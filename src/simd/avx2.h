/* The operations of vector.pxd for AVX2 with FMA. */
#include <immintrin.h>

/* Prevents the compiler from reloading the value for each use. */
SIMD vec_f32 pin_register_f32(vec_f32 v) { __asm__("" : "+x"(v)); return v; }
SIMD unsigned compare_gt_mask_f32(vec_f32 a, float b) {
    return _mm256_movemask_ps((vec_f32)(a > b));
}
SIMD vec_f32 load_f64_as_f32(const double *p) {
    return _mm256_set_m128(_mm256_cvtpd_ps(load_f64(p + 4)), _mm256_cvtpd_ps(load_f64(p)));
}
SIMD vec_f32 load_i16_as_f32(const int16_t *p) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128((const void *)p)));
}
SIMD vec_f32 load_u8_as_f32(const uint8_t *p) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)p)));
}
SIMD void store_rounded_i16(int16_t *p, vec_f32 v) {
    __m256i n = _mm256_cvtps_epi32(v);
    __m128i low = _mm256_castsi256_si128(n), high = _mm256_extracti128_si256(n, 1);
    _mm_storeu_si128((void *)p, _mm_packs_epi32(low, high));
}
SIMD vec_f32 muladd_f32(vec_f32 a, vec_f32 b, vec_f32 c) { return _mm256_fmadd_ps(a, b, c); }
SIMD vec_f32 max_f32(vec_f32 a, vec_f32 b) {
    return (vec_f32)_mm256_max_epi32((__m256i)a, (__m256i)b);
}
SIMD float reduce_sum_f32(vec_f32 v) {
    __m128 h = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    h += _mm_movehl_ps(h, h);
    return h[0] + h[1];
}
SIMD __m128 reduce_sum_x4_f32(vec_f32 a, vec_f32 b, vec_f32 c, vec_f32 d) {
    vec_f32 v = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
    return _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
}
SIMD void store_sums_x4_f32(float *p, vec_f32 a, vec_f32 b, vec_f32 c, vec_f32 d) {
    _mm_storeu_ps(p, reduce_sum_x4_f32(a, b, c, d));
}
SIMD float reduce_max_f32(vec_f32 v) {
    v = max_f32(v, _mm256_permute2f128_ps(v, v, 1));
    v = max_f32(v, _mm256_permute_ps(v, 0x4e));
    return max_f32(v, _mm256_permute_ps(v, 0xb1))[0];
}
SIMD void reduce_sum_x2_f64(vec_f64 a, vec_f64 b, double *sum_a, double *sum_b) {
    vec_f64 v = _mm256_unpacklo_pd(a, b) + _mm256_unpackhi_pd(a, b);
    __m128d pair = _mm256_castpd256_pd128(v) + _mm256_extractf128_pd(v, 1);
    *sum_a = pair[0], *sum_b = pair[1];
}
SIMD vec_f64 gather_f64(const double *p, const int32_t *k) {
    return (vec_f64){p[k[0]], p[k[1]], p[k[2]], p[k[3]]};
}
SIMD __m256i make_head_mask(ptrdiff_t n) {
    return _mm256_cmpgt_epi64(_mm256_set1_epi64x(n), (__m256i){0, 1, 2, 3});
}
SIMD vec_f64 load_partial_f64(const double *p, ptrdiff_t n, double fill) {
    vec_f64 filler = _mm256_andnot_pd((vec_f64)make_head_mask(n), broadcast_f64(fill));
    return (vec_f64)((__m256i)_mm256_maskload_pd(p, make_head_mask(n)) | (__m256i)filler);
}
SIMD void store_partial_f64(double *p, ptrdiff_t n, vec_f64 v) {
    /* A masked store is slow on AMD. */
    for (int k = 0; k < NLANES_F64; k++) if (k < n) p[k] = v[k];
}
SIMD vec_f64 load_strided_f64(const double *p, ptrdiff_t n) {
    return (vec_f64){p[0], p[n], p[2 * n], p[3 * n]};
}
SIMD void load_strided_x2_f64(const double *p, ptrdiff_t n, vec_f64 *out) {
    vec_f64 a = _mm256_loadu2_m128d(p + 2 * n, p), b = _mm256_loadu2_m128d(p + 3 * n, p + n);
    out[0] = _mm256_unpacklo_pd(a, b), out[1] = _mm256_unpackhi_pd(a, b);
}
SIMD unsigned compare_gt_mask_f64(vec_f64 a, vec_f64 b) {
    return _mm256_movemask_pd((vec_f64)(a > b));
}
SIMD vec_f64 select_eq_f64(const int32_t *p, int32_t n, double a, double b) {
    __m128i is_equal = _mm_cmpeq_epi32(_mm_loadu_si128((const void *)p), _mm_set1_epi32(n));
    vec_f64 mask = (vec_f64)_mm256_cvtepi32_epi64(is_equal);
    return _mm256_blendv_pd(broadcast_f64(b), broadcast_f64(a), mask);
}
