// A stable radix sort of long rows, from the least significant digit up, in the manner of Adinets and Merrill's Onesweep.
//
// One kernel counts every digit of every key. Then each digit takes one pass, which reads and writes each key once: a
// block sorts a tile by the digit, and learns where its keys go from the counts that earlier tiles post. Blocks draw
// tickets, so a tile waits only for tiles that have started. A digit in which all of a row's keys agree takes no pass.

// The lanes whose `digit` equals this lane's.
template <int BITS> INLINE u32 lanes_alike(u32 digit) {
    u32 lanes = ~0u;
    EACH(b, BITS) {
        const u32 bit = 1u << b;
        u32 agreeing;
        asm("{.reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
            "vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0;}" : "=r"(agreeing) : "r"(digit), "r"(bit));
        lanes &= agreeing;
    }
    return lanes;
}

// Where the keys of a sort lie, or the payloads that move with them. The passes use the two `buffers` in turn, and the
// last but one writes the second, so `result` may be the first.
template <class T, class Result> struct Route {
    const T* source;  // If it is null, each payload is its key's position.
    T* buffers[2];
    Result* result;  // If it is null, the keys are not wanted.
};

// Keys have PASSES digits of BITS bits. `Count` holds a row's length with two bits to spare. All memory here is zeroed.
template <class O, class Count, int BITS, int PASSES> struct Radix {
    using Key = typename O::Bits;
    enum : int { DIGITS = 1 << BITS };
    // A post is a tile's own count of one value of the digit, or else where the next tile's keys with that value go.
    static constexpr Count PLACED = (Count)1 << (8 * sizeof(Count) - 1), COUNTED = PLACED / 2;

    Count* totals;  // For each row, pass and value.
    u32* varying;   // For each row, a bit for each digit in which keys differ.
    i64 length;

    static INLINE u32 digit(Key key, int pass) { return O::rank(key) >> pass * BITS & DIGITS - 1; }

    // Each block counts a stretch of a row. `read` gives the key with a number, which is also stored if `copy` is set.
    template <int THREADS, class Read>
    INLINE void count(Read read, Key* copy, i64 stretch, Divisor<i64, u64> stretches) const {
        constexpr int ITEMS = 8;
        __shared__ u32 counts[PASSES * DIGITS], differing;
        i64 row = blockIdx.x;
        const i64 begin = stretches.peel(row) * stretch, end = row * length + least(begin + stretch, length);
        const Key first = read(row * length);
#pragma unroll 1
        for (int at = threadIdx.x; at < PASSES * DIGITS; at += THREADS) counts[at] = 0;
        differing = 0;
        __syncthreads();
        for (i64 at = row * length + begin + threadIdx.x; at < end; at += ITEMS * THREADS) {
            Key keys[ITEMS];
            EACH(i, ITEMS) keys[i] = read(least(at + i * THREADS, end - 1));
            EACH(i, ITEMS) if (at + i * THREADS < end) {
                if (copy) copy[at + i * THREADS] = keys[i];
                EACH(pass, PASSES) atomicAdd(counts + pass * DIGITS + digit(keys[i], pass), 1u);
            }
        }
        __syncthreads();
        u32 passes = 0;
        for (int at = threadIdx.x; at < PASSES * DIGITS; at += THREADS) {
            if (counts[at] == 0) continue;
            atomicAdd(totals + row * PASSES * DIGITS + at, (Count)counts[at]);
            passes |= (at % DIGITS != digit(first, at / DIGITS)) << at / DIGITS;
        }
        EACH(level, 5) passes |= __shfl_xor_sync(~0u, passes, 1 << level);
        if (threadIdx.x % 32 == 0) atomicOr(&differing, passes);
        __syncthreads();
        if (threadIdx.x == 0) atomicOr(varying + row, differing);
    }

    // Where a tile's first key with one value goes. `post` is the tile's own for that value. Several earlier ones are
    // read at a time, since each read takes as long as hundreds of instructions.
    static INLINE Count look_back(const volatile Count* post, i64 tile) {
        constexpr int WINDOW = 8;
        for (Count sum = 0;; post -= WINDOW * DIGITS, tile -= WINDOW) {
            Count seen[WINDOW];
            EACH(w, WINDOW) seen[w] = w < tile ? post[-(w + 1) * DIGITS] : 0;
            EACH(w, WINDOW) {
                while (seen[w] == 0) seen[w] = post[-(w + 1) * DIGITS];
                sum += seen[w] & COUNTED - 1;
                if (seen[w] & PLACED) return sum;
            }
        }
    }

    // A tile that is sorted by one digit.
    template <int THREADS, int ITEMS, bool CARRIES, class Payload> struct Tile {
        Key keys[THREADS * ITEMS];
        Payload payloads[CARRIES ? THREADS * ITEMS : 1];
        Count moves[DIGITS];  // For each value, a key's place in the row less its place here.
    };

    // Writes a tile of `size` keys to a row that ends at `end`.
    template <int THREADS, int ITEMS, bool CARRIES, class Payload, class Result>
    INLINE void write(const Tile<THREADS, ITEMS, CARRIES, Payload>& tile, int size, int pass, Key* keys, Result* payloads,
                      i64 row, i64 end) const {
        const bool has_keys = !CARRIES || keys;
        keys += row * end, payloads += row * end;
        const auto place_of = [&](u32 at) { return tile.moves[digit(tile.keys[at], pass)] + at; };
        const auto move = [&](u32 at, Count place) {
            if (has_keys) keys[place] = tile.keys[at];
            if (CARRIES) payloads[place] = tile.payloads[at];
        };
        if (size == THREADS * ITEMS && end == length) {
            EACH(i, ITEMS) move(i * THREADS + threadIdx.x, place_of(i * THREADS + threadIdx.x));
        } else {
#pragma unroll 1
            for (u32 at = threadIdx.x; at < size; at += THREADS) if (place_of(at) < end) move(at, place_of(at));
        }
    }

    // One pass, with a ticket for each row and a post for each tile and value. Results have rows of `keep`.
    template <int THREADS, int ITEMS, bool CARRIES, class Payload, class Result>
    INLINE void sweep(Route<Key, Key> keys, Route<Payload, Result> payloads, u32* tickets, Count* posts, int pass,
                      i64 keep, Divisor<i64, u64> tiles) const {
        constexpr int TILE = THREADS * ITEMS, WARPS = THREADS / 32;
        __shared__ Tile<THREADS, ITEMS, CARRIES, Payload> sorted;
        __shared__ __align__(4) u16 counts[WARPS][DIGITS];
        __shared__ Count total_sums[WARPS];
        __shared__ u32 ticket, tile_sums[WARPS];

        i64 row = blockIdx.x;
        tiles.peel(row);
        // Even keys that are all equal must reach the result.
        const u32 passes = varying[row] ? varying[row] : 1;
        if (!(passes >> pass & 1)) return;
        const bool is_first = !(passes & (1 << pass) - 1), is_last = passes >> pass == 1, odd = __popc(passes >> pass) & 1;
        if (threadIdx.x == 0) ticket = atomicAdd(tickets + row, 1u);
        u16* warp_counts = counts[threadIdx.x / 32];
        EACH(n, (DIGITS + 63) / 64) ((u32*)warp_counts)[(32 * n + threadIdx.x % 32) % (DIGITS / 2)] = 0;
        __syncthreads();
        const i64 tile = ticket, start = row * length + tile * TILE;
        const int size = least(length - tile * TILE, (i64)TILE), first = first_item<ITEMS>();

        Key own[ITEMS];
        const Key* from = (is_first ? keys.source : odd ? keys.buffers[1] : keys.buffers[0]) + start + first;
        load_items(own, from, size - first);

        // Each key's place among its warp's with the same value, with that value above it. Places past the end sort last.
        u32 places[ITEMS];
        EACH(i, ITEMS) places[i] = digit(own[i], pass);
        if (size < TILE) EACH(i, ITEMS) places[i] |= first + 32 * i < size ? 0 : DIGITS - 1;
        EACH(i, ITEMS) {
            const u32 value = places[i], alike = lanes_alike<BITS>(value);
            const u32 place = warp_counts[value] + __popc(alike & earlier_lanes());
            __syncwarp();
            if (alike >> threadIdx.x % 32 == 1) warp_counts[value] = place + 1;
            __syncwarp();
            places[i] = value << 16 | place;
        }
        Payload carried[ITEMS];
        if constexpr (CARRIES) {
            const Payload* from = is_first ? payloads.source : odd ? payloads.buffers[1] : payloads.buffers[0];
            EACH(i, ITEMS) carried[i] = tile * TILE + first + 32 * i;
            if (from) load_items(carried, from + start + first, size - first);
        }
        __syncthreads();

        // From here each of the first threads has one value.
        const bool has_value = threadIdx.x < DIGITS;
        volatile Count* post = posts + (row * tiles.extent + tile) * DIGITS + threadIdx.x;
        u32 count = 0;
        if (has_value) EACH(warp, WARPS) count += counts[warp][threadIdx.x];
        Count goal = 0;
        if (tile == 0) goal = sum_before(has_value ? totals[(row * PASSES + pass) * DIGITS + threadIdx.x] : 0, total_sums);
        if (has_value) *post = tile == 0 ? PLACED | goal + count : COUNTED | count;
        const u32 before = sum_before(count, tile_sums);
        if (u32 sum = before; has_value) EACH(warp, WARPS) {
            const u32 in_warp = counts[warp][threadIdx.x];
            counts[warp][threadIdx.x] = sum;
            sum += in_warp;
        }
        __syncthreads();
        EACH(i, ITEMS) {
            const u32 place = warp_counts[places[i] >> 16] + (places[i] & 0xffff);
            sorted.keys[place] = own[i];
            if constexpr (CARRIES) sorted.payloads[place] = carried[i];
        }
        if (has_value && tile > 0) {
            goal = look_back(post, tile);
            *post = PLACED | goal + count;
        }
        if (has_value) sorted.moves[threadIdx.x] = goal - before;
        __syncthreads();

        if (is_last) return write(sorted, size, pass, keys.result, payloads.result, row, keep);
        Payload* to = odd ? payloads.buffers[0] : payloads.buffers[1];
        write(sorted, size, pass, odd ? keys.buffers[0] : keys.buffers[1], to, row, length);
    }
};

// Reads keys as they lie.
template <class Key> struct Stored {
    const Key* keys;
    INLINE Key operator()(i64 number) const { return keys[number]; }
};
