// The forward-backward recursion of one sample. Compiled once for each instruction set.
//
// Position j, from 0 to L, has two states: the blank before label j, and label j itself (never reached at
// j = L). A probability is a mantissa and a separate exponent. That has the range of log space, but needs
// no exp or log to add, and its precision does not decay as the loss grows.

// mantissa * 2^exponent, with a whole exponent. Zero has the exponent -inf.
struct Wide {
  Lanes mantissa, exponent;
};

// 2^x for whole x <= 0; 0 where that is negligible, and for the NaN of -inf minus -inf.
inline Lanes power_of_two(Lanes x) {
  return keep_if_less(splat(-60.0f), x, low_bits_to_exponent(x + splat(kRounder)));
}

inline Lanes in_units_of(Lanes exponent, Wide a) { return a.mantissa * power_of_two(a.exponent - exponent); }

inline Wide sum(Wide a, Wide b) {
  const Lanes exponent = larger(a.exponent, b.exponent);
  return {in_units_of(exponent, a) + in_units_of(exponent, b), exponent};
}

inline Wide sum(Wide a, Wide b, Wide c) {
  const Lanes exponent = larger(larger(a.exponent, b.exponent), c.exponent);
  return {in_units_of(exponent, a) + in_units_of(exponent, b) + in_units_of(exponent, c), exponent};
}

inline Wide product(Wide a, Wide b) { return {a.mantissa * b.mantissa, a.exponent + b.exponent}; }

// Brings the mantissa into [1, 2) by a multiplication, which lets a NaN through.
inline Wide normalised(Wide a) {
  const Lanes excess = biased_exponent(a.mantissa) - splat(127.0f);
  return {a.mantissa * low_bits_to_exponent(splat(kRounder) - excess), a.exponent + excess};
}

inline Wide from_log2(Lanes x) {
  const Lanes exponent = nearest(x);
  return {exp2_near_zero(zero_if_less(x, splat(-kLargestFloat), x - exponent)), exponent};
}

// One kind of state at every position, with a zero on either side.
struct States {
  float *mantissas, *exponents;

  States(float* memory, int64_t width) : mantissas(memory + kLanes), exponents(memory + width + kLanes) {}
  Wide at(int64_t j) const { return {load(mantissas + j), load(exponents + j)}; }
  void set(int64_t j, Wide a) const { store(mantissas + j, a.mantissa), store(exponents + j, a.exponent); }
  void set_zero(int64_t j) const { set(j, {splat(0), splat(-kInfinity)}); }
  void set_one(int64_t j) const { mantissas[j] = 1, exponents[j] = 0; }
  double log2(int64_t j) const { return std::log2(static_cast<double>(mantissas[j])) + exponents[j]; }
};

struct Frame {
  States blanks, labels;
};

// Laid out in the `lattice_floats` of scratch memory that a worker has.
struct Lattice {
  const Sample& sample;
  const int64_t width;
  float* const skips;  // 0 where label j may follow label j - 1 directly, else -inf
  float* const frames;

  Lattice(const Sample& of, float* scratch)
      : sample(of), width(lattice_width(of.length)), skips(scratch), frames(scratch + width) {
    for (int64_t j = 0; j < width; ++j) {
      skips[j] = 0 < j && j < sample.length && sample.labels[j] != sample.labels[j - 1] ? 0 : -kInfinity;
    }
  }

  Frame slot(int64_t index) const {
    float* memory = frames + 4 * width * index;
    return {States(memory, width), States(memory + 2 * width, width)};
  }

  // Only a gradient needs the past; the loss alone alternates between two slots.
  Frame alpha(int64_t t) const { return slot(kSpareSlots + (sample.gradient ? t + 1 : (t + 1) % 2)); }

  Frame cleared(Frame frame) const {
    for (int64_t j = -kLanes; j < width - kLanes; j += kLanes)
      frame.blanks.set_zero(j), frame.labels.set_zero(j);
    return frame;
  }

  const float* log2_probs(int64_t t) const { return sample.log2_probs + t * (sample.length + 1); }
  Wide blank_prob(int64_t t) const { return from_log2(splat(log2_probs(t)[sample.length])); }

  Wide label_probs(int64_t t, int64_t j) const {
    return from_log2(load_first(log2_probs(t) + j, sample.length - j, -kInfinity));
  }

  Wide unless_repeated(Wide a, int64_t j) const { return {a.mantissa, a.exponent + load(skips + j)}; }

  double forward() const {
    cleared(alpha(-1)).blanks.set_one(0);
    for (int64_t t = 0; t < sample.frames; ++t) {
      const Frame before = alpha(t - 1), now = alpha(t);
      const Wide blank_now = blank_prob(t);
      now.labels.set_zero(-kLanes);
      for (int64_t j = 0; j <= sample.length; j += kLanes) {
        const Wide blank = before.blanks.at(j), previous = before.labels.at(j - 1);
        const Wide into_label = sum(before.labels.at(j), blank, unless_repeated(previous, j));
        now.blanks.set(j, normalised(product(sum(blank, previous), blank_now)));
        now.labels.set(j, normalised(product(into_label, label_probs(t, j))));
      }
    }
    const Frame last = alpha(sample.frames - 1);
    const double a = last.blanks.log2(sample.length), b = last.labels.log2(sample.length - 1);
    if (a == -kInfinity && b == -kInfinity) return kInfinity;
    const double log2_likelihood = std::max(a, b) + std::log2(1 + std::exp2(-std::fabs(a - b)));
    return log2_likelihood >= 0 ? 0 : -log2_likelihood * kLn2;
  }

  void backward() const {
    const Frame beta = cleared(slot(0)), paths = slot(1);
    beta.blanks.set_one(sample.length);
    for (int64_t t = sample.frames - 1; t >= 0; --t) {
      const Frame now = alpha(t);
      const Wide blank_now = blank_prob(t);
      Lanes top = splat(-kInfinity);
      // In place: each step reads only positions that it or later steps write.
      for (int64_t j = 0; j <= sample.length; j += kLanes) {
        const Wide label = beta.labels.at(j), next = unless_repeated(beta.labels.at(j + 1), j + 1);
        const Wide from_blank = sum(beta.blanks.at(j), label),
                   from_label = sum(label, beta.blanks.at(j + 1), next);
        beta.blanks.set(j, normalised(product(from_blank, blank_now)));
        beta.labels.set(j, normalised(product(from_label, label_probs(t, j))));
        const Wide via_blank = product(now.blanks.at(j), from_blank),
                   via_label = product(now.labels.at(j), from_label);
        paths.blanks.set(j, via_blank);
        paths.labels.set(j, via_label);
        top = larger(top, larger(via_blank.exponent, via_label.exponent));
      }
      if (t >= 2) prefetch_entries(t - 2);
      subtract_occupancy(t, paths, splat(largest_lane(top)));
    }
  }

  void prefetch_entries(int64_t t) const {
    const float* row = sample.gradient + t * sample.gradient_stride;
    prefetch(row + sample.blank);
    for (int64_t j = 0; j < sample.length && j < sample.classes / 64; ++j) prefetch(row + sample.labels[j]);
  }

  // Each frame is normalised by its own total, so rounding errors do not build up along the line.
  void subtract_occupancy(int64_t t, Frame paths, Lanes top) const {
    Lanes blanks = splat(0), labels = splat(0);
    for (int64_t j = 0; j <= sample.length; j += kLanes) {
      const Lanes label = in_units_of(top, paths.labels.at(j));
      store(paths.labels.mantissas + j, label);
      labels = labels + label;
      blanks = blanks + in_units_of(top, paths.blanks.at(j));
    }
    const float blank = sum_of_lanes(blanks), factor = sample.weight / (blank + sum_of_lanes(labels));
    float* row = sample.gradient + t * sample.gradient_stride;
    row[sample.blank] -= factor * blank;
    for (int64_t j = 0; j < sample.length; ++j) row[sample.labels[j]] -= factor * paths.labels.mantissas[j];
  }
};

// Returns the loss, and turns the weighted softmax in `sample.gradient` into the gradient.
double align_sample(const Sample& sample, float* scratch) {
  const Lattice lattice(sample, scratch);
  const double loss = lattice.forward();
  if (sample.gradient && loss == kInfinity) {
    for (int64_t t = 0; t < sample.frames; ++t) clear_gradient(sample, t);
  } else if (sample.gradient) {
    lattice.backward();
  }
  return loss;
}
