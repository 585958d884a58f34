//! What fuses, counted in launches, compilations and allocations.

use sateen_engine::{Array, Assignment, Device, Index, IndexMode, Over, Result, Stats, Term, Views, evaluate, explain};
use sateen_math::{DType, Op};

use crate::{devices, noise};

const ROWS: Over<'_> = Over { axes: Some(&[-1]), keepdims: true };
const COLUMNS: Over<'_> = Over { axes: Some(&[0]), keepdims: false };

pub fn cost(device: &Device, work: impl FnOnce() -> Result<()>) -> Stats {
    let before = device.stats();
    work().unwrap();
    device.stats() - before
}

/// Asserts the kernels and the bytes of temporaries that the terms take, given operands of these shapes.
#[track_caller]
pub fn takes(kernels: u64, temporaries: u64, shapes: &[&[usize]], terms: impl Fn(&[Term]) -> Result<Vec<Term>>) {
    for device in devices() {
        let operands: Vec<Term> =
            shapes.iter().zip(0..).map(|(shape, seed)| noise(shape, seed, &device).term()).collect();
        let terms = terms(&operands).unwrap();
        let assignments: Vec<Assignment> = terms.iter().map(Assignment::fresh).collect();
        let stats = cost(&device, || evaluate(&assignments).map(drop));
        let outputs: usize = terms.iter().map(|term| term.size() * term.dtype().size()).sum();
        let plan = explain(&assignments).unwrap();
        assert_eq!((stats.launches, stats.allocated_bytes - outputs as u64), (kernels, temporaries), "{plan}");
    }
}

fn softmax(x: &Term) -> Result<Term> {
    let e = x.binary(Op::Subtract, &x.max(ROWS)?)?.unary(Op::Exp)?;
    e.binary(Op::Divide, &e.sum(ROWS, None)?)
}

fn distances(points: &Term, centres: &Term) -> Result<Term> {
    points.expand_dims(&[1])?.binary(Op::Subtract, centres)?.unary(Op::Square)?.sum(Over::axes(&[-1]), None)
}

#[test]
fn a_reduction_along_a_kept_axis_is_stored_where_the_others_cannot_nest_in_its_rows() {
    let below_greatest = |x: &[Term]| {
        let greatest = x[1].max(Over { axes: Some(&[0]), keepdims: true })?;
        x[0].binary(Op::Multiply, &x[1])?.binary(Op::Subtract, &greatest)
    };
    let last = Over::axes(&[-1]);
    takes(2, 64, &[&[1, 129, 2], &[3, 1, 1]], |x| Ok(vec![below_greatest(x)?.sum(last, None)?.min(last)?]));
    takes(2, 64, &[&[1, 5000], &[3, 1]], |x| Ok(vec![below_greatest(x)?.sum(last, None)?]));
}

#[test]
fn elementwise_work_casts_and_views_are_one_kernel() {
    takes(1, 0, &[&[300, 200], &[200, 300]], |x| {
        let product = x[0].transpose()?.binary(Op::Multiply, &x[1].flip(None)?)?;
        Ok(vec![product.unary(Op::Tanh)?.cast(DType::F16)?.slice(&[Index::At(3)])?])
    });
}

#[test]
fn a_reshape_of_a_permutation_needs_no_temporary() {
    takes(1, 0, &[&[8, 16, 32], &[128, 32]], |x| {
        Ok(vec![x[0].permute_dims(&[2, 0, 1])?.reshape(&[128, 32])?.binary(Op::Add, &x[1])?])
    });
}

#[test]
fn softmax_and_layer_norm_are_one_kernel() {
    takes(1, 0, &[&[512, 1000]], |x| Ok(vec![softmax(&x[0])?]));
    takes(1, 0, &[&[512, 1000], &[1000]], |x| {
        let centred = x[0].binary(Op::Subtract, &x[0].mean(ROWS)?)?;
        let deviation = centred.unary(Op::Square)?.mean(ROWS)?.unary(Op::Sqrt)?;
        Ok(vec![centred.binary(Op::Divide, &deviation)?.binary(Op::Multiply, &x[1])?, deviation])
    });
}

#[test]
fn a_costly_function_of_a_rows_sum_stays_in_the_rows_kernel() {
    takes(1, 0, &[&[512, 1000]], |x| {
        Ok(vec![x[0].binary(Op::Subtract, &x[0].unary(Op::Exp)?.sum(ROWS, None)?.unary(Op::Log)?)?])
    });
}

#[test]
fn softmax_of_one_long_row_stores_only_its_statistics() {
    takes(3, 128, &[&[1 << 19]], |x| Ok(vec![softmax(&x[0])?]));
}

#[test]
fn standardising_long_columns_reads_the_table_twice() {
    takes(2, 2 * 256, &[&[5000, 64]], |x| {
        Ok(vec![x[0].binary(Op::Subtract, &x[0].mean(COLUMNS)?)?.binary(Op::Divide, &x[0].std(COLUMNS, 0.0)?)?])
    });
}

#[test]
fn several_reductions_share_one_pass() {
    takes(1, 0, &[&[700, 500]], |x| {
        Ok(vec![x[0].unary(Op::Abs)?.max(Over::ALL)?, x[0].var(Over::ALL, 0.0)?, x[0].argmin(Over::ALL)?])
    });
}

#[test]
fn the_nearest_centre_stores_no_distances() {
    takes(1, 0, &[&[2000, 64], &[10, 64]], |x| {
        Ok(vec![distances(&x[0], &x[1])?.argmin(ROWS)?, distances(&x[0], &x[1])?.min(ROWS)?])
    });
    takes(2, 2000 * 4, &[&[2000, 64], &[10, 64]], |x| {
        Ok(vec![distances(&x[0], &x[1])?.min(ROWS)?.sum(Over::ALL, None)?])
    });
}

#[test]
fn a_costly_producer_is_stored_rather_than_repeated() {
    takes(2, 4096, &[&[1024, 1], &[1024]], |x| Ok(vec![x[0].unary(Op::Erf)?.binary(Op::Multiply, &x[1])?]));
}

#[test]
fn a_gather_fuses_with_what_it_reads_and_what_reads_it() {
    takes(1, 0, &[&[1000, 16], &[32]], |x| {
        let rows = x[0].cast(DType::F64)?.take(&x[1].cast(DType::I32)?, 0, IndexMode::Wrap)?;
        Ok(vec![rows.sum(ROWS, None)?])
    });
}

#[test]
fn rolls_and_joins_fuse_with_what_they_read_and_what_reads_them() {
    let periodic = |u: &Term| {
        let rolls = (0..u.rank() as isize).flat_map(|axis| [1, -1].map(|shift| u.roll(&[shift], Some(&[axis]))));
        rolls.into_iter().try_fold(u.unary(Op::Negative)?, |sum, rolled| sum.binary(Op::Add, &rolled?))
    };
    for shape in [&[1000][..], &[50, 60], &[10, 11, 12]] {
        takes(1, 0, &[shape], |x| Ok(vec![periodic(&x[0])?]));
    }
    takes(1, 0, &[&[50, 60]], |x| Ok(vec![x[0].unary(Op::Exp)?.roll(&[2, -1], Some(&[0, 1]))?]));
    takes(1, 0, &[&[50, 60], &[7, 60]], |x| {
        let joined = Term::concat(&[&x[0].unary(Op::Abs)?, &x[1]], 0)?;
        Ok(vec![joined.sum(ROWS, None)?, joined.max(ROWS)?])
    });
    takes(1, 0, &[&[500], &[500]], |x| Ok(vec![Term::stack(&[&x[0], &x[1].unary(Op::Sin)?], -1)?.unary(Op::Square)?]));
    takes(1, 0, &[&[500], &[500]], |x| {
        let stacked = Term::stack(&[&x[0], &x[1], &x[1].unary(Op::Sin)?], 0)?;
        Ok(vec![stacked.var(COLUMNS, 0.0)?, stacked.argmax(COLUMNS)?])
    });
    // A long sum keeps its order, so its loops cannot be cut. All the rolls then share one temporary.
    takes(2, 4096, &[&[32, 32]], |x| Ok(vec![periodic(&x[0])?.sum(Over::ALL, None)?]));
}

#[test]
fn each_step_of_a_repeated_stencil_is_computed_once() {
    let step = |u: Term| {
        let window = |row, column| u.narrow(0, row, u.shape()[0] - 2)?.narrow(1, column, u.shape()[1] - 2);
        let sides = [(0, 1), (2, 1), (1, 0), (1, 2)].map(|(row, column)| window(row, column));
        sides.into_iter().try_fold(window(1, 1)?, |sum, side| sum.binary(Op::Add, &side?))
    };
    for device in devices() {
        let last = (0..10).try_fold(noise(&[64, 64], 0, &device).term(), |u, _| step(u)).unwrap();
        assert_eq!(explain(&[Assignment::fresh(&last)]).unwrap().matches("= add(").count(), 40);
    }
}

#[test]
fn a_loop_of_products_holds_few_of_them_at_once() {
    for (device, newest_first) in devices().iter().flat_map(|device| [(device, false), (device, true)]) {
        let (x, product_bytes) = (noise(&[40, 512, 4], 0, device), 512 * 512 * 4);
        let sums = (0..40).map(|chunk| {
            let rows = x.slice(&[Index::At(chunk)]).unwrap().term();
            rows.matmul(&rows.transpose().unwrap(), true, None).unwrap().sum(Over::ALL, None).unwrap()
        });
        let sums: Vec<Term> = sums.collect();
        let add = |total: Term, sum: Term| {
            if newest_first { sum.binary(Op::Add, &total) } else { total.binary(Op::Add, &sum) }
        };
        let total = sums.iter().cloned().reduce(|total, sum| add(total, sum).unwrap()).unwrap();
        let stacked = Term::stack(&sums.iter().collect::<Vec<_>>(), 0).unwrap();
        for results in [vec![&total], vec![&stacked], sums.iter().collect()] {
            let assignments: Vec<_> = results.into_iter().map(Assignment::fresh).collect();
            let products = cost(device, || evaluate(&assignments).map(drop)).allocated_bytes / product_bytes;
            assert!(products <= 12, "{products} of 40 products are alive at once");
        }
    }
}

#[test]
fn a_product_reads_views_and_conjugates_in_place() {
    takes(1, 0, &[&[64, 32], &[64, 48]], |x| Ok(vec![x[0].transpose()?.matmul(&x[1], true, None)?]));
    for device in devices() {
        let z = noise(&[16, 16], 0, &device).term().cast(DType::Complex64).unwrap().eval().unwrap().term();
        let stats = cost(&device, || z.unary(Op::Conj)?.transpose()?.matmul(&z, true, None)?.eval().map(drop));
        assert_eq!((stats.launches, stats.allocations), (1, 1));
    }
}

#[test]
fn an_update_in_place_allocates_nothing_and_a_shifted_one_reads_the_old_values() {
    for device in devices() {
        let x = noise(&[100, 100], 0, &device);
        let stats = cost(&device, || x.assign(&softmax(&x.term())?));
        assert_eq!((stats.launches, stats.allocations), (1, 0));
        let (even, odd) = [0, 1]
            .map(|start| x.slice_axis(1, Index::Range { start: Some(start), stop: None, step: 2 }).unwrap())
            .into();
        assert_eq!(cost(&device, || even.assign(&odd.term())).allocations, 0);

        let expected = x.transpose().unwrap().digest().unwrap();
        assert_eq!(cost(&device, || x.assign(&x.transpose()?.term())).allocations, 1);
        assert_eq!(x.digest().unwrap(), expected);
    }
}

#[test]
fn a_new_scalar_or_batch_size_compiles_nothing() {
    for device in devices() {
        let step = |rows: usize, rate: f64| {
            let x = noise(&[rows, 96], 0, &device).term();
            cost(&device, || x.binary(Op::Multiply, &Term::weak(rate))?.unary(Op::Cbrt)?.mean(ROWS)?.eval().map(drop))
        };
        assert_eq!(step(4096, 0.1).compilations, 1);
        assert_eq!([step(4096, 0.2), step(4100, 0.1), step(5000, 0.3)].map(|stats| stats.compilations), [0; 3]);
    }
}

#[test]
fn a_failed_check_leaves_the_destination_as_it_was() {
    for device in devices() {
        let (x, y) = (noise(&[10], 0, &device), noise(&[3], 1, &device));
        let (indices, before) =
            (Array::from_slice(&[1i64, -11, 2], &[3], &device).unwrap().term(), y.digest().unwrap());
        let error = y.assign(&x.term().take(&indices, 0, IndexMode::Check).unwrap()).unwrap_err();
        assert_eq!(error.to_string(), "index -11 is out of range for an axis of extent 10");
        assert!(y.put(&indices, &Term::weak(0.0), None, IndexMode::Check).is_err());
        assert_eq!(y.digest().unwrap(), before);
    }
}

#[test]
fn a_power_of_two_is_a_square_with_the_same_bits() {
    for (device, dtype) in
        devices().iter().flat_map(|device| [DType::F16, DType::F32, DType::F64].map(|dtype| (device, dtype)))
    {
        let x = noise(&[999], 0, device).term().cast(dtype).unwrap();
        let twos = Array::full(&[999], sateen_math::Scalar::new(2).cast(dtype), device).unwrap().term();
        let [quick, general] = [Term::weak(2i64), twos].map(|exponent| x.binary(Op::Pow, &exponent).unwrap());
        assert!(explain(&[Assignment::fresh(&quick)]).unwrap().contains("square("));
        assert_eq!(quick.eval().unwrap().digest().unwrap(), general.eval().unwrap().digest().unwrap());
    }
}
