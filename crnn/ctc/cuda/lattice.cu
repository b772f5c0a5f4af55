// The recursion, and the gradient at the classes it visits.
// Position j has two states: the blank before label j, and label j itself.

// mantissa * 2^exponent, with a whole exponent, which is -inf for zero. That has the range of log space,
// but needs no exp or log to add, and its precision does not decay as the loss grows.
struct Wide {
  float mantissa, exponent;

  // 0 where that is negligible, and for the NaN of -inf minus -inf.
  DEVICE float in_units_of(float top) const {
    // The addition leaves the gap, plus 127, in the lowest bits.
    const float gap = exponent - top, power = __uint_as_float(__float_as_uint(gap + 12583039.0f) << 23);
    return mantissa * (gap > -60.0f ? power : 0.0f);
  }
  DEVICE Wide operator+(Wide other) const {
    const float top = fmaxf(exponent, other.exponent);
    return {in_units_of(top) + other.in_units_of(top), top};
  }
  DEVICE Wide operator*(Wide other) const { return {mantissa * other.mantissa, exponent + other.exponent}; }

  // Brings the mantissa into [1, 2) by a multiplication, which lets a NaN through.
  DEVICE Wide normalised() const {
    const unsigned biased = __float_as_uint(mantissa) >> 23;
    return {mantissa * __uint_as_float((254u - biased) << 23), exponent + float(int(biased) - 127)};
  }
};

DEVICE Wide from_log2(float x) { return {x == -INF ? 1.0f : exp2f(x - rintf(x)), rintf(x)}; }

DEVICE void link_repeats(const int* labels, int length, int2* repeats) {
  for (int j = threadIdx.x; j < length; j += blockDim.x) {
    int previous = j - 1, next = j + 1;
    while (previous >= 0 && labels[previous] != labels[j]) --previous;
    while (next < length && labels[next] != labels[j]) ++next;
    repeats[j] = make_int2(previous, next < length ? next : -1);
  }
}

// Beta is alpha of the reversed frames and labels, so blocks N to 2N - 1 compute it alongside.
// A thread owns kOwn adjacent positions, and loads probabilities kAhead frames before it needs them.
template <int kOwn, int kAhead>
DEVICE void lattice(const Problem& p) {
  __shared__ Wide handed_on[2][kMaxThreads];
  const bool reversed = int(blockIdx.x) >= p.samples;
  const int n = blockIdx.x % p.samples, thread = threadIdx.x, first = thread * kOwn;
  const int frames = p.frames[n], length = p.lengths[n];
  const int* labels = p.labels + p.first_labels[n];
  const int64 step = reversed ? -(length + 1) : length + 1;
  int64 row = p.first_cells[n] + (reversed ? int64(frames - 1) * (length + 1) : 0);
  float4* states = reversed ? p.betas : p.alphas;
  if (reversed) link_repeats(labels, length, p.repeats + p.first_labels[n]);

  const Wide zero = {0, -INF}, one = {1, 0};
  Wide blanks[kOwn], chars[kOwn], before_first = zero;
  int column[kOwn];
  bool may_skip[kOwn];
  for (int k = 0; k < kOwn; ++k) {
    const int j = first + k;
    column[k] = reversed ? length - 1 - j : j;
    may_skip[k] = 0 < j && j < length && labels[column[k]] != labels[column[k] + (reversed ? 1 : -1)];
    blanks[k] = j == 0 ? one : zero, chars[k] = zero;
  }

  float coming[kAhead][kOwn + 1] = {};
  for (int start = -kAhead; start < frames; start += kAhead) {
    float log2_probs[kAhead][kOwn + 1];
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      const bool exists = start + kAhead + i < frames;
      const int64 later = row + (start < 0 ? i : kAhead + i) * step;
      for (int k = 0; k <= kOwn; ++k) log2_probs[i][k] = coming[i][k];
      for (int k = 0; k < kOwn; ++k)
        coming[i][k] = exists && first + k < length ? p.log2_probs[later + column[k]] : -INF;
      coming[i][kOwn] = exists ? p.log2_probs[later + length] : -INF;
    }
    if (start < 0) continue;
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      if (start + i >= frames) break;
      const Wide blank_prob = from_log2(log2_probs[i][kOwn]);
      Wide previous = before_first;
#pragma unroll
      for (int k = 0; k < kOwn; ++k) {
        const Wide into_blank = blanks[k] + previous,
                   into_char = chars[k] + (may_skip[k] ? into_blank : blanks[k]);
        if (p.gradient && first + k <= length) {
          states[row + first + k] =
              make_float4(into_blank.mantissa, into_blank.exponent, into_char.mantissa, into_char.exponent);
        }
        previous = chars[k];
        blanks[k] = (into_blank * blank_prob).normalised();
        chars[k] = (into_char * from_log2(log2_probs[i][k])).normalised();
      }
      // Two buffers in turn need only one barrier a frame.
      Wide* shared = handed_on[(start + i) % 2];
      shared[thread] = chars[kOwn - 1];
      __syncthreads();
      if (thread > 0) before_first = shared[thread - 1];
      row += step;
    }
  }

#pragma unroll
  for (int k = 0; k < kOwn; ++k) {
    if (reversed || first + k != length) continue;
    const Wide likelihood = blanks[k] + (k ? chars[max(k - 1, 0)] : before_first);
    const float loss = -(log2f(likelihood.mantissa) + likelihood.exponent) * kLn2;
    p.possible[n] = loss != INF;
    p.losses[n] = loss <= 0 || (loss == INF && p.zero_infinity) ? 0 : loss * p.loss_weights[n];
  }
}

// The probability of all paths through a state of one frame.
struct Paths {
  const float4 *alphas, *betas;
  const float* log2_probs;
  int length;

  DEVICE Wide via_blank(int j) const {
    const float4 a = alphas[j], b = betas[length - j];
    return Wide{a.x, a.y} * Wide{b.x, b.y} * from_log2(log2_probs[length]);
  }
  DEVICE Wide via_label(int j) const {
    if (j == length) return {0, -INF};
    const float4 a = alphas[j], b = betas[length - 1 - j];
    return Wide{a.z, a.w} * Wide{b.z, b.w} * from_log2(log2_probs[j]);
  }
};

// Entries are rewritten, not adjusted: in 16 bits, a probability near 1 has already lost the difference.
template <class Type>
DEVICE void occupancy(const Problem& p) {
  const int lane = threadIdx.x % kWarp;
  const unsigned frame = blockIdx.x * (blockDim.x / kWarp) + threadIdx.x / kWarp;
  const int n = frame / p.max_frames, t = frame % p.max_frames;
  if (n >= p.samples || t >= p.frames[n]) return;
  const Row<Type> out = gradient_row<Type>(p, t, n);
  if (!p.possible[n]) return out.clear(lane, kWarp);

  const int length = p.lengths[n];
  const int64 row = p.first_cells[n] + int64(t) * (length + 1);
  const Paths paths = {p.alphas + row, p.betas + row, p.log2_probs + row, length};
  Wide blanks = {0, -INF}, chars = {0, -INF};
  for (int j = lane; j <= length; j += kWarp)
    blanks = blanks + paths.via_blank(j), chars = chars + paths.via_label(j);
  // Each frame is normalised by its own total, so rounding errors do not build up along the line.
  const float top = warp_max(fmaxf(blanks.exponent, chars.exponent));
  const float blank = warp_sum(blanks.in_units_of(top)), total = blank + warp_sum(chars.in_units_of(top));

  const float weight = gradient_weight(p, n);
  const int* labels = p.labels + p.first_labels[n];
  const int2* repeats = p.repeats + p.first_labels[n];
  if (lane == 0) out.set(p.blank, weight * (exp2f(paths.log2_probs[length]) - blank / total));
  for (int j = lane; j < length; j += kWarp) {
    if (repeats[j].x >= 0) continue;
    float share = 0;
    for (int same = j; same >= 0; same = repeats[same].y) share += paths.via_label(same).in_units_of(top);
    out.set(labels[j], weight * (exp2f(paths.log2_probs[j]) - share / total));
  }
}

KERNEL(lattice_short, lattice<1, 8>)
KERNEL(lattice_long, lattice<4, 1>)
KERNEL_FOR_EACH_TYPE(occupancy)
