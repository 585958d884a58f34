//! That the draws equal `sateen`'s is tested there.

use sateen_fixed::prelude::*;

#[test]
fn draws_have_their_distributions() {
    let mut rng = Rng::new(1);
    let uniform: Vector<f32, 4000> = rng.uniform(2.0, 4.0);
    assert!(uniform.min(..) >= 2.0 && uniform.max(..) < 4.0 && (uniform.mean(..) - 3.0).abs() < 0.04);
    let normal: Vector<f64, 4000> = rng.normal(5.0, 2.0);
    assert!((normal.mean(..) - 5.0).abs() < 0.13 && (normal.std(..) - 2.0).abs() < 0.09);
    let dice: Vector<i8, 100> = rng.integers(-3..3).unwrap();
    assert_eq!((dice.min(..), dice.max(..)), (-3, 2));
    let order = rng.permutation::<20>();
    assert!(order != Vector::arange() && (0..20).all(|index| order.equal(index).any(..)));
}

#[test]
fn a_saved_generator_goes_on_and_a_mistake_does_not_advance_it() {
    let mut rng = Rng::new(2);
    assert_ne!(rng.split(), rng.split());
    let saved = rng.to_bytes();
    assert_eq!(rng.integers::<u8, Shape0>(4..4).unwrap_err().to_string(), "integers: the range is empty");
    assert_eq!(Rng::from_bytes(&saved), Ok(rng));
    assert!(Rng::from_bytes(&saved[..23]).is_err() && Rng::from_bytes(&[0; 24]).is_err());
}
