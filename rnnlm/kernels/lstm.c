// An LSTM without peepholes. C is the cell's dimension and X the input's. A row of a matrix is one of the B rows of
// the minibatch at one of T positions, position after position. `d_x` is the gradient of x.
#include "product.h"

// The gates' inputs [4C] become their values.
static void open_gates(float *gates, const float *previous_c, float *c, float *m, long dim) {
  float *i = gates, *f = i + dim, *g = f + dim, *o = g + dim;
  for (long k = 0; k < dim; k++) g[k] *= 2;
  for (long k = 0; k < 4 * dim; k++) gates[k] = sigmoid(gates[k]);
#pragma omp simd
  for (long k = 0; k < dim; k++) {
    g[k] = 2 * g[k] - 1;
    c[k] = f[k] * previous_c[k] + i[k] * g[k];
    m[k] = o[k] * hyperbolic_tangent(c[k]);
  }
}

// `inputs` [T B, X + C] come with x, and get the previous m. `cells` [(T + 1) B, C] begin with the zeros before the
// first position. They, `gates` [T B, 4C] and `m` [T B, C] are filled in. `weights` are [4C, X + C].
void lstm_forward(Matrix weights, float *bias, Matrix inputs, Matrix cells, Matrix gates, Matrix m) {
  WITHOUT_DENORMALS;
  long dim = m.cols, num_rows = cells.rows - m.rows;
  Matrix previous_m = some_cols(inputs, inputs.cols - dim, dim), biases = {bias, num_rows, 4 * dim, 0, 1};
  fill_with_zeros(some_rows(previous_m, 0, num_rows));
  fill_with_zeros(some_rows(cells, 0, num_rows));
  Rounded right = rounded_right(transposed(weights));
  for (long first = 0; first < m.rows; first += num_rows) {
    product_with_rounded(some_rows(inputs, first, num_rows), right, biases, some_rows(gates, first, num_rows));
    for (long n = first; n < first + num_rows; n++) {
      open_gates(row(gates, n), row(cells, n), row(cells, n + num_rows), row(m, n), dim);
      if (n + num_rows < m.rows) memcpy(row(previous_m, n + num_rows), row(m, n), dim * sizeof(float));
    }
  }
  free_rounded(right);
}

// The gates' values become the gradients of their inputs, and `d_c` becomes that of the previous c.
static void through_gates(float *gates, const float *previous_c, const float *c, const float *d_m,
                          const float *d_m_fed_back, float *d_c, long dim) {
#pragma omp simd
  for (long k = 0; k < dim; k++) {
    float i = gates[k], f = gates[dim + k], g = gates[2 * dim + k], o = gates[3 * dim + k];
    float tanh_c = hyperbolic_tangent(c[k]), whole_d_m = d_m[k] + d_m_fed_back[k];
    float whole_d_c = d_c[k] + whole_d_m * o * (1 - tanh_c * tanh_c);
    gates[k] = whole_d_c * g * i * (1 - i);
    gates[dim + k] = whole_d_c * previous_c[k] * f * (1 - f);
    gates[2 * dim + k] = whole_d_c * i * (1 - g * g);
    gates[3 * dim + k] = whole_d_m * tanh_c * o * (1 - o);
    d_c[k] = whole_d_c * f;
  }
}

// `gates` become the gradients of their inputs, and `d_inputs` [T B, X + C] is filled in.
void lstm_backward(Matrix weights, Matrix cells, Matrix gates, Matrix d_m, Matrix d_inputs) {
  WITHOUT_DENORMALS;
  long dim = d_m.cols, num_rows = cells.rows - d_m.rows;
  Matrix d_previous_m = some_cols(d_inputs, d_inputs.cols - dim, dim), d_c = new_matrix(num_rows + 1, dim);
  fill_with_zeros(d_c);
  const float *zeros = row(d_c, num_rows);
  Rounded right = rounded_right(weights);
  for (long first = gates.rows - num_rows; first >= 0; first -= num_rows) {
    for (long n = first; n < first + num_rows; n++) {
      long next = n + num_rows;
      const float *fed_back = next < gates.rows ? row(d_previous_m, next) : zeros;
      through_gates(row(gates, n), row(cells, n), row(cells, next), row(d_m, n), fed_back, row(d_c, n - first), dim);
    }
    product_with_rounded(some_rows(gates, first, num_rows), right, ZEROS, some_rows(d_inputs, first, num_rows));
  }
  free_rounded(right);
  free(d_c.data);
}
