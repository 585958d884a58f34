/* 16-bit floats lie in memory as their bits. Narrowing rounds to nearest, with ties to even. */
@FUNCTION float @widen_bf16(uint16_t a) { return @from_bits_f32((uint32_t)a << 16); }

@FUNCTION uint16_t @narrow_bf16(float a) {
    const uint32_t bits = @bits_f32(a);
    return (uint16_t)(@equal_f32(a, a) ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff);
}

@FUNCTION float @widen_f16(uint16_t a) {
    const uint32_t size = a & 0x7fffu, normal = (size << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000);
    const uint32_t bits = size < 0x400 ? @bits_f32(@divide_f32((float)size, 16777216.0f)) : normal;
    return @from_bits_f32(bits | (uint32_t)(a >> 15) << 31);
}

@FUNCTION uint16_t @narrow_f16(float a) {
    const uint32_t size = @bits_f32(@abs_f32(a)), sign = @bits_f32(a) >> 31 << 15;
    if (size >= 0x47800000) return (uint16_t)(sign | (size > 0x7f800000 ? 0x7e00 : 0x7c00));
    /* Beside a half, the last bit of a float is that of a subnormal 16-bit one. */
    if (size < 0x38800000) return (uint16_t)(sign | (@bits_f32(@add_f32(@abs_f32(a), 0.5f)) - 0x3f000000));
    return (uint16_t)(sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13);
}
