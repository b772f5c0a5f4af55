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

// kTile values, filled up with zeros.
struct Tile {
  static constexpr int kVectors = kTile / kLanes;
  Lanes values[kVectors];

  Tile(const float* from, int64_t count) {
    if (count >= kTile) {
      for (int k = 0; k < kVectors; ++k) values[k] = load(from + k * kLanes);
    } else {
      for (int k = 0; k < kVectors; ++k) values[k] = load_first(from + k * kLanes, count - k * kLanes, 0);
    }
  }

  // Returns a bit for each value as large as `threshold`, and leaves only the others' magnitudes.
  uint64_t remove_large(float threshold) {
    uint64_t large = 0;
    for (int k = 0; k < kVectors; ++k) {
      const Lanes size = magnitude(values[k]);
      large |= bits_not_less(size, splat(threshold)) << k * kLanes;
      values[k] = keep_if_less(size, splat(threshold), size);
    }
    return large;
  }
};

inline void prefetch_tile(const float* from) {
  for (int64_t c = 0; c <= kTile; c += 16) prefetch(from + c);
}

// Adds the classes from `first` up to `last`, at most kBlock, to row r of features_gradient.
inline void features_block(const SparseProblem& p, int64_t r, int64_t first, int64_t last, Term* terms) {
  const float* row = p.residual + r * p.classes;
  Lanes errors[2] = {splat(0), splat(0)};
  int64_t count = 0;
  for (int64_t start = first; start < last; start += kTile) {
    prefetch_tile(row + 2 * p.classes + start);
    Tile entries(row + start, last - start);
    uint64_t large = entries.remove_large(p.threshold);
    const Tile norms(p.weight_norms + start, last - start);
    for (int k = 0; k < Tile::kVectors; ++k) {
      errors[k % 2] = multiply_add(entries.values[k], norms.values[k], errors[k % 2]);
    }
    for (; large; large &= large - 1) {
      const int64_t c = start + lowest_set_bit(large);
      terms[count++] = {static_cast<int32_t>(c), row[c]};
    }
  }
  p.features_error[r] += sum_of_lanes(errors[0] + errors[1]);
  add_terms(p.features_gradient + r * p.width, p.weight, p.width, terms, count);
}

// Adds the rows from `first` up to `last`, at most kBlock, to weight_gradient's kTile rows from `start` on.
inline void weight_block(const SparseProblem& p, int64_t start, int64_t first, int64_t last, Term* terms) {
  const int64_t classes = std::min(kTile, p.classes - start);
  float errors[kTile] = {};
  int64_t counts[kTile] = {};
  for (int64_t r = first; r < last; ++r) {
    float* row = p.residual + r * p.classes + start;
    prefetch_tile(row + 8 * p.classes);
    Tile entries(row, classes);
    uint64_t large = entries.remove_large(p.threshold);
    const Lanes norm = splat(p.feature_norms[r]);
    for (int k = 0; k < Tile::kVectors; ++k) {
      store(errors + k * kLanes, multiply_add(entries.values[k], norm, load(errors + k * kLanes)));
    }
    for (; large; large &= large - 1) {
      const int64_t c = lowest_set_bit(large);
      terms[c * kListStride + counts[c]++] = {static_cast<int32_t>(r), row[c]};
      row[c] = 0;
    }
  }
  for (int64_t c = 0; c < classes; ++c) {
    p.weight_error[start + c] += errors[c];
    if (!p.weight_gradient) continue;
    float* out = p.weight_gradient + (start + c) * p.width;
    add_terms(out, p.features, p.width, terms + c * kListStride, counts[c]);
  }
}

// The kTile rows of features_gradient from `first` on.
void gather_features(const SparseProblem& p, int64_t first, Term* terms) {
  for (int64_t c = 0; c < p.classes; c += kBlock) {
    for (int64_t r = first; r < std::min(first + kTile, p.rows); ++r) {
      features_block(p, r, c, std::min(c + kBlock, p.classes), terms);
    }
  }
}

// The kBlock rows of weight_gradient from `first` on.
void gather_weights(const SparseProblem& p, int64_t first, Term* terms) {
  for (int64_t r = 0; r < p.rows; r += kBlock) {
    for (int64_t tile = first; tile < std::min(first + kBlock, p.classes); tile += kTile) {
      weight_block(p, tile, r, std::min(r + kBlock, p.rows), terms);
    }
  }
}
