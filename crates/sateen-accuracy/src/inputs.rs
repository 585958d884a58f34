//! Seeded operands that go where functions are hard: random bits, and the neighbourhoods of zeros, poles, branch
//! points, overflow and the seams between approximations. Each is a function of its index, the same on any machine.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2, SQRT_2};

use sateen_math::digests::mix;
use sateen_math::{Complex, Op, scalar};

use crate::error::Format;

const LANDMARKS: [f64; 16] =
    [1.0, 1.0, 1.0, 2.0, 2.0, 0.5, 3.0, 0.7, 0.875, 0.75, 1.25, 1.75, 2.25, SQRT_2, FRAC_1_SQRT_2, LN_2 / 2.0];

struct Source {
    state: u64,
    format: Format,
}

impl Source {
    fn below(&mut self, limit: i32) -> i32 {
        (self.unit() * f64::from(limit)) as i32
    }

    fn unit(&mut self) -> f64 {
        self.state += 1;
        (mix(self.state) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A number of either sign with an exponent in this range.
    fn between(&mut self, low: i32, high: i32) -> f64 {
        let exponent = low + self.below(high - low + 1);
        let power = |exponent: i32| f64::from_bits(((1023 + exponent) as u64) << 52);
        (1.0 + self.unit()) * power(exponent / 2) * power(exponent - exponent / 2) * self.sign()
    }

    fn sign(&mut self) -> f64 {
        f64::from(self.below(2) * 2 - 1)
    }

    fn near(&mut self, x: f64) -> f64 {
        x + x * self.between(-self.format.fraction - 3, -2)
    }

    fn real(&mut self) -> f64 {
        let Format { fraction, bias } = self.format;
        match self.below(16) {
            0..=2 => self.between(-bias - fraction, bias),
            3..=4 => self.between(-fraction - 3, fraction + 5),
            5..=6 => self.between(-3, 3),
            7 => self.unit() * self.sign(),
            8 => self.unit() * self.sign() * f64::from(bias + fraction + 5),
            9..=10 => {
                let landmark = LANDMARKS[self.below(16) as usize];
                self.near(landmark) * self.sign()
            }
            11 => {
                let right_angles = self.between(0, fraction - 2).round();
                right_angles * FRAC_PI_2
            }
            12 => {
                let whole = self.between(0, 7).round();
                self.near(whole)
            }
            13 => {
                let doublings = [bias + 1, bias + 2, 1 - bias, -bias - fraction][self.below(4) as usize];
                self.near(f64::from(doublings) * LN_2)
            }
            14 => self.between(bias - 3, bias),
            _ => self.between(-bias - fraction, 3 - bias),
        }
    }

    fn pair(&mut self) -> (f64, f64) {
        let first = self.real();
        match self.below(8) {
            0 => (first, self.near(first) * self.sign()),
            1..=2 => (first, first * self.between(-6, 6)),
            _ => (first, self.real()),
        }
    }

    fn complex(&mut self) -> Complex<f64> {
        let (re, im) = match self.below(16) {
            0..=1 => {
                let (radius, angle) = (self.near(1.0), self.unit() * 7.0);
                (radius * scalar::cos(angle) - f64::from(self.below(2)), radius * scalar::sin(angle))
            }
            2 => (self.real(), 0.0 * self.sign()),
            3..=5 => (self.between(-3, 2), self.between(-3, 2)),
            _ => self.pair(),
        };
        if self.below(2) == 0 { Complex { re, im } } else { Complex { re: im, im: re } }
    }

    /// A base and a large exponent whose power is seldom out of range. Where the exponent is huge, only a base close
    /// to an axis allows that.
    fn spinning(&mut self, base: Complex<f64>) -> [Complex<f64>; 2] {
        let Format { fraction, bias } = self.format;
        let length = 8 + self.below(bias - 8);
        let (huge, modest) = (self.between(length, length + 1), self.between(-3, 0));
        match self.below(32) {
            0 => [Complex { re: base.re.abs(), im: base.re * modest / huge }, Complex { re: modest, im: huge }],
            1 => {
                let (unit, slight) = (self.sign(), self.between(-length / 2 - 4, -length / 2));
                let (re, im) = if self.below(2) == 0 { (unit, slight) } else { (slight, unit) };
                [Complex { re, im }, Complex { re: huge, im: modest }]
            }
            _ => {
                let product = Complex { re: modest, im: self.between(6, fraction + 10) };
                [base, scalar::divide(product, scalar::log(base))]
            }
        }
    }

    /// A logarithm of a result that is in range, or just out of it.
    fn growth(&mut self) -> f64 {
        self.unit() * self.sign() * f64::from(self.format.bias + self.format.fraction + 2) * LN_2
    }
}

/// The two operands of sample `index`, before they are rounded to `format`. A unary function takes the first.
pub fn sample(op: Op, format: Format, complex: bool, index: u64) -> [Complex<f64>; 2] {
    let mut source = Source { state: index << 8, format };
    let real = |re| Complex { re, im: 0.0 };
    let [a, b] = match (complex, op.arity()) {
        (true, 1) => [source.complex(); 2],
        (true, _) => [source.complex(), source.complex()],
        (false, 1) => [real(source.real()); 2],
        (false, _) => <[f64; 2]>::from(source.pair()).map(real),
    };
    // Most random powers would overflow or vanish.
    match (op, source.below(4)) {
        (Op::Pow, 0) if !complex && source.below(4) > 0 => {
            let (halves, growth) = (source.below(133) - 66, source.growth());
            let exponent = f64::from(halves) / 2.0;
            [real(scalar::exp(growth / exponent.abs().max(1.0)) * source.sign()), real(exponent)]
        }
        (Op::Pow, 0) => [a, real(source.between(-1, 4).round())],
        (Op::Pow, 1) if complex => source.spinning(a),
        (Op::Pow, 2) if complex => {
            let product = Complex { re: source.between(-4, 6), im: source.between(-4, 6) };
            [a, scalar::divide(product, scalar::log(a))]
        }
        (Op::Pow, 1..=2) => [real(a.re.abs()), real(source.growth() / scalar::log(a.re.abs()))],
        _ => [a, b],
    }
}
