#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    defined(__NO_SIGNED_ZEROS__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "Exported code keeps its bits only without -ffast-math and its parts"
#endif
#if defined(__FLT_EVAL_METHOD__) && __FLT_EVAL_METHOD__ != 0 && __FLT_EVAL_METHOD__ != 16
#error "Exported code keeps its bits only where floats have no excess precision: on 32-bit x86, use -msse2 -mfpmath=sse"
#endif
#if defined(__SIZEOF_DOUBLE__) && __SIZEOF_DOUBLE__ != 8
#error "Exported code needs a double of 64 bits"
#endif

#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;
typedef long long @index;
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
typedef ptrdiff_t @index;
#endif

#if defined(__CUDACC__)
#define @FUNCTION __host__ __device__ inline
#define @PRIMITIVE @FUNCTION
#elif defined(__GNUC__)
#define @FUNCTION static inline __attribute__((unused))
#define @PRIMITIVE @FUNCTION __attribute__((always_inline))
#else
#define @FUNCTION static inline
#define @PRIMITIVE @FUNCTION
#endif

/* Memory that is kept off the stack. In a CUDA kernel, each thread needs its own. */
#ifdef __CUDA_ARCH__
#define @STORAGE
#else
#define @STORAGE static
#endif

/* The fence stands between steps, which may use the same bytes for different types. */
#if defined(__CUDACC_RTC__)
#define @INFINITY __builtin_bit_cast(float, 0x7f800000)
#define @NAN __builtin_bit_cast(float, 0x7fc00000)
#define @ASM asm
@PRIMITIVE void @fence(void) { asm volatile("" : : : "memory"); }
#elif defined(__GNUC__)
#define @ASM __asm__
#define @INFINITY __builtin_huge_valf()
#define @NAN __builtin_nanf("")
@PRIMITIVE void @fence(void) { __asm__ __volatile__("" : : : "memory"); }
#else
#include <math.h>
#define @INFINITY INFINITY
#define @NAN NAN
@PRIMITIVE void @fence(void) {}
#endif

@PRIMITIVE void *@at(const void *start, @index bytes) { return (unsigned char *)start + bytes; }

@FUNCTION void @copy(void *to, const void *from, @index bytes) {
    for (@index i = 0; i < bytes; i++) ((unsigned char *)to)[i] = ((const unsigned char *)from)[i];
}

/* Whether `count` numbers of `size` bytes have the same bits. Those whose magnitude is above `infinity` are all alike. */
@FUNCTION bool @same(const void *a, const void *b, @index count, @index size, uint64_t infinity) {
    const uint64_t magnitude = ~(uint64_t)0 >> (65 - 8 * size);
    for (@index i = 0; i < count; i++) {
        uint64_t x = 0, y = 0;
        @copy(&x, @at(a, i * size), size);
        @copy(&y, @at(b, i * size), size);
        if (x != y && !((x & magnitude) > infinity && (y & magnitude) > infinity)) return false;
    }
    return true;
}
