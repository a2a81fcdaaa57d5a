// The update of one of the network's weights, as in `optimizers/update.py` and `optimizers/muon.py`.
#include <math.h>

#include "product.h"

static float length_of(Matrix m) {
  double sum = 0;
  for (long i = 0; i < m.rows; i++) sum += dot(row(m, i), row(m, i), m.cols);
  return fmax(sqrt(sum), 1e-30);
}

static void scale_by(Matrix m, float factor) {
  for (long n = 0; n < m.rows * m.cols; n++) m.data[n] *= factor;
}

// a + b gram + c gram^2
static void quintic_factor(Matrix gram, float a, float b, float c, Matrix out) {
  symmetric_product(gram, gram, out);
  for (long n = 0; n < gram.rows * gram.cols; n++) out.data[n] = b * gram.data[n] + c * out.data[n];
  for (long i = 0; i < gram.rows; i++) row(out, i)[i] += a;
}

// `out` gets the singular vectors of `m`, with values that are nearly alike. `m` is overwritten.
// All the small matrices are polynomials of one, so their products are symmetric.
static void orthogonalize(Matrix m, float a, float b, float c, long num_iterations, Matrix out) {
  long size = least(m.rows, m.cols);
  Matrix wide = m.rows < m.cols ? m : transposed(m), all = new_matrix(4 * size, size);
  Matrix gram = some_rows(all, 0, size), factor = some_rows(all, size, size);
  Matrix whole = some_rows(all, 2 * size, size), spare = some_rows(all, 3 * size, size);
  scale_by(m, 1 / length_of(m));
  symmetric_product(wide, transposed(wide), gram);
  scale_by(gram, 1 / length_of(gram));
  quintic_factor(gram, a, b, c, factor);
  memcpy(whole.data, factor.data, size * size * sizeof(float));
  for (long n = 1; n < num_iterations; n++) {
    symmetric_product(factor, gram, spare);
    symmetric_product(spare, factor, gram);
    quintic_factor(gram, a, b, c, factor);
    symmetric_product(whole, factor, spare);
    memcpy(whole.data, spare.data, size * size * sizeof(float));
  }
  if (m.rows < m.cols)
    product(whole, m, ZEROS, out);
  else
    product(m, whole, ZEROS, out);
  free(all.data);
}

// The gradient counts `scale` times, and the weight is multiplied by `shrinkage` before it moves.
void muon_update(Matrix weight, Matrix momentum, Matrix gradient, float scale, float beta, float shrinkage, float rate,
                 float a, float b, float c, long num_iterations) {
  WITHOUT_DENORMALS;
  Matrix nesterov = new_matrix(weight.rows, weight.cols), direction = new_matrix(weight.rows, weight.cols);
  for (long i = 0; i < weight.rows; i++) {
    float *mean = row(momentum, i), *ahead = row(nesterov, i), *d = row(gradient, i);
#pragma omp simd
    for (long k = 0; k < weight.cols; k++) {
      mean[k] = beta * mean[k] + (1 - beta) * scale * d[k];
      ahead[k] = beta * mean[k] + (1 - beta) * scale * d[k];
    }
  }
  orthogonalize(nesterov, a, b, c, num_iterations, direction);
  float size = rate * sqrtf(weight.rows) / length_of(direction);
  for (long i = 0; i < weight.rows; i++) {
    float *values = row(weight, i), *change = row(direction, i);
#pragma omp simd
    for (long k = 0; k < weight.cols; k++) values[k] = shrinkage * values[k] - size * change[k];
  }
  free(nesterov.data);
  free(direction.data);
}

void adam_update(Matrix weight, Matrix momentum, Matrix gradient, float scale, float beta, float shrinkage, float rate,
                 Matrix squares, float square_beta, float square_correction, float epsilon) {
  WITHOUT_DENORMALS;
  for (long i = 0; i < weight.rows; i++) {
    float *values = row(weight, i), *mean = row(momentum, i), *square = row(squares, i), *d = row(gradient, i);
#pragma omp simd
    for (long k = 0; k < weight.cols; k++) {
      float scaled = scale * d[k];
      mean[k] = beta * mean[k] + (1 - beta) * scaled;
      square[k] = square_beta * square[k] + (1 - square_beta) * scaled * scaled;
      values[k] = shrinkage * values[k] - rate * mean[k] / (sqrtf(square[k] / square_correction) + epsilon);
    }
  }
}
