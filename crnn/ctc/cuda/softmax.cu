// The passes over the whole (T, N, C) tensor.

DEVICE float exp_of(float x) { return exp2f(x * kLog2E); }

// The sum of some exponentials is total * e^peak. The peak starts finite, so that -inf logits make no NaN.
struct Exponentials {
  float peak, total;

  template <int kCount>
  DEVICE void add(const float* x) {
    float top = peak;
    for (int i = 0; i < kCount; ++i) top = fmaxf(top, x[i]);
    total *= exp_of(peak - top), peak = top;
    for (int i = 0; i < kCount; ++i) total += exp_of(x[i] - top);
  }
  DEVICE Exponentials across_warp() const {
    const float top = warp_max(peak);
    return {top, warp_sum(total * exp_of(peak - top))};
  }
};

template <class Type>
DEVICE Exponentials sum_exponentials(const Row<Type>& row) {
  constexpr int kPack = Row<Type>::kPack, kInFlight = 4;
  __shared__ Exponentials of_warp[kMaxThreads / kWarp];
  const int thread = threadIdx.x, threads = blockDim.x, lane = thread % kWarp;
  const Exponentials none = {-kLargestFloat, 0};
  Exponentials sum = none;
  const float loose = thread < row.loose ? row.get(row.loose_class(thread)) : -INF;
  for (int first = thread; first < row.packs; first += kInFlight * threads) {
    uint4 packs[kInFlight];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) packs[k] = row.pack(min(first + k * threads, row.packs - 1));
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      float x[kPack];
      row.unpack(packs[k], x);
      if (first + k * threads < row.packs) sum.add<kPack>(x);
    }
  }
  sum.add<1>(&loose);
  sum = sum.across_warp();
  if (lane == 0) of_warp[thread / kWarp] = sum;
  __syncthreads();
  if (lane < threads / kWarp)
    sum = of_warp[lane];
  else
    sum = none;
  return sum.across_warp();
}

// Fills the frame's log2_probs and writes its weighted softmax. The second read of the row comes from cache.
template <class Type>
DEVICE void softmax(const Problem& p) {
  constexpr int kPack = Row<Type>::kPack;
  const int thread = threadIdx.x, threads = blockDim.x;
  const bool batch_major = p.logits_sample_stride > p.logits_frame_stride;
  const int t = batch_major ? blockIdx.x % p.max_frames : blockIdx.x / p.samples;
  const int n = batch_major ? blockIdx.x / p.max_frames : blockIdx.x % p.samples;
  const int frames = p.frames[n], length = p.lengths[n];
  const int* labels = p.labels + p.first_labels[n];
  float* log2_probs = p.log2_probs + p.first_cells[n] + int64(t) * (length + 1);
  const float weight = gradient_weight(p, n);
  if (t >= frames) {
    if (p.gradient) gradient_row<Type>(p, t, n).clear(thread, threads);
    return;
  }
  const Row<Type> in(p.logits, t * p.logits_frame_stride + n * p.logits_sample_stride, p.classes);
  const Exponentials sum = sum_exponentials(in);
  for (int j = thread; j <= length; j += threads) {
    log2_probs[j] = (in.get(j < length ? labels[j] : p.blank) - sum.peak) * kLog2E - log2f(sum.total);
  }
  if (!p.gradient) return;
  if (p.gradient == p.logits) __syncthreads();

  const Row<Type> out = gradient_row<Type>(p, t, n);
  const float factor = weight / sum.total;
  for (int i = thread; i < out.packs; i += threads) {
    float x[kPack];
    if (in.head == out.head) {
      in.unpack(in.pack(i), x);
    } else {
      for (int k = 0; k < kPack; ++k) x[k] = in.get(out.head + i * kPack + k);
    }
    for (int k = 0; k < kPack; ++k) x[k] = factor * exp_of(x[k] - sum.peak);
    out.set_pack(i, x);
  }
  if (thread < out.loose) {
    const int c = out.loose_class(thread);
    out.set(c, factor * exp_of(in.get(c) - sum.peak));
  }
}

// Applies `upstream` afterwards. The host cannot see that it is 1 without waiting, so the kernel looks.
template <class Type>
DEVICE void rescale(const Problem& p) {
  constexpr int kPack = Row<Type>::kPack;
  if (p.upstream_stride == 0 && p.upstream[0] == 1) return;
  for (unsigned frame = blockIdx.x; frame < unsigned(p.max_frames * p.samples); frame += gridDim.x) {
    const int t = frame / p.samples, n = frame % p.samples;
    const float factor = p.upstream[n * p.upstream_stride];
    const Row<Type> row = gradient_row<Type>(p, t, n);
    for (int i = threadIdx.x; i < row.packs; i += blockDim.x) {
      float x[kPack];
      row.unpack(row.pack(i), x);
      for (int k = 0; k < kPack; ++k) x[k] *= factor;
      row.set_pack(i, x);
    }
    if (int(threadIdx.x) < row.loose)
      row.set(row.loose_class(threadIdx.x), factor * row.get(row.loose_class(threadIdx.x)));
  }
}

KERNEL_FOR_EACH_TYPE(softmax)
KERNEL_FOR_EACH_TYPE(rescale)
