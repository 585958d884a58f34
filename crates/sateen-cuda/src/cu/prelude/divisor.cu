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
