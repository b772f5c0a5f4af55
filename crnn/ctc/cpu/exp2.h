// Powers of two, for the softmax and the lattice. Compiled once for each instruction set.

// Adding this rounds a small float to an integer and leaves that integer, plus 127, in the lowest bits.
constexpr float kRounder = 12582912.0f + 127.0f;

// 2^x for |x| <= 1/2: a minimax polynomial, exact at 0, with a relative error of 1e-7.
inline Lanes exp2_near_zero(Lanes x) {
  Lanes y = multiply_add(splat(0.00132647271f), x, splat(0.00967151265f));
  y = multiply_add(y, x, splat(0.0555073374f));
  y = multiply_add(y, x, splat(0.240222421f));
  y = multiply_add(y, x, splat(0.693146978f));
  return multiply_add(y, x, splat(1.0f));
}
