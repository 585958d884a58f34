//! Compiles a loop that is written once for each instruction set.

use crate::isa::Isa;

impl Isa {
    /// As [`Isa::compile`], for a loop that gains too little from AVX-512 to be worth the build time.
    pub(crate) fn compile_narrow<L: Loop>(self) -> Compiled<L::Arguments> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 | Isa::Avx512 => Avx2::compile::<L>(),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => Neon::compile::<L>(),
            _ => Portable::compile::<L>(),
        }
    }

    /// The loop `L` as compiled for this set, which must be present.
    pub(crate) fn compile<L: Loop>(self) -> Compiled<L::Arguments> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Avx2::compile::<L>(),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => Avx512::compile::<L>(),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => Neon::compile::<L>(),
            _ => Portable::compile::<L>(),
        }
    }
}

/// A [`Loop`] that is compiled for one instruction set. Any code may choose and hold one; only calling it is unsafe.
pub type Compiled<Arguments> = unsafe fn(&Arguments);

/// An instruction set as a type.
pub trait Target: Copy + 'static {
    const ISA: Isa;

    /// The loop `L` with this set's instructions enabled.
    fn compile<L: Loop>() -> Compiled<L::Arguments>;
}

/// Marks the upper halves of x86's registers as unused, or the next SSE instruction costs hundreds of cycles. The
/// compiler would do so itself, but not after a loop whose only wide instructions are assembly.
///
/// # Safety
/// The processor has `isa`.
#[inline(always)]
unsafe fn leave(isa: Isa) {
    if matches!(isa, Isa::Avx2 | Isa::Avx512) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the caller's promise.
        unsafe {
            std::arch::x86_64::_mm256_zeroupper();
        }
    }
}

macro_rules! targets {
    ($($(#[$only:meta])? $name:ident $entry:ident: $isa:ident $($features:literal)?;)*) => {
        /// A loop that is written once, and inlined into a method for each instruction set. As methods, those are
        /// compiled with the loop's own module, which spreads them over the compiler's threads.
        ///
        /// Each method needs the processor to have its set, and the arguments to be as their type requires.
        pub trait Loop {
            type Arguments;

            unsafe fn run<S: Target>(arguments: &Self::Arguments);

            $(
                $(#[$only])?
                $(#[target_feature(enable = $features)])?
                #[inline(never)]
                unsafe fn $entry(arguments: &Self::Arguments) {
                    // SAFETY: the caller's promise.
                    unsafe {
                        Self::run::<$name>(arguments);
                        leave(Isa::$isa);
                    }
                }
            )*
        }

        $(
            $(#[$only])?
            #[derive(Clone, Copy)]
            pub struct $name;

            $(#[$only])?
            impl Target for $name {
                const ISA: Isa = Isa::$isa;

                #[inline(always)]
                fn compile<L: Loop>() -> Compiled<L::Arguments> {
                    L::$entry
                }
            }
        )*
    };
}

targets! {
    Portable portable: Scalar;
    #[cfg(target_arch = "x86_64")]
    Avx2 avx2: Avx2 "avx2,fma,f16c,bmi1,bmi2,lzcnt";
    #[cfg(target_arch = "x86_64")]
    Avx512 avx512: Avx512 "avx2,fma,f16c,bmi1,bmi2,lzcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl";
    #[cfg(target_arch = "aarch64")]
    Neon neon: Neon;
}
