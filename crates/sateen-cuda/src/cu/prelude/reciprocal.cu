// 1 / a, correctly rounded, where both are normal or NaN. These are the steps of the GPU's own `rcp.rn.f32`, without its
// branch for other numbers, which would keep a thread's elements from overlapping.
INLINE f32 normal_reciprocal(f32 a) {
    f32 guess;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(a));
    return fused(guess, -fused(a, guess, -1.0f), guess);
}
INLINE f64 normal_reciprocal(f64 a) { return 1.0 / a; }
