// Every kernel starts with this. From compute capability 9.0 on it is launched before the one ahead of it has ended,
// which hides the gap between them, and must not touch memory until then. A large kernel lets the next one start only
// as its own blocks end: blocks that came sooner would crowd the multiprocessors that happened to have room.
INLINE void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    asm volatile("{.reg .pred small; setp.le.u32 small, %0, 128;"
                 "griddepcontrol.wait; @small griddepcontrol.launch_dependents;}"
                 :: "r"(gridDim.x * gridDim.y) : "memory");
#endif
}
