// Sorts rows of truths, which is a stable partition: the elements that equal LEADING, and then the others. A row is cut
// into stretches, one for each block. A first kernel counts the leading elements of each, and a second places them.

template <bool LEADING, int THREADS, int ITEMS> struct Truths {
    enum : int { TILE = THREADS * ITEMS };
    const u8* source;
    u64* counts;  // One for each block.
    i64 length, stretch;
    Divisor<i64, u64> stretches;

    // Which lanes hold a leading element, for each item of the tile at `start`.
    INLINE void vote(i64 row, i64 start, u32 (&lanes)[ITEMS]) const {
        const int first = first_item<ITEMS>(), size = least(length - start, (i64)TILE);
        const u8* own = source + row * length + start + first;
        EACH(i, ITEMS) lanes[i] = first + 32 * i < size ? own[32 * i] : !LEADING;
        EACH(i, ITEMS) lanes[i] = __ballot_sync(~0u, (lanes[i] != 0) == LEADING);
    }

    INLINE void count() const {
        __shared__ u64 warps[THREADS / 32];
        i64 row = blockIdx.x;
        const i64 begin = stretches.peel(row) * stretch, end = least(begin + stretch, length);
        u64 own = 0, all;
        for (i64 start = begin; start < end; start += TILE) {
            u32 lanes[ITEMS], leading = 0;
            vote(row, start, lanes);
            EACH(i, ITEMS) leading += __popc(lanes[i]);
            own += leading;
        }
        sum_before(threadIdx.x % 32 ? 0 : own, warps, all);
        if (threadIdx.x == 0) counts[blockIdx.x] = all;
    }

    // The first `keep` of each row go to `values`, or their positions to `positions`.
    INLINE void place(u8* values, i64* positions, i64 keep) const {
        __shared__ u64 sums[2][THREADS / 32];
        __shared__ u32 warps[2][THREADS / 32];
        i64 row = blockIdx.x;
        const i64 number = stretches.peel(row), begin = number * stretch, end = least(begin + stretch, length);
        u64 earlier = 0, all = 0;
        for (int other = threadIdx.x; other < stretches.extent; other += THREADS) {
            const u64 count = counts[blockIdx.x - number + other];
            all += count, earlier += other < number ? count : 0;
        }
        sum_before(earlier, sums[0], earlier);
        sum_before(all, sums[1], all);

        const auto put = [&](i64 place, i64 position, bool truth) {
            if (place >= keep) return;
            if (values) values[row * keep + place] = truth;
            else positions[row * keep + place] = position;
        };
        for (i64 start = begin; start < end; start += TILE) {
            u32 lanes[ITEMS], own = 0, in_tile;
            vote(row, start, lanes);
            EACH(i, ITEMS) own += __popc(lanes[i]);
            u32 before = sum_before(threadIdx.x % 32 == 31 ? own : 0, warps[start / TILE % 2], in_tile);
            EACH(i, ITEMS) {
                const i64 position = start + first_item<ITEMS>() + 32 * i;
                const i64 place = earlier + (before + __popc(lanes[i] & earlier_lanes()));
                if (lanes[i] >> threadIdx.x % 32 & 1) put(place, position, LEADING);
                else if (all < keep && position < length) put(all + position - place, position, !LEADING);
                before += __popc(lanes[i]);
            }
            earlier += in_tile;
        }
    }
};
