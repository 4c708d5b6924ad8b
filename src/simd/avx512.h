/* The operations of vector.pxd for AVX-512 F, DQ, BW and VL. */
#include <immintrin.h>

SIMD vec_f32 pin_register_f32(vec_f32 v) { __asm__("" : "+v"(v)); return v; }
SIMD vec_f32 muladd_f32(vec_f32 a, vec_f32 b, vec_f32 c) { return _mm512_fmadd_ps(a, b, c); }
SIMD vec_f32 max_f32(vec_f32 a, vec_f32 b) {
    return (vec_f32)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

SIMD vec_f32 load_f64_as_f32(const double *p) {
    vec_f32 low = _mm512_castps256_ps512(_mm512_cvtpd_ps(load_f64(p)));
    return _mm512_insertf32x8(low, _mm512_cvtpd_ps(load_f64(p + 8)), 1);
}
SIMD vec_f32 load_i16_as_f32(const int16_t *p) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_loadu_si256((const void *)p)));
}
SIMD vec_f32 load_u8_as_f32(const uint8_t *p) {
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)p)));
}
SIMD void store_rounded_i16(int16_t *p, vec_f32 v) {
    _mm256_storeu_si256((void *)p, _mm512_cvtsepi32_epi16(_mm512_cvtps_epi32(v)));
}
SIMD __mmask8 make_head_mask(ptrdiff_t n) { return n < NLANES_F64 ? (1 << n) - 1 : 255; }
SIMD vec_f64 load_partial_f64(const double *p, ptrdiff_t n, double fill) {
    return _mm512_mask_loadu_pd(broadcast_f64(fill), make_head_mask(n), p);
}
SIMD void store_partial_f64(double *p, ptrdiff_t n, vec_f64 v) {
    _mm512_mask_storeu_pd(p, make_head_mask(n), v);
}

SIMD __m256 add_halves_f32(vec_f32 v) {
    return _mm512_castps512_ps256(v) + _mm512_extractf32x8_ps(v, 1);
}
SIMD float reduce_sum_f32(vec_f32 v) { return _mm512_reduce_add_ps(v); }
SIMD float reduce_max_f32(vec_f32 v) {
    return _mm_cvtss_f32((__m128)_mm_cvtsi32_si128(_mm512_reduce_max_epi32((__m512i)v)));
}
/* Each half of the result holds a partial sum of each of the four vectors. */
SIMD __m256 reduce_halves_x4_f32(vec_f32 a, vec_f32 b, vec_f32 c, vec_f32 d) {
    vec_f64 ab = (vec_f64)(_mm512_unpacklo_ps(a, b) + _mm512_unpackhi_ps(a, b));
    vec_f64 cd = (vec_f64)(_mm512_unpacklo_ps(c, d) + _mm512_unpackhi_ps(c, d));
    vec_f32 sums = (vec_f32)_mm512_unpacklo_pd(ab, cd) + (vec_f32)_mm512_unpackhi_pd(ab, cd);
    return add_halves_f32(sums);
}
SIMD void store_sums_x4_f32(float *p, vec_f32 a, vec_f32 b, vec_f32 c, vec_f32 d) {
    __m256 v = reduce_halves_x4_f32(a, b, c, d);
    _mm_storeu_ps(p, _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1));
}
SIMD void reduce_sum_x2_f64(vec_f64 a, vec_f64 b, double *sum_a, double *sum_b) {
    vec_f64 v = _mm512_unpacklo_pd(a, b) + _mm512_unpackhi_pd(a, b);
    __m256d half = _mm512_castpd512_pd256(v) + _mm512_extractf64x4_pd(v, 1);
    __m128d pair = _mm256_castpd256_pd128(half) + _mm256_extractf128_pd(half, 1);
    *sum_a = pair[0], *sum_b = pair[1];
}
SIMD vec_f64 gather_f64(const double *p, const int32_t *k) {
    return (vec_f64){p[k[0]], p[k[1]], p[k[2]], p[k[3]], p[k[4]], p[k[5]], p[k[6]], p[k[7]]};
}

SIMD vec_f64 load_strided_f64(const double *p, ptrdiff_t n) {
    return (vec_f64){p[0], p[n], p[2 * n], p[3 * n], p[4 * n], p[5 * n], p[6 * n], p[7 * n]};
}
SIMD vec_f64 load_strided_pairs_f64(const double *p, ptrdiff_t n) {
    vec_f64 low = _mm512_castpd256_pd512(_mm256_loadu2_m128d(p + n, p));
    return _mm512_insertf64x4(low, _mm256_loadu2_m128d(p + 3 * n, p + 2 * n), 1);
}
SIMD void load_strided_x2_f64(const double *p, ptrdiff_t n, vec_f64 *out) {
    vec_f64 a = load_strided_pairs_f64(p, 2 * n), b = load_strided_pairs_f64(p + n, 2 * n);
    out[0] = _mm512_unpacklo_pd(a, b), out[1] = _mm512_unpackhi_pd(a, b);
}

/* GCC would combine masks in their own registers, with slow moves in and out. */
SIMD unsigned move_mask_to_integer(unsigned mask) { __asm__("" : "+r"(mask)); return mask; }
SIMD unsigned compare_gt_mask_f64(vec_f64 a, vec_f64 b) {
    return move_mask_to_integer(_mm512_cmp_pd_mask(a, b, _CMP_GT_OQ));
}
SIMD unsigned compare_gt_mask_f32(vec_f32 a, float b) {
    return _mm512_cmp_ps_mask(a, broadcast_f32(b), _CMP_GT_OQ);
}
SIMD vec_f64 select_eq_f64(const int32_t *p, int32_t n, double a, double b) {
    __m256i keys = _mm256_loadu_si256((const void *)p);
    __mmask8 is_equal = _mm256_cmpeq_epi32_mask(keys, _mm256_set1_epi32(n));
    return _mm512_mask_blend_pd(is_equal, broadcast_f64(b), broadcast_f64(a));
}
