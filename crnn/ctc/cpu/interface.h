// The kernel's plain C interface. binding.py mirrors these structures; change kInterfaceVersion with them.
#pragma once

#include <cstdint>

constexpr int kInterfaceVersion = 1;

struct Threads {
  // GOMP_parallel of the OpenMP runtime that the process already uses, or null to start threads of our own.
  void (*openmp_parallel)(void (*body)(void*), void* data, unsigned count, unsigned flags);
  int64_t count;
};

struct LossProblem {
  const float* logits;  // (T, N, C), classes adjacent
  float* gradient;      // (T, N, C), classes adjacent; may be null, or `logits` itself
  const int64_t* labels;
  const int64_t* frames;           // (N,)
  const int64_t* lengths;          // (N,)
  const double* gradient_weights;  // (N,)
  double* losses;                  // (N,), unweighted
  int64_t logits_frame_stride, logits_sample_stride;
  int64_t gradient_frame_stride, gradient_sample_stride;
  int64_t max_frames, samples, classes, blank;
};

// The output layer's two backward products, over only the entries of `residual` larger than `threshold`.
// Those entries are then zeroed. R is the number of rows, and every array is contiguous.
struct SparseProblem {
  float* residual;             // (R, C): the part of the logits' gradient not yet applied
  const float* features;       // (R, D)
  const float* weight;         // (C, D)
  const float* feature_norms;  // (R,)
  const float* weight_norms;   // (C,)
  float* features_gradient;    // (R, D), added to; may be null
  float* weight_gradient;      // (C, D), added to; may be null
  float* features_error;       // (R,), added to: a bound on what each row of features_gradient still lacks
  float* weight_error;         // (C,): the same for weight_gradient
  int64_t rows, classes, width;
  float threshold;
};
