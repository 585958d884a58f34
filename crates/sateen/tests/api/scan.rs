//! `scan` on typed nests.

use sateen::prelude::*;
use sateen::{ErrorKind, Result, reversed, scan};

use crate::{assert_refused, on_every_device};

#[test]
fn a_loop_has_the_bits_and_the_draws_of_its_steps_one_by_one() {
    fn step<'a>(
        x: Expr<'a, f32>,
        hits: Expr<'a, u8>,
        push: Expr<'a, f32>,
        rng: &mut Rng,
        on: &Device,
    ) -> (Expr<'a, f32>, Expr<'a, u8>) {
        let x = (x + push * rng.normal(0.0f32, 1.0, [100], on)).sin();
        (x.clone(), hits + x.greater(0.0).cast::<u8>())
    }
    on_every_device(|device| {
        let (mut rng, mut same) = (Rng::new(1), Rng::new(1));
        let pushes = Rng::new(0).uniform(0.0f32, 1.0, [7, 100], device).eval()?;
        let (mut x, mut hits) = (Tensor::<f32>::zeros([100], device)?, Tensor::<u8>::zeros([100], device)?);
        let results = scan((&x, &hits), &pushes, reversed(..), |(x, hits), push| {
            let (x, hits) = step(x, hits, push, &mut rng, device);
            Ok(((x.clone(), hits), vec![x]))
        })?;
        let before = device.stats();
        let ((_, all_hits), path) = sateen::eval(results)?;
        assert_eq!((device.stats() - before).launches, 1);
        for row in (0..7).rev() {
            let push = pushes.slice(s![row])?;
            (x, hits) = sateen::eval(step(x.expr(), hits.expr(), push.expr(), &mut same, device))?;
            assert_eq!(path[0].slice(s![row])?.to_vec()?, x.to_vec()?);
        }
        assert_eq!((all_hits.to_vec()?, rng.to_bytes()), (hits.to_vec()?, same.to_bytes()));
        Ok(())
    });
}

#[test]
fn loops_nest_and_run_within_an_update() {
    on_every_device(|device| {
        let mut x = Tensor::<i64>::from_nested([1, 2], device)?;
        sateen::update(&mut x, |first| {
            let outer =
                scan(first.clone(), (), 3, |x, ()| scan(x.clone(), (), 4, |sum, ()| Ok((sum + &x + &first, ()))));
            outer.unwrap().0
        })?;
        // Each outer step makes `5 x + 4 first`.
        assert_eq!(x.to_vec()?, [249, 498]);
        Ok(())
    });
}

#[test]
fn a_step_that_is_not_a_pure_function_is_refused() -> Result<()> {
    let (x, mut other, mut count) =
        (Tensor::<f32>::ones([2], &Device::cpu())?, Tensor::<f32>::ones([2], &Device::cpu())?, 0.0);
    let counts = scan(&x, (), 5, |x, ()| {
        count += 1.0;
        Ok((x + count, ()))
    });
    let errors = [
        (counts.map(drop), "differed in a number"),
        (
            scan(&x, (), 5, |x, ()| Ok((if x.sum(..).item()? > 0.0 { -x } else { x }, ()))).map(drop),
            "no values to branch on",
        ),
        (scan(&x, (), 5, |x, ()| Ok((x.clone(), other.assign(x)?))).map(drop), "an array that it captures"),
        (scan(vec![&x], (), 5, |x, ()| Ok(([x.clone(), x].concat(), ()))).map(drop), "length of a list"),
        (scan(&x, (), .., |x, ()| Ok((x, ()))).map(drop), "needs a length"),
    ];
    for (result, cause) in errors {
        assert_refused(result, ErrorKind::Value, cause);
    }
    assert_eq!(other.to_vec()?, [1.0; 2]);
    Ok(())
}
