// The two products of a SparseProblem. Compiled once for each instruction set.
//
// Each output row is summed in registers by one task, so results do not depend on the number of threads.

template <int kVectors>
void add_slice(float* out, const float* matrix, int64_t width, const Term* terms, int64_t count) {
  Lanes sums[kVectors];
  for (int k = 0; k < kVectors; ++k) sums[k] = splat(0);
  for (int64_t i = 0; i < count; ++i) {
    const float* row = matrix + terms[i].row * width;
    const Lanes factor = splat(terms[i].factor);
    for (int k = 0; k < kVectors; ++k) sums[k] = multiply_add(factor, load(row + k * kLanes), sums[k]);
  }
  for (int k = 0; k < kVectors; ++k) store(out + k * kLanes, load(out + k * kLanes) + sums[k]);
}

// out += the sum of factor * matrix[row] over the terms.
inline void add_terms(float* out, const float* matrix, int64_t width, const Term* terms, int64_t count) {
  if (count == 0) return;
  int64_t d = 0;
  for (; d + 12 * kLanes <= width; d += 12 * kLanes) add_slice<12>(out + d, matrix + d, width, terms, count);
  for (; d + 4 * kLanes <= width; d += 4 * kLanes) add_slice<4>(out + d, matrix + d, width, terms, count);
  for (; d + kLanes <= width; d += kLanes) add_slice<1>(out + d, matrix + d, width, terms, count);
  for (; d < width; ++d) {
    for (int64_t i = 0; i < count; ++i) out[d] += terms[i].factor * matrix[terms[i].row * width + d];
  }
}

inline Lanes load_up_to(const float* from, int64_t count) {
  return count >= kLanes ? load(from) : load_first(from, count, 0);
}

// Row r of features_gradient. `terms` has room for C.
void gather_features(const SparseProblem& p, int64_t r, Term* terms) {
  const float* row = p.residual + r * p.classes;
  const Lanes threshold = splat(p.threshold);
  Lanes error = splat(0);
  int64_t count = 0;
  for (int64_t first = 0; first < p.classes; first += kTile) {
    uint64_t large = 0;
    for (int64_t c = first; c < std::min(first + kTile, p.classes); c += kLanes) {
      const Lanes size = magnitude(load_up_to(row + c, p.classes - c));
      large |= bits_not_less(size, threshold) << (c - first);
      error = multiply_add(keep_if_less(size, threshold, size), load_up_to(p.weight_norms + c, p.classes - c), error);
    }
    for (; large; large &= large - 1) {
      const int64_t c = first + lowest_set_bit(large);
      terms[count++] = {static_cast<int32_t>(c), row[c]};
    }
  }
  p.features_error[r] = sum_of_lanes(error);
  add_terms(p.features_gradient + r * p.width, p.weight, p.width, terms, count);
}

// The kTile rows of weight_gradient from `first` on. `terms` has room for kTile * R.
void gather_weights(const SparseProblem& p, int64_t first, Term* terms) {
  const int64_t classes = std::min(kTile, p.classes - first);
  const Lanes threshold = splat(p.threshold);
  float errors[kTile] = {};
  int64_t counts[kTile] = {};
  for (int64_t r = 0; r < p.rows; ++r) {
    float* row = p.residual + r * p.classes + first;
    if (r + 8 < p.rows) {
      for (int64_t c = 0; c < classes + 15; c += 16) prefetch(row + 8 * p.classes + c);
    }
    const Lanes norm = splat(p.feature_norms[r]);
    uint64_t large = 0;
    for (int64_t c = 0; c < classes; c += kLanes) {
      const Lanes size = magnitude(load_up_to(row + c, classes - c));
      large |= bits_not_less(size, threshold) << c;
      store(errors + c, multiply_add(keep_if_less(size, threshold, size), norm, load(errors + c)));
    }
    for (; large; large &= large - 1) {
      const int64_t c = lowest_set_bit(large);
      terms[c * p.rows + counts[c]++] = {static_cast<int32_t>(r), row[c]};
      row[c] = 0;
    }
  }
  for (int64_t c = 0; c < classes; ++c) {
    p.weight_error[first + c] = errors[c];
    if (p.weight_gradient) {
      add_terms(p.weight_gradient + (first + c) * p.width, p.features, p.width, terms + c * p.rows, counts[c]);
    }
  }
}
