// The one order of elements: that of the numbers, with -0 equal to +0, and all NaNs equal and above infinity.

enum Kind { BOOLEAN, UNSIGNED, SIGNED, FLOATING };

// Elements move as `Bits`, an unsigned integer of their size. `Rank` is that type, or u32 if it is narrower.
template <class Bits_, class Rank_, Kind KIND, u64 INFINITE, bool DESCENDING> struct Order {
    using Bits = Bits_;
    using Rank = Rank_;
    static constexpr Rank SIGN = (Rank)1 << (8 * sizeof(Bits) - 1), LAST = SIGN + (SIGN - 1);

    // A number up to LAST, which is less for an element that comes earlier.
    static INLINE Rank rank(Rank bits) {
        Rank rising = KIND == BOOLEAN ? bits != 0 : KIND == SIGNED ? bits ^ SIGN : bits;
        if constexpr (KIND == FLOATING) {
            const Rank size = bits & ~SIGN;
            rising = size > (Rank)INFINITE ? LAST : bits & SIGN ? SIGN - size : SIGN + size;
        }
        return DESCENDING ? rising ^ LAST : rising;
    }
};
