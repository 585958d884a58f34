//! The floating-point mode. Another library may have turned on flush-to-zero, or changed the rounding.

/// Holds the default mode until it is dropped, and then restores the one that it found.
pub struct DefaultMode(Option<register::Bits>);

impl DefaultMode {
    /// Sets the default mode on this thread.
    #[inline]
    pub fn enter() -> DefaultMode {
        let found = register::read();
        let differs = found & register::CONTROL != register::DEFAULT;
        if differs {
            register::write(found & !register::CONTROL | register::DEFAULT);
        }
        DefaultMode(differs.then_some(found))
    }
}

impl Drop for DefaultMode {
    #[inline]
    fn drop(&mut self) {
        self.0.into_iter().for_each(register::write);
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub type Bits = u32;
    /// All of MXCSR but its sticky flags.
    pub const CONTROL: Bits = 0xffc0;
    pub const DEFAULT: Bits = 0x1f80;

    #[inline]
    pub fn read() -> Bits {
        let mut bits = 0;
        // SAFETY: writes four bytes to a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        bits
    }

    pub fn write(bits: Bits) {
        // SAFETY: sets the mode that Rust expects, or the one that the caller came with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub type Bits = u64;
    /// All of FPCR.
    pub const CONTROL: Bits = !0;
    pub const DEFAULT: Bits = 0;

    #[inline]
    pub fn read() -> Bits {
        let bits;
        // SAFETY: reads a register that every program may read.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack, preserves_flags)) };
        bits
    }

    pub fn write(bits: Bits) {
        // SAFETY: sets the mode that Rust expects, or the one that the caller came with.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}

/// Other processors are taken to be in the default mode.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub type Bits = u32;
    pub const CONTROL: Bits = !0;
    pub const DEFAULT: Bits = 0;

    pub fn read() -> Bits {
        DEFAULT
    }

    pub fn write(_: Bits) {}
}
