//! Instruction sets as tokens, and loops that are written once and compiled for each.
//!
//! A loop is a safe function of a token and its arguments, marked `#[inline(always)]`. [`compile!`] inlines it into a
//! function that has the token's instructions enabled.

use sateen_math::f16;

use crate::isa::Isa;

/// A token, which proves that the processor has an instruction set.
///
/// # Safety
/// A value of the type exists only if [`Target::ISA`] is present.
pub unsafe trait Target: Copy + Conversions + 'static {
    const ISA: Isa;

    /// The token, if `isa` is present and includes this set.
    fn within(isa: Isa) -> Option<Self>;

    /// `body`, which captures nothing, with this set's instructions enabled.
    fn compile<A: Arguments, F: Fn(Self, &A::Of<'_>) + Copy + Sync + 'static>(self, body: F) -> Compiled<A>;
}

/// Work on bits that some instruction sets have a quicker way to do.
pub trait Conversions: Sized {
    #[inline(always)]
    fn widen_f16(self, halves: [u16; 16]) -> [f32; 16] {
        halves.map(|bits| f16::from_bits(bits).to_f32_const())
    }

    /// Rounds to the nearest `f16`.
    #[inline(always)]
    fn narrow_to_f16(self, values: [f32; 16]) -> [u16; 16] {
        values.map(|value| f16::from_f32_const(value).to_bits())
    }

    /// Transposes two squares of `N` × `N` elements that lie side by side, if there are shuffles for that.
    #[inline(always)]
    fn transpose<const N: usize>(self, _rows: [[[u8; 16]; 2]; N]) -> Option<[[[u8; 16]; 2]; N]> {
        None
    }
}

/// Names the type of a loop's arguments for any lifetime. That type implements it, at `'static`.
pub trait Arguments {
    type Of<'a>;
}

/// A loop that is compiled for an instruction set that is present.
pub struct Compiled<A: Arguments>(pub(super) unsafe fn(&A::Of<'_>));

impl<A: Arguments> Copy for Compiled<A> {}

impl<A: Arguments> Clone for Compiled<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Arguments> Compiled<A> {
    #[inline(always)]
    pub fn run(&self, arguments: &A::Of<'_>) {
        // SAFETY: only `Target::compile` makes these, and it takes a token.
        unsafe { (self.0)(arguments) }
    }
}

/// Defines a token: its set, the sets that include that, its features, and what must run at the end of each loop.
macro_rules! token {
    ($name:ident: $isa:ident, within $within:pat $(, $features:literal, $leave:expr)?) => {
        #[derive(Clone, Copy)]
        pub struct $name(());

        // SAFETY: only `within` makes the first one.
        unsafe impl Target for $name {
            const ISA: Isa = Isa::$isa;

            #[inline(never)]
            fn within(isa: Isa) -> Option<$name> {
                (matches!(isa, $within) && isa.is_present()).then_some($name(()))
            }

            #[inline(always)]
            fn compile<A: Arguments, F: Fn(Self, &A::Of<'_>) + Copy + Sync + 'static>(self, _: F) -> Compiled<A> {
                // As a method, the entry is compiled with its loop's module, which spreads the loops over the
                // compiler's threads.
                trait Entry<A: Arguments>: Fn($name, &A::Of<'_>) + Copy {
                    $(#[target_feature(enable = $features)])?
                    #[inline(never)]
                    unsafe fn entry(arguments: &A::Of<'_>) {
                        const { assert!(size_of::<Self>() == 0, "a loop captures nothing") };
                        // SAFETY: this copies the body that `compile` was given, which has no bytes.
                        (unsafe { std::mem::zeroed::<Self>() })($name(()), arguments);
                        $($leave;)?
                    }
                }
                impl<A: Arguments, F: Fn($name, &A::Of<'_>) + Copy> Entry<A> for F {}
                Compiled(<F as Entry<A>>::entry)
            }
        }
    };
}
pub(super) use token;

token!(Portable: Scalar, within _);

impl Portable {
    pub const TOKEN: Portable = Portable(());
}

impl Conversions for Portable {}

/// Declares `$name` as the type of a [`Compiled`] loop that takes `$arguments`.
macro_rules! loop_type {
    ($(#[$doc:meta])* $name:ident($arguments:ident)) => {
        $(#[$doc])*
        pub type $name = $crate::hardware::target::Compiled<$arguments<'static>>;

        impl $crate::hardware::target::Arguments for $arguments<'static> {
            type Of<'a> = $arguments<'a>;
        }
    };
}
pub(crate) use loop_type;

/// Compiles a loop, given as a function or as `|token, arguments| …`:
///
/// - `compile!(isa, …)` for every set that [is built](Isa::is_built), and picks `isa`'s;
/// - `compile!(narrow isa, …)` the same without AVX-512, for a loop that gains too little to be worth the build time;
/// - `compile!(tuned isa, …)` as `narrow` in a [tuned](crate::isa::TUNED) build, and otherwise `None`;
/// - `compile!(on token, …)` for that token's set alone.
macro_rules! compile {
    (on $token:expr, |$s:pat_param, $arguments:pat_param| $body:expr) => {
        $crate::hardware::target::Target::compile($token, #[inline(always)] |$s, $arguments| $body)
    };
    (on $token:expr, $function:path) => { compile!(on $token, |s, arguments| $function(s, arguments)) };
    (narrow $isa:expr, $($body:tt)+) => { compile!(@each $isa, $($body)+; "x86_64" x86::Avx2) };
    (tuned $($rest:tt)+) => { if $crate::isa::TUNED { Some(compile!(narrow $($rest)+)) } else { None } };
    (@each $isa:expr, $function:path; $($sets:tt)+) => {
        compile!(@each $isa, |s, arguments| $function(s, arguments); $($sets)+)
    };
    (@each $isa:expr, |$s:pat_param, $arguments:pat_param| $body:expr; $($arch:literal $module:ident::$set:ident),*) => {
        'chosen: {
            use $crate::hardware::target::{Portable, Target};
            $(
                #[cfg(target_arch = $arch)]
                if const { $crate::hardware::$module::$set::ISA.is_built() }
                    && let Some(token) = $crate::hardware::$module::$set::within($isa)
                {
                    break 'chosen compile!(on token, |$s, $arguments| $body);
                }
            )*
            #[cfg(target_arch = "aarch64")]
            if let Some(token) = <$crate::hardware::arm::Neon as Target>::within($isa) {
                break 'chosen compile!(on token, |$s, $arguments| $body);
            }
            compile!(on Portable::TOKEN, |$s, $arguments| $body)
        }
    };
    ($isa:expr, $($body:tt)+) => { compile!(@each $isa, $($body)+; "x86_64" x86::Avx512, "x86_64" x86::Avx2) };
}
pub(crate) use compile;
