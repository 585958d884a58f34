// The element types. No header is included: parsing one costs more than compiling most kernels.

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
struct flag { u8 byte; };  // A bool in memory, where any byte may stand.
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
template <class T> struct Complex { T re, im; };
using c32 = Complex<f16>;
using c64 = Complex<f32>;
using c128 = Complex<f64>;

#define INLINE __device__ __forceinline__
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

// The same bits as another type.
template <class To, class From> INLINE To as(From from) {
    union { From from; To to; } both = {from};
    return both.to;
}

template <class T> INLINE T least(T a, T b) { return a < b ? a : b; }
