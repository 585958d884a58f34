// Running sums or products in one pass: a Sklansky scan, in which element i joins, for each set bit of i from the
// lowest up, the total of the aligned block that the bit stands for.
//
// A line is one [outer, inner] position. ALONG threads, BESIDE apart, share a tile of a line, with RUN elements each.
// Tiles pass totals on through a Fenwick tree: tile t posts the total of the longest aligned block that ends with it.
// Blocks draw tickets, so a tile waits only for tiles that have started.

template <class T> struct Post {
    u32 words[sizeof(T) / 4], ready;

    INLINE void write(T value) volatile {
        EACH(w, sizeof(T) / 4) words[w] = as<Chunk<sizeof(T)>>(value).words[w];
        __threadfence();
        ready = 1;
    }
    INLINE T read() volatile {
        while (!ready) {}
        __threadfence();
        Chunk<sizeof(T)> chunk;
        EACH(w, sizeof(T) / 4) chunk.words[w] = words[w];
        return as<T>(chunk);
    }
};

// DENSE says that `inner` is 1 and ALIGN divides the address of every run. Otherwise it divides every element's.
template <class T, T JOIN(T, T), int THREADS, int BESIDE, int ALONG, int RUN, bool DENSE, int ALIGN, bool CHAINED>
INLINE void scan(const T* source, T* destination, u64* tickets, i64 lines, i64 length, Divisor<i64, u64> inner,
                 Divisor<i64, u64> groups) {
    constexpr int LINES = THREADS / ALONG;
    const int along = threadIdx.x / BESIDE % ALONG, own = threadIdx.x / (BESIDE * ALONG) * BESIDE + threadIdx.x % BESIDE;
    i64 tile = blockIdx.x;
    if (CHAINED) {
        __shared__ i64 ticket;
        if (threadIdx.x == 0) ticket = atomicAdd(tickets, 1ull);
        __syncthreads();
        tile = ticket;
    }
    const i64 line = groups.peel(tile) * LINES + own, first = (tile * ALONG + along) * RUN;
    i64 outer = line;
    const i64 column = inner.peel(outer), start = (outer * length + first) * inner.extent + column;
    const int count = line < lines && first < length ? least(length - first, (i64)RUN) : 0;

    constexpr int PIECE = DENSE ? RUN : 1;
    Run<T, PIECE, ALIGN> pieces[RUN / PIECE] = {};
    EACH(k, RUN / PIECE) if (k < count) pieces[k].load(source + start + k * inner.extent, count - k);
    T x[RUN];
    EACH(k, RUN) x[k] = pieces[k / PIECE].get(k % PIECE);

    EACH(level, 5) EACH(k, RUN) if (k >> level & 1) x[k] = JOIN(x[(k >> level << level) - 1], x[k]);
    EACH(level, 10) if (1 << level < ALONG) {
        const int sibling = threadIdx.x - (along % (1 << level) + 1) * BESIDE;
        T total;
        if (BESIDE << level < 32) {
            total = from_lane(x[RUN - 1], sibling);
        } else {
            __shared__ T totals[2][THREADS];
            totals[level % 2][threadIdx.x] = x[RUN - 1];
            __syncthreads();
            if (along >> level & 1) total = totals[level % 2][sibling];
        }
        if (along >> level & 1) EACH(k, RUN) x[k] = JOIN(total, x[k]);
    }

    if constexpr (CHAINED) {
        __shared__ T carries[32][LINES];
        volatile Post<T>* posts = (Post<T>*)(tickets + 1) + line;
        const u32 lowest = tile & ~(tile + 1);
        // What this tile posts needs only its trailing ones. Waiting for the others first would chain all the tiles.
        EACH(stage, 2) {
            const u32 bits = stage == 0 ? lowest : tile - lowest;
            for (int level = along; line < lines && level < 32; level += ALONG) {
                if (bits >> level & 1) carries[level][own] = posts[((tile >> level << level) - 1) * lines].read();
            }
            __syncthreads();
            for (u32 rest = bits; rest; rest &= rest - 1) {
                const T total = carries[31 - leading_zeros(rest & -rest)][own];
                EACH(k, RUN) x[k] = JOIN(total, x[k]);
            }
            if (stage == 0 && along == ALONG - 1 && line < lines) posts[tile * lines].write(x[RUN - 1]);
        }
    }

    EACH(k, RUN) pieces[k / PIECE].put(k % PIECE, x[k]);
    EACH(k, RUN / PIECE) if (k < count) pieces[k].store(destination + start + k * inner.extent, count - k);
}
