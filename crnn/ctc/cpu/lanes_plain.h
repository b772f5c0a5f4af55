// Eight floats in standard C++, as loops that a compiler turns into SSE2 or NEON.

struct Lanes {
  float v[kLanes];
};

#define EACH_LANE(expression)                                  \
  Lanes result;                                                \
  for (int i = 0; i < kLanes; ++i) result.v[i] = (expression); \
  return result

inline uint32_t to_bits(float x) {
  uint32_t bits;
  std::memcpy(&bits, &x, sizeof bits);
  return bits;
}

inline float from_bits(uint32_t bits) {
  float x;
  std::memcpy(&x, &bits, sizeof x);
  return x;
}

// A mask rather than a branch, which compilers decline to vectorise.
inline float keep_if(bool condition, float x) { return from_bits(to_bits(x) & (0u - condition)); }

inline Lanes splat(float x) { EACH_LANE(x); }
inline Lanes load(const float* from) { EACH_LANE(from[i]); }
inline Lanes load_first(const float* from, int64_t count, float fill) {
  EACH_LANE(i < count ? from[i] : fill);
}

inline void store_first(float* to, int64_t count, Lanes a) {
  for (int i = 0; i < kLanes && i < count; ++i) to[i] = a.v[i];
}

inline void store(float* to, Lanes a) { store_first(to, kLanes, a); }

inline Lanes operator+(Lanes a, Lanes b) { EACH_LANE(a.v[i] + b.v[i]); }
inline Lanes operator-(Lanes a, Lanes b) { EACH_LANE(a.v[i] - b.v[i]); }
inline Lanes operator*(Lanes a, Lanes b) { EACH_LANE(a.v[i] * b.v[i]); }
inline Lanes multiply_add(Lanes a, Lanes b, Lanes c) { EACH_LANE(a.v[i] * b.v[i] + c.v[i]); }
inline Lanes larger(Lanes a, Lanes b) { EACH_LANE(a.v[i] > b.v[i] ? a.v[i] : b.v[i]); }
inline Lanes magnitude(Lanes a) { EACH_LANE(std::fabs(a.v[i])); }
inline Lanes nearest(Lanes a) { EACH_LANE(std::rint(a.v[i])); }

// In all three, a comparison with NaN is "not less".
inline Lanes zero_if_less(Lanes a, Lanes b, Lanes x) { EACH_LANE(keep_if(!(a.v[i] < b.v[i]), x.v[i])); }
inline Lanes keep_if_less(Lanes a, Lanes b, Lanes x) { EACH_LANE(keep_if(a.v[i] < b.v[i], x.v[i])); }

inline uint64_t bits_not_less(Lanes a, Lanes b) {
  uint64_t bits = 0;
  for (int i = 0; i < kLanes; ++i) bits |= static_cast<uint64_t>(!(a.v[i] < b.v[i])) << i;
  return bits;
}

inline Lanes low_bits_to_exponent(Lanes a) { EACH_LANE(from_bits(to_bits(a.v[i]) << 23)); }
inline Lanes biased_exponent(Lanes a) {
  EACH_LANE(static_cast<float>(static_cast<int>(to_bits(a.v[i]) >> 23)));
}

inline float sum_of_lanes(Lanes a) {
  float sum = 0;
  for (float x : a.v) sum += x;
  return sum;
}

inline float largest_lane(Lanes a) {
  float largest = a.v[0];
  for (float x : a.v) largest = x > largest ? x : largest;
  return largest;
}

#undef EACH_LANE
