//! The sets of vector instructions, and which of them this processor has.

use std::fmt;
use std::sync::LazyLock;

/// Whether this build has the loops that only add speed: those for AVX-512, and the special cases that take longest to
/// compile. A loop that only a branch on this names is not compiled without it.
pub const TUNED: bool = cfg!(feature = "tuned");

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

/// In the order of the variants, whose numbers index it.
const ALL: [Isa; 4] = [Isa::Scalar, Isa::Avx2, Isa::Avx512, Isa::Neon];

impl Isa {
    /// The sets that this processor and this build have, narrowest first.
    pub fn present() -> Vec<Isa> {
        ALL.into_iter().filter(|isa| isa.is_present()).collect()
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

    /// Whether loops are compiled for it.
    pub(crate) const fn is_built(self) -> bool {
        TUNED || !matches!(self, Isa::Avx512)
    }

    #[inline]
    pub(crate) fn is_present(self) -> bool {
        // Each choice of a loop asks, and a small call makes several.
        static PRESENT: LazyLock<[bool; 4]> = LazyLock::new(|| ALL.map(|isa| isa.is_built() && isa.detect()));
        PRESENT[self as usize]
    }

    fn detect(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        macro_rules! has {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        match self {
            Isa::Scalar => true,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt"),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => Isa::Avx2.detect() && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"),
            other => other == Isa::Neon && cfg!(target_arch = "aarch64"),
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
