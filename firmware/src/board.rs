//! What the programs need of the emulated board: ending, and measuring memory and instructions.

use cortex_m::peripheral::{SYST, syst::SystClkSource};
use cortex_m_semihosting::{debug, heprintln};

/// Ends the emulator, with a status that says whether the program succeeded.
pub fn exit(success: bool) -> ! {
    loop {
        debug::exit(if success { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    heprintln!("{}", info);
    exit(false)
}

#[cortex_m_rt::exception]
unsafe fn HardFault(_: &cortex_m_rt::ExceptionFrame) -> ! {
    heprintln!("hard fault");
    exit(false)
}

/// The bytes of flash in use, and the most bytes of RAM that have been, the stack included.
pub fn memory() -> (usize, usize) {
    unsafe extern "C" {
        static __sidata: u32;
        static __sdata: u32;
        static __edata: u32;
        static _stack_end: u32;
        static _stack_start: u32;
    }
    let (bottom, top) = (&raw const _stack_end as usize, &raw const _stack_start as usize);
    // SAFETY: the addresses are of the stack's RAM, all of which the start-up code painted.
    let painted =
        |&address: &usize| unsafe { (address as *const u32).read_volatile() } == cortex_m_rt::STACK_PAINT_VALUE;
    let untouched = 4 * (bottom..top).step_by(4).take_while(painted).count();
    let ram = &raw const __sdata as usize;
    (&raw const __sidata as usize + (&raw const __edata as usize - ram), top - ram - untouched)
}

/// The instructions that `work` runs, to within 40.
pub fn instructions(timer: &mut SYST, work: impl FnOnce()) -> u32 {
    const WRAP: u32 = 0xff_ffff;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(WRAP);
    timer.enable_counter();
    let start = SYST::get_current();
    work();
    40 * (start.wrapping_sub(SYST::get_current()) & WRAP)
}
