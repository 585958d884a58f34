// Running sums or products in one pass: a Sklansky scan, in which element i joins, for each set bit of i from the
// lowest up, the total of the aligned block that the bit stands for.
//
// A line is one [outer, inner] position. ALONG threads, BESIDE apart, share a tile of a line, and within a warp their
// RUNS runs of RUN elements interleave. Tiles pass totals on through a Fenwick tree of up to 32 branches, as many as a
// warp has lanes along the line: each tile posts the total of the largest subtree that ends with it. A total then reaches
// any later tile through two or three posts. Blocks draw tickets, so a tile waits only for tiles that have started.

// A value that is awaited in zeroed memory. Each word travels with its own flag, so no fence is needed.
template <class T> struct Post {
    u64 words[sizeof(T) / 4];

    INLINE void write(T value) volatile {
        EACH(w, sizeof(T) / 4) words[w] = as<Chunk<sizeof(T)>>(value).words[w] | 1ull << 32;
    }
    INLINE T read() volatile {
        for (Chunk<sizeof(T)> chunk;; __nanosleep(20)) {
            bool arrived = true;
            EACH(w, sizeof(T) / 4) {
                const u64 word = words[w];
                chunk.words[w] = word, arrived &= word != 0;
            }
            if (arrived) return as<T>(chunk);
        }
    }
};

// One tile's posts lie `pitch` after the last's.
// DENSE says that `inner` is 1 and ALIGN divides the address of every run. Otherwise it divides every element's.
template <class T, T JOIN(T, T), int THREADS, int BESIDE, int ALONG, int RUN, int RUNS, bool DENSE, int ALIGN,
          bool CHAINED>
INLINE void scan(const T* source, T* destination, u64* tickets, i64 pitch, i64 lines, i64 length,
                 Divisor<i64, u64> inner, Divisor<i64, u64> groups) {
    constexpr int LINES = THREADS / ALONG, LANES = ALONG < 32 / BESIDE ? ALONG : 32 / BESIDE, SLOTS = RUN * RUNS;
    const int along = threadIdx.x / BESIDE % ALONG;
    const int own = threadIdx.x / (BESIDE * ALONG) * BESIDE + threadIdx.x % BESIDE;
    const int lane = along % LANES;
    i64 tile = blockIdx.x;
    if (CHAINED) {
        __shared__ i64 ticket;
        if (threadIdx.x == 0) ticket = atomicAdd(tickets, 1ull);
        __syncthreads();
        tile = ticket;
    }
    const i64 line = groups.peel(tile) * LINES + own, first = (tile * ALONG + along - lane) * SLOTS + lane * RUN;
    i64 outer = line;
    const i64 column = inner.peel(outer), step = DENSE ? 1 : inner.extent;
    const i64 start = (outer * length + first) * step + column;
    const int left = line < lines && first < length ? least(length - first, (i64)SLOTS * LANES) : 0;
    const auto offset = [](int s) { return s / RUN * RUN * LANES + s % RUN; };

    constexpr int PIECE = DENSE ? RUN : 1;
    // Packed runs take fewer registers here, which lets one more block run.
    Run<T, PIECE, ALIGN, true> pieces[SLOTS / PIECE] = {};
    EACH(p, SLOTS / PIECE) if (const int at = offset(p * PIECE); at < left) {
        pieces[p].load(source + start + at * step, left - at);
    }
    T x[SLOTS];
    EACH(s, SLOTS) x[s] = pieces[s / PIECE].get(s % PIECE);

    // The bits of an element's number are, from the lowest: its place in a run, its lane, its run, its warp, its tile.
    EACH(level, 5) EACH(s, SLOTS) if (s % RUN >> level & 1) x[s] = JOIN(x[(s >> level << level) - 1], x[s]);
    EACH(level, 5) if (1 << level < LANES) EACH(r, RUNS) {
        const T total = from_lane(x[r * RUN + RUN - 1], threadIdx.x - (lane % (1 << level) + 1) * BESIDE);
        if (lane >> level & 1) EACH(k, RUN) x[r * RUN + k] = JOIN(total, x[r * RUN + k]);
    }
    EACH(level, 5) EACH(r, RUNS) if (r % (2 << level) == 1 << level) {
        const T total = from_lane(x[r * RUN - 1], threadIdx.x + (LANES - 1 - lane) * BESIDE);
        EACH(s, SLOTS) if (s / RUN >> level == r >> level) x[s] = JOIN(total, x[s]);
    }
    EACH(level, 5) if (const int half = LANES << level; half < ALONG) {
        __shared__ T totals[2][THREADS];
        totals[level % 2][threadIdx.x] = x[SLOTS - 1];
        __syncthreads();
        if (along & half) {
            const T total = totals[level % 2][threadIdx.x - (along % half + 1) * BESIDE];
            EACH(s, SLOTS) x[s] = JOIN(total, x[s]);
        }
    }

    if constexpr (CHAINED) {
        __shared__ T carries[32][LINES];
        volatile Post<T>* posts = (Post<T>*)(tickets + 1) + line;
        constexpr int BITS = LANES >= 32 ? 5 : LANES >= 16 ? 4 : LANES >= 8 ? 3 : LANES >= 4 ? 2 : 1;
        // Finds the total that each set bit of these digits of `tile` stands for. Each digit has a warp's lanes.
        const auto gather = [&](int lowest, int end) {
            for (int digit = lowest + along / LANES; digit < end && tile >> digit * BITS; digit += ALONG / LANES) {
                const int shift = digit * BITS, value = tile >> shift & (1 << BITS) - 1;
                const i64 poster = ((tile >> shift) - value + lane + 1 << shift) - 1;
                T total = line < lines && lane < value ? posts[poster * pitch].read() : T{};
                EACH(bit, BITS) {
                    if (value >> bit & 1 && lane == (value & -2 << bit)) carries[shift + bit][own] = total;
                    if (bit + 1 < BITS) total = JOIN(total, from_lane(total, threadIdx.x + (BESIDE << bit)));
                }
            }
        };
        // What a tile posts needs only its lowest digits that are all ones. Waiting for the others would chain all tiles.
        const int full = (31 - leading_zeros((u32)(tile ^ tile + 1))) / BITS;
        if (full) {
            gather(0, full);
            __syncthreads();
        }
        if (line < lines && along == ALONG - 1) {
            T total = x[SLOTS - 1];
            for (int bit = 0; bit < full * BITS; ++bit) total = JOIN(carries[bit][own], total);
            posts[tile * pitch].write(total);
        }
        gather(full, 31 / BITS + 1);
        __syncthreads();
        for (u32 bits = tile; bits; bits &= bits - 1) {
            const T total = carries[31 - leading_zeros(bits & -bits)][own];
            EACH(s, SLOTS) x[s] = JOIN(total, x[s]);
        }
    }

    EACH(s, SLOTS) pieces[s / PIECE].put(s % PIECE, x[s]);
    EACH(p, SLOTS / PIECE) if (const int at = offset(p * PIECE); at < left) {
        pieces[p].store(destination + start + at * step, left - at);
    }
}
