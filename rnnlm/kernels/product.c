#include "product.h"

#include <immintrin.h>

#ifdef __AVX512VNNI__
enum { LANES = 16 };
#else
enum { LANES = 8 };
#endif
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4)));

enum {
  TILE_ROWS = LANES / 2,  // A tile of the result stays in half of the registers.
  TILE_COLS = 2 * LANES,
  ROWS_AT_ONCE = 192,
  BYTES_IN_CACHE = 160 << 10,  // of the right factor, in the second-level cache
  MOST_DEPTH_ALONG = 1024,
  MOST_DEPTH_ACROSS = 256,
};

static const float LENGTH = 32700;
static const float LEAST_SQUARED_LENGTH = 1e-30f;  // Below it, squares underflow and the length is not known.

// In each lane, sums + a[0] b[0] + a[1] b[1].
static inline Ints add_pair_products(Ints sums, Ints a, Ints b) {
#if defined(__AVX512VNNI__)
  sums = (Ints)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
#elif defined(__AVXVNNI__)
  sums = (Ints)_mm256_dpwssd_avx_epi32((__m256i)sums, (__m256i)a, (__m256i)b);
#else
  sums += (Ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#endif
  __asm__("" : "+v"(sums));  // Otherwise compilers regroup the additions, and run out of registers.
  return sums;
}

static inline float unit_of(float squared_length) {
  return __builtin_sqrtf(LEAST_SQUARED_LENGTH > squared_length ? LEAST_SQUARED_LENGTH : squared_length) / LENGTH;
}

static inline int32_t pair_of(float first, float second, float scale) {
  return (bits_of(first * scale + ROUNDER) & 0xffff) | bits_of(second * scale + ROUNDER) << 16;
}

// For lines whose elements are adjacent in memory.
static void round_along(Matrix lines, Rounded out) {
  int32_t *spare = out.width == 1 ? NULL : allocate(out.num_pairs, sizeof *spare);
  for (long i = 0; i < lines.rows; i++) {
    const float *line = row(lines, i);
    if (i + 1 < lines.rows) prefetch(row(lines, i + 1), lines.cols);
    out.units[i] = unit_of(dot(line, line, lines.cols));
    float scale = 1 / out.units[i];
    int32_t *place = out.pairs + i / out.width * out.width * out.num_pairs + i % out.width;
    int32_t *restrict pairs = spare ? spare : place;
    for (long k = 0; k < lines.cols / 2; k++) pairs[k] = pair_of(line[2 * k], line[2 * k + 1], scale);
    if (lines.cols % 2) pairs[lines.cols / 2] = pair_of(line[lines.cols - 1], 0, scale);
    if (spare)
      for (long k = 0; k < out.num_pairs; k++) place[k * out.width] = spare[k];
  }
  free(spare);
}

static inline void round_pairs(const float *first, const float *second, const float *scales, long count, int32_t *out) {
#pragma omp simd
  for (long j = 0; j < count; j++) out[j] = pair_of(first[j], second[j], scales[j]);
}

// For lines that are the columns of `m`.
static void round_across(Matrix m, Rounded out) {
  float *restrict scales = allocate(2 * m.cols, sizeof *scales), *zeros = scales + m.cols;
  memset(scales, 0, 2 * m.cols * sizeof *scales);
  for (long k = 0; k < m.rows; k += 2) {
    const float *first = row(m, k), *second = k + 1 < m.rows ? row(m, k + 1) : zeros;
    // The processor does not foresee short rows that lie far apart.
    for (long ahead = k + 6; ahead < least(k + 8, m.rows); ahead++) prefetch(row(m, ahead), m.cols);
#pragma omp simd
    for (long j = 0; j < m.cols; j++) scales[j] += first[j] * first[j] + second[j] * second[j];
  }
  for (long j = 0; j < m.cols; j++) {
    out.units[j] = unit_of(scales[j]);
    scales[j] = 1 / out.units[j];
  }
  long whole_panels = m.cols / TILE_COLS * TILE_COLS;
  for (long k = 0; k < m.rows; k += 2) {
    const float *first = row(m, k), *second = k + 1 < m.rows ? row(m, k + 1) : zeros;
    int32_t *place = out.pairs + k / 2 * TILE_COLS;
    for (long j = 0; j < whole_panels; j += TILE_COLS)
      round_pairs(first + j, second + j, scales + j, TILE_COLS, place + j * out.num_pairs);
    long j = whole_panels;
    round_pairs(first + j, second + j, scales + j, m.cols - j, place + j * out.num_pairs);
  }
  free(scales);
}

// The rows of `lines`, and then zeros up to a whole number of tiles and panels.
static Rounded rounded(Matrix lines, long width) {
  long num_pairs = (lines.cols + 1) / 2, step = width == 1 ? TILE_ROWS : width;
  long num_lines = rounded_up(lines.rows, step), full = lines.rows / step * step;
  Rounded out = {allocate(num_lines * num_pairs, 4), allocate(num_lines, 4), num_pairs, width};
  memset(out.pairs + full * num_pairs, 0, (num_lines - full) * num_pairs * 4);
  memset(out.units, 0, num_lines * 4);
  if (lines.col_stride == 1)
    round_along(lines, out);
  else
    round_across(transposed(lines), out);
  return out;
}

Rounded rounded_right(Matrix right) { return rounded(transposed(right), TILE_COLS); }

static Rounded rounded_left(Matrix left) { return rounded(left, left.col_stride == 1 ? 1 : TILE_COLS); }

// A view that begins with a panel.
static Rounded from_line(Rounded all, long first) {
  return (Rounded){all.pairs + first * all.num_pairs, all.units + first, all.num_pairs, all.width};
}

void free_rounded(Rounded factor) {
  free(factor.pairs);
  free(factor.units);
}

// A whole tile, from the lines with these numbers on. `start` and `out` point to its first element.
static __attribute__((noinline)) void multiply_tile(const Rounded *left, long first_row, const Rounded *right,
                                                    long first_col, const float *start, long start_stride, float *out,
                                                    long out_stride) {
  long num_pairs = left->num_pairs, width = left->width, line_stride = width == 1 ? num_pairs : 1;
  long in_panel = first_row & (width - 1);
  const int32_t *a = left->pairs + (first_row - in_panel) * num_pairs + in_panel;
  const Ints *b = (const Ints *)(right->pairs + first_col * num_pairs);
  Ints sums[TILE_ROWS][2] = {0};
#pragma GCC unroll 4
  for (long k = 0; k < num_pairs; k++, a += width, b += 2) {
#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++) {
      Ints pair = (Ints){0} + a[i * line_stride];
      sums[i][0] = add_pair_products(sums[i][0], pair, b[0]);
      sums[i][1] = add_pair_products(sums[i][1], pair, b[1]);
    }
  }
#pragma GCC unroll 16
  for (int n = 0; n < 2 * TILE_ROWS; n++) {
    int i = n / 2, j = n % 2;
    Floats units = left->units[first_row + i] * ((const Floats *)(right->units + first_col))[j];
    Floats values = __builtin_convertvector(sums[i][j], Floats) * units;
    if (start) values += ((const Floats *)(start + i * start_stride))[j];
    ((Floats *)(out + i * out_stride))[j] = values;
  }
}

// A tile that reaches over the edge of `out`.
static void multiply_edge(const Rounded *left, long first_row, const Rounded *right, long first_col, Matrix start,
                          Matrix out) {
  float tile[TILE_ROWS][TILE_COLS];
  multiply_tile(left, first_row, right, first_col, NULL, 0, tile[0], TILE_COLS);
  long num_cols = least(TILE_COLS, out.cols - first_col);
  for (long i = 0; i < least(TILE_ROWS, out.rows - first_row); i++) {
    if (start.data) add_scaled(tile[i], row(start, first_row + i) + first_col, 1, num_cols);
    memcpy(row(out, first_row + i) + first_col, tile[i], num_cols * sizeof(float));
  }
}

static void multiply(Rounded left, Rounded right, Matrix start, Matrix out) {
  long cols_at_once = rounded_up(BYTES_IN_CACHE / (4 * right.num_pairs + 1) + 1, TILE_COLS);
  for (long first_col = 0; first_col < out.cols; first_col += cols_at_once)
    for (long i = 0; i < out.rows; i += TILE_ROWS)
      for (long j = first_col; j < least(first_col + cols_at_once, out.cols); j += TILE_COLS)
        if (i + TILE_ROWS <= out.rows && j + TILE_COLS <= out.cols)
          multiply_tile(&left, i, &right, j, start.data ? row(start, i) + j : NULL, start.row_stride, row(out, i) + j,
                        out.row_stride);
        else
          multiply_edge(&left, i, &right, j, start, out);
}

void product_with_rounded(Matrix left, Rounded right, Matrix start, Matrix out) {
  for (long i = 0; i < left.rows; i += ROWS_AT_ONCE) {
    Rounded some = rounded_left(some_rows(left, i, ROWS_AT_ONCE));
    multiply(some, right, some_rows(start, i, ROWS_AT_ONCE), some_rows(out, i, ROWS_AT_ONCE));
    free_rounded(some);
  }
}

void product(Matrix left, Matrix right, Matrix start, Matrix out) {
  WITHOUT_DENORMALS;
  // Long lines are taken in pieces, which fit the caches and are rounded more finely.
  long most = left.col_stride == 1 ? MOST_DEPTH_ALONG : MOST_DEPTH_ACROSS;
  long num_blocks = left.cols / most + 1, depth = rounded_up(left.cols / num_blocks + 1, 2);
  long k = 0;
  do {
    Rounded some = rounded_right(some_rows(right, k, depth));
    product_with_rounded(some_cols(left, k, depth), some, k ? out : start, out);
    free_rounded(some);
  } while ((k += depth) < left.cols);
}

void symmetric_product(Matrix left, Matrix right, Matrix out) {
  Rounded whole_left = rounded_left(left), whole_right = rounded_right(right);
  for (long i = 0; i < out.rows; i += TILE_COLS) {
    Matrix from_diagonal = some_cols(some_rows(out, i, TILE_COLS), i, out.cols);
    multiply(from_line(whole_left, i), from_line(whole_right, i), ZEROS, from_diagonal);
    for (long j = i + 1; j < out.rows; j++)
      for (long k = i; k < least(j, i + TILE_COLS); k++) row(out, j)[k] = row(out, k)[j];
  }
  free_rounded(whole_left);
  free_rounded(whole_right);
}
