// Runs of elements that are narrower than a register.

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
