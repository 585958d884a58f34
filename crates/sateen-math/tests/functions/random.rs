use sateen_math::lane::{Exact, Lane};
use sateen_math::philox::philox;
use sateen_math::{Distribution, Op, Pointwise, Scalar};

use crate::apply;

const COUNT: usize = 200_000;

fn draws(distribution: Distribution, draw: u64, seed: u64) -> Vec<f64> {
    let at = |index| Pointwise::Draw(distribution).evaluate(&[index, draw, seed].map(Scalar::new)).unwrap().to();
    (0..COUNT as u64).map(at).collect()
}

/// Kolmogorov and Smirnov's statistic against the uniform distribution. It exceeds 1.95 once in 1,000 times.
fn unevenness(mut shares: Vec<f64>) -> f64 {
    shares.sort_by(f64::total_cmp);
    let gaps = shares.iter().enumerate().map(|(i, share)| (share - (i as f64 + 0.5) / COUNT as f64).abs());
    gaps.fold(0.0, f64::max) * (COUNT as f64).sqrt()
}

/// Asserts that the mean of the values is within four standard errors of `mean`.
fn assert_mean(values: impl Iterator<Item = f64>, mean: f64, variance: f64) {
    let found = values.sum::<f64>() / COUNT as f64;
    assert!((found - mean).abs() < 4.0 * (variance / COUNT as f64).sqrt(), "{found} against {mean}");
}

#[test]
fn philox_gives_the_known_answers_of_random123() {
    let run = |counter: [u32; 4], key: [u32; 2]| philox::<Exact>(counter.map(Lane), key.map(Lane)).map(|word| word.0);
    assert_eq!(run([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
    assert_eq!(run([u32::MAX; 4], [u32::MAX; 2]), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
    let (counter, key) = ([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]);
    assert_eq!(run(counter, key), [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]);
}

#[test]
fn uniform_draws_are_uniform() {
    for distribution in [Distribution::UniformF32, Distribution::UniformF64] {
        let values = draws(distribution, 0, 1);
        assert!(values.iter().all(|x| (0.0..1.0).contains(x)));
        assert!(unevenness(values) < 1.95);
    }
}

#[test]
fn normal_draws_have_the_normal_distribution_and_tails() {
    for distribution in [Distribution::NormalF32, Distribution::NormalF64] {
        let values = draws(distribution, 0, 1);
        for (power, moment, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)] {
            assert_mean(values.iter().map(|x| x.powi(power)), moment, variance);
        }
        assert_mean(values.iter().map(|x| f64::from(x.abs() > 3.0)), 0.0027, 0.0027);
        let share = |x: &f64| 0.5 * apply::<_, f64>(Op::Erfc, &[-x / 2f64.sqrt()]);
        assert!(unevenness(values.iter().map(share).collect()) < 1.95);
    }
}

#[test]
fn neighbouring_positions_draws_and_seeds_are_uncorrelated() {
    let values = draws(Distribution::NormalF32, 0, 1);
    for other in [&values[1..], &draws(Distribution::NormalF32, 1, 1), &draws(Distribution::NormalF32, 0, 2)] {
        assert_mean(values.iter().zip(other).map(|(a, b)| a * b), 0.0, 1.0);
    }
}
