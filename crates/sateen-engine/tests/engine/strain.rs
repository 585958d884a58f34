//! Very deep, very wide and very many expressions, many threads, and shapes past the limits.

use sateen_engine::{Array, Assignment, Device, ErrorKind, Over, Term, Views, evaluate};
use sateen_math::{DType, Op};

use crate::{devices, noise};

fn integers(values: &[i64], device: &Device) -> Array {
    Array::from_slice(values, &[values.len()], device).unwrap()
}

#[test]
fn a_chain_of_a_hundred_thousand_operations_runs_and_drops() {
    for device in devices() {
        let (x, mut expected) = (integers(&[1, 2, 3], &device).term(), [1i64, 2, 3]);
        let mut chain = x.clone();
        for _ in 0..50_000 {
            chain = chain.binary(Op::Multiply, &x).unwrap().binary(Op::Add, &x).unwrap();
            expected = [0, 1, 2].map(|i| expected[i].wrapping_mul(i as i64 + 1).wrapping_add(i as i64 + 1));
        }
        let before = device.stats();
        assert_eq!(chain.eval().unwrap().to_vec::<i64>().unwrap(), expected);
        let stats = device.stats() - before;
        assert!(stats.compilations <= 4 && stats.allocated_bytes <= 256, "{stats:?}");
    }
}

#[test]
fn chains_of_views_reductions_and_shared_states_are_cut_into_kernels() {
    for device in devices() {
        let start = noise(&[6, 4], 0, &device).term();
        let step = |(a, b): (Term, Term), settle: &dyn Fn(Term) -> Term| {
            let centred = settle(a.binary(Op::Subtract, &b.mean(Over::axes(&[1]).kept()).unwrap()).unwrap());
            let shuffled = settle(b.transpose().unwrap().reshape(&[6, 4]).unwrap().binary(Op::Add, &centred).unwrap());
            (shuffled.unary(Op::Sin).unwrap(), centred.flip(None).unwrap().binary(Op::Minimum, &a).unwrap())
        };
        let run = |settle: &dyn Fn(Term) -> Term| {
            (0..150)
                .fold((start.clone(), start.clone()), |state, _| step(state, settle))
                .0
                .eval()
                .unwrap()
                .digest()
                .unwrap()
        };
        assert_eq!(run(&|term| term), run(&|term| term.eval().unwrap().term()));
    }
}

#[test]
fn a_thousand_operands_and_a_thousand_outputs_work() {
    for device in devices() {
        let operands: Vec<Term> = (0..1000).map(|i| integers(&[i, -2 * i], &device).term()).collect();
        let add = |pair: &[Term]| pair.iter().cloned().reduce(|a, b| a.binary(Op::Add, &b).unwrap()).unwrap();
        let mut balanced = operands.clone();
        while balanced.len() > 1 {
            balanced = balanced.chunks(2).map(add).collect();
        }
        let stacked =
            Term::stack(&operands.iter().collect::<Vec<_>>(), 0).unwrap().sum(Over::axes(&[0]), None).unwrap();
        for total in [&add(&operands), &balanced[0], &stacked] {
            assert_eq!(total.eval().unwrap().to_vec::<i64>().unwrap(), [499_500, -999_000]);
        }
        let negated: Vec<_> = operands.iter().map(|x| Assignment::fresh(&x.unary(Op::Negative).unwrap())).collect();
        for (array, i) in evaluate(&negated).unwrap().iter().zip(0..) {
            assert_eq!(array.to_vec::<i64>().unwrap(), [-i, 2 * i]);
        }
    }
}

#[test]
fn sixteen_threads_on_their_own_streams_share_one_array() {
    for device in devices() {
        let total = Array::zeros(&[5000], DType::I64, &device).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..16 {
                let mine = total.on_stream(&device.new_stream().unwrap()).unwrap();
                scope.spawn(move || {
                    for _ in 0..20 {
                        mine.assign(&mine.flip(None).unwrap().term().binary(Op::Add, &Term::weak(1i64)).unwrap())
                            .unwrap();
                    }
                });
            }
        });
        assert_eq!(total.to_vec::<i64>().unwrap(), [320; 5000]);
    }
}

#[test]
fn shapes_past_the_limits_are_errors() {
    for device in devices() {
        let kind = |shape: &[usize]| Array::zeros(shape, DType::F64, &device).unwrap_err().kind();
        assert_eq!([kind(&[1; 33]), kind(&[usize::MAX, 2]), kind(&[0, 1 << 40, 1 << 40])], [ErrorKind::Shape; 3]);
        assert_eq!([kind(&[1 << 50]), kind(&[1 << 58])], [ErrorKind::Memory; 2]);
        let x = noise(&[2], 0, &device).broadcast_to(&[1 << 40, 2]).unwrap();
        let outer = x.expand_dims(&[1]).unwrap().term().binary(Op::Add, &x.term());
        assert_eq!(outer.unwrap_err().kind(), ErrorKind::Shape);
        assert_eq!(
            Array::zeros(&[1; 32], DType::F64, &device)
                .unwrap()
                .term()
                .sum(Over::ALL, None)
                .unwrap()
                .eval()
                .unwrap()
                .size(),
            1
        );
    }
}
