// One frame's softmax. Compiled once for each instruction set.

// e^x for x <= 0. Below 1e-26 it is 0, which keeps slow denormal numbers out of the gradient.
inline Lanes exp_nonpositive(Lanes x) {
  const Lanes rounded = multiply_add(x, splat(kLog2E), splat(kRounder));
  const Lanes fraction = multiply_add(x, splat(kLog2E), splat(kRounder) - rounded);
  return zero_if_less(x, splat(-60.0f), exp2_near_zero(fraction) * low_bits_to_exponent(rounded));
}

inline float largest(const float* row, int64_t count) {
  Lanes a = splat(-kInfinity), b = a, c = a, d = a;
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    a = larger(a, load(row + i));
    b = larger(b, load(row + i + kLanes));
    c = larger(c, load(row + i + 2 * kLanes));
    d = larger(d, load(row + i + 3 * kLanes));
  }
  for (; i < count; i += kLanes) a = larger(a, load_first(row + i, count - i, -kInfinity));
  return largest_lane(larger(larger(a, b), larger(c, d)));
}

// Memory would sit idle during this, the arithmetic pass, so the next row is fetched meanwhile.
template <bool kStore>
float sum_of_exponentials(const float* row, int64_t count, float peak, float* out, const float* next_row) {
  constexpr int64_t kSummedTogether = 512;
  const Lanes shift = splat(peak);
  Lanes total = splat(0);
  int64_t i = 0;
  while (i + 2 * kLanes <= count) {
    // Summed in blocks, so that the peak's 1 does not swallow thousands of tiny terms one by one.
    Lanes block = splat(0);
    for (const int64_t end = std::min(count, i + kSummedTogether); i + 2 * kLanes <= end; i += 2 * kLanes) {
      prefetch(next_row + i);
      const Lanes a = exp_nonpositive(load(row + i) - shift),
                  b = exp_nonpositive(load(row + i + kLanes) - shift);
      if (kStore) store(out + i, a), store(out + i + kLanes, b);
      block = block + (a + b);
    }
    total = total + block;
  }
  for (; i < count; i += kLanes) {
    const Lanes a = exp_nonpositive(load_first(row + i, count - i, -kInfinity) - shift);
    if (kStore) store_first(out + i, count - i, a);
    total = total + a;
  }
  return sum_of_lanes(total);
}

inline void scale(float* row, int64_t count, float factor) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(row + i, load(row + i) * splat(factor));
  for (; i < count; ++i) row[i] *= factor;
}

// Fills the frame's row of `log2_probs` and, if there is a gradient, writes the weighted softmax to it.
void softmax_frame(const Sample& sample, int64_t t, const float* next_row) {
  const float* row = sample.logits + t * sample.logits_stride;
  float* log2_probs = sample.log2_probs + t * (sample.length + 1);
  const float peak = largest(row, sample.classes);
  // Gathered first, because the gradient may overwrite the logits.
  for (int64_t j = 0; j < sample.length; ++j) log2_probs[j] = row[sample.labels[j]];
  log2_probs[sample.length] = row[sample.blank];

  float total;
  if (sample.gradient) {
    float* out = sample.gradient + t * sample.gradient_stride;
    total = sum_of_exponentials<true>(row, sample.classes, peak, out, next_row);
    scale(out, sample.classes, sample.weight / total);
  } else {
    total = sum_of_exponentials<false>(row, sample.classes, peak, nullptr, next_row);
  }
  const float log2_total = std::log2(total);
  for (int64_t j = 0; j <= sample.length; ++j) log2_probs[j] = (log2_probs[j] - peak) * kLog2E - log2_total;
}
