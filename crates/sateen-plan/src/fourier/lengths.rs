//! The shape of each length's graph. Any change here changes results.

use sateen_math::DType;

use super::{Form, Transform};

/// The largest prime that has a butterfly. A length with a larger one takes Bluestein's method.
pub const MAX_RADIX: usize = 31;
/// The bytes of the longest row that is one section. It fits the shared memory of every GPU.
const MAX_ROW_BYTES: usize = 64 << 10;
/// The longest section of a longer row. It is short, as a pass must hold several side by side to use whole cache lines.
const MAX_SECTION: usize = 512;

/// The prime factors, from the least up, unless one is over [`MAX_RADIX`].
fn primes(mut length: usize) -> Option<Vec<usize>> {
    let mut primes = Vec::new();
    for prime in 2..=MAX_RADIX {
        while length.is_multiple_of(prime) {
            primes.push(prime);
            length /= prime;
        }
    }
    (length == 1).then_some(primes)
}

/// The radix of each stage of one section, unless the length has a large prime. 1000 has 8, 5, 5 and 5, and 1024 has 8,
/// 8, 4 and 4.
pub fn radices(length: usize) -> Option<Vec<usize>> {
    let primes = primes(length)?;
    let [twos, threes] = [2, 3].map(|wanted| primes.iter().filter(|&&prime| prime == wanted).count());
    let fours = match twos % 3 {
        1 if twos > 1 => 2,
        2 => 1,
        _ => 0,
    };
    let counts = [(8, (twos - 2 * fours) / 3), (4, fours), (9, threes / 2), (3, threes % 2), (2, (twos == 1).into())];
    let small = counts.into_iter().flat_map(|(radix, count)| std::iter::repeat_n(radix, count));
    let mut radices: Vec<usize> = small.chain(primes.into_iter().filter(|&prime| prime > 3)).collect();
    // After a large first radix, a vector or a warp finds neighbouring elements that share their factors.
    radices.sort_by_key(|&radix| (radix != 8, radix < 4));
    Some(radices)
}

/// The lengths of the sections, whose product is `length`, unless that has a large prime. Each is one pass over memory.
pub fn sections(length: usize, part: DType) -> Option<Vec<usize>> {
    let primes = primes(length)?;
    if length <= longest_row(part) {
        return Some(vec![length]);
    }
    (2..).find_map(|count| {
        let mut sections = vec![1; count];
        for prime in primes.iter().rev() {
            *sections.iter_mut().min()? *= prime;
        }
        sections.iter().all(|&section| section <= MAX_SECTION).then_some(sections)
    })
}

fn longest_row(part: DType) -> usize {
    MAX_ROW_BYTES / (2 * part.size())
}

/// The length of the convolution in Bluestein's method: the least power of two times 1, 3, 5, 7 or 9 that holds it.
pub fn padded_length(length: usize) -> usize {
    let lengths = [1, 3, 5, 7, 9].map(|odd| (2 * length - 1).div_ceil(odd).next_power_of_two().saturating_mul(odd));
    lengths.into_iter().fold(usize::MAX, usize::min)
}

impl Transform {
    /// The length of the complex transform within. An even number of reals are transformed in pairs.
    pub fn complex_length(&self) -> usize {
        if self.form == Form::Real && self.length > 2 && self.length.is_multiple_of(2) {
            self.length / 2
        } else {
            self.length
        }
    }

    /// Whether one task computes it, for parts of this dtype. The engine builds the others from those that do: long real
    /// transforms, and long ones with a large prime.
    pub fn has_task(&self, part: DType) -> bool {
        let length = self.complex_length();
        match primes(length) {
            Some(_) => self.form != Form::Real || length <= longest_row(part),
            None => length <= longest_row(part) / 2,
        }
    }
}

#[test]
fn radices_and_sections_multiply_up_to_their_length() {
    for length in (2..9000).chain([1 << 20, 3usize.pow(13), 31usize.pow(4), 1_000_000]) {
        let Some(sections) = sections(length, DType::F64) else { continue };
        let radices = sections.iter().flat_map(|&section| radices(section).unwrap());
        assert!(sections.iter().all(|&section| section > 1) && radices.product::<usize>() == length, "{length}");
    }
    assert_eq!([1000, 1024, 6].map(|length| radices(length).unwrap()), [&[8, 5, 5, 5][..], &[8, 8, 4, 4], &[3, 2]]);
}
