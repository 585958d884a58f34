//! A traced function does what it does untraced, in few kernels.

use sateen_engine::{Array, Device, Fused, Index, IndexMode, Over, Result, Rng, Term, Trace, Views};
use sateen_math::{DType, Op};

use crate::{devices, noise};

type Function<'a> = &'a dyn Fn(&[Array]) -> Result<Vec<Array>>;

/// One eager operation, as the Python package makes it.
fn op(op: Op, operands: &[&Array]) -> Result<Array> {
    let terms: Vec<Term> = operands.iter().map(|array| array.term()).collect();
    Term::apply(op, &terms.iter().collect::<Vec<_>>())?.eval()
}

fn range(array: &Array, start: Option<isize>, stop: Option<isize>) -> Result<Array> {
    array.slice(&[Index::Range { start, stop, step: 1 }])
}

fn arguments(arrays: &[Array]) -> Vec<&Array> {
    arrays.iter().collect()
}

fn trace(function: Function<'_>, arrays: &[Array]) -> Result<Fused> {
    let (trace, stand_ins) = Trace::start(&arguments(arrays))?;
    trace.finish(&arguments(&function(&stand_ins)?))
}

fn call(fused: &Fused, arrays: &[Array]) -> Vec<Array> {
    fused.call(&arguments(arrays), &[]).unwrap().into_vec()
}

fn digests(arrays: &[Array]) -> Vec<u64> {
    arrays.iter().map(|array| array.digest().unwrap()).collect()
}

/// Asserts that two fused calls give and write what two plain ones do, and gives the launches of one.
#[track_caller]
fn agrees(device: &Device, operands: impl Fn(u64) -> Vec<Array>, function: Function<'_>) -> u64 {
    let (fused, mut launches) = (trace(function, &operands(0)).unwrap(), 0);
    for seed in [1, 2] {
        let (plain, traced) = (operands(seed), operands(seed));
        let before = device.stats();
        let results = call(&fused, &traced);
        launches = (device.stats() - before).launches;
        assert_eq!(digests(&results), digests(&function(&plain).unwrap()), "{}", fused.explain());
        assert_eq!(digests(&traced), digests(&plain), "{}", fused.explain());
    }
    launches
}

#[test]
fn operations_and_views_of_their_results_are_one_kernel() {
    for device in devices() {
        let function = |x: &[Array]| {
            let product = op(Op::Exp, &[&op(Op::Multiply, &[&x[0], &x[1]])?])?;
            let sum = product.transpose()?.term().sum(Over::axes(&[0]).kept(), None)?.eval()?.transpose()?;
            Ok(vec![op(Op::Divide, &[&product.flip(Some(&[1]))?, &sum])?])
        };
        assert_eq!(
            agrees(&device, |seed| vec![noise(&[70, 30], seed, &device), noise(&[30], 9, &device)], &function),
            1
        );
    }
}

#[test]
fn several_updates_in_place_are_one_kernel() {
    for device in devices() {
        let function = |x: &[Array]| {
            x[1].assign(&op(Op::Square, &[&x[1]])?.term())?;
            x[1].assign(&op(Op::Add, &[&x[1], &x[2]])?.term())?;
            x[0].assign(&op(Op::Subtract, &[&x[0], &x[1]])?.term())?;
            Ok(vec![x[0].clone()])
        };
        assert_eq!(agrees(&device, |seed| (0..3).map(|i| noise(&[50], 3 * seed + i, &device)).collect(), &function), 1);
    }
}

/// Random programs of operations and writes among overlapping windows of the arguments and of earlier results.
#[test]
fn writes_keep_their_meaning_however_the_arrays_alias() {
    for (device, seed) in devices().iter().flat_map(|device| (0..150).map(move |seed| (device, seed))) {
        let operands = |data| {
            let (base, shift) = (noise(&[16], data, device), seed as isize % 5);
            vec![
                range(&base, None, Some(12)).unwrap(),
                range(&base, Some(shift), Some(shift + 12)).unwrap(),
                noise(&[12], 7, device),
            ]
        };
        let function = |x: &[Array]| {
            let (mut rng, mut arrays) = (fastrand::Rng::with_seed(seed), x.to_vec());
            for _ in 0..8 {
                let (cut, action) = (rng.isize(0..4) / 2 * rng.isize(1..4), rng.u8(..6));
                let mut pick = || {
                    let (array, start) = (&arrays[rng.usize(..arrays.len())], rng.isize(0..=cut));
                    let array = if rng.u8(..5) == 0 { array.flip(None)? } else { array.clone() };
                    range(&array, Some(start), Some(start + 12 - cut))
                };
                let (a, b) = (pick()?, pick()?);
                match action {
                    0..=1 => a.assign(&op(Op::Subtract, &[&a, &b])?.term())?,
                    2 => a.assign(&b.term())?,
                    3 => a.put(&b.term().cast(DType::I32)?, &b.term(), None, IndexMode::Wrap)?,
                    _ if cut == 0 => arrays.push(op(Op::Multiply, &[&a, &b])?),
                    _ => drop(arrays.drain(3..arrays.len().min(4))),
                }
            }
            Ok(arrays)
        };
        agrees(device, operands, &function);
    }
}

#[test]
fn parts_of_a_complex_result_and_new_arrays_can_be_written() {
    for device in devices() {
        let function = |x: &[Array]| {
            let z = Term::complex(&x[0].term(), &x[0].flip(None)?.term())?.eval()?;
            let before = op(Op::Negative, &[&z.imaginary_part()?])?;
            z.real_part()?.assign(&before.term())?;
            let total = Array::from_slice(&[1f32, 2.0], &[2], &device)?;
            total.assign(&op(Op::Add, &[&total, &range(&before, None, Some(2))?])?.term())?;
            Ok(vec![z, before, total])
        };
        agrees(&device, |seed| vec![noise(&[9], seed, &device)], &function);
    }
}

#[test]
fn captured_arrays_are_read_at_each_call_and_may_become_arguments_unless_written() {
    for device in devices() {
        let (captured, x) = (noise(&[8], 0, &device), [noise(&[8], 1, &device)]);
        let fused = trace(&|x| Ok(vec![op(Op::Add, &[&x[0], &captured])?]), &x).unwrap();
        captured.assign(&Term::weak(3.0)).unwrap();
        assert_eq!(digests(&call(&fused, &x)), digests(&[op(Op::Add, &[&x[0], &captured]).unwrap()]));
        let writing = trace(&|x| captured.assign(&x[0].term()).map(|()| vec![]), &x).unwrap();
        assert!(fused.takes_arrays(&[&captured]) && !writing.takes_arrays(&[&captured]));
    }
}

#[test]
fn draws_advance_at_each_call_and_each_replay() {
    for device in devices() {
        let draw = |rng: &Rng| rng.normal(&Term::weak(0.0), &Term::weak(1.0), &[5], DType::F32, &device)?.eval();
        let (rng, twin) = (Rng::new(4), Rng::new(4));
        let function: Function<'_> = &|_| Ok(vec![draw(&rng)?, draw(&Rng::new(1))?]);
        let expected = || digests(&[draw(&twin).unwrap(), draw(&Rng::new(1)).unwrap()]);
        let fused = trace(function, &[]).unwrap();
        for _ in 0..3 {
            assert_eq!(digests(&call(&fused, &[])), expected());
        }
        let (mut recording, results) =
            device.record(|| Ok(call(&trace(&|_| Ok(vec![draw(&rng)?]), &[])?, &[]))).unwrap();
        for _ in 0..3 {
            assert_eq!(digests(&results), expected()[..1]);
            recording.replay().unwrap();
        }
    }
}

#[test]
fn reading_or_keeping_a_traced_array_is_an_error() {
    let x = [noise(&[], 0, &Device::cpu())];
    let error = trace(&|x| x[0].item().map(|_| vec![]), &x).err().unwrap();
    assert!(error.to_string().contains("select with `where`"), "{error}");

    let kept = std::cell::RefCell::new(None);
    trace(&|x| Ok(kept.replace(Some(op(Op::Exp, &[&x[0]])?)).into_iter().collect()), &x).unwrap();
    let kept = kept.take().unwrap();
    for error in [kept.item().unwrap_err(), kept.copy().unwrap_err(), kept.assign(&x[0].term()).unwrap_err()] {
        assert!(error.to_string().contains("outside the call that made it"), "{error}");
    }
}
