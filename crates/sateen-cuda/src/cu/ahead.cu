// A run in one access of BYTES, which also brings the 256 bytes around it to L2. Where a warp reads short pieces of many
// rows, memory then serves it and its neighbours in longer bursts. It needs compute capability 8.0.
template <class R, int BYTES> INLINE R load_ahead(const void* from) {
    union { u32 w[4]; R run; } both;
    u32* w = both.w;
#define LOAD(REST, ...) asm volatile("ld.global.L2::256B" REST : __VA_ARGS__ : "l"(from) : "memory")
    if constexpr (BYTES == 1) LOAD(".u8 %0, [%1];", "=r"(w[0]));
    if constexpr (BYTES == 2) LOAD(".u16 %0, [%1];", "=r"(w[0]));
    if constexpr (BYTES == 4) LOAD(".u32 %0, [%1];", "=r"(w[0]));
    if constexpr (BYTES == 8) LOAD(".v2.u32 {%0, %1}, [%2];", "=r"(w[0]), "=r"(w[1]));
    if constexpr (BYTES == 16) LOAD(".v4.u32 {%0, %1, %2, %3}, [%4];", "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3]));
    return both.run;
}
