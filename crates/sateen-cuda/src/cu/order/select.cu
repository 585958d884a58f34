// Keeps those elements of each tile that a stable sort would put first, in the order in which they lie. The first `keep`
// of a row are among them, so rows shrink until they are short enough to sort.
//
// A block holds its tile in registers, and finds the rank of the last element to keep a byte at a time, from the most
// significant: it counts each value of the byte among the ranks that agree so far. There is a thread for each value.

// `keep` is at most half a tile. A row of `kept` has `kept_length` elements. `kept_origins`, unless it is null, gets each
// one's position in the first of all rows, which `origins` holds for `source` unless that is the first.
template <class O, class Count, int ITEMS>
INLINE void select_first(const typename O::Bits* source, const Count* origins, typename O::Bits* kept,
                         Count* kept_origins, i64 length, i64 kept_length, int keep, Divisor<i64, u64> tiles) {
    using Rank = typename O::Rank;
    constexpr int THREADS = 256, TILE = THREADS * ITEMS;
    __shared__ u32 counts[THREADS], warps[THREADS / 32], found[3];
    __shared__ u16 chosen[TILE / 2];
    i64 row = blockIdx.x;
    const i64 tile = tiles.peel(row), start = row * length + tile * TILE;
    const int size = least(length - tile * TILE, (i64)TILE), first = first_item<ITEMS>(), all = least(keep, size);

    // Places past the end come after every element, so none of them is chosen.
    Rank ranks[ITEMS];
    load_items(ranks, source + start + first, size - first);
    EACH(i, ITEMS) ranks[i] = O::rank(ranks[i]);
    if (size < TILE) EACH(i, ITEMS) ranks[i] |= first + 32 * i < size ? 0 : +O::LAST;

    // Ranks whose bits from `shift` up are below `prefix` are kept, and so are the first `wanted` that equal it.
    Rank prefix = 0;
    u32 wanted = all, shift = 8 * sizeof(typename O::Bits);
    do {
        shift -= 8, prefix <<= 8;
        counts[threadIdx.x] = 0;
        __syncthreads();
        EACH(i, ITEMS) if (const Rank byte = ranks[i] >> shift ^ prefix; byte < 256) atomicAdd(counts + (u32)byte, 1u);
        __syncthreads();
        const u32 count = counts[threadIdx.x], before = sum_before(count, warps);
        if (before < wanted && wanted <= before + count) found[0] = threadIdx.x, found[1] = before, found[2] = count;
        __syncthreads();
        prefix |= found[0], wanted -= found[1];
    } while (shift && wanted < found[2]);

    u32 below = 0, equal = 0;
    EACH(i, ITEMS) {
        if (ranks[i] >> shift < prefix) below |= 1u << i;
        if (ranks[i] >> shift == prefix) equal |= 1u << i;
    }
    // The two counts share a word.
    const u32 before = __shfl_sync(~0u, sum_before((u32)(__popc(below) | __popc(equal) << 16), warps), 0);
    u32 belows = before & 0xffff, equals = before >> 16, items = below | equal;
    EACH(level, 5) items |= __shfl_xor_sync(~0u, items, 1 << level);
    for (; items; items &= items - 1) {
        const int i = __ffs(items) - 1;
        const u32 lanes_below = __ballot_sync(~0u, below >> i & 1), lanes_equal = __ballot_sync(~0u, equal >> i & 1);
        const u32 earlier_equals = equals + __popc(lanes_equal & earlier_lanes());
        if ((below | (earlier_equals < wanted ? equal : 0)) >> i & 1) {
            chosen[belows + __popc(lanes_below & earlier_lanes()) + least(earlier_equals, wanted)] = first + 32 * i;
        }
        belows += __popc(lanes_below), equals += __popc(lanes_equal);
    }
    __syncthreads();
    for (int place = threadIdx.x; place < all; place += THREADS) {
        const i64 from = start + chosen[place], to = row * kept_length + tile * keep + place;
        kept[to] = source[from];
        if (kept_origins) kept_origins[to] = origins ? origins[from] : tile * TILE + chosen[place];
    }
}
