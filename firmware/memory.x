/* The build script gives each program its sizes. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = FLASH_KILOBYTES * 1024
  RAM : ORIGIN = 0x20000000, LENGTH = RAM_KILOBYTES * 1024
}
