// Sums of exp(score) over words: in the two losses, and in evaluation.
#include <math.h>

#include "product.h"

enum { POSITIONS_AT_ONCE = 192 };

static inline float mass_of(float score, float lowest, float highest) {
  return power_of_two(LOG2_E * clamped(score, lowest, highest));
}

// The loss of `optimization/softmax_loss.py`, a block of positions at a time, so that its scores stay in the cache.
// It is for the rows of a minibatch that one set of K `samples` serves: `num_served` from `first_served` on.
// `outputs` are [T B, D], `vectors` [W, D], `weights` [T, B] and `inverse_probs` [1, K]. The served rows of
// `d_outputs` are written. `d_words` [W, D] and the three `sums` are added to.
void softmax_loss(Matrix outputs, Matrix vectors, const int64_t *targets, Matrix weights, long first_served,
                  long num_served, const int64_t *samples, Matrix inverse_probs, float penalty, float lowest_score,
                  float highest_score, Matrix d_outputs, Matrix d_words, float *sums) {
  WITHOUT_DENORMALS;
  long dim = vectors.cols, num_samples = inverse_probs.cols, num_positions = weights.rows * num_served;
  Matrix sampled = new_matrix(num_samples, dim), d_sampled = new_matrix(num_samples, dim);
  int32_t *place_of_word = allocate(vectors.rows, sizeof *place_of_word);
  memset(place_of_word, -1, vectors.rows * sizeof *place_of_word);
  for (long k = 0; k < num_samples; k++) {
    memcpy(row(sampled, k), row(vectors, samples[k]), dim * sizeof(float));
    place_of_word[samples[k]] = k;
  }
  Rounded scoring = rounded_right(transposed(sampled));
  Matrix block = new_matrix(POSITIONS_AT_ONCE, dim), d_block = new_matrix(POSITIONS_AT_ONCE, dim);
  Matrix terms = new_matrix(POSITIONS_AT_ONCE, num_samples);
  double target_scores = 0, bounded_denominator = 0, denominator = 0;

  for (long first = 0; first < num_positions; first += POSITIONS_AT_ONCE) {
    long count = block.rows = d_block.rows = terms.rows = least(POSITIONS_AT_ONCE, num_positions - first);
    long positions[POSITIONS_AT_ONCE];
    float factors[POSITIONS_AT_ONCE], d_target_scores[POSITIONS_AT_ONCE];
    for (long n = 0; n < count; n++) {
      positions[n] = (first + n) / num_served * weights.cols + first_served + (first + n) % num_served;
      memcpy(row(block, n), row(outputs, positions[n]), dim * sizeof(float));
    }
    product_with_rounded(block, scoring, ZEROS, terms);

    for (long n = 0; n < count; n++) {
      long target = targets[positions[n]];
      float *output = row(block, n), *term = row(terms, n), weight = weights.data[positions[n]], others = 0;
#pragma omp simd
      for (long k = 0; k < num_samples; k++)
        term[k] = mass_of(term[k], lowest_score, highest_score) * inverse_probs.data[k];
      if (place_of_word[target] >= 0) term[place_of_word[target]] = 0;
#pragma omp simd reduction(+ : others)
      for (long k = 0; k < num_samples; k++) others += term[k];
      float score = dot(output, row(vectors, target), dim), own = mass_of(score, lowest_score, highest_score);
      float mass = own + others, log_mass = logf(mass);
      factors[n] = weight * (1 + 2 * penalty * clamped(log_mass, -2, 2)) / mass;
      d_target_scores[n] = factors[n] * own - weight;
      add_scaled(row(d_words, target), output, d_target_scores[n], dim);
      for (long k = 0; k < num_samples; k++) term[k] *= factors[n];
      target_scores += weight * score;
      bounded_denominator += weight * (1 - mass);
      denominator -= weight * log_mass;
    }

    product(terms, sampled, ZEROS, d_block);
    product(transposed(terms), block, first ? d_sampled : ZEROS, d_sampled);
    for (long n = 0; n < count; n++) {
      const float *from_samples = row(d_block, n), *target = row(vectors, targets[positions[n]]);
      float *d_output = row(d_outputs, positions[n]);
#pragma omp simd
      for (long k = 0; k < dim; k++) d_output[k] = from_samples[k] + d_target_scores[n] * target[k];
    }
  }

  for (long k = 0; k < num_samples; k++) add_scaled(row(d_words, samples[k]), row(d_sampled, k), 1, dim);
  sums[0] += target_scores;
  sums[1] += bounded_denominator;
  sums[2] += denominator;
  free_rounded(scoring);
  void *blocks[] = {sampled.data, d_sampled.data, place_of_word, block.data, d_block.data, terms.data};
  for (size_t n = 0; n < sizeof blocks / sizeof *blocks; n++) free(blocks[n]);
}

// Each row's sum of exp(score), and the same with exp(z) continued as 1 + z above 0. No term is beyond e^80 or e^-80.
void exp_sums(Matrix scores, float *sums, float *bounded_sums) {
  for (long n = 0; n < scores.rows; n++) {
    const float *score = row(scores, n);
    float sum = 0, bounded_sum = 0;
#pragma omp simd reduction(+ : sum, bounded_sum)
    for (long k = 0; k < scores.cols; k++) {
      float term = mass_of(score[k], -80, 80);
      sum += term;
      bounded_sum += score[k] > 0 ? 1 + score[k] : term;
    }
    sums[n] = sum;
    bounded_sums[n] = bounded_sum;
  }
}

// For `optimization/kaldi_loss.py`: each row's mass, in which exp(z) is continued as 1 + z above 0.
// The `scores` become the gradients of the masses, times the `weights`.
void kaldi_masses(Matrix scores, const float *inverse_probs, const float *weights, float lowest_score, float *masses) {
  WITHOUT_DENORMALS;
  for (long n = 0; n < scores.rows; n++) {
    float *score = row(scores, n), mass = 0;
#pragma omp simd reduction(+ : mass)
    for (long k = 0; k < scores.cols; k++) {
      float slope = mass_of(score[k], lowest_score, 0) * inverse_probs[k];
      mass += slope + (score[k] > 0 ? score[k] : 0) * inverse_probs[k];
      score[k] = slope * weights[n];
    }
    masses[n] = mass;
  }
}
