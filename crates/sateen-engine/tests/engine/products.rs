//! What fuses with a matrix product, and what its bits do not depend on.

use sateen_engine::{Array, Assignment, Over, Result, Term, Views, evaluate, explain};
use sateen_math::{DType, Op};

use crate::fusion::{cost, takes};
use crate::{devices, noise};

fn times(a: &Term, b: &Term) -> Result<Term> {
    a.matmul(b, false, None)
}

fn layer(x: &Term, weights: &Term, bias: &Term) -> Result<Term> {
    times(x, weights)?.binary(Op::Add, bias)?.unary(Op::Tanh)
}

/// Asserts the kernels and the bytes of temporaries in the plan of the terms, and that evaluating each term alone from
/// a stored product gives the same bits.
#[track_caller]
fn after_a_product(kernels: usize, temporaries: usize, consumers: impl Fn(&Term, &[Term]) -> Result<Vec<Term>>) {
    for device in devices() {
        let shapes: [&[usize]; 4] = [&[3, 50, 40], &[40, 32], &[32], &[3, 50, 32]];
        let x: Vec<Term> = shapes.iter().zip(0..).map(|(shape, seed)| noise(shape, seed, &device).term()).collect();
        let product = times(&x[0], &x[1]).unwrap();
        let assignments: Vec<_> = consumers(&product, &x[2..]).unwrap().iter().map(Assignment::fresh).collect();
        let plan = explain(&assignments).unwrap();
        let title = format!("{kernels} kernel");
        assert!(plan.starts_with(&title) && plan.contains(&format!(" {temporaries} bytes of temp")), "{plan}");
        let apart = consumers(&product.eval().unwrap().term(), &x[2..]).unwrap();
        for (fused, apart) in evaluate(&assignments).unwrap().iter().zip(apart) {
            assert_eq!(fused.digest().unwrap(), apart.eval().unwrap().digest().unwrap(), "{plan}");
        }
    }
}

#[test]
fn an_elementwise_consumer_fuses_into_a_product() {
    after_a_product(1, 0, |y, x| Ok(vec![y.binary(Op::Add, &x[0])?.unary(Op::Tanh)?]));
    after_a_product(1, 0, |g, x| {
        Ok(vec![g.binary(Op::Multiply, &Term::weak(1.0).binary(Op::Subtract, &x[1].unary(Op::Square)?)?)?])
    });
    after_a_product(1, 0, |y, _| Ok(vec![y.reshape(&[150, 4, 8])?.binary(Op::Greater, &Term::weak(0.5))?]));
}

#[test]
fn a_fused_product_is_kept_where_other_work_needs_it() {
    after_a_product(1, 0, |y, x| Ok(vec![y.clone(), y.unary(Op::Erf)?, y.binary(Op::Add, &x[1])?]));
    after_a_product(2, 150 * 32 * 4, |y, _| Ok(vec![y.unary(Op::Erf)?, y.sum(Over::axes(&[1]), None)?]));
}

#[test]
fn a_consumer_that_reads_a_product_out_of_step_runs_after_it() {
    let bytes = 150 * 32 * 4;
    after_a_product(2, bytes, |y, _| Ok(vec![y.binary(Op::Add, &y.flip(None)?)?]));
    after_a_product(2, bytes, |y, _| Ok(vec![y.transpose()?.unary(Op::Exp)?]));
}

#[test]
fn an_update_in_place_fuses_unless_it_overwrites_a_factor() {
    for device in devices() {
        let [w, x, g] = [0, 1, 2].map(|seed| noise(&[48, 48], seed, &device));
        let launches = |value: Term| {
            let expected = value.eval().unwrap().digest().unwrap();
            let launches = cost(&device, || w.assign(&value)).launches;
            assert_eq!(w.digest().unwrap(), expected);
            launches
        };
        let step = |left: &Array| w.term().binary(Op::Subtract, &times(&left.term(), &g.term()).unwrap()).unwrap();
        assert_eq!([launches(step(&x)), launches(step(&w))], [1, 2]);
    }
}

#[test]
fn small_products_fuse_with_what_they_read_and_what_reads_them() {
    takes(1, 0, &[&[5000], &[3, 16], &[16], &[16, 1]], |x| {
        let seen = Term::stack(&[&x[0].unary(Op::Cos)?, &x[0].unary(Op::Sin)?, &x[0]], -1)?;
        Ok(vec![times(&layer(&seen, &x[1], &x[2])?, &x[3])?])
    });
    takes(1, 0, &[&[900, 4, 4], &[900, 4, 4], &[4]], |x| Ok(vec![times(&times(&x[0], &x[1])?, &x[2])?]));
    takes(1, 0, &[&[300, 1], &[1, 200]], |x| Ok(vec![times(&x[0], &x[1])?.max(Over::ALL)?]));
}

#[test]
fn a_long_product_of_arrays_is_tiled_though_its_terms_are_few() {
    for device in devices() {
        let is_tiled = |rows| {
            let [x, w] = [[rows, 16], [16, 4]].map(|shape| noise(&shape, 0, &device).term());
            explain(&[Assignment::fresh(&times(&x, &w).unwrap())]).unwrap().contains("matmul of")
        };
        assert_eq!([100, 10_000].map(is_tiled), [false, true]);
    }
}

#[test]
fn a_costly_operand_of_a_small_product_is_stored_rather_than_repeated() {
    takes(2, 40_000 * 4 * 4, &[&[40_000, 4], &[4, 16]], |x| Ok(vec![times(&x[0].unary(Op::Erf)?, &x[1])?]));
}

#[test]
fn a_row_has_the_same_bits_alone_and_in_any_batch() {
    for dtype in [DType::F32, DType::F64, DType::Complex64, DType::Complex128] {
        for [k, n] in [[3, 5], [16, 40], [96, 1], [200, 72], [2100, 20]] {
            let mut digests = Vec::new();
            for device in devices() {
                let [x, w] = [([160, k], 0), ([k, n], 1)].map(|(shape, seed)| {
                    let part = |seed| noise(&shape, seed, &device).term().cast(dtype).unwrap();
                    let turned = if dtype.is_complex() { part(seed + 2).unary(Op::Sqrt) } else { Ok(part(seed + 2)) };
                    part(seed).binary(Op::Divide, &turned.unwrap()).unwrap().eval().unwrap().term()
                });
                let batches: [&[usize]; 7] = [&[], &[1], &[3], &[16], &[160], &[5, 1], &[2, 33]];
                for batch in batches {
                    let shape: Vec<isize> = batch.iter().chain(&[k]).map(|&extent| extent as isize).collect();
                    let rows = x.narrow(0, 0, batch.iter().product()).unwrap().reshape(&shape).unwrap();
                    let product = times(&rows, &w).unwrap().eval().unwrap().term();
                    let first = product.reshape(&[-1]).unwrap().narrow(0, 0, n).unwrap();
                    digests.push(first.eval().unwrap().digest().unwrap());
                }
            }
            assert!(digests.iter().all(|&digest| digest == digests[0]), "{dtype}, {k} by {n}: {digests:x?}");
        }
    }
}
