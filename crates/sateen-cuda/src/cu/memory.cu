// Moving runs of neighbouring elements between memory and registers, in the widest accesses that alignment allows.

template <class T> INLINE T widen(T a) { return a; }
INLINE bool widen(flag a) { return a.byte != 0; }
INLINE f32 widen(bf16 a) { return as<f32>((u32)a.bits << 16); }
INLINE c64 widen(c32 a) { return {widen(a.re), widen(a.im)}; }

template <class T, class From> INLINE void narrow(T& to, From a) { to = (T)a; }
INLINE void narrow(flag& to, bool a) { to.byte = a; }
INLINE void narrow(f16& to, f32 a) { to = to_f16(a); }
INLINE void narrow(bf16& to, f32 a) { to = to_bf16(a); }
INLINE void narrow(c32& to, c64 a) { to = {to_f16(a.re), to_f16(a.im)}; }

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

// What one access moves.
template <int BYTES> struct alignas(BYTES) Chunk { u32 words[BYTES / 4]; };
template <> struct Chunk<1> { u8 words[1]; };
template <> struct Chunk<2> { u16 words[1]; };

// Narrow elements stay packed until they are used, so that no load waits for the one before it.
template <class T, int N, int ALIGN> struct Run<T, N, ALIGN, true> {
    enum : int { SIZE = sizeof(T), WORDS = (SIZE * N + 3) / 4, PART = ALIGN < SIZE ? ALIGN : SIZE };
    u32 words[WORDS];

    template <int BYTES> INLINE Chunk<BYTES> chunk(int i) const {
        Chunk<BYTES> chunk;
        EACH(w, (BYTES + 3) / 4) chunk.words[w] = words[i * BYTES / 4 + w] >> i * BYTES % 4 * 8;
        return chunk;
    }
    // Chunks are set in rising order.
    template <int BYTES> INLINE void set(int i, Chunk<BYTES> chunk) {
        EACH(w, (BYTES + 3) / 4) {
            u32& word = words[i * BYTES / 4 + w];
            word = i * BYTES % 4 ? word | (u32)chunk.words[w] << i * BYTES % 4 * 8 : chunk.words[w];
        }
    }

    INLINE auto get(int k) const { return widen(as<T>(chunk<SIZE>(k))); }
    template <class From> INLINE void put(int k, From value) {
        T element;
        narrow(element, value);
        set<SIZE>(k, as<Chunk<SIZE>>(element));
    }

    INLINE void load(const T* from) { EACH(i, SIZE * N / ALIGN) set<ALIGN>(i, ((const Chunk<ALIGN>*)from)[i]); }
    INLINE void store(T* to) const { EACH(i, SIZE * N / ALIGN) ((Chunk<ALIGN>*)to)[i] = chunk<ALIGN>(i); }

    // Only the first `count` elements exist, one or more. The last of them stands in for the others.
    INLINE void load(const T* from, int count) {
        if (count >= N) return load(from);
        EACH(i, SIZE * N / PART) {
            const T* element = from + least(i * PART / SIZE, count - 1);
            set<PART>(i, ((const Chunk<PART>*)element)[i % (SIZE / PART)]);
        }
    }
    INLINE void store(T* to, int count) const {
        if (count >= N) return store(to);
        EACH(i, SIZE * N / PART) if (i * PART / SIZE < count) ((Chunk<PART>*)to)[i] = chunk<PART>(i);
    }
};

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
