// Sorts short rows, each within one block, by Batcher's bitonic network. An element's position breaks ties, which makes
// the sort stable. Steps between near places run in a thread's registers, farther ones by shuffles, and the farthest
// through shared memory.

// A rank above a position of 16 bits, as one number of up to three words. The least significant comes first.
template <class O> struct Entry {
    enum : int { WORDS = sizeof(typename O::Bits) / 4 + 1 };
    u32 words[WORDS];

    static INLINE Entry of(typename O::Rank rank, u32 position) {
        if constexpr (WORDS == 1) return {{rank << 16 | position}};
        else if constexpr (WORDS == 2) return {{position, rank}};
        else return {{position, (u32)rank, (u32)(rank >> 32)}};
    }
    INLINE u32 position() const { return WORDS == 1 ? words[0] & 0xffff : words[0]; }
    INLINE u64 top() const { return (u64)words[WORDS - 1] << 32 | words[WORDS - 2]; }

    INLINE bool operator<(const Entry& other) const {
        if constexpr (WORDS == 1) return words[0] < other.words[0];
        else if constexpr (WORDS == 2) return top() < other.top();
        else return (top() < other.top()) | (top() == other.top() & words[0] < other.words[0]);
    }
};

// Puts in order each two of a thread's entries whose numbers differ by the bits of `mask`.
template <class E, int ITEMS> INLINE void order_own(E (&own)[ITEMS], int mask) {
    EACH(i, ITEMS) if (const int j = i ^ mask; i < j) {
        const E a = own[i], b = own[j];
        const bool swapped = b < a;
        EACH(w, E::WORDS) own[i].words[w] = swapped ? b.words[w] : a.words[w];
        EACH(w, E::WORDS) own[j].words[w] = swapped ? a.words[w] : b.words[w];
    }
}

// The same between this thread and the one whose number differs by `mask`. MIRRORED pairs the first entry of each with
// the last of the other. SHARED says whether that thread can be in another warp.
template <bool MIRRORED, bool SHARED, class E, int ITEMS, int THREADS>
INLINE void order_across(E (&own)[ITEMS], int mask, u32 (&board)[ITEMS][THREADS]) {
    const u32 partner = threadIdx.x ^ mask;
    E other[ITEMS];
    if (SHARED && mask >= 32) {
        EACH(w, E::WORDS) {
            EACH(i, ITEMS) board[i][threadIdx.x] = own[i].words[w];
            __syncthreads();
            EACH(i, ITEMS) other[i].words[w] = board[MIRRORED ? ITEMS - 1 - i : i][partner];
            __syncthreads();
        }
    } else {
        EACH(i, ITEMS) EACH(w, E::WORDS) {
            other[i].words[w] = __shfl_xor_sync(~0u, own[MIRRORED ? ITEMS - 1 - i : i].words[w], mask);
        }
    }
    EACH(i, ITEMS) {
        const bool taken = (other[i] < own[i]) != (partner < threadIdx.x);
        EACH(w, E::WORDS) own[i].words[w] = taken ? other[i].words[w] : own[i].words[w];
    }
}

// LANES threads share a row of up to LANES × ITEMS elements. The first `keep` go to `values`, or their positions to
// `positions`. If the rows were selected from longer ones, `origins` has each element's position in those.
template <class O, class Count, int THREADS, int LANES, int ITEMS>
INLINE void bitonic_sort(const typename O::Bits* source, const Count* origins, typename O::Bits* values, i64* positions,
                         i64 rows, int length, int keep) {
    constexpr int SPAN = LANES * ITEMS;
    __shared__ __align__(16) u32 board[ITEMS][THREADS];
    const i64 first_row = (i64)blockIdx.x * (THREADS / LANES);
    const typename O::Bits* elements = source + least(first_row + threadIdx.x / LANES, rows - 1) * length;
    Entry<O> own[ITEMS];
    EACH(i, ITEMS) {
        const int position = i * LANES + threadIdx.x % LANES;
        const auto rank = O::rank(elements[least(position, length - 1)]);
        own[i] = Entry<O>::of(position < length ? rank : +O::LAST, position);
    }

    // Two sorted halves merge by a mirrored step, and then steps of half the distance each.
    EACH(level, 5) if (2 << level <= ITEMS) {
        order_own(own, (2 << level) - 1);
        EACH(step, level) order_own(own, 1 << level >> step + 1);
    }
#pragma unroll 1
    for (int half = 1; half < LANES; half *= 2) {
        order_across<true, (LANES > 32)>(own, 2 * half - 1, board);
#pragma unroll 1
        for (int distance = half / 2; distance; distance /= 2) order_across<false, (LANES > 64)>(own, distance, board);
        EACH(step, 5) if (ITEMS >> step > 1) order_own(own, ITEMS >> step + 1);
    }

    // Neighbouring threads store neighbouring results.
    u32* sorted = board[0];
    EACH(i, ITEMS) sorted[threadIdx.x * ITEMS + i] = own[i].position();
    __syncthreads();
    EACH(i, ITEMS) {
        const u32 number = i * THREADS + threadIdx.x, place = number % SPAN;
        if (const i64 row = first_row + number / SPAN; row < rows && place < keep) {
            const i64 from = row * length + sorted[number], to = row * keep + place;
            if (values) values[to] = source[from];
            else positions[to] = origins ? origins[from] : sorted[number];
        }
    }
}
