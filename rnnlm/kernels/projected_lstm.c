// Kaldi's `fast-lstmp-layer`, as in `model/nnet3/projected_lstm.py`. Matrices are laid out as in `lstm.c`. P is the
// projection's dimension, and its first R values are fed back. They and the cell are multiplied by `scale` on the way.
#include <math.h>

#include "product.h"

// The gates' inputs [4C] become their values.
static void open_gates(float *gates, Matrix peepholes, const float *previous_c, float scale, float *c, float *m) {
  long dim = peepholes.cols;
  const float *to_i = row(peepholes, 0), *to_f = row(peepholes, 1), *to_o = row(peepholes, 2);
  float *i = gates, *f = i + dim, *g = f + dim, *o = g + dim;
#pragma omp simd
  for (long k = 0; k < dim; k++) {
    float past_c = scale * previous_c[k];
    i[k] = sigmoid(i[k] + to_i[k] * past_c);
    f[k] = sigmoid(f[k] + to_f[k] * past_c);
    g[k] = hyperbolic_tangent(g[k]);
    c[k] = f[k] * past_c + i[k] * g[k];
  }
#pragma omp simd
  for (long k = 0; k < dim; k++) {
    o[k] = sigmoid(o[k] + to_o[k] * c[k]);
    m[k] = o[k] * hyperbolic_tangent(c[k]);
  }
}

// `inputs` [T B, X + R] come with x, and get what is fed back. `cells` [(T + 1) B, C], `gates` [T B, 4C], `m` [T B, C]
// and `outputs` [T B, P] are filled in. `weights` are [4C, X + R], `peepholes` [3, C] and `projection` [P, C].
void projected_lstm_forward(Matrix weights, Matrix peepholes, Matrix projection, long recurrent_dim, float scale,
                            Matrix cells, Matrix gates, float *bias, float *projection_bias, Matrix inputs, Matrix m,
                            Matrix outputs) {
  WITHOUT_DENORMALS;
  long num_rows = cells.rows - m.rows;
  Matrix past_r = some_cols(inputs, inputs.cols - recurrent_dim, recurrent_dim);
  Matrix biases = {bias, num_rows, gates.cols, 0, 1};
  Matrix projection_biases = {projection_bias, num_rows, outputs.cols, 0, 1};
  fill_with_zeros(past_r);
  fill_with_zeros(some_rows(cells, 0, num_rows));
  Rounded to_gates = rounded_right(transposed(weights)), to_outputs = rounded_right(transposed(projection));
  for (long first = 0; first < m.rows; first += num_rows) {
    product_with_rounded(some_rows(inputs, first, num_rows), to_gates, biases, some_rows(gates, first, num_rows));
    for (long n = first; n < first + num_rows; n++)
      open_gates(row(gates, n), peepholes, row(cells, n), scale, row(cells, n + num_rows), row(m, n));
    product_with_rounded(some_rows(m, first, num_rows), to_outputs, projection_biases,
                         some_rows(outputs, first, num_rows));
    for (long n = first; n < least(first + num_rows, m.rows - num_rows); n++)
      add_scaled(row(past_r, n + num_rows), row(outputs, n), scale, recurrent_dim);
  }
  free_rounded(to_gates);
  free_rounded(to_outputs);
}

// The gates' values become the gradients of their inputs. `d_c` counts `factor` times, and becomes that of the past c.
static void through_gates(float *gates, Matrix peepholes, const float *previous_c, float scale, const float *c,
                          const float *d_m, float *d_c, float factor, Matrix d_peepholes) {
  long dim = peepholes.cols;
  const float *to_i = row(peepholes, 0), *to_f = row(peepholes, 1), *to_o = row(peepholes, 2);
  float *d_to_i = row(d_peepholes, 0), *d_to_f = row(d_peepholes, 1), *d_to_o = row(d_peepholes, 2);
#pragma omp simd
  for (long k = 0; k < dim; k++) {
    float i = gates[k], f = gates[dim + k], g = gates[2 * dim + k], o = gates[3 * dim + k];
    float past_c = scale * previous_c[k], tanh_c = hyperbolic_tangent(c[k]), d_o = d_m[k] * tanh_c * o * (1 - o);
    float whole_d_c = factor * d_c[k] + d_m[k] * o * (1 - tanh_c * tanh_c) + d_o * to_o[k];
    float d_i = whole_d_c * g * i * (1 - i), d_f = whole_d_c * past_c * f * (1 - f);
    gates[k] = d_i;
    gates[dim + k] = d_f;
    gates[2 * dim + k] = whole_d_c * i * (1 - g * g);
    gates[3 * dim + k] = d_o;
    d_to_i[k] += d_i * past_c;
    d_to_f[k] += d_f * past_c;
    d_to_o[k] += d_o * c[k];
    d_c[k] = whole_d_c * f + d_i * to_i[k] + d_f * to_f[k];
  }
}

// `d_outputs` gains what comes round the loop, and `gates` become the gradients of their inputs. `d_inputs` and
// `d_peepholes` are filled in. The last four are the limits of `model/nnet3/truncation.py`.
void projected_lstm_backward(Matrix weights, Matrix peepholes, Matrix projection, long recurrent_dim, float scale,
                             Matrix cells, Matrix gates, Matrix d_outputs, Matrix d_inputs, Matrix d_peepholes,
                             float clipping_threshold, float zeroing_threshold, long zeroing_interval,
                             long recurrence_interval) {
  WITHOUT_DENORMALS;
  long dim = cells.cols, num_rows = cells.rows - gates.rows;
  Matrix d_past_r = some_cols(d_inputs, d_inputs.cols - recurrent_dim, recurrent_dim);
  Matrix d_c = new_matrix(num_rows, dim), d_m = new_matrix(num_rows, dim);
  float *factors = allocate(num_rows, sizeof *factors);
  memset(factors, 0, num_rows * sizeof *factors);
  fill_with_zeros(d_c);
  fill_with_zeros(d_peepholes);
  Rounded to_inputs = rounded_right(weights), to_m = rounded_right(projection);
  for (long first = gates.rows - num_rows; first >= 0; first -= num_rows) {
    for (long b = 0; b < num_rows && first + num_rows < gates.rows; b++) {
      const float *d_r = row(d_past_r, first + num_rows + b);
      float norm = fabsf(scale) * sqrtf(dot(row(d_c, b), row(d_c, b), dim) + dot(d_r, d_r, recurrent_dim));
      factors[b] = clipping_threshold > 0 && norm > clipping_threshold ? scale * clipping_threshold / norm : scale;
      if (zeroing_threshold > 0 && zeroing_interval > 0 && norm > zeroing_threshold) {
        long phase = (first / num_rows + (zeroing_interval - 1) * b) % zeroing_interval;
        if (phase < recurrence_interval) factors[b] = 0;
      }
      add_scaled(row(d_outputs, first + b), d_r, factors[b], recurrent_dim);
    }
    product_with_rounded(some_rows(d_outputs, first, num_rows), to_m, ZEROS, d_m);
    for (long b = 0, n = first; b < num_rows; b++, n++)
      through_gates(row(gates, n), peepholes, row(cells, n), scale, row(cells, n + num_rows), row(d_m, b), row(d_c, b),
                    factors[b], d_peepholes);
    product_with_rounded(some_rows(gates, first, num_rows), to_inputs, ZEROS, some_rows(d_inputs, first, num_rows));
  }
  free_rounded(to_inputs);
  free_rounded(to_m);
  free(d_c.data);
  free(d_m.data);
  free(factors);
}
