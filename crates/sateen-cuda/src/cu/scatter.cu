// A scatter in which the last of equal positions wins. A first pass leaves, in a zeroed hash table with open
// addressing, the greatest number (counting from 1) of the values that go to each position. A second stores those.

template <class Number> struct Claims {
    Number* table;
    const i64* positions;
    i64 lowest;
    u64 multiplier;  // 1 where the table has a slot for every position.
    u32 shift;
    u64 mask;

    INLINE u64 home(i64 position) const { return (u64)(position - lowest) * multiplier >> shift; }
    INLINE bool holds(Number claim, i64 position) const { return multiplier == 1 || positions[claim - 1] == position; }

    INLINE void claim(i64 i) const {
        const i64 position = positions[i];
        for (u64 slot = home(position);; slot = (slot + 1) & mask) {
            if (multiplier != 1) {
                const Number claim = atomicCAS(table + slot, (Number)0, (Number)(i + 1));
                if (claim == 0) return;
                if (!holds(claim, position)) continue;
            }
            atomicMax(table + slot, (Number)(i + 1));
            return;
        }
    }

    template <int ALIGN, class T> INLINE void settle(i64 i, T* destination, const T* values) const {
        const i64 position = positions[i];
        u64 slot = home(position);
        while (table[slot] != i + 1 && !holds(table[slot], position)) slot = (slot + 1) & mask;
        if (table[slot] != i + 1) return;
        Run<T, 1, ALIGN> value;
        value.load(values + i);
        value.store(destination + position);
    }
};
