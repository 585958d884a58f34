//! The text of each element: the fewest digits that name its value, padded so that columns line up.

use sateen_math::{Complex, DType, Kind, Scalar};

use super::options::Options;

/// The magnitude from which a dtype's values are written with an exponent, as it has no more digits than that.
fn exponent_threshold(dtype: DType) -> f64 {
    match dtype {
        DType::F64 => 1e16,
        DType::F32 => 1e6,
        _ => 1e3,
    }
}

/// The `f64` that Rust prints with the fewest digits that still round to `value` in `dtype`.
fn shortest(value: f64, dtype: DType) -> f64 {
    let rounded = |places: usize| format!("{value:.places$e}").parse().ok();
    let names_value = |&short: &f64| Scalar::new(short).cast(dtype).to::<f64>() == value;
    if dtype == DType::F64 { value } else { (0..9).filter_map(rounded).find(names_value).unwrap_or(value) }
}

/// A finite number as written.
struct Digits {
    /// The sign and the digits before the point.
    whole: String,
    fraction: String,
    exponent: i32,
}

impl Digits {
    /// With `places` digits after the point, or else as many as name the `f64`.
    fn new(value: f64, scientific: bool, places: Option<usize>) -> Digits {
        let text = match (scientific, places) {
            (true, Some(places)) => format!("{value:.places$e}"),
            (true, None) => format!("{value:e}"),
            (false, Some(places)) => format!("{value:.places$}"),
            (false, None) => format!("{value}"),
        };
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        Digits { whole: whole.into(), fraction: fraction.into(), exponent: exponent.parse().unwrap_or(0) }
    }

    /// The shortest form, rounded if it has more than `precision` digits after the point.
    fn brief(value: f64, dtype: DType, scientific: bool, precision: usize) -> Digits {
        let mut digits = Digits::new(shortest(value, dtype), scientific, None);
        if digits.fraction.len() > precision {
            digits = Digits::new(value, scientific, Some(precision));
            digits.fraction.truncate(digits.fraction.trim_end_matches('0').len());
        }
        digits
    }
}

/// `text` with a `+` if `plus` asks for one and it has no sign.
fn signed(text: &str, plus: bool) -> String {
    if plus && !text.starts_with('-') { format!("+{text}") } else { text.into() }
}

fn not_finite(value: f64) -> &'static str {
    match value {
        f64::INFINITY => "inf",
        f64::NEG_INFINITY => "-inf",
        _ => "nan",
    }
}

/// Real values of `dtype` in one notation and width, with their points in line.
fn column(values: &[f64], dtype: DType, options: &Options, plus: bool) -> Vec<String> {
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let magnitudes = || finite().map(f64::abs).filter(|&magnitude| magnitude > 0.0);
    let (least, greatest) = (magnitudes().fold(f64::INFINITY, f64::min), magnitudes().fold(0.0, f64::max));
    let rounded = |value: f64| Scalar::new(value).cast(dtype).to::<f64>();
    let has_small = !options.suppress && (least < rounded(1e-4) || rounded(greatest / least) > 1000.0);
    let scientific = greatest >= exponent_threshold(dtype).min(1e8) || has_small;
    let brief = |value| Digits::brief(value, dtype, scientific, options.precision);
    let widest = |width: &dyn Fn(Digits) -> usize| finite().map(brief).map(width).max().unwrap_or(0);
    let (left, places) = (widest(&|digits| signed(&digits.whole, plus).len()), widest(&|digits| digits.fraction.len()));
    let exponent_width = widest(&|digits| format!("{:+03}", digits.exponent).len());
    let right = places + if scientific { 1 + exponent_width } else { 0 };
    let special = values.iter().filter(|value| !value.is_finite()).map(|&value| signed(not_finite(value), plus).len());
    let width = special.fold(left + 1 + right, usize::max);
    let word = |&value: &f64| {
        let text = if !value.is_finite() {
            not_finite(value).into()
        } else if scientific {
            let Digits { whole, fraction, exponent } = Digits::new(value, true, Some(places));
            format!("{whole}.{fraction}e{exponent:+0exponent_width$}")
        } else {
            let Digits { whole, fraction, .. } = brief(value);
            format!("{whole}.{fraction:places$}")
        };
        format!("{:>width$}", signed(&text, plus))
    };
    values.iter().map(word).collect()
}

fn exact(value: Scalar) -> String {
    match value.dtype().kind() {
        Kind::Bool => if value.to() { "True" } else { "False" }.into(),
        Kind::Signed => value.to::<i64>().to_string(),
        _ => value.to::<u64>().to_string(),
    }
}

/// Words of equal width for one or more elements of one dtype. `single` says that they are a 0-d array's.
pub fn aligned(elements: &[Scalar], options: &Options, single: bool) -> Vec<String> {
    let dtype = elements[0].dtype();
    if !dtype.is_float() {
        let words: Vec<String> = elements.iter().copied().map(exact).collect();
        let least = if dtype == DType::Bool && !single { "False".len() } else { 0 };
        let width = words.iter().map(String::len).fold(least, usize::max);
        return words.iter().map(|word| format!("{word:>width$}")).collect();
    }
    let (re, im): (Vec<f64>, Vec<f64>) = elements.iter().map(|z| z.to::<Complex<f64>>()).map(|z| (z.re, z.im)).unzip();
    let mut words = column(&re, dtype.real(), options, false);
    if dtype.is_complex() {
        for (word, im) in words.iter_mut().zip(column(&im, dtype.real(), options, true)) {
            let (digits, padding) = im.split_at(im.trim_end().len());
            word.extend([digits, "j", padding]);
        }
    }
    words
}

/// One element as Python prints a number, or with exactly `precision` digits after the point.
pub fn alone(element: Scalar, precision: Option<usize>) -> String {
    let dtype = element.dtype();
    let part = |value: f64, point: &str| match precision {
        _ if !value.is_finite() => not_finite(value).into(),
        Some(places) => format!("{value:.places$}"),
        None => {
            let scientific = value != 0.0 && !(1e-4..exponent_threshold(dtype.real())).contains(&value.abs());
            let Digits { whole, fraction, exponent } = Digits::brief(value, dtype.real(), scientific, usize::MAX);
            let mantissa = if fraction.is_empty() { whole } else { format!("{whole}.{fraction}") };
            let point = if fraction.is_empty() { point } else { "" };
            if scientific { format!("{mantissa}e{exponent:+03}") } else { mantissa + point }
        }
    };
    let Complex { re, im } = element.to::<Complex<f64>>();
    match dtype.kind() {
        Kind::Real => part(re, ".0"),
        Kind::Complex if re.to_bits() == 0 => format!("{}j", part(im, "")),
        Kind::Complex => format!("({}{}j)", part(re, ""), signed(&part(im, ""), true)),
        _ => exact(element),
    }
}
