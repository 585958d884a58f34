//! Products and whole powers of complex numbers. Each loop has a short way for a block whose results are all ordinary, and
//! leaves any other block to the formula's own loop.

use sateen_math::formulas::complex_squaring::{self, Power};
use sateen_math::formulas::wide::Wide;
use sateen_math::lane::{Lane, Pair};
use sateen_math::{DType, Op, Pointwise};

use crate::hardware::span::{Plain, SpanMut};
use crate::hardware::target::Target;
use crate::isa::Isa;
use crate::loops::BLOCK;
use crate::loops::block::{Blocks, Operands, fill, lanes};
use crate::loops::numbers::Numbers;

/// A part of a complex number.
pub trait Part:
    Plain + Default + PartialEq + Into<f64> + std::ops::Add<Output = Self> + std::ops::Mul<Output = Self>
{
    const COMPLEX: DType;
    fn of(value: f64) -> Self;
}

impl Part for f32 {
    const COMPLEX: DType = DType::Complex64;
    #[inline(always)]
    fn of(value: f64) -> f32 {
        value as f32
    }
}

impl Part for f64 {
    const COMPLEX: DType = DType::Complex128;
    #[inline(always)]
    fn of(value: f64) -> f64 {
        value
    }
}

/// The numbers of a block, with their parts side by side as they lie in memory.
type Block<T> = [T; 2 * BLOCK];

/// The parts that are multiplied at a time, which the compiler keeps in registers.
const GROUP: usize = 8;

/// What the formula of `op` gives for the block with this number.
#[inline(never)]
fn by_formula<T: Part>(op: Op, isa: Isa, inputs: &[Blocks<'_>; 3], number: usize) -> Block<T> {
    let (mut block, inputs) = ([T::default(); 2 * BLOCK], inputs.map(|input| input.skip((number * BLOCK) as isize)));
    let formula = Pointwise::Op(op).dispatch(T::COMPLEX, isa).expect("it takes complex numbers");
    formula.run(&Operands::new(BLOCK, SpanMut::of_mut(&mut block), &inputs));
    block
}

/// The products as they are taught at school, which are the formula's if they are all finite. Taking the parts apart and
/// joining them again, as the formula's loop does, would be most of the work.
#[inline(always)]
fn plain_products<T: Part>(operands: impl Fn(usize) -> [[T; GROUP]; 2]) -> (Block<T>, bool) {
    let (mut block, mut sums) = ([T::default(); 2 * BLOCK], [T::default(); GROUP]);
    for (group, products) in block.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
        let ([a, b], sign) = (operands(group), |part: usize| T::of(if part & 1 == 0 { -1.0 } else { 1.0 }));
        *products = lanes!(part => a[part & !1] * b[part] + a[part | 1] * b[part ^ 1] * sign(part));
        sums = lanes!(part => sums[part] + products[part]);
    }
    // Zero times a number is NaN unless that is finite.
    (block, !sums.iter().fold(false, |lost, &sum| lost | (sum * T::default() != T::default())))
}

/// `Multiply`, or with `SQUARE` that of the first operand by itself.
#[inline(always)]
pub fn multiply<S: Target, T: Part, const SQUARE: bool>(s: S, operands: &Operands<'_>) {
    let Operands { inputs, output } = operands;
    let [a, b] = [0, usize::from(!SQUARE)].map(|side| {
        let Blocks { span, stride } = inputs[side];
        let groups = (2 * BLOCK / GROUP, size_of::<[T; GROUP]>() as isize);
        span.grid::<[T; GROUP], 2>([(output.blocks, stride as isize * BLOCK as isize), groups])
    });
    fill!(s, output, number => match plain_products(#[inline(always)] |group| [a.get([number, group]), b.get([number, group])]) {
        (products, true) => products,
        _ => by_formula(if SQUARE { Op::Square } else { Op::Multiply }, S::ISA, inputs, number),
    })
}

/// No stage of squaring has a rare case, so the flags are not read.
type Number = Lane<Numbers, f64>;

/// The pieces of a [`Power`] for each lane.
struct Powers([[f64; BLOCK]; 4]);

impl Powers {
    #[inline(always)]
    fn at(&self, lane: usize) -> Power<Numbers> {
        let piece = |piece: usize| Number::constant(self.0[piece][lane]);
        [Wide { high: piece(0), low: piece(1) }, Wide { high: piece(2), low: piece(3) }]
    }

    #[inline(always)]
    fn update(&mut self, stage: impl Fn(Power<Numbers>, usize) -> Power<Numbers>) {
        for lane in 0..BLOCK {
            let [re, im] = stage(self.at(lane), lane);
            (self.0[0][lane], self.0[1][lane]) = (re.high.0.0, re.low.0.0);
            (self.0[2][lane], self.0[3][lane]) = (im.high.0.0, im.low.0.0);
        }
    }
}

#[inline(always)]
fn pair(re: f64, im: f64) -> Pair<Numbers, f64> {
    Pair { re: Number::constant(re), im: Number::constant(im) }
}

/// The stages of [`complex_squaring::pow`] for one exponent, and whether its result stands in every lane.
#[inline(always)]
fn whole_powers<T: Part>(z: &Block<T>, exponent: f64) -> (Block<T>, bool) {
    let (re, im): ([f64; BLOCK], [f64; BLOCK]) = (lanes!(i => z[2 * i].into()), lanes!(i => z[2 * i + 1].into()));
    let (mut powers, count) = (Powers([re, [0.0; BLOCK], im, [0.0; BLOCK]]), exponent.abs() as u32);
    for digit in (0..count.ilog2()).rev() {
        powers.update(
            #[inline(always)]
            |power, _| complex_squaring::squared(power),
        );
        if count >> digit & 1 == 1 {
            powers.update(
                #[inline(always)]
                |power, lane| complex_squaring::times(power, pair(re[lane], im[lane])),
            );
        }
    }
    let (mut block, mut is_safe) = ([T::default(); 2 * BLOCK], true);
    for lane in 0..BLOCK {
        let (power, safe) = complex_squaring::finish(powers.at(lane), Lane::constant(exponent < 0.0));
        (block[2 * lane], block[2 * lane + 1]) = (T::of(power.re.0.0), T::of(power.im.0.0));
        is_safe &= safe.0.0;
    }
    (block, is_safe)
}

/// `Pow`. The formula takes small whole exponents as rare inputs, so a block that has one in all its lanes is done here.
#[inline(always)]
pub fn power<S: Target, T: Part>(s: S, operands: &Operands<'_>) {
    let Operands { inputs, output } = operands;
    let [z, w] = [0, 1].map(|side| inputs[side].whole::<Block<T>>(output.blocks));
    fill!(s, output, number => {
        let [first, im] = inputs[1].skip((number * BLOCK) as isize).span.read::<[T; 2]>();
        let is_first = |all, &[re, im]: &[T; 2]| all & (re == first) & (im == T::default());
        let is_uniform = im == T::default() && (inputs[1].stride == 0 || w.get([number]).as_chunks().0.iter().fold(true, is_first));
        let z = z.get([number]);
        let short = match first.into() {
            2.0 if is_uniform => plain_products(#[inline(always)] |group| [z.as_chunks().0[group]; 2]),
            exponent if is_uniform && complex_squaring::takes(pair(exponent, 0.0)).0.0 => whole_powers(&z, exponent),
            _ => (z, false),
        };
        if short.1 { short.0 } else { by_formula(Op::Pow, S::ISA, inputs, number) }
    })
}
