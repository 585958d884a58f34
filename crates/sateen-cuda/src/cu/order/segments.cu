// Reduces each bin's values in the one order, once a stable sort by bin has made them a segment.
//
// A chunk of level l is 64^l values, counted from the start of their segment, and so is a subtree. A thread reduces a
// chunk from the 64 of the level below, for a few neighbouring columns. One kernel for each level does so for every
// chunk but the first of its segment, and a last kernel does the first ones and writes the bins.
//
// A chunk that is not the first follows a full one. So no two of those start within 64^l of each other, and the one that
// starts at p can leave its result in slot p / 64^l.

// `Value` is T as it lies in memory. A thread takes RUN columns, whose address ALIGN divides.
template <class Value, class T, T JOIN(T, T), class Key, class Count, int RUN, int ALIGN> struct Segments {
    using Row = Run<Value, RUN, ALIGN>;
    enum : int { LEVEL_BITS = 6, BATCH = sizeof(Value) * RUN > 8 ? 4 : 8 };

    const Key* keys;      // The sorted bins.
    const Count* order;   // Where each one's values lie, unless they were sorted too.
    Count* starts;        // Where each bin's segment starts, unless most bins are empty.
    const Value* values;
    Value* slots;         // Those of level 1, then those of level 2, and so on.
    i64 count;
    Divisor<i64, u64> runs;  // The runs of a row.

    struct Sum {
        T at[RUN];

        INLINE void join(const Sum& earlier, const Sum& later) { EACH(k, RUN) at[k] = JOIN(earlier.at[k], later.at[k]); }
        INLINE void store(Value* to) const {
            Row row;
            EACH(k, RUN) row.put(k, at[k]);
            row.store(to);
        }
    };

    static INLINE i64 thread() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }

    // The first place in `from..to` whose key is `key` or more, or else `to`. Each step waits for memory once, and cuts
    // the range in four.
    INLINE i64 first_of(u64 key, Count from, Count to) const {
        while (from < to) {
            const Count quarter = (to - from) / 4, probes[] = {from + quarter, from + 2 * quarter, from + 3 * quarter};
            bool is_before[3];
            EACH(p, 3) is_before[p] = keys[probes[p]] < key;
            EACH(p, 3) if (is_before[p]) from = probes[p] + 1;
            EACH(p, 3) if (!is_before[2 - p]) to = probes[2 - p];
        }
        return from;
    }

    // The end of the segment that holds `place`, in a time that grows with the logarithm of its length.
    INLINE i64 end_of(Key key, i64 place) const {
        if (starts) return starts[key + 1];
        i64 step = 1;
        while (place + step < count && keys[place + step] == key) step *= 2;
        return first_of(key + 1ull, place + step / 2 + 1, least(place + step, count));
    }

    INLINE Value* slot(int level, i64 place, i64 run) const {
        i64 number = place >> level * LEVEL_BITS;
        for (int lower = 1; lower < level; ++lower) number += (count >> lower * LEVEL_BITS) + 1;
        return slots + (number * runs.extent + run) * RUN;
    }

    // Reduces `length` rows, up to 64: those that `picks` names, or else the first. With `resumes`, `sum` stands for the
    // first row. Batches are joined as a binary counter would: one finished subtree waits at each level.
    INLINE void fold(const Value* rows, const Count* picks, int length, bool resumes, Sum& sum) const {
        constexpr int DEPTH = BATCH == 4 ? 4 : 3;
        Sum waiting[DEPTH];
#pragma unroll 1
        for (int batch = 0, left = length; left > 0; ++batch, left -= BATCH) {
            Row loaded[BATCH];
            EACH(j, BATCH) {
                const int number = batch * BATCH + least(j, left - 1);
                loaded[j].load(rows + (picks ? picks[number] : number) * (RUN * runs.extent));
            }
            Sum own[BATCH];
            EACH(j, BATCH) EACH(k, RUN) own[j].at[k] = loaded[j].get(k);
            if (resumes && batch == 0) own[0] = sum;
            EACH(level, 3) EACH(j, BATCH) if (j % (2 << level) == 1 << level && j < left) {
                own[j - (1 << level)].join(own[j - (1 << level)], own[j]);
            }
            sum = own[0];
            bool rising = true;
            EACH(level, DEPTH) {
                if (rising && batch >> level & 1) sum.join(waiting[level], sum);
                else if (rising && left > BATCH) waiting[level] = sum, rising = false;
            }
        }
    }

    // Reduces the chunk of a level that starts at `place`, in a segment that goes on to `end`.
    INLINE void chunk(int level, i64 place, i64 end, i64 run, bool resumes, Sum& sum) const {
        const int length = least((end - place - 1 >> (level - 1) * LEVEL_BITS) + 1, (i64)1 << LEVEL_BITS);
        if (level > 1) fold(slot(level - 1, place, run), nullptr, length, resumes, sum);
        else if (order) fold(values + run * RUN, order + place, length, false, sum);
        else fold(values + (place * runs.extent + run) * RUN, nullptr, length, false, sum);
    }

    // A thread for each bin, and one more.
    INLINE void find_starts(i64 bins) const {
        if (thread() <= bins) starts[thread()] = first_of(thread(), 0, count);
    }

    // A thread for each slot of the level and each run.
    INLINE void reduce_chunks(int level) const {
        const i64 size = (i64)1 << level * LEVEL_BITS;
        i64 number = thread();
        const i64 run = runs.peel(number), at = number * size;
        if (at >= count) return;
        const Key key = keys[at];
        const i64 end = end_of(key, at);
        if (!starts && (end <= size || keys[end - size - 1] != key)) return;
        const i64 start = starts ? starts[key] : first_of(key, 0, at), place = at + (start - at & size - 1);
        if (place == start || place >= end) return;
        Sum sum;
        chunk(level, place, end, run, false, sum);
        sum.store(slot(level, place, run));
    }

    // A thread for each run and each of `all`: the bins if there are `starts`, or else the sorted places.
    template <class Element, int ELEMENT_ALIGN, bool FRESH> INLINE void finish(Element* destination, i64 all) const {
        i64 bin = thread();
        const i64 run = runs.peel(bin);
        if (bin >= all) return;
        const i64 start = starts ? starts[bin] : bin;
        if (!starts) {
            bin = keys[start];
            if (start > 0 && keys[start - 1] == bin) return;
        }
        const i64 end = end_of(bin, start);
        Sum sum = {};
        if (start < end) chunk(1, start, end, run, false, sum);
        else if (!FRESH) return;
        for (int level = 2; end - start > (i64)1 << (level - 1) * LEVEL_BITS; ++level) chunk(level, start, end, run, true, sum);

        Element* to = destination + (bin * runs.extent + run) * RUN;
        Run<Element, RUN, ELEMENT_ALIGN> rounded, old, result;
        EACH(k, RUN) rounded.put(k, sum.at[k]);
        if (FRESH) return rounded.store(to);
        old.load(to);
        EACH(k, RUN) result.put(k, JOIN(old.get(k), rounded.get(k)));
        result.store(to);
    }
};
