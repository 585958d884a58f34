// Two f16 or two bf16 in one word, from compute capability 8.0 on. Every result has the bits of the f32 operation
// rounded to 16: f32 has over twice the digits, so rounding twice is as rounding once.

#define PAIR_INSTRUCTIONS(H, ONE) \
    struct H##x2 { \
        static INLINE u32 round(f32 low, f32 high) { \
            u32 r; asm("cvt.rn." #H "x2.f32 %0, %1, %2;" : "=r"(r) : "f"(high), "f"(low)); return r; \
        } \
        static INLINE u32 fma(u32 a, u32 b, u32 c) { \
            u32 r; asm("fma.rn." #H "x2 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c)); return r; \
        } \
        static INLINE u32 minimum(u32 a, u32 b) { \
            u32 r; asm("min.NaN." #H "x2 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b)); return r; \
        } \
        static INLINE u32 maximum(u32 a, u32 b) { \
            u32 r; asm("max.NaN." #H "x2 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b)); return r; \
        } \
        static INLINE u32 negative(u32 a) { u32 r; asm("neg." #H "x2 %0, %1;" : "=r"(r) : "r"(a)); return r; } \
        static INLINE u32 abs(u32 a) { u32 r; asm("abs." #H "x2 %0, %1;" : "=r"(r) : "r"(a)); return r; } \
        static INLINE u32 add(u32 a, u32 b) { return fma(a, ONE, b); } \
        static INLINE u32 subtract(u32 a, u32 b) { return add(negative(b), a); } \
        static INLINE u32 multiply(u32 a, u32 b) { return fma(a, b, 0x80008000); } \
        static INLINE u32 square(u32 a) { return multiply(a, a); } \
        static INLINE u32 one_minus(u32 a) { return subtract(ONE, a); } \
        static INLINE u32 clip(u32 a, u32 low, u32 high) { return minimum(maximum(a, low), high); } \
    };
PAIR_INSTRUCTIONS(f16, 0x3c003c00)
PAIR_INSTRUCTIONS(bf16, 0x3f803f80)

// Within an ulp of 1 / a, where both are normal. A subnormal number counts as zero, and becomes zero.
INLINE f32 rough_reciprocal(f32 a) { f32 r; asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }

// These round to 16 bits as a / b does, for operands that have 16 bits. Such a quotient is a tie, or lies 2^-23 of
// itself or more from one (2^-17 for bf16). One correction makes it exact in the first case, and near enough in the
// second. Zeros and infinities leave no error to correct.
INLINE f32 f16_quotient(f32 a, f32 b) {
    const f32 reciprocal = rough_reciprocal(b), rough = a * reciprocal, error = fused(-b, rough, a);
    return select(magnitude(error) > 0, fused(error, reciprocal, rough), rough);
}

// Only a subnormal quotient can be a tie, so the others need no correction.
__device__ __noinline__ f32 rare_quotient(f32 a, f32 b) { return a / b; }
INLINE f32 bf16_quotient(f32 a, f32 b) {
    const f32 rough = a * rough_reciprocal(b);
    const bool normal = magnitude(rough) >= 0x1p-126f && magnitude(rough) < 0x1p127f;
    return __builtin_expect(normal, 1) ? rough : rare_quotient(a, b);
}
