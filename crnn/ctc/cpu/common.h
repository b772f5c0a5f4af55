// What the code for every instruction set shares. The standard headers are all included here, before any
// target pragma, so that no AVX2 copy of an inline library function can end up in the plain path.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define CTC_X86 1
#include <immintrin.h>
#endif
#ifdef _MSC_VER
#include <intrin.h>
#endif

constexpr int kLanes = 8;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLargestFloat = std::numeric_limits<float>::max();
constexpr float kLog2E = 1.44269504f;
constexpr double kLn2 = 0.6931471805599453;

struct Sample {
  const float* logits;  // the first frame
  float* gradient;      // the first frame, or null
  float* log2_probs;    // (frames, length + 1): each label's, then blank's
  const int64_t* labels;
  int64_t logits_stride, gradient_stride, frames, length, classes, blank;
  float weight;
};

inline void clear_gradient(const Sample& sample, int64_t t) {
  std::fill_n(sample.gradient + t * sample.gradient_stride, sample.classes, 0.0f);
}

// Slots of the lattice's scratch memory that hold something other than a frame of alpha.
constexpr int64_t kSpareSlots = 2;

// Positions 0 to `length` in whole vectors, and one vector of padding on either side.
inline int64_t lattice_width(int64_t length) { return (length / kLanes + 3) * kLanes; }

inline int64_t lattice_floats(const Sample& sample) {
  const int64_t slots = kSpareSlots + (sample.gradient ? sample.frames + 1 : 2);
  return (1 + 4 * slots) * lattice_width(sample.length);
}

// Classes that the sparse products scan at a time: one bit of a mask each.
constexpr int64_t kTile = 64;
// Rows of the weight, or of the features, that they keep in the second-level cache.
constexpr int64_t kBlock = 256;
// Between the term lists of a tile's classes; a power of two would put them all in one cache set.
constexpr int64_t kListStride = kBlock + 8;

struct Term {
  int32_t row;
  float factor;
};

inline void prefetch([[maybe_unused]] const float* address) {
#if defined(__GNUC__)
  __builtin_prefetch(address, 0, 2);
#elif defined(CTC_X86)
  _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T1);
#endif
}

inline int lowest_set_bit(uint64_t bits) {
#ifdef _MSC_VER
  unsigned long index;
  _BitScanForward64(&index, bits);
  return static_cast<int>(index);
#else
  return __builtin_ctzll(bits);
#endif
}
