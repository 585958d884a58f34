// Moving runs of neighbouring elements between memory and registers, in the widest accesses that alignment allows.

// N elements as they lie in memory, at an address that ALIGN divides. Most of a simple kernel's time in the compiler
// goes on copies of these methods, so this form, for elements that fill registers, has as little code as it can.
template <class T, int N, int ALIGN, bool PACKED = (alignof(T) < 4)> struct alignas(ALIGN) Run {
    T at[N];

    INLINE T get(int k) const { return at[k]; }
    INLINE void put(int k, T value) { at[k] = value; }
    INLINE void load(const T* from) { *this = *(const Run*)from; }
    INLINE void store(T* to) const { *(Run*)to = *this; }

    // Only the first `count` elements exist, one or more. The last of them stands in for the others.
    INLINE void load(const T* from, int count) {
        if (count >= N) return load(from);
        EACH(k, N) at[k] = from[least(k, count - 1)];
    }
    INLINE void store(T* to, int count) const {
        if (count >= N) return store(to);
        EACH(k, N) if (k < count) to[k] = at[k];
    }
};
