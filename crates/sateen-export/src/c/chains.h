/* For each of 16 neighbouring columns of b, the fma chain from +0 over `terms` elements of a and rows of b. The steps
   between those are in elements. */
@FUNCTION void @chains(@index terms, float *sums, const float *a, @index a_step, const float *b, @index b_step) {
    for (int column = 0; column < 16; column++) sums[column] = 0;
#if defined(@HAS_VFMA) && defined(__thumb2__)
    /* A compiler would load each element of b on its own. */
    __asm__ __volatile__(
        "vldmia %[sums], {s0-s15}\n"
        "1: vldr s16, [%[a]]\n"
        "vldmia %[b]!, {s17-s24}\n"
        "vfma.f32 s0, s16, s17; vfma.f32 s1, s16, s18; vfma.f32 s2, s16, s19; vfma.f32 s3, s16, s20\n"
        "vfma.f32 s4, s16, s21; vfma.f32 s5, s16, s22; vfma.f32 s6, s16, s23; vfma.f32 s7, s16, s24\n"
        "vldmia %[b], {s17-s24}\n"
        "vfma.f32 s8, s16, s17; vfma.f32 s9, s16, s18; vfma.f32 s10, s16, s19; vfma.f32 s11, s16, s20\n"
        "vfma.f32 s12, s16, s21; vfma.f32 s13, s16, s22; vfma.f32 s14, s16, s23; vfma.f32 s15, s16, s24\n"
        "add %[a], %[a], %[a_bytes]; add %[b], %[b], %[b_bytes]\n"
        "subs %[terms], %[terms], #1; bne 1b\n"
        "vstmia %[sums], {s0-s15}"
        : [a] "+&r"(a), [b] "+&r"(b), [terms] "+&r"(terms)
        : [sums] "r"(sums), [a_bytes] "r"(4 * a_step), [b_bytes] "r"(4 * b_step - 32)
        : "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "s12", "s13", "s14", "s15", "s16",
          "s17", "s18", "s19", "s20", "s21", "s22", "s23", "s24", "cc", "memory");
#else
    for (@index term = 0; term < terms; term++)
        for (int column = 0; column < 16; column++)
            sums[column] = @fma_f32(a[term * a_step], b[term * b_step + column], sums[column]);
#endif
}
