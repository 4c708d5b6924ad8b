/* Vector types and single operations on them, which Cython cannot express.
   vector.pxd documents each. All loops are written in Cython, for any vector length. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, N_REGISTERS = 32 };
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32, N_REGISTERS = 16 };
#else /* SSE2 or NEON */
enum { VECTOR_BYTES = 16, N_REGISTERS = 16 };
#endif
enum { NLANES_F32 = VECTOR_BYTES / 4, NLANES_F64 = VECTOR_BYTES / 8 };

#define VECTOR(type, lanes) type __attribute__((vector_size(lanes * sizeof(type))))
#define SIMD static inline __attribute__((always_inline))
typedef VECTOR(float, NLANES_F32) vec_f32;
typedef VECTOR(int32_t, NLANES_F32) vec_i32;
typedef VECTOR(double, NLANES_F64) vec_f64;

SIMD vec_f64 load_f64(const double *p) { vec_f64 v; memcpy(&v, p, sizeof v); return v; }
SIMD vec_f32 load_f32(const float *p) { vec_f32 v; memcpy(&v, p, sizeof v); return v; }
SIMD void store_f64(double *p, vec_f64 v) { memcpy(p, &v, sizeof v); }
SIMD void store_f32(float *p, vec_f32 v) { memcpy(p, &v, sizeof v); }
SIMD vec_f64 broadcast_f64(double x) { return x - (vec_f64){0}; }
SIMD double extract_lane_f64(vec_f64 v, int n) { return v[n]; }
SIMD vec_f32 broadcast_f32(float x) { return x - (vec_f32){0}; }
SIMD vec_f32 abs_f32(vec_f32 v) { return (vec_f32)((vec_i32)v & INT32_MAX); }
SIMD vec_f64 abs_f64(vec_f64 v) { return (vec_f64)((vec_i32)v & ~(vec_i32)broadcast_f64(-0.0)); }
SIMD vec_f64 select_le_f64(vec_f64 a, vec_f64 b, vec_f64 c) {
    return (vec_f64)((__typeof__(a <= b))c & (a <= b));
}

/* Ones in the last n lanes, and zeros before them. */
static const float TAIL_MASKS_F32[32] = {[16 ... 31] = 1};
static const double TAIL_MASKS_F64[16] = {[8 ... 15] = 1};
SIMD vec_f64 make_tail_mask_f64(ptrdiff_t n) {
    return load_f64(TAIL_MASKS_F64 + 8 - NLANES_F64 + n);
}
SIMD vec_f32 make_tail_mask_f32(ptrdiff_t n) {
    return load_f32(TAIL_MASKS_F32 + 16 - NLANES_F32 + n);
}

/* Without the empty statement, GCC deletes a function that only prefetches. */
SIMD void prefetch_l1(const void *p) { __builtin_prefetch(p); __asm__ volatile(""); }
SIMD void prefetch_l2(const void *p) { __builtin_prefetch(p, 0, 2); __asm__ volatile(""); }

#if defined(__AVX512F__)
#include "avx512.h"
#elif defined(__AVX2__)
#include "avx2.h"
#else
#include "portable.h"
#endif

SIMD int has_nan_f64(vec_f64 v) {
    return compare_gt_mask_f64(broadcast_f64(1), abs_f64(v)) != (1 << NLANES_F64) - 1;
}
