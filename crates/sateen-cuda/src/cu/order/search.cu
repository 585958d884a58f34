// Bisection. Every value takes the same number of steps, of the same lengths, so the elements that the first steps can
// probe make a full binary tree. Where a row has many values, a block first copies those to shared memory: the reads of
// a warp's 32 searches would each touch another cache line.

// Each block takes `share` values. With NODES above 1 they are of one row, which `shares` blocks cover, and the tree
// serves `depth` steps. Otherwise rows make no difference to blocks.
template <class O, bool RIGHT, class Index, int THREADS, int ITEMS, int NODES>
INLINE void search(const typename O::Bits* sorted, const typename O::Bits* values, i64* places, i64 all, Index length,
                   Divisor<i64, u64> count, i64 share, Divisor<i64, u64> shares, int depth) {
    using Rank = typename O::Rank;
    __shared__ Rank tree[NODES];
    i64 row = blockIdx.x, begin = row * share, end = least(begin + share, all);
    if constexpr (NODES > 1) {
        begin = shares.peel(row) * share, begin += row * count.extent;
        end = least(begin + share, (row + 1) * (i64)count.extent);
        // The bits of a node's number, after its leading one, say which way each earlier step went.
        for (u32 node = 1 + threadIdx.x; node < 1 << depth; node += THREADS) {
            Index start = 0, left = length;
            for (int step = 30 - leading_zeros(node); step >= 0; --step, left -= left / 2) {
                if (node >> step & 1) start += left / 2;
            }
            tree[node] = O::rank(sorted[row * length + start + left / 2]);
        }
        __syncthreads();
    }

    const auto lies_before = [](Rank element, Rank value) { return RIGHT ? element <= value : element < value; };
    for (i64 first = begin + threadIdx.x; first < end; first += THREADS * ITEMS) {
        Rank sought[ITEMS];
        const typename O::Bits* elements[ITEMS];
        Index starts[ITEMS] = {}, left = length;
        u32 nodes[ITEMS];
        EACH(i, ITEMS) {
            i64 number = least(first + i * THREADS, end - 1);
            sought[i] = O::rank(values[number]), nodes[i] = 1;
            if constexpr (NODES == 1) count.peel(number);
            elements[i] = sorted + (NODES > 1 ? row : number) * length;
        }
#pragma unroll 1
        for (int step = 0; NODES > 1 && step < depth; ++step, left -= left / 2) EACH(i, ITEMS) {
            const bool later = lies_before(tree[nodes[i]], sought[i]);
            nodes[i] = 2 * nodes[i] + later, starts[i] += later ? left / 2 : 0;
        }
#pragma unroll 1
        for (; left > 1; left -= left / 2) EACH(i, ITEMS) {
            const Index middle = starts[i] + left / 2;
            starts[i] = lies_before(O::rank(elements[i][middle]), sought[i]) ? middle : starts[i];
        }
        // Any start but 0 is an element that was found to lie before the value.
        EACH(i, ITEMS) starts[i] += starts[i] > 0 || lies_before(O::rank(elements[i][0]), sought[i]);
        EACH(i, ITEMS) if (first + i * THREADS < end) places[first + i * THREADS] = starts[i];
    }
}
