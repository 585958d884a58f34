// A scatter in which the last of equal positions wins. A first pass leaves, in a zeroed hash table with open
// addressing, the greatest number (counting from 1) of the positions that name each bin. A second stores those rows.

template <class Number> struct Claims {
    Positions bins;
    Number* table;
    u64 multiplier;  // 1 where the table has a slot for every bin.
    u32 shift;
    u64 mask;

    INLINE u64 home(i64 bin) const { return (u64)bin * multiplier >> shift; }
    INLINE bool holds(Number claim, i64 bin) const { return multiplier == 1 || bins(claim - 1) == bin; }

    INLINE void claim(i64 count) const {
        const i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
        if (i >= count) return;
        const i64 bin = bins(i);
        for (u64 slot = home(bin);; slot = (slot + 1) & mask) {
            if (multiplier != 1) {
                const Number claim = atomicCAS(table + slot, (Number)0, (Number)(i + 1));
                if (claim == 0) return;
                if (!holds(claim, bin)) continue;
            }
            atomicMax(table + slot, (Number)(i + 1));
            return;
        }
    }

    // A thread moves one of the `chunks` of a row.
    template <int BYTES> INLINE void settle(void* destination, const void* values, i64 count, Divisor<i64, u64> chunks) const {
        const i64 number = (i64)blockIdx.x * blockDim.x + threadIdx.x;
        i64 i = number;
        const i64 column = chunks.peel(i);
        if (i >= count) return;
        const i64 bin = bins(i);
        u64 slot = home(bin);
        while (table[slot] != i + 1 && !holds(table[slot], bin)) slot = (slot + 1) & mask;
        if (table[slot] != i + 1) return;
        ((Chunk<BYTES>*)destination)[bin * chunks.extent + column] = ((const Chunk<BYTES>*)values)[number];
    }
};
