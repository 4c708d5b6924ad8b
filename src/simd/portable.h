/* The operations of vector.pxd on 16-byte vectors, for any CPU. */
#define pin_register_f32(v) (v)
SIMD vec_f32 load_f64_as_f32(const double *p) {
    VECTOR(double, 4) v;
    memcpy(&v, p, sizeof v);
    return __builtin_convertvector(v, vec_f32);
}
/* GCC widens integers one by one, unless they are repeated to fill a lane and shifted. */
SIMD vec_f32 load_i16_as_f32(const int16_t *p) {
    int64_t n;
    memcpy(&n, p, sizeof n);
    VECTOR(int16_t, 8) v = (VECTOR(int16_t, 8))(VECTOR(int64_t, 2)){n};
    v = (VECTOR(int16_t, 8)){v[0], v[0], v[1], v[1], v[2], v[2], v[3], v[3]};
    return __builtin_convertvector((vec_i32)v >> 16, vec_f32);
}
SIMD vec_f32 load_u8_as_f32(const uint8_t *p) {
    return __builtin_convertvector((vec_i32){p[0], p[1], p[2], p[3]}, vec_f32);
}
SIMD void store_rounded_i16(int16_t *p, vec_f32 v) {
    /* Adding 1.5 * 2^23 leaves the rounded value in the low bits. */
    typedef VECTOR(int16_t, NLANES_F32) vec_i16;
    vec_i16 n = __builtin_convertvector((vec_i32)(v + 0x1.8p23f), vec_i16);
    memcpy(p, &n, sizeof n);
}
SIMD vec_f32 muladd_f32(vec_f32 a, vec_f32 b, vec_f32 c) { return a * b + c; }
#define SELECT(test, a, b) (((vec_i32)(test) & (vec_i32)(a)) | (~(vec_i32)(test) & (vec_i32)(b)))
SIMD vec_f32 max_f32(vec_f32 a, vec_f32 b) {
    return (vec_f32)SELECT((vec_i32)a > (vec_i32)b, a, b);
}
SIMD unsigned compare_gt_mask_f32(vec_f32 a, float b) {
    vec_i32 bits = (a > b) & (vec_i32){1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
}
SIMD float reduce_sum_f32(vec_f32 v) { return (v[0] + v[2]) + (v[1] + v[3]); }
SIMD void store_sums_x4_f32(float *p, vec_f32 a, vec_f32 b, vec_f32 c, vec_f32 d) {
    vec_f32 sums = {reduce_sum_f32(a), reduce_sum_f32(b), reduce_sum_f32(c), reduce_sum_f32(d)};
    store_f32(p, sums);
}
SIMD float reduce_max_f32(vec_f32 v) {
    v = max_f32(v, (vec_f32){v[2], v[3], v[0], v[1]});
    return max_f32(v, (vec_f32){v[1], v[0], v[3], v[2]})[0];
}
SIMD void reduce_sum_x2_f64(vec_f64 a, vec_f64 b, double *sum_a, double *sum_b) {
    *sum_a = a[0] + a[1], *sum_b = b[0] + b[1];
}
SIMD vec_f64 gather_f64(const double *p, const int32_t *k) { return (vec_f64){p[k[0]], p[k[1]]}; }
SIMD vec_f64 load_partial_f64(const double *p, ptrdiff_t n, double fill) {
    return (vec_f64){n > 0 ? p[0] : fill, n > 1 ? p[1] : fill};
}
SIMD void store_partial_f64(double *p, ptrdiff_t n, vec_f64 v) {
    if (n > 1) store_f64(p, v); else p[0] = v[0];
}
SIMD vec_f64 load_strided_f64(const double *p, ptrdiff_t n) { return (vec_f64){p[0], p[n]}; }
SIMD void load_strided_x2_f64(const double *p, ptrdiff_t n, vec_f64 *out) {
    out[0] = load_strided_f64(p, n), out[1] = load_strided_f64(p + 1, n);
}
SIMD unsigned compare_gt_mask_f64(vec_f64 a, vec_f64 b) {
    return (a[0] > b[0]) | (a[1] > b[1]) << 1;
}
SIMD vec_f64 select_eq_f64(const int32_t *p, int32_t n, double a, double b) {
    const double choices[2] = {b, a};
    return (vec_f64){choices[p[0] == n], choices[p[1] == n]};
}
