// The positions of a scatter, which may be any numbers.
struct Positions {
    const i64* given;
    i64 lowest, highest;
    i64 wrap;  // What a negative position has added first.

    // The bin that a position names, counted from the lowest.
    INLINE i64 operator()(i64 number) const {
        const i64 position = given[number], forward = position < 0 ? position + wrap : position;
        return forward < lowest ? 0 : least(forward, highest) - lowest;
    }
};
