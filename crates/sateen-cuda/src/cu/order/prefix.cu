// Counting across the threads of a warp or a block.

INLINE u32 earlier_lanes() { return (1u << threadIdx.x % 32) - 1; }

// The sum of `own` over the threads before this one, and in `all` over every thread. It holds a barrier, and another
// must pass before `warps`, which is shared memory, is used again.
template <class T, int WARPS> INLINE T sum_before(T own, T (&warps)[WARPS], T& all) {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    T sum = own;
    EACH(level, 5) {
        const T earlier = __shfl_up_sync(~0u, sum, 1 << level);
        if (lane >= 1 << level) sum += earlier;
    }
    if (lane == 31) warps[warp] = sum;
    __syncthreads();
    all = 0;
    EACH(w, WARPS) {
        if (w == warp) sum += all;
        all += warps[w];
    }
    return sum - own;
}

template <class T, int WARPS> INLINE T sum_before(T own, T (&warps)[WARPS]) {
    T all;
    return sum_before(own, warps, all);
}

// Where this thread's first item lies in a tile. Each warp takes 32 × ITEMS neighbours, so item i lies 32 × i further.
template <int ITEMS> INLINE int first_item() { return threadIdx.x / 32 * 32 * ITEMS + threadIdx.x % 32; }

// Loads a thread's items, given the address of the first and the number of elements from there on. The others are 0.
template <class Item, int ITEMS, class T> INLINE void load_items(Item (&items)[ITEMS], const T* first, int left) {
    if (left > 32 * (ITEMS - 1)) EACH(i, ITEMS) items[i] = first[32 * i];
    else EACH(i, ITEMS) items[i] = 32 * i < left ? first[32 * i] : 0;
}
