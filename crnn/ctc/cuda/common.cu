// The CTC loss in three launches: softmax (a block a frame), lattice (a block a sample and direction) and
// occupancy (a warp a frame). There are no atomics and every sum has a fixed order, so results repeat bit
// for bit. NVRTC compiles this file, softmax.cu and lattice.cu as one text, with no headers; the tests also
// run them on a CPU.

typedef long long int64;

// launcher.py mirrors this. A cell is one (frame, position) of a sample, with positions 0 to L.
struct Problem {
  const void* logits;
  void* gradient;         // may be null, or `logits` itself
  const float* upstream;  // may be null
  const int64* first_cells;
  const int *first_labels, *frames, *lengths;
  const float *loss_weights, *gradient_weights;
  const int* labels;
  float4 *alphas, *betas;  // a cell each: its blank and label state, before the frame's own probability
  float* log2_probs;       // a cell each: label j's, and blank's at position L
  int2* repeats;           // a label each: the previous and next position of the same class, or -1
  int* possible;           // a sample each: whether any path has a probability
  float* losses;
  int64 logits_frame_stride, logits_sample_stride, gradient_frame_stride, gradient_sample_stride;
  int upstream_stride, max_frames, samples, classes, blank, zero_infinity;
};

#define DEVICE __device__ __forceinline__
#define INF __uint_as_float(0x7f800000u)

constexpr float kLog2E = 1.44269504f, kLn2 = 0.693147181f, kLargestFloat = 3.40282347e38f;
constexpr int kWarp = 32, kMaxThreads = 1024;

// Element types. A 16-byte pack is four words, and a word is kPerWord elements.

struct Float32 {
  typedef unsigned Bits;
  static constexpr int kPerWord = 1;
  static DEVICE void decode(unsigned word, float* x) { x[0] = __uint_as_float(word); }
  static DEVICE unsigned encode(const float* x) { return __float_as_uint(x[0]); }
};

struct BFloat16 {
  typedef unsigned short Bits;
  static constexpr int kPerWord = 2;
  static DEVICE void decode(unsigned word, float* x) {
    x[0] = __uint_as_float(word << 16), x[1] = __uint_as_float(word & 0xffff0000u);
  }
  static DEVICE unsigned encode(const float* x) {
    unsigned word = 0;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(x[1]), "f"(x[0]));
#else
    for (int i = 0; i < 2; ++i) {
      const unsigned bits = __float_as_uint(x[i]);
      word |= (x[i] != x[i] ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16) << 16 * i;
    }
#endif
    return word;
  }
};

#ifdef __CUDA_ARCH__
DEVICE float half_to_float(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

DEVICE unsigned short float_to_half(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#endif

struct Float16 {
  typedef unsigned short Bits;
  static constexpr int kPerWord = 2;
  static DEVICE void decode(unsigned word, float* x) {
    x[0] = half_to_float(word & 0xffffu), x[1] = half_to_float(word >> 16);
  }
  static DEVICE unsigned encode(const float* x) {
    return float_to_half(x[0]) | unsigned(float_to_half(x[1])) << 16;
  }
};

// A frame's classes, as aligned packs and the few loose elements before and after them.
template <class Type>
struct Row {
  typedef typename Type::Bits Bits;
  static constexpr int kPack = 4 * Type::kPerWord;
  Bits* elements;
  int head, packs, loose;

  DEVICE Row(const void* tensor, int64 offset, int classes) : elements((Bits*)tensor + offset) {
    head = min(classes, int((0 - (unsigned long long)elements) % 16 / sizeof(Bits)));
    packs = (classes - head) / kPack;
    loose = classes - packs * kPack;
  }
  DEVICE int loose_class(int i) const { return i < head ? i : i + packs * kPack; }
  DEVICE uint4 pack(int i) const { return ((const uint4*)(elements + head))[i]; }

  DEVICE float get(int c) const {
    float x[2];
    Type::decode(elements[c], x);
    return x[0];
  }
  DEVICE void set(int c, float value) const {
    const float x[2] = {value, 0};
    elements[c] = Bits(Type::encode(x));
  }
  static DEVICE void unpack(uint4 pack, float* x) {
    constexpr int k = Type::kPerWord;
    Type::decode(pack.x, x), Type::decode(pack.y, x + k), Type::decode(pack.z, x + 2 * k),
        Type::decode(pack.w, x + 3 * k);
  }
  DEVICE void set_pack(int i, const float* x) const {
    constexpr int k = Type::kPerWord;
    ((uint4*)(elements + head))[i] =
        make_uint4(Type::encode(x), Type::encode(x + k), Type::encode(x + 2 * k), Type::encode(x + 3 * k));
  }
  DEVICE void clear(int thread, int threads) const {
    const float zeros[kPack] = {};
    for (int i = thread; i < packs; i += threads) set_pack(i, zeros);
    if (thread < loose) set(loose_class(thread), 0);
  }
};

template <class Type>
DEVICE Row<Type> gradient_row(const Problem& p, int t, int n) {
  return Row<Type>(p.gradient, t * p.gradient_frame_stride + n * p.gradient_sample_stride, p.classes);
}

DEVICE float gradient_weight(const Problem& p, int n) {
  return p.gradient_weights[n] * (p.upstream ? p.upstream[n * p.upstream_stride] : 1.0f);
}

DEVICE float warp_max(float x) {
  for (int step = kWarp / 2; step; step /= 2) x = fmaxf(x, __shfl_xor_sync(~0u, x, step));
  return x;
}

DEVICE float warp_sum(float x) {
  for (int step = kWarp / 2; step; step /= 2) x += __shfl_xor_sync(~0u, x, step);
  return x;
}

#define KERNEL(name, ...)                                                                      \
  extern "C" __global__ void __launch_bounds__(kMaxThreads) crnn_ctc_##name(const Problem p) { \
    __VA_ARGS__(p);                                                                            \
  }
#define KERNEL_FOR_EACH_TYPE(name)      \
  KERNEL(name##_float32, name<Float32>) \
  KERNEL(name##_float16, name<Float16>) KERNEL(name##_bfloat16, name<BFloat16>)
