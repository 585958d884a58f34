/* The fused multiply-add and the square root are instructions, or else the code below. The C library's are never called, as
   some of those round twice. Define SATEEN_SOFTWARE_FMA to use this code on any target. */
typedef struct { uint64_t high, low; } @wide;

/* a / 2^count, with the lowest bit set if any that is dropped was. */
@FUNCTION @wide @shrink(@wide a, int count) {
    while (count > 0 && (a.high != 0 || a.low > 1)) {
        const int step = count < 63 ? count : 63;
        a.low = a.high << (64 - step) | a.low >> step | (a.low << (64 - step) != 0);
        a.high >>= step;
        count -= step;
    }
    return a;
}

/* The magnitude of a finite double other than 0, as an integer of 53 bits times 2^exponent. */
@FUNCTION uint64_t @split(double a, int *exponent) {
    const uint64_t bits = @bits_f64(@abs_f64(a)), steps = (bits >> 52) - (bits >> 52 != 0), size = bits - (steps << 52);
    const int shift = (int)@leadingzeros_u64(size) - 11;
    *exponent = (int)steps - 1074 - shift;
    return size << shift;
}

/* The nearest double to size * 2^exponent, with ties to even. Two bits are kept below its last, to round by. */
@FUNCTION double @join(@wide size, int exponent) {
    const int top = size.high != 0 ? 127 - (int)@leadingzeros_u64(size.high) : 63 - (int)@leadingzeros_u64(size.low);
    const int dropped = top - 52 > -1074 - exponent ? top - 52 : -1074 - exponent, field = exponent + dropped + 1074;
    const uint64_t longer = dropped >= 2 ? @shrink(size, dropped - 2).low : size.low << (2 - dropped);
    const uint64_t bits = ((uint64_t)(field < 2047 ? field : 2047) << 52) + ((longer + 1 + (longer >> 2 & 1)) >> 2);
    return @from_bits_f64(bits < 0x7ff0000000000000 ? bits : 0x7ff0000000000000);
}

@PRIMITIVE bool @is_finite(double a) { return @less_f64(@abs_f64(a), (double)@INFINITY); }

@FUNCTION double @software_fma_f64(double a, double b, double c) {
    if (@equal_f64(a, 0) || @equal_f64(b, 0) || !@is_finite(a) || !@is_finite(b)) return @add_f64(@multiply_f64(a, b), c);
    if (@equal_f64(c, 0) || !@is_finite(c)) return @equal_f64(c, 0) ? @multiply_f64(a, b) : c;
    int first, second, third;
    /* Both terms move up to just under 2^126. One loses bits below only if it is far too small to cancel the other. */
    const uint64_t x = @split(a, &first) << 10, y = @split(b, &second) << 10, z = @split(c, &third) << 9;
    const int own = first + second - 20, exponent = own > third - 73 ? own : third - 73;
    const @wide product = {@multiplyhigh_u64(x, y), x * y}, addend = {z, 0};
    const @wide p = @shrink(product, exponent - own), q = @shrink(addend, exponent - third + 73);
    const bool is_negative = @less_f64(a, 0) != @less_f64(b, 0), is_first = p.high != q.high ? p.high > q.high : p.low > q.low;
    const @wide large = is_first ? p : q, small = is_first ? q : p;
    const @wide sum = {p.high + q.high + (p.low + q.low < p.low), p.low + q.low};
    const @wide difference = {large.high - small.high - (large.low < small.low), large.low - small.low};
    const @wide size = is_negative == @less_f64(c, 0) ? sum : difference;
    if (size.high == 0 && size.low == 0) return 0;
    return (is_first ? is_negative : @less_f64(c, 0)) ? @negate_f64(@join(size, exponent)) : @join(size, exponent);
}

/* The product is exact in a double, and the sum is rounded to odd there. */
@FUNCTION float @software_fma_f32(float a, float b, float c) {
    const double product = @multiply_f64(@f64_from_f32(a), @f64_from_f32(b)), addend = @f64_from_f32(c);
    const double sum = @add_f64(product, addend), share = @subtract_f64(sum, product);
    const double error = @add_f64(@subtract_f64(product, @subtract_f64(sum, share)), @subtract_f64(addend, share));
    const uint64_t bits = @bits_f64(sum), overshot = (bits ^ @bits_f64(error)) >> 63;
    return @f32_from_f64(@less_f64(0, @abs_f64(error)) ? @from_bits_f64((bits - overshot) | 1) : sum);
}

/* One bit of the root for each two of the square, as in long division. */
@FUNCTION double @software_sqrt_f64(double a) {
    if (@lessequal_f64(a, 0) || !@is_finite(a)) return @less_f64(a, 0) ? (double)@NAN : a;
    int exponent;
    uint64_t square = @split(a, &exponent), rest = 0;
    @wide root = {0, 0};
    const int odd = exponent % 2 != 0;
    square <<= 10 + odd;
    for (int bit = 0; bit < 56; bit++, square <<= 2) {
        const uint64_t trial = root.low << 2 | 1;
        rest = rest << 2 | square >> 62;
        root.low = root.low << 1 | (rest >= trial);
        rest -= rest >= trial ? trial : 0;
    }
    root.low |= rest != 0;
    return @join(root, (exponent - odd) / 2 - 29);
}

@FUNCTION float @software_sqrt_f32(float a) { return @f32_from_f64(@software_sqrt_f64(@f64_from_f32(a))); }

#define @INSTRUCTIONS(N, T, R, FMA, SQRT) \
    @PRIMITIVE T @fma_##N(T a, T b, T c) { @ASM(FMA : "+" R(c) : R(a), R(b)); return c; } \
    @PRIMITIVE T @sqrt_##N(T a) { @ASM(SQRT : "+" R(a)); return a; }
#define @SOFTWARE(N, T) \
    @PRIMITIVE T @fma_##N(T a, T b, T c) { return @software_fma_##N(a, b, c); } \
    @PRIMITIVE T @sqrt_##N(T a) { return @software_sqrt_##N(a); }
#if defined(SATEEN_SOFTWARE_FMA) || !(defined(__GNUC__) || defined(__CUDA_ARCH__))
@SOFTWARE(f32, float)
@SOFTWARE(f64, double)
#elif defined(__CUDA_ARCH__)
@INSTRUCTIONS(f32, float, "f", "fma.rn.f32 %0, %1, %2, %0;", "sqrt.rn.f32 %0, %0;")
@INSTRUCTIONS(f64, double, "d", "fma.rn.f64 %0, %1, %2, %0;", "sqrt.rn.f64 %0, %0;")
#elif defined(__FMA__)
@INSTRUCTIONS(f32, float, "x", "vfmadd231ss {%2, %1, %0|%0, %1, %2}", "vsqrtss %0, %0, %0")
@INSTRUCTIONS(f64, double, "x", "vfmadd231sd {%2, %1, %0|%0, %1, %2}", "vsqrtsd %0, %0, %0")
#elif defined(__aarch64__)
@INSTRUCTIONS(f32, float, "w", "fmadd %s0, %s1, %s2, %s0", "fsqrt %s0, %s0")
@INSTRUCTIONS(f64, double, "w", "fmadd %d0, %d1, %d2, %d0", "fsqrt %d0, %d0")
#elif defined(__ARM_FEATURE_FMA) && defined(__ARM_FP) && (__ARM_FP & 4)
#define @HAS_VFMA
@INSTRUCTIONS(f32, float, "t", "vfma.f32 %0, %1, %2", "vsqrt.f32 %0, %0")
@SOFTWARE(f64, double)
#else
@SOFTWARE(f32, float)
@SOFTWARE(f64, double)
#endif
