// Matrix products in 16-bit integers, of which a processor multiplies twice as many in a cycle as it does floats.
//
// A "line" is a row of the left factor or a column of the right one. Each is scaled to a length just under 2^15, and
// rounded. By the Cauchy-Schwarz inequality no sum can then overflow 32 bits, whatever the values are. An element of
// the result is off by about 1e-5 times the lengths of its two lines, which is several times less than in bfloat16.
#pragma once
#include "matrix.h"

// Rounded lines, in panels of `width`. A panel is [pairs][width], where a pair is two neighbours in a line.
typedef struct {
  int32_t *pairs;
  float *units;  // of each line: what the integer 1 stands for
  long num_pairs, width;
} Rounded;

// For a right factor that serves many products. One of its strides must be 1.
Rounded rounded_right(Matrix right);
void free_rounded(Rounded factor);

// out = start + left right. `start` may be `out`, ZEROS, or a bias with a row_stride of 0.
void product_with_rounded(Matrix left, Rounded right, Matrix start, Matrix out);
void product(Matrix left, Matrix right, Matrix start, Matrix out);

// For a result that is known to be symmetric, in little more than half the time.
void symmetric_product(Matrix left, Matrix right, Matrix out);
