// A scatter whose result does not depend on the order of its values, by atomic operations: a sum of integers, or an
// extreme. Atomics on one address of global memory run one at a time, so a block first gathers values in a table in
// shared memory. Each slot there serves the first element that asks for it, which a crowded one is likely to be.

// `Bits` is the unsigned integer of T's size.
template <class T, class Bits, T JOIN(T, T), bool ADDS> struct Atomic {
    template <bool SHARED> static INLINE void join(T* to, T value) {
        if constexpr (ADDS && SHARED && sizeof(T) == 8) {
            // Shared memory adds only 32 bits at once.
            const u32 low = value, high = ((u64)value >> 32) + (atomicAdd((u32*)to, low) > ~low);
            if (high) atomicAdd((u32*)to + 1, high);
        } else if constexpr (ADDS) {
            atomicAdd((Bits*)to, (Bits)value);
        } else {
            for (Bits old = *(volatile Bits*)to;;) {
                const Bits joined = as<Bits>(JOIN(as<T>(old), value));
                if (joined == old) return;
                const Bits found = atomicCAS((Bits*)to, old, joined);
                if (found == old) return;
                old = found;
            }
        }
    }

    // Each block takes `share` of `all` the values. `Tag` holds the number of any element of the destination, plus 1.
    template <class Tag, int THREADS, int ITEMS, int SLOTS>
    static INLINE void scatter(Positions bins, T* destination, const T* values, i64 all, i64 share,
                               Divisor<i64, u64> width, T identity) {
        __shared__ Tag tags[SLOTS];
        __shared__ T gathered[SLOTS];
        for (int slot = threadIdx.x; slot < SLOTS; slot += THREADS) tags[slot] = 0, gathered[slot] = identity;
        __syncthreads();
        const auto give = [&](Tag tag, T value) {
            // The higher bits keep apart elements that lie a power of two from each other.
            const u32 slot = (tag + tag / SLOTS) % SLOTS;
            Tag owner = *(volatile Tag*)(tags + slot);
            if (owner == 0) owner = atomicCAS(tags + slot, (Tag)0, tag);
            if (owner == 0 || owner == tag) join<true>(gathered + slot, value);
            else join<false>(destination + (tag - 1), value);
        };

        // A thread holds on to a value for as long as the next ones go to the same element.
        Tag held_tag = 0;
        T held = identity;
        const i64 begin = blockIdx.x * share, end = least(begin + share, all);
        for (i64 first = begin + threadIdx.x; first < end; first += THREADS * ITEMS) {
            Tag own_tags[ITEMS];
            T own[ITEMS];
            EACH(i, ITEMS) {
                i64 number = least(first + i * THREADS, end - 1);
                own[i] = values[number];
                const i64 column = width.peel(number);
                own_tags[i] = bins(number) * width.extent + column + 1;
            }
            EACH(i, ITEMS) if (first + i * THREADS < end) {
                if (own_tags[i] != held_tag && held_tag) give(held_tag, held);
                held = own_tags[i] == held_tag ? JOIN(held, own[i]) : own[i];
                held_tag = own_tags[i];
            }
        }
        if (held_tag) give(held_tag, held);
        __syncthreads();
        for (int slot = threadIdx.x; slot < SLOTS; slot += THREADS) {
            if (tags[slot]) join<false>(destination + (tags[slot] - 1), gathered[slot]);
        }
    }
};
