/* The linker refuses a program whose variables do not fit. The stack has what is left of the RAM. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 256K
  RAM : ORIGIN = 0x20000000, LENGTH = 128K
}

ENTRY(reset)

SECTIONS
{
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : ALIGN(8) { ram_start = .; *(.data*) . = ALIGN(8); data_end = .; } > RAM AT > FLASH
  .bss : { *(.bss*) . = ALIGN(8); end = .; } > RAM
  data_in_flash = LOADADDR(.data);
  ram_end = ORIGIN(RAM) + LENGTH(RAM);
}
