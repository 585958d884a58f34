//! Products and whole powers of complex numbers. Each loop has a short way for a block whose results are all ordinary, and
//! leaves any other block to the formula's own loop.

use std::ops::{Div, Mul};

use sateen_math::formulas::complex_squaring::{self, Power};
use sateen_math::formulas::wide::Wide;
use sateen_math::lane::{Lane, Pair};
use sateen_math::{DType, Op, Pointwise};

use crate::hardware::span::{Plain, Span, SpanMut};
use crate::hardware::target::Target;
use crate::hardware::vector::Vector;
use crate::isa::Isa;
use crate::loops::BLOCK;
use crate::loops::block::{Blocks, Operands, fill, lanes};
use crate::loops::numbers::Numbers;

/// A part of a complex number.
pub trait Part: Plain + Default + PartialEq + Into<f64> + Mul<Output = Self> + Div<Output = Self> {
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

/// The vectors that are multiplied at a time, which stay in registers until they are known to be finite.
const GROUP: usize = 4;

/// What the formula of `op` gives for the block with this number, after that of `Conj` for a `conjugated` first operand.
#[inline(never)]
fn by_formula<T: Part>(op: Op, conjugated: bool, isa: Isa, operands: &Operands<'_>, number: usize) -> Block<T> {
    let Operands { inputs, used, .. } = *operands;
    let (mut block, mut inputs) =
        ([T::default(); 2 * BLOCK], inputs.map(|input| input.skip((number * BLOCK) as isize)));
    let formula = |op| Pointwise::Op(op).dispatch(T::COMPLEX, isa).expect("it takes complex numbers");
    let output = SpanMut::of_mut(&mut block);
    if conjugated {
        formula(Op::Conj).run(&Operands::new(used, output, &inputs));
        inputs[0] = Blocks::dense(output, T::COMPLEX.size());
    }
    formula(op).run(&Operands::new(used, output, &inputs));
    block
}

/// `op` of operands for which it is one product: `Multiply`, or `Square` or `Pow` of the first by itself. With `CONJUGATED`
/// it is `conj(a) × b`. The products as they are taught at school are the formula's if they are finite. Taking the parts
/// apart and joining them again, as the formula's loop does, would be most of the work.
#[inline(always)]
pub fn multiply<V: Vector<Element: Part>, const CONJUGATED: bool>(s: V::Target, op: Op, operands: &Operands<'_>) {
    let (Operands { inputs, mut output, .. }, groups) = (*operands, 2 * BLOCK / (GROUP * V::LANES));
    let (group, vectors) = (size_of::<[V; GROUP]>(), (GROUP, size_of::<V>() as isize));
    let within = |stride: usize| [(output.blocks, (stride * BLOCK) as isize), (groups, group as isize), vectors];
    let [a, b] = [inputs[0], inputs[usize::from(op == Op::Multiply)]];
    let (a, b) = (a.span.grid(within(a.stride as usize)), b.span.grid(within(b.stride as usize)));
    let to = output.to.grid(within(2 * V::SIZE));
    for number in 0..output.blocks {
        for part in 0..groups {
            let mut products = [V::constant(s, 0.0); GROUP];
            for (vector, product) in products.iter_mut().enumerate() {
                let (a, b) = (V::new(s, a.get([number, part, vector])), V::new(s, b.get([number, part, vector])));
                let (straight, crossed) = (a.real_parts() * b, a.imaginary_parts() * b.times_i());
                *product = if CONJUGATED { straight - crossed } else { straight + crossed };
            }
            if !((products[0] + products[1]) + (products[2] + products[3])).is_finite() {
                // The earlier groups may have overwritten their operands, so they stay as they are.
                let block = by_formula::<V::Element>(op, CONJUGATED, V::Target::ISA, operands, number);
                let rest = Span::of(&block).grid([(groups, group as isize), vectors]);
                for (part, vector) in (part * GROUP..groups * GROUP).map(|at| (at / GROUP, at % GROUP)) {
                    to.set([number, part, vector], rest.get([part, vector]));
                }
                break;
            }
            for (vector, product) in products.iter().enumerate() {
                to.set([number, part, vector], product.lanes());
            }
        }
        output.wrote(s, BLOCK, groups * group);
    }
}

/// Multiplies or divides both parts of each number by a real one.
#[inline(always)]
pub fn scale<S: Target, T: Part, const DIVIDES: bool>(s: S, &Operands { inputs, output, .. }: &Operands<'_>) {
    let (z, factors) = (inputs[0].whole::<Block<T>>(output.blocks), inputs[1].whole::<[T; BLOCK]>(output.blocks));
    fill!(s, output, number => {
        let (mut z, factors) = (z.get([number]), factors.get([number]));
        for (pair, factor) in z.as_chunks_mut::<2>().0.iter_mut().zip(factors) {
            *pair = if DIVIDES { [pair[0] / factor, pair[1] / factor] } else { [pair[0] * factor, pair[1] * factor] };
        }
        z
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

/// `Pow`. The formula takes ½ and small whole exponents as rare inputs, so a block that has one in all its lanes is done here.
#[inline(always)]
pub fn power<V: Vector<Element = T>, T: Part>(s: V::Target, operands: &Operands<'_>) {
    let Operands { inputs, output, .. } = operands;
    if inputs[1].stride == 0 && inputs[1].span.read::<[T; 2]>() == [T::of(2.0), T::default()] {
        return multiply::<V, false>(s, Op::Pow, operands);
    }
    let [z, w] = [0, 1].map(|side| inputs[side].whole::<Block<T>>(output.blocks));
    fill!(s, output, number => {
        let [first, im] = inputs[1].skip((number * BLOCK) as isize).span.read::<[T; 2]>();
        let is_first = |all, &[re, im]: &[T; 2]| all & (re == first) & (im == T::default());
        let is_uniform = im == T::default() && (inputs[1].stride == 0 || w.get([number]).as_chunks().0.iter().fold(true, is_first));
        let z = z.get([number]);
        let short = match first.into() {
            0.5 if is_uniform => {
                let is_finite = z.iter().fold(true, |all, &part| all & part.into().is_finite());
                (by_formula(Op::Sqrt, false, V::Target::ISA, operands, number), is_finite)
            }
            exponent if is_uniform && complex_squaring::takes(pair(exponent, 0.0)).0.0 => whole_powers(&z, exponent),
            _ => (z, false),
        };
        if short.1 { short.0 } else { by_formula(Op::Pow, false, V::Target::ISA, operands, number) }
    })
}
