typedef struct { float re, im; } @c64;
typedef struct { double re, im; } @c128;
@PRIMITIVE @c64 @pair_c64(float re, float im) { const @c64 pair = {re, im}; return pair; }
@PRIMITIVE @c128 @pair_c128(double re, double im) { const @c128 pair = {re, im}; return pair; }
