// Between elements in memory and values in registers.

INLINE f32 widen(f16 a) { f32 r; asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(a.bits)); return r; }
INLINE f16 to_f16(f32 a) { f16 r; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(r.bits) : "f"(a)); return r; }

#if __CUDA_ARCH__ >= 800
INLINE bf16 to_bf16(f32 a) { bf16 r; asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(r.bits) : "f"(a)); return r; }
#else
INLINE bf16 to_bf16(f32 a) {
    const u32 bits = as<u32>(a);
    return {(u16)(a == a ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff)};
}
#endif

template <class T> INLINE T widen(T a) { return a; }
INLINE bool widen(flag a) { return a.byte != 0; }
INLINE f32 widen(bf16 a) { return as<f32>((u32)a.bits << 16); }
INLINE c64 widen(c32 a) { return {widen(a.re), widen(a.im)}; }

template <class T, class From> INLINE void narrow(T& to, From a) { to = (T)a; }
INLINE void narrow(flag& to, bool a) { to.byte = a; }
INLINE void narrow(f16& to, f32 a) { to = to_f16(a); }
INLINE void narrow(bf16& to, f32 a) { to = to_bf16(a); }
INLINE void narrow(c32& to, c64 a) { to = {to_f16(a.re), to_f16(a.im)}; }
