//! Random draws: their distributions, and saving and splitting a generator. The bounds are about 4 standard errors.

use sateen::prelude::*;
use sateen::{ErrorKind, Result};

use crate::{assert_refused, cost, on_every_device};

const COUNT: usize = 100_000;

/// Checks that values are independent and uniform in [0, 1): Kolmogorov and Smirnov's distance, and the correlation of
/// neighbours.
fn assert_uniform(mut values: Vec<f64>) {
    let root = (values.len() as f64).sqrt();
    let correlation: f64 = values.windows(2).map(|pair| 12.0 * (pair[0] - 0.5) * (pair[1] - 0.5)).sum();
    assert!((correlation / root).abs() < 4.0, "{correlation}");
    values.sort_unstable_by(f64::total_cmp);
    let gaps = values.iter().enumerate().map(|(rank, value)| (value - (rank as f64 + 0.5) / values.len() as f64).abs());
    let distance = gaps.fold(0.0, f64::max);
    assert!(distance * root < 2.2, "{distance}");
}

fn check_distributions<T: Real>(device: &Device) -> Result<()> {
    let mut rng = Rng::new(11);
    assert_uniform(((rng.uniform::<T>(-2.0, 6.0, [COUNT], device).cast::<f64>() + 2.0) / 8.0).to_vec()?);

    let z = ((rng.normal::<T>(3.0, 0.5, [COUNT], device).cast::<f64>() - 3.0) / 0.5).eval()?;
    assert_uniform(((-&z / 2f64.sqrt()).erfc() * 0.5).to_vec()?);
    for (power, moment, variance) in [(1.0, 0.0, 1.0), (2.0, 1.0, 2.0), (3.0, 0.0, 15.0), (4.0, 3.0, 96.0)] {
        let found = z.pow(power).mean(..).item()?;
        assert!((found - moment).abs() < 4.0 * (variance / COUNT as f64).sqrt(), "moment {power} is {found}");
    }
    // 0.27% lie beyond three deviations.
    assert!((204..336).contains(&z.abs().greater(3.0).sum(..).item()?));
    Ok(())
}

#[test]
fn uniform_and_normal_draws_have_their_distributions() {
    on_every_device(|device| check_distributions::<f32>(device).and(check_distributions::<f64>(device)));
}

#[test]
fn a_narrow_uniform_draw_never_reaches_its_open_end() {
    on_every_device(|device| {
        assert!(Rng::new(1).uniform::<bf16>(0.0, 1.0, [COUNT], device).less(1.0).all(..).item()?);
        Ok(())
    });
}

#[test]
fn a_uniform_range_too_wide_for_its_dtype_is_refused_and_draws_nothing() {
    let mut rng = Rng::new(1);
    for (low, high) in [(f32::MIN, f32::MAX), (0.0, f32::INFINITY), (f32::NAN, 1.0)] {
        let draw = rng.uniform::<f32>(low, high, [4], &Device::cpu());
        assert_refused(draw.eval(), ErrorKind::Value, "uniform: the range is not finite in float32");
    }
    assert_eq!(rng.to_bytes(), Rng::new(1).to_bytes());
}

#[test]
fn a_negative_deviation_is_refused_and_draws_nothing() {
    let mut rng = Rng::new(1);
    assert_refused(rng.normal::<f32>(0.0, -1.0, [4], &Device::cpu()).eval(), ErrorKind::Value, "scale is negative");
    assert_eq!(rng.to_bytes(), Rng::new(1).to_bytes());
}

#[test]
fn integers_fill_their_range_evenly() {
    on_every_device(|device| {
        let mut rng = Rng::new(12);
        let counts = rng.integers(-3i8..=3, [COUNT, 1], device).equal(Expr::arange(-3, 4, 1, device)).sum(0).eval()?;
        let expected = COUNT as f64 / 7.0;
        assert_eq!(counts.sum(..).item()?, COUNT as i64);
        // Chi-squared with 6 degrees of freedom.
        assert!((counts.cast::<f64>() - expected).sum_squares(..).item()? / expected < 28.0);
        // A remainder of 64 random bits would favour the lower third of this range twice over.
        let end = 3u64 << 62;
        assert_uniform((rng.integers(..end, [COUNT], device).cast::<f64>() / end).to_vec()?);
        assert_uniform((rng.integers::<i64>(.., [COUNT], device).cast::<f64>() / u64::MAX + 0.5).to_vec()?);
        assert_refused(rng.integers(5..5, [1], device).eval(), ErrorKind::Value, "empty");
        Ok(())
    });
}

#[test]
fn each_order_of_a_permutation_is_as_likely() {
    on_every_device(|device| {
        let (mut rng, mut counts) = (Rng::new(13), std::collections::HashMap::new());
        for _ in 0..600 {
            *counts.entry(rng.permutation(3, device)?.to_vec()?).or_insert(0) += 1;
        }
        assert!(counts.len() == 6 && counts.values().all(|count| (64..137).contains(count)), "{counts:?}");
        Ok(())
    });
}

#[test]
fn a_draw_fuses_and_is_the_same_on_every_device() {
    let draw = |device: &Device| Rng::new(4).normal::<f32>(0.0, 1.0, [5, 300], device);
    on_every_device(|device| {
        assert_eq!(draw(device).eval()?.digest()?, draw(&Device::cpu()).eval()?.digest()?);
        assert_eq!(draw(device).t().to_vec()?, draw(device).eval()?.t().to_vec()?);
        assert_eq!(cost(device, || draw(device).tanh().sum(1).eval())?, (1, 1));
        Ok(())
    });
}

#[test]
fn a_generator_is_saved_restored_and_split() {
    on_every_device(|device| {
        let next = |rng: &mut Rng| rng.integers::<u64>(.., [], device).item();
        let mut rng = Rng::new(5);
        let (first, saved) = (next(&mut rng)?, rng.to_bytes());
        let (mut restored, mut clone) = (Rng::from_bytes(&saved)?, rng.clone());
        let second = next(&mut rng)?;
        assert!(first != second && next(&mut restored)? == second && next(&mut clone)? == second);
        let (mut a, mut b) = (rng.split(), rng.split());
        assert_eq!(std::collections::HashSet::from([next(&mut a)?, next(&mut b)?, next(&mut rng)?]).len(), 3);
        assert_refused(Rng::from_bytes(&saved[..20]), ErrorKind::Format, "generator state");
        Ok(())
    });
}
