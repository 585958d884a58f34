#include "board.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define PAINT 0xccccccccu

/* link.ld places these. */
extern uint32_t ram_start[], data_end[], data_in_flash[], end[], ram_end[];

int main(void);

static void semihost(uint32_t operation, uintptr_t argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ __volatile__("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void stop(int status) {
    for (;;) semihost(0x18, status == 0 ? 0x20026 : 0x20023);
}

static void fault(void) {
    print("hard fault\n");
    stop(1);
}

void reset(void) {
    REGISTER(0xe000ed88) |= 0xfu << 20; /* Turns the floating-point unit on. */
    __asm__ __volatile__("dsb; isb" : : : "memory");
    memcpy(ram_start, data_in_flash, 4 * (size_t)(data_end - ram_start));
    memset(data_end, 0, 4 * (size_t)(end - data_end));
    for (volatile uint32_t *word = end; word < (uint32_t *)__builtin_frame_address(0) - 16; word++) *word = PAINT;
    stop(main());
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {ram_end, {reset, fault, fault}};

void print(const char *format, ...) {
    char line[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    semihost(0x04, (uintptr_t)line);
}

unsigned long bits(float value) {
    uint32_t word;
    memcpy(&word, &value, sizeof word);
    return word;
}

/* With `-icount shift=0`, one tick of SysTick is 40 instructions. It counts down, in 24 bits. */
unsigned long instructions(void (*work)(void)) {
    REGISTER(0xe000e014) = 0xffffff;
    REGISTER(0xe000e010) = 5;
    const uint32_t start = REGISTER(0xe000e018);
    work();
    return 40 * ((start - REGISTER(0xe000e018)) & 0xffffff);
}

unsigned long ram_used(void) {
    const uint32_t *deepest = end;
    while (*deepest == PAINT) deepest++;
    return 4 * (unsigned long)(end - ram_start + (ram_end - deepest));
}
