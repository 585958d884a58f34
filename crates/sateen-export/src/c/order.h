/* An integer that is ordered as the float with these bits is. The zeros are equal, and the NaNs are equal and greatest. */
@FUNCTION uint64_t @rank(uint64_t bits, uint64_t sign, uint64_t infinity) {
    const uint64_t size = bits & ~sign;
    return size > infinity ? sign + infinity + 1 : bits < sign ? sign + size : sign - size;
}

@PRIMITIVE bool @precedes(const uint64_t *keys, uint32_t a, uint32_t b) {
    return keys[a] != keys[b] ? keys[a] < keys[b] : a < b;
}

/* Fills `order` with the positions of the keys from the least on, and equal ones as they come. It is heapsort. */
@FUNCTION void @sort(const uint64_t *keys, uint32_t *order, @index count) {
    for (@index i = 0; i < count; i++) order[i] = (uint32_t)i;
    for (@index start = count / 2, end = count; end > 1;) {
        uint32_t moving;
        if (start > 0) {
            moving = order[--start];
        } else {
            moving = order[--end];
            order[end] = order[0];
        }
        @index hole = start;
        for (@index child = 2 * hole + 1; child < end; hole = child, child = 2 * hole + 1) {
            child += child + 1 < end && @precedes(keys, order[child], order[child + 1]);
            if (!@precedes(keys, moving, order[child])) break;
            order[hole] = order[child];
        }
        order[hole] = moving;
    }
}
