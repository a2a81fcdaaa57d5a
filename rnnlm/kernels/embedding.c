// The word embedding: sums of its rows, and their update as in `optimizers/row_adam.py`.
#include <math.h>

#include "matrix.h"

// out = the rows of a sparse matrix that start at these `offsets`, times `dense`.
void sparse_product(const int64_t *offsets, const int64_t *columns, const float *values, Matrix dense, Matrix out) {
  for (long i = 0; i < out.rows; i++) {
    fill_with_zeros(some_rows(out, i, 1));
    for (long n = offsets[i]; n < offsets[i + 1]; n++) {
      if (n + 4 < offsets[out.rows]) prefetch(row(dense, columns[n + 4]), dense.cols);
      add_scaled(row(out, i), row(dense, columns[n]), values[n], out.cols);
    }
  }
}

// sums[rows] += factor terms
void add_to_rows(Matrix sums, const int64_t *rows, float factor, Matrix terms) {
  for (long n = 0; n < terms.rows; n++) {
    if (n + 2 < terms.rows) prefetch(row(sums, rows[n + 2]), sums.cols);
    add_scaled(row(sums, rows[n]), row(terms, n), factor, terms.cols);
  }
}

void column_squares(Matrix m, float *restrict sums) {
  WITHOUT_DENORMALS;
  memset(sums, 0, m.cols * sizeof *sums);
  for (long i = 0; i < m.rows; i++)
    for (long k = 0; k < m.cols; k++) sums[k] += row(m, i)[k] * row(m, i)[k];
}

// For some `rows` of the table. `column_factors` divide the columns' spreads out of the `gradient`, in place.
// `squares`, `last_used` and `row_rates` have an element for every row of the table.
void update_rows(Matrix table, const int64_t *rows, Matrix gradient, const float *column_factors, float *squares,
                 float *last_used, const float *row_rates, float step, float rate, float beta, float square_correction,
                 float floor, float epsilon, float decay, long first_decayed, long end_decayed) {
  WITHOUT_DENORMALS;
  for (long n = 0; n < gradient.rows; n++) {
    long i = rows[n];
    float *vector = row(table, i), *direction = row(gradient, n), idle_steps = step - last_used[i];
    if (n + 2 < gradient.rows) prefetch(row(table, rows[n + 2]), table.cols);
#pragma omp simd
    for (long k = 0; k < table.cols; k++) direction[k] *= column_factors[k];
    squares[i] = squares[i] * powf(beta, idle_steps) + (1 - beta) * dot(direction, direction, table.cols) / table.cols;
    last_used[i] = step;
    float size = rate * row_rates[i] / (sqrtf(squares[i] / square_correction + floor) + epsilon);
    if (decay) {
      float shrinkage = expf(-decay * size * idle_steps);
      for (long k = first_decayed; k < end_decayed; k++) vector[k] *= shrinkage;
    }
    add_scaled(vector, direction, -size, table.cols);
  }
}
