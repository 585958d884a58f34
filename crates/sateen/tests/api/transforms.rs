//! Derivatives and `vmap` on expressions. The Python tests go through every operation's rule.

#[allow(dead_code)]
#[path = "../../examples/classifier.rs"]
mod example;

use clap::Parser;
use sateen::prelude::*;
use sateen::{ErrorKind, Result, eval, grad, jvp, value_and_grad, vjp, vmap};

use crate::{assert_refused, counting, on_every_device};

#[test]
fn the_classifier_reads_most_digits_with_one_digest_on_every_device() {
    let mut out = Vec::new();
    example::run(example::Options::parse_from(["classifier", "--epochs", "8"]), &mut out).unwrap();
    let report = String::from_utf8(out).unwrap();
    let after = |word| Vec::from_iter(report.lines().filter_map(|line| line.strip_prefix(word)));
    assert!(after("accuracy ")[0].parse::<f32>().unwrap() > 0.85, "{report}");
    assert_eq!(after("digest "), vec![after("digest ")[0]; Device::all().len()]);
}

#[test]
fn lists_and_tuples_of_mixed_dtypes_go_in_and_come_out() {
    on_every_device(|device| {
        let (rows, z) =
            (vec![counting::<f32>(&[2], device)?, counting(&[3], device)?], counting::<Complex<f64>>(&[2], device)?);
        let (by_rows, by_z) = eval(grad((&rows, &z), |(rows, z)| {
            Ok((rows[0].sum(..) * rows[1].square().sum(..)).cast::<f64>() + z.imag().sum(..))
        })?)?;
        assert_eq!((by_rows[0].to_vec()?, by_rows[1].to_vec()?), (vec![5.0; 2], vec![0.0, 2.0, 4.0]));
        assert_eq!(by_z.to_vec()?, [Complex::new(0.0, 1.0); 2]);
        Ok(())
    });
}

#[test]
fn nested_derivatives_tell_their_variables_apart() -> Result<()> {
    let x = Tensor::<f64>::full([], 2.0, &Device::cpu())?;
    assert_eq!(grad(&x, |x| Ok(&x * grad(x.clone(), |y| Ok(&x + y))?))?.item()?, 1.0);
    assert_eq!(grad(&x, |x| Ok(jvp(x.clone(), x.clone(), |y| Ok(&x * y.square()))?.1))?.item()?, 24.0);
    // An expression that left the inner closure still depends on the outer argument.
    let slope = grad(&x, |x| {
        let mut kept = None;
        drop(grad(x, |y| Ok(kept.insert(y.square()).clone()))?);
        Ok(kept.unwrap())
    });
    assert_eq!(slope?.item()?, 4.0);
    Ok(())
}

#[test]
fn a_closure_may_branch_on_values_but_not_lose_a_gradient() -> Result<()> {
    let x = Tensor::<f32>::full([], 3.0, &Device::cpu())?;
    let halved = grad(&x, |mut x| {
        while x.greater(1.0).item()? {
            x = x * 0.5;
        }
        Ok(&x * x.stop_gradient().item()?)
    });
    assert_eq!(halved?.item()?, 0.1875);
    assert_refused(grad(&x, |x| Ok(&x * x.sin().item()?)), ErrorKind::Value, "stop_gradient");
    assert_refused(grad(&x, |x| Ok(Expr::from(x.sin().eval()?))), ErrorKind::Value, "stop_gradient");
    Ok(())
}

#[test]
fn a_misuse_is_refused_with_the_line_of_the_call() -> Result<()> {
    let (x, n) = (counting::<f32>(&[2], &Device::cpu())?, counting::<i32>(&[3], &Device::cpu())?);
    assert_refused(grad(&x, Ok), ErrorKind::Shape, "transforms.rs");
    assert_refused(grad(&n, |n| Ok(n.cast::<f32>().sum(..))), ErrorKind::DType, "an argument is int32");
    assert_refused(value_and_grad(&x, |_| Ok(())), ErrorKind::Value, "no result");
    assert_refused(jvp(vec![&x], vec![&x, &x], Ok), ErrorKind::Value, "differ in length");
    assert_refused(vjp(&x, |x| Ok(x.sum(..)))?.1.call(&x), ErrorKind::Shape, "cotangent has shape [2]");
    assert_refused(vmap((&x, &n), Ok), ErrorKind::Shape, "differ in their rows");
    assert_refused(vmap(&x, |x| Ok(&x * x.item()?)), ErrorKind::Value, "no values");
    Ok(())
}

#[test]
fn transforms_compose_with_a_loop_and_a_warm_call_plans_nothing() {
    on_every_device(|device| {
        let slopes = |rates: &Tensor<f64>, start: f64| {
            let first = Expr::full([], start, device);
            let slope = |rate| {
                grad(rate, |rate: Expr<'_, f64>| {
                    Ok(sateen::scan(first, (), 3, |x, ()| Ok((sateen::checkpoint(x, |x| Ok(x * &rate))?, ())))?.0)
                })
            };
            vmap(rates, slope)?.to_vec()
        };
        let rates = counting(&[3], device)?;
        assert_eq!(slopes(&rates, 1.0)?, [0.0, 3.0, 12.0]);
        let before = device.stats();
        assert_eq!(slopes(&rates, 2.0)?, [0.0, 6.0, 24.0]);
        assert_eq!((device.stats() - before).plans, 0);
        Ok(())
    });
}
