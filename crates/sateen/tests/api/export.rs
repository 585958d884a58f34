//! `export` and `export_step`. The Python package's tests compile and run what they print.

use sateen::prelude::*;
use sateen::{ErrorKind, Language, Result};

use crate::{assert_refused, on_every_device};

#[test]
fn a_step_s_results_read_the_old_state_and_the_examples_stay() {
    on_every_device(|device| {
        let (count, rng) = (Tensor::<i32>::full([1], 1000, device)?, Rng::new(77));
        let header = sateen::export_step("tick", Language::C, &count, (), [&rng], |count, (), [mut rng]| {
            Ok((&count + rng.integers(1..=1, [1], device), count * 3))
        })?;
        assert!(header.contains("void tick(int32_t *x0, uint64_t *x1, int32_t *result0)"));
        // These are what `tick_check` expects.
        assert!(["1001,", "77u, 2u,", "3000,"].iter().all(|entries| header.contains(entries)));
        assert_eq!((count.item()?, rng.to_bytes()), (1000, Rng::new(77).to_bytes()));
        Ok(())
    });
}

#[test]
fn what_needs_the_host_is_refused() -> Result<()> {
    let (x, mut rng) = (Tensor::<f32>::ones([3], &Device::cpu())?, Rng::new(0));
    let drawing = sateen::export("f", Language::Rust, &x, |y| Ok(y + rng.normal(0.0, 1.0, [3], x.device())));
    assert_refused(drawing, ErrorKind::Value, "pass the generator as an argument");
    let branching =
        sateen::export("f", Language::Rust, &x, |x| Ok(if x.clone().sum(..).item()? > 0.0 { x } else { -x }));
    assert_refused(branching, ErrorKind::Value, "has no values");
    Ok(())
}
