//! A traced function is a value: pure, hashable, and callable from terms and from other traces.

use sateen_engine::{Array, Assignment, Device, Fusing, Over, Result, Term, Traced, Views, evaluate, trace};
use sateen_math::Op;
use sateen_plan::function::Operation;

use crate::{devices, noise};

fn multiply(a: &Array, b: &Array) -> Result<Array> {
    a.term().binary(Op::Multiply, &b.term())?.eval()
}

fn count(traced: &Traced, is_it: impl Fn(&Operation) -> bool) -> usize {
    traced.function().nodes().iter().filter(|node| is_it(&node.operation)).count()
}

fn first_result(traced: &Traced, argument: &Array) -> Result<Array> {
    traced.call(&[&argument.term()])?[0].eval()
}

#[test]
fn equal_work_on_other_arrays_is_an_equal_function() {
    let function = |seed, rate: f64| {
        let (x, weight) = (noise(&[4], seed, &Device::cpu()), noise(&[4], seed + 1, &Device::cpu()));
        let body = |x: &[Array]| Ok(vec![multiply(&x[0], &weight)?.term().binary(Op::Add, &Term::weak(rate))?.eval()?]);
        trace("f", &[&x], body).unwrap().function().clone()
    };
    assert_eq!(std::collections::HashSet::from([function(0, 0.5), function(7, 0.25)]).len(), 1);
}

#[test]
fn a_view_of_a_parameter_and_a_write_to_part_of_it_are_nodes() {
    let w = noise(&[3, 3], 0, &Device::cpu());
    let traced = trace("f", &[&w], |w| {
        let product = multiply(&w[0], &w[0].transpose()?)?;
        w[0].narrow(0, 1, 1)?.assign(&product.narrow(0, 0, 1)?.term())?;
        Ok(vec![product])
    });
    let traced = traced.unwrap();
    assert_eq!((traced.function().parameters().len(), traced.function().results().len()), (1, 2));
    assert_eq!(count(&traced, |operation| matches!(operation, Operation::View(_))), 2);
    assert_eq!(count(&traced, |operation| matches!(operation, Operation::Update(_))), 1);
}

#[test]
fn a_composite_stays_one_call() {
    let x = noise(&[5, 3], 0, &Device::cpu());
    let body = |x: &[Array]| Ok(vec![x[0].term().norm(Over::ALL)?.eval()?, x[0].term().var(Over::ALL, 1.0)?.eval()?]);
    let traced = trace("f", &[&x], body).unwrap();
    let name = |operation: &Operation| if let Operation::Call(callee) = operation { Some(callee.name()) } else { None };
    let names: Vec<_> = traced.function().nodes().iter().filter_map(|node| name(&node.operation)).collect();
    assert_eq!(
        (names, count(&traced, |operation| matches!(operation, Operation::Reduce { .. }))),
        (vec!["norm", "var"], 0)
    );
}

#[test]
fn an_inner_trace_captures_the_outer_ones_values_and_fuses_with_it() {
    for device in devices() {
        let (x, y) = (noise(&[50], 0, &device), noise(&[50], 1, &device));
        let outer = trace("outer", &[&x], |x| {
            let square = multiply(&x[0], &x[0])?;
            let inner = trace("inner", &[&x[0]], |z| Ok(vec![multiply(&z[0], &square)?]))?;
            assert_eq!(inner.captures().len(), 1);
            Ok(vec![first_result(&inner, &first_result(&inner, &x[0])?)?])
        });
        let (outer, before) = (outer.unwrap(), device.stats());
        let got = first_result(&outer, &y).unwrap();
        assert_eq!(((device.stats() - before).launches, outer.captures().len()), (1, 0));
        let square = multiply(&y, &y).unwrap();
        assert_eq!(
            got.digest().unwrap(),
            multiply(&multiply(&y, &square).unwrap(), &square).unwrap().digest().unwrap()
        );
    }
}

#[test]
fn a_trace_within_a_fused_call_reads_what_is_deferred() {
    let (x, fusing) = (Array::from_slice(&[3f32], &[1], &Device::cpu()).unwrap(), Fusing::start());
    let square = multiply(&x, &x).unwrap();
    let traced = trace("f", &[&x], |z| Ok(vec![multiply(&z[0], &square)?])).unwrap();
    square.assign(&square.term().unary(Op::Negative).unwrap()).unwrap();
    let result = first_result(&traced, &x).unwrap();
    fusing.end().unwrap();
    assert_eq!(result.to_vec::<f32>().unwrap(), [-27.0]);
}

#[test]
fn a_chain_of_partial_writes_is_made_in_place() {
    for device in devices() {
        let x = noise(&[100, 1000], 0, &device);
        let running = |x: &[Array]| {
            let y = x[0].copy()?;
            for row in 1..100 {
                let (before, this) = (y.narrow(0, row - 1, 1)?, y.narrow(0, row, 1)?);
                this.assign(&before.term().binary(Op::Maximum, &this.term())?)?;
            }
            Ok(vec![y])
        };
        let result = trace("running", &[&x], running).unwrap().call(&[&x.term()]).unwrap();
        let before = device.stats();
        let got = evaluate(&[Assignment::fresh(&result[0])]).unwrap().remove(0);
        let allocated = (device.stats() - before).allocated_bytes;
        assert!(allocated < 2 * 400_000, "{allocated} bytes hold a second copy of the result");
        assert_eq!(got.digest().unwrap(), running(&[x]).unwrap()[0].digest().unwrap());
    }
}

#[test]
fn what_a_pure_function_cannot_do_is_refused() {
    let (x, kept) = (noise(&[], 0, &Device::cpu()), std::cell::OnceCell::new());
    let message = |body: &dyn Fn(&[Array]) -> Result<()>| {
        trace("f", &[&x], |inside| body(inside).map(|()| vec![])).unwrap_err().to_string()
    };
    assert!(message(&|inside| inside[0].item().map(drop)).contains("has no values"));
    assert!(message(&|inside| x.assign(&inside[0].term())).contains("cannot write to an array that it captures"));
    let traced = trace("f", &[&x], |inside| Ok(vec![kept.get_or_init(|| inside[0].clone()).clone()])).unwrap();
    assert!(kept.get().unwrap().copy().unwrap_err().to_string().contains("outside its trace"));
    let wrong = traced.call(&[&noise(&[2], 0, &Device::cpu()).term()]).unwrap_err();
    assert_eq!(wrong.to_string(), "f: argument 0 has shape [2], not []");
}
