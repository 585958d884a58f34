// Whether this GPU's tensor cores give the bits of the chain of `fma`. NVIDIA promises the rounding of each step, but not
// their order.

// An operand that depends on its place alone. Each block has one of four scales, so that the products are near 1, around
// the least normal number, around the least subnormal one, or near overflow. One in eight is zero, subnormal or infinite.
INLINE f64 sample(u32 matrix, u32 line, u32 term) {
    u64 bits = (u64)blockIdx.x << 32 | matrix << 24 | line << 12 | term;
    EACH(round, 3) bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15ull + 1;
    const int scales[] = {0, -512, -538, 509}, scale = scales[blockIdx.x % 4] * (matrix == 2 ? 2 : 1);
    const int exponent = 1023 + scale + (int)(bits >> 52 & 3), rare = bits >> 54 & 511;
    const u64 sign = bits & 1ull << 63, fraction = (bits ^ bits >> 29) & (1ull << 52) - 1;
    if (rare < 48) return as<f64>(sign);
    if (rare == 48) return as<f64>(sign | 2047ull << 52);
    if (rare < 64) return as<f64>(sign | fraction);
    return as<f64>(sign | (exponent > 0 ? (u64)exponent << 52 | fraction : fraction >> least(-exponent, 63)));
}

template <int STEPS> INLINE bool mma_is_the_chain() {
    const u32 g = threadIdx.x / 4, t = threadIdx.x % 4;
    f64 a[2 * STEPS], b[STEPS], c[4];
    EACH(i, 2 * STEPS) a[i] = sample(0, g + i % 2 * 8, t + i / 2 * 4);
    EACH(i, STEPS) b[i] = sample(1, g, t + i * 4);
    EACH(i, 4) c[i] = sample(2, g + i / 2 * 8, 2 * t + i % 2);
    mma<STEPS>(c[0], c[1], c[2], c[3], a, b);
    bool agrees = true;
    EACH(i, 4) {
        const u32 row = g + i / 2 * 8, column = 2 * t + i % 2;
        f64 sum = sample(2, row, column);
#pragma unroll 1
        for (int term = 0; term < 4 * STEPS; ++term) sum = fused(sample(0, row, term), sample(1, column, term), sum);
        agrees &= as<u64>(sum) == as<u64>(c[i]) || (sum != sum && c[i] != c[i]);
    }
    return agrees;
}
