//! Sums over all pairs of points store nothing for each pair, and keep their bits.

use sateen_engine::{Assignment, Over, Result, Term, Views, evaluate};
use sateen_math::Op;

use crate::fusion::takes;
use crate::{devices, noise};

const POINTS: usize = 601;
const SHAPES: &[&[usize]] = &[&[POINTS, 3], &[POINTS, 3]];

/// The force on each point, each point's potential, and the energy of all. `step` is applied to each pair's distance.
fn gravity(points: &Term, step: impl Fn(Term) -> Result<Term>) -> Result<[Term; 3]> {
    let offsets = points.binary(Op::Subtract, &points.expand_dims(&[1])?)?;
    let squares = offsets.unary(Op::Square)?.sum(Over { axes: Some(&[-1]), keepdims: true }, None)?;
    let near = step(squares.binary(Op::Add, &Term::weak(0.01))?.unary(Op::Sqrt)?)?.unary(Op::Reciprocal)?;
    let pulls = offsets.binary(Op::Multiply, &near.unary(Op::Square)?.binary(Op::Multiply, &near)?)?;
    Ok([pulls.sum(Over::axes(&[1]), None)?, near.sum(Over::axes(&[1, 2]), None)?, near.sum(Over::ALL, None)?])
}

#[test]
fn forces_and_energies_are_one_kernel_each() {
    takes(1, 0, SHAPES, |x| Ok(vec![gravity(&x[0], Ok)?[0].binary(Op::Add, &x[1])?]));
    takes(1, 0, SHAPES, |x| Ok(gravity(&x[0], Ok)?[..2].into()));
    takes(1, 0, SHAPES, |x| Ok(gravity(&x[0], Ok)?[2..].into()));
}

#[test]
fn sums_over_pairs_have_the_bits_that_stored_distances_give() {
    // The longer chains make a kernel too large to write out.
    for (device, chain) in devices().into_iter().flat_map(|device| [0, 40, 85].map(|chain| (device.clone(), chain))) {
        let results = [false, true].map(|stored| -> Result<_> {
            let [points, speeds] = [0, 1].map(|seed| noise(SHAPES[0], seed, &device));
            let step = |distances: Term| {
                let mut steps = (0..chain).map(|n| Term::weak(f64::from(n)));
                let far = steps.try_fold(distances, |far, step| far.binary(Op::Add, &step))?;
                if stored { Ok(far.eval()?.term()) } else { Ok(far) }
            };
            let [forces, potentials, energy] = gravity(&points.term(), step)?;
            let turned = forces.binary(Op::Add, &speeds.term().flip(Some(&[1]))?)?;
            let lengths = forces.unary(Op::Square)?.sum(Over::axes(&[1]), None)?;
            let mut results = evaluate(&[&forces, &potentials, &energy].map(Assignment::fresh))?.into_vec();
            results.extend([lengths.eval()?, forces.transpose()?.eval()?, forces.roll(&[1], Some(&[1]))?.eval()?]);
            speeds.assign(&turned)?;
            results.iter().chain([&speeds]).map(|array| array.digest()).collect::<Result<Vec<_>>>()
        });
        let [fused, stored] = results.map(Result::unwrap);
        assert_eq!(fused, stored, "a chain of {chain} on {device}");
    }
}
