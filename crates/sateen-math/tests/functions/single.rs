//! The functions that promise not to use `f64` on their common path, for processors that are slow at it.

use sateen_math::DType;
use sateen_math::formulas::{circular, complex_power, exponential, logarithm, special};
use sateen_math::lane::{Binary, Ieee, Lane, Lanes, Pair, Rounding, Unary, Word};

/// Lanes whose values say only whether an `f64` went into them. They take no rare branch.
#[derive(Clone, Copy)]
struct Doubles;

fn is_double<T: Word>() -> bool {
    T::DTYPE == DType::F64
}

impl Lanes for Doubles {
    type Of<T: Word> = bool;
    type Words = ();

    fn constant<T: Word>(_: T) -> bool {
        is_double::<T>()
    }
    fn unary<A: Word, R: Word>(_: Unary, _: impl Fn(A) -> R, a: bool) -> bool {
        a || is_double::<R>()
    }
    fn binary<A: Word, R: Word>(_: Binary, _: impl Fn(A, A) -> R, a: bool, b: bool) -> bool {
        a || b
    }
    fn fma<T: Ieee>(a: bool, b: bool, c: bool) -> bool {
        a || b || c
    }
    fn sqrt<T: Ieee>(a: bool) -> bool {
        a
    }
    fn round<T: Ieee>(_: Rounding, a: bool) -> bool {
        a
    }
    fn select<T: Word>(mask: bool, a: bool, b: bool) -> bool {
        mask || a || b
    }
    fn lookup<T: Word, const N: usize>(_: &'static [T; N], index: bool) -> bool {
        index || is_double::<T>()
    }
    fn rare<T: Word, const N: usize>(mask: bool, common: [bool; N], _: impl FnOnce() -> [bool; N]) -> [bool; N] {
        common.map(|value| mask || value)
    }
    fn repeat<T: Word, const N: usize>(
        state: [bool; N],
        going: impl Fn([bool; N]) -> bool,
        _: impl Fn([bool; N]) -> [bool; N],
    ) -> [bool; N] {
        state.map(|value| value || going(state))
    }
    fn words() {}
    fn read(_: &(), index: bool) -> bool {
        index
    }
    fn write(_: &(), _: bool, _: bool) {}
}

#[test]
fn the_common_functions_of_f32_use_no_f64() {
    let x = Lane::<Doubles, f32>(false);
    let functions = [
        exponential::exp,
        logarithm::log,
        circular::sin,
        circular::cos,
        exponential::tanh,
        special::erf,
        exponential::sigmoid,
    ];
    assert_eq!(functions.map(|function| function(x).0), [false; 7]);
    let z = Pair { re: x, im: x };
    assert!(complex_power::pow(z, z).re.0, "complex powers do use it");
}
