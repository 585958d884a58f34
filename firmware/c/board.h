/* What the programs need of the emulated Cortex-M4F: starting, printing, and measuring memory and instructions. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

/* Prints as printf does, up to 79 characters, through the emulator. */
__attribute__((format(printf, 1, 2))) void print(const char *format, ...);

/* A float's bits. */
unsigned long bits(float value);

/* The instructions that `work` runs, to within 40. */
unsigned long instructions(void (*work)(void));

/* The most bytes of RAM that have been in use, the stack included. */
unsigned long ram_used(void);

#endif
