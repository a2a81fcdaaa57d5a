// What all kernels share. They compute on the caller's thread, and keep nothing between calls.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A view of an array. Unless a kernel says otherwise, its col_stride is 1. With no data it stands for zeros.
typedef struct {
  float *data;
  long rows, cols, row_stride, col_stride;
} Matrix;

static const Matrix ZEROS = {0};

static inline long least(long a, long b) { return a < b ? a : b; }
static inline long rounded_up(long n, long step) { return (n + step - 1) / step * step; }
static inline float *row(Matrix m, long i) { return m.data + i * m.row_stride; }
static inline Matrix transposed(Matrix m) { return (Matrix){m.data, m.cols, m.rows, m.col_stride, m.row_stride}; }

// Up to `count` of them.
static inline Matrix some_rows(Matrix m, long first, long count) {
  if (!m.data) return m;
  return (Matrix){row(m, first), least(count, m.rows - first), m.cols, m.row_stride, m.col_stride};
}

static inline Matrix some_cols(Matrix m, long first, long count) {
  return transposed(some_rows(transposed(m), first, count));
}

static inline void *allocate(long count, long size) {
  void *memory = aligned_alloc(64, rounded_up(count * size + 1, 64));
  if (!memory) {
    fputs("rnnlm: out of memory; raise --grad-accum.\n", stderr);
    abort();
  }
  return memory;
}

static inline Matrix new_matrix(long rows, long cols) {
  return (Matrix){allocate(rows * cols, sizeof(float)), rows, cols, cols, 1};
}

static inline void fill_with_zeros(Matrix m) {
  for (long i = 0; i < m.rows; i++) memset(row(m, i), 0, m.cols * sizeof(float));
}

static inline void prefetch(const float *values, long count) {
  for (long k = 0; k < count; k += 16) __builtin_prefetch(values + k);
}

static inline float dot(const float *x, const float *y, long count) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (long k = 0; k < count; k++) sum += x[k] * y[k];
  return sum;
}

// y += factor x
static inline void add_scaled(float *restrict y, const float *restrict x, float factor, long count) {
  for (long k = 0; k < count; k++) y[k] += factor * x[k];
}

// A NaN stays one, so that divergence shows.
static inline float clamped(float x, float low, float high) {
  x = low > x ? low : x;
  return high < x ? high : x;
}

// Adding this to a float below 2^22 leaves the nearest integer in the low bits of the sum.
static const float ROUNDER = 0x1.8p23f;

static inline uint32_t bits_of(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

static const float LOG2_E = 1.44269504f;

// For |x| <= 126, to 2 parts in ten million. Unlike exp2f, it lets the compiler vectorise a loop.
static inline float power_of_two(float x) {
  float shifted = x + ROUNDER, rest = x - (shifted - ROUNDER), whole_power;
  uint32_t bits = (bits_of(shifted) + 127) << 23;
  memcpy(&whole_power, &bits, sizeof bits);
  float tail = 0.0555073377f + rest * (0.00967152039f + rest * 0.00132647461f);
  return whole_power * (1 + rest * (0.693146978f + rest * (0.240222420f + rest * tail)));
}

static inline float sigmoid(float x) { return 1 / (1 + power_of_two(clamped(-LOG2_E * x, -60, 60))); }
static inline float hyperbolic_tangent(float x) { return 2 * sigmoid(2 * x) - 1; }

// Intel's processors are many times slower on denormal numbers. Up to the end of its block, this makes them 0.
#define WITHOUT_DENORMALS __attribute__((cleanup(restore_mode))) unsigned caller_mode = flush_denormals()

static inline unsigned flush_denormals(void) {
  unsigned mode = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(mode | 0x8040);
  return mode;
}

static inline void restore_mode(unsigned *mode) { __builtin_ia32_ldmxcsr(*mode); }
