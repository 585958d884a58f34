// An extent with its reciprocal: Granlund and Montgomery's division by multiplication, for a dividend of 0 or more.
template <class Index, class Unsigned> struct Divisor {
    Unsigned extent, magic, shift;

    // Leaves the quotient in `rest`, and gives the remainder.
    INLINE Index peel(Index& rest) const {
        const Unsigned whole = rest;
        rest = (multiply_high(whole, magic) + whole) >> (u32)shift;
        return whole - rest * extent;
    }
};

// A dividend of 31 bits leaves room for the whole reciprocal, and the remainder is then one multiplication and addition.
struct ShortDivisor {
    u32 negated_extent, magic, shift;

    INLINE i32 peel(i32& rest) const {
        const u32 whole = rest;
        rest = (u64)whole * magic >> shift;
        return whole + rest * negated_extent;
    }
};
