// The CPU kernel's entry points: choosing an instruction set and dividing the work. Nothing here knows
// about Python or torch, and the arguments have already been checked.

#include <memory>
#include <new>
#include <vector>

#include "common.h"
#include "interface.h"
#include "threads.h"

#ifdef _WIN32
#define CTC_EXPORT extern "C" __declspec(dllexport)
#else
#define CTC_EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace {

namespace plain {
#include "lanes_plain.h"
#include "exp2.h"
#include "softmax.h"
#include "lattice.h"
#include "sparse.h"
}  // namespace plain

#ifdef CTC_X86
#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif
namespace avx2 {
#include "lanes_avx2.h"
#include "exp2.h"
#include "softmax.h"
#include "lattice.h"
#include "sparse.h"
}  // namespace avx2
#if defined(__clang__)
#pragma clang attribute pop
#elif defined(__GNUC__)
#pragma GCC pop_options
#endif
#endif

struct Kernels {
  decltype(&plain::softmax_frame) softmax_frame;
  decltype(&plain::align_sample) align_sample;
  decltype(&plain::gather_features) gather_features;
  decltype(&plain::gather_weights) gather_weights;
};

Kernels kernels_for([[maybe_unused]] bool use_avx2) {
#ifdef CTC_X86
  if (use_avx2) return {avx2::softmax_frame, avx2::align_sample, avx2::gather_features, avx2::gather_weights};
#endif
  return {plain::softmax_frame, plain::align_sample, plain::gather_features, plain::gather_weights};
}

// Not zeroed, so that memory nobody uses costs nothing.
template <class T>
std::unique_ptr<T[]> uninitialised(int64_t count) {
  return std::unique_ptr<T[]>(new T[count]);
}

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Rows are taken in the order of memory, in long runs. A fresh huge page is then filled by one thread,
// while the zeros that the system has just written to it are still in cache.
void softmax_frames(const LossProblem& p, const std::vector<Sample>& samples, const Threads& threads,
                    const Kernels& kernels) {
  const bool batch_major = p.logits_sample_stride > p.logits_frame_stride;
  const int64_t rows = p.max_frames * p.samples;
  const int64_t shortest = divide_up(1 << 14, p.classes), longest = divide_up(1 << 21, p.classes);
  const int64_t run = std::clamp(divide_up(rows, 4 * threads.count), shortest, longest);
  parallel_for(threads, divide_up(rows, run), [&](int64_t task, int64_t) {
    const int64_t first = task * run, last = std::min(rows, first + run) - 1;
    int64_t t = batch_major ? first % p.max_frames : first / p.samples;
    int64_t n = batch_major ? first / p.max_frames : first % p.samples;
    for (int64_t row = first; row <= last; ++row) {
      const Sample& sample = samples[n];
      const int64_t frame = t;
      if (row < last && batch_major && ++t == p.max_frames) t = 0, ++n;
      if (row < last && !batch_major && ++n == p.samples) n = 0, ++t;
      if (frame < sample.frames) {
        const float* next_row = t < samples[n].frames ? samples[n].logits + t * p.logits_frame_stride
                                                      : sample.logits + frame * p.logits_frame_stride;
        kernels.softmax_frame(sample, frame, next_row);
      } else if (sample.gradient) {
        clear_gradient(sample, frame);
      }
    }
  });
}

void loss(const LossProblem& p, const Threads& threads, const Kernels& kernels) {
  int64_t cells = 0;
  for (int64_t n = 0; n < p.samples; ++n) cells += p.frames[n] * (p.lengths[n] + 1);
  const auto log2_probs = uninitialised<float>(cells);

  std::vector<Sample> samples(p.samples);
  int64_t cell = 0, label = 0, scratch_floats = 0;
  for (int64_t n = 0; n < p.samples; ++n) {
    samples[n] = {p.logits + n * p.logits_sample_stride,
                  p.gradient ? p.gradient + n * p.gradient_sample_stride : nullptr,
                  log2_probs.get() + cell,
                  p.labels + label,
                  p.logits_frame_stride,
                  p.gradient_frame_stride,
                  p.frames[n],
                  p.lengths[n],
                  p.classes,
                  p.blank,
                  static_cast<float>(p.gradient_weights[n])};
    cell += p.frames[n] * (p.lengths[n] + 1);
    label += p.lengths[n];
    scratch_floats = std::max(scratch_floats, lattice_floats(samples[n]));
  }
  softmax_frames(p, samples, threads, kernels);

  // One lattice for each sample in progress, however many threads there are.
  const auto scratch = uninitialised<float>(std::min(threads.count, p.samples) * scratch_floats);
  parallel_for(threads, p.samples, [&](int64_t n, int64_t worker) {
    const int64_t slot = p.samples < threads.count ? n : worker;
    p.losses[n] = kernels.align_sample(samples[n], scratch.get() + slot * scratch_floats);
  });
}

void sparse_products(const SparseProblem& p, const Threads& threads, const Kernels& kernels) {
  constexpr int64_t kRoom = kTile * kListStride;
  const auto terms = uninitialised<Term>(threads.count * kRoom);
  if (p.features_gradient) {
    parallel_for(threads, divide_up(p.rows, kTile), [&](int64_t task, int64_t worker) {
      kernels.gather_features(p, task * kTile, terms.get() + worker * kRoom);
    });
  }
  // Second, because it zeroes the entries that both have used.
  parallel_for(threads, divide_up(p.classes, kBlock), [&](int64_t task, int64_t worker) {
    kernels.gather_weights(p, task * kBlock, terms.get() + worker * kRoom);
  });
}

}  // namespace

CTC_EXPORT int ctc_interface_version() { return kInterfaceVersion; }

CTC_EXPORT int ctc_has_avx2() {
#if defined(CTC_X86) && defined(_MSC_VER)
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  constexpr int kFmaXsaveAvx = 1 << 12 | 1 << 27 | 1 << 28;
  return (basic[2] & kFmaXsaveAvx) == kFmaXsaveAvx && (_xgetbv(0) & 6) == 6 && (extended[1] & 1 << 5);
#elif defined(CTC_X86)
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return 0;
#endif
}

// These two return 0, or 1 if memory ran out.

CTC_EXPORT int ctc_loss(const LossProblem* problem, const Threads* threads, int use_avx2) try {
  loss(*problem, *threads, kernels_for(use_avx2));
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}

CTC_EXPORT int ctc_sparse_products(const SparseProblem* problem, const Threads* threads, int use_avx2) try {
  sparse_products(*problem, *threads, kernels_for(use_avx2));
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}
