//! Instruction sets, and how one loop is compiled for each of them.

use std::fmt;

/// A set of vector instructions. All give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// Portable code, for any processor.
    Scalar,
    /// AVX2 with FMA and F16C.
    Avx2,
    /// AVX-512 F, BW, CD, DQ and VL.
    Avx512,
    /// Arm's Advanced SIMD.
    Neon,
}

impl Isa {
    /// The sets that this processor has, narrowest first.
    pub fn present() -> Vec<Isa> {
        [Isa::Scalar, Isa::Neon, Isa::Avx2, Isa::Avx512].into_iter().filter(|isa| isa.is_present()).collect()
    }

    /// The name that `SATEEN_ISA` takes.
    pub fn name(self) -> &'static str {
        match self {
            Isa::Scalar => "scalar",
            Isa::Avx2 => "avx2",
            Isa::Avx512 => "avx512",
            Isa::Neon => "neon",
        }
    }

    pub(crate) fn list_present() -> String {
        Isa::present().into_iter().map(Isa::name).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn is_present(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        macro_rules! has {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        match self {
            Isa::Scalar => true,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt"),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => Isa::Avx2.is_present() && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"),
            other => other == Isa::Neon && cfg!(target_arch = "aarch64"),
        }
    }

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

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A [`Loop`] for one instruction set.
pub(crate) type Compiled<Arguments> = unsafe fn(&Arguments);

/// An instruction set as a type.
pub(crate) trait Target: Copy + 'static {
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
        pub(crate) trait Loop {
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
            pub(crate) struct $name;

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
