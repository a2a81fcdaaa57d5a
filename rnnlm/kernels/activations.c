// The layers that have no weights, and the gradient of a bias. `d_x` is the gradient of x.
#include "matrix.h"

// Scales each row to `length`, by its one of the `factors`.
void renorm_forward(Matrix x, float length, float least_divisor, Matrix y, float *factors) {
  WITHOUT_DENORMALS;
  for (long n = 0; n < x.rows; n++) {
    const float *in = row(x, n);
    float divisor = __builtin_sqrtf(dot(in, in, x.cols)) / length, *out = row(y, n);
    float factor = factors[n] = 1 / (least_divisor > divisor ? least_divisor : divisor);
#pragma omp simd
    for (long k = 0; k < x.cols; k++) out[k] = in[k] * factor;
  }
}

// `gradient` goes from d_y to d_x, here and below.
void renorm_backward(Matrix y, float length, const float *factors, Matrix gradient) {
  WITHOUT_DENORMALS;
  for (long n = 0; n < y.rows; n++) {
    const float *values = row(y, n);
    float *d = row(gradient, n), along_y = dot(values, d, y.cols) / (length * length);
#pragma omp simd
    for (long k = 0; k < y.cols; k++) d[k] = (d[k] - along_y * values[k]) * factors[n];
  }
}

void relu_backward(Matrix y, Matrix gradient) {
  for (long n = 0; n < y.rows; n++) {
    const float *values = row(y, n);
    float *d = row(gradient, n);
#pragma omp simd
    for (long k = 0; k < y.cols; k++) d[k] *= values[k] > 0;
  }
}

void column_sums(Matrix m, float *sums) {
  WITHOUT_DENORMALS;
  memset(sums, 0, m.cols * sizeof *sums);
  for (long n = 0; n < m.rows; n++) {
    if (n + 4 < m.rows) prefetch(row(m, n + 4), m.cols);
    add_scaled(sums, row(m, n), 1, m.cols);
  }
}
