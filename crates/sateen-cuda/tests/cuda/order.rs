//! Sorts, searches and scatters against their definitions.

use fastrand::Rng;
use sateen_math::{DType, Scalar};
use sateen_plan::Task;
use sateen_plan::order::{Combine, Scatter, Search, Sort};
use sateen_plan::reference::Memory;

use crate::rig::{self, each_case, first_difference, gpu, memory_of, random_memory, random_value};
use crate::tasks::extents;

fn real_dtype(rng: &mut Rng) -> DType {
    let real: Vec<DType> = DType::ALL.iter().copied().filter(|dtype| !dtype.is_complex()).collect();
    rng.choice(real).unwrap()
}

/// Keys with any bits, with few values and so many ties, or small and whole, so that their high digits agree.
fn random_keys(rng: &mut Rng, dtype: DType, count: usize) -> Memory {
    let special = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1.0, -1.0];
    let (kind, below, origin) =
        (rng.u8(..5), rng.choice([1, 3, 1000, 100_000]).unwrap(), rng.usize(..2) * dtype.size());
    let key = |_| match kind {
        0 => Scalar::from_bytes(dtype, &rng.u128(..).to_le_bytes()),
        1 => Scalar::new(rng.choice(special).unwrap()).cast(dtype),
        2 => random_value(rng, dtype),
        _ => Scalar::new(rng.i64(0..below)).cast(dtype),
    };
    memory_of(origin, (0..count).map(key))
}

pub fn random_sort(rng: &mut Rng) -> Sort {
    let [rows, length] = extents(rng, &[1, 1, 2, 3, 8, 37, 256, 300, 1024, 2049, 8192, 9000, 70_001, 600_000], 1 << 20);
    let keep = rng.choice([length, length, length, 1, 10, 700, 2048, length / 2 + 1]).unwrap().min(length);
    Sort { dtype: real_dtype(rng), rows, length, keep, descending: rng.bool(), positions: rng.bool() }
}

#[test]
fn sorts_are_stable() {
    let Some(cuda) = gpu() else { return };
    each_case(200, |seed| {
        let mut rng = Rng::with_seed(seed as u64);
        let sort = random_sort(&mut rng);
        let result = if sort.positions { DType::I64 } else { sort.dtype };
        let source = random_keys(&mut rng, sort.dtype, sort.rows * sort.length);
        let mut memory = [source, random_memory(&mut rng, result, sort.rows * sort.keep)];
        let (got, strategy) = rig::run(&cuda, &Task::Sort(sort.clone()), &memory, &[]);
        sort.run(&mut memory);
        assert_eq!(first_difference(result, &got[1], &memory[1]), None, "case {seed}: {sort:?}\n{strategy}");
        assert!(got[0].bytes == memory[0].bytes, "case {seed}: the source changed");
    });
}

pub fn random_search(rng: &mut Rng) -> Search {
    let [rows, count] = extents(rng, &[1, 1, 3, 70, 5000, 270_000], 1 << 19);
    let length = rng.choice([1, 2, 3, 100, 4096, 4097, 100_000]).unwrap().min((1 << 19) / rows);
    Search { dtype: real_dtype(rng), rows, length, count, right: rng.bool() }
}

#[test]
fn a_search_takes_the_defined_steps_whether_or_not_its_rows_are_sorted() {
    let Some(cuda) = gpu() else { return };
    each_case(48, |seed| {
        let mut rng = Rng::with_seed(seed as u64);
        let search @ Search { dtype, rows, length, count, .. } = random_search(&mut rng);
        // Both get the same kind of keys.
        let keys = |each: usize| random_keys(&mut rng.clone(), dtype, rows * each);
        let (mut both, values) = ([keys(length), keys(length)], keys(count));
        if seed % 3 > 0 {
            Sort { dtype, rows, length, keep: length, descending: false, positions: false }.run(&mut both);
        }
        let [_, sorted] = both;
        let mut memory = [sorted, values, random_memory(&mut rng, DType::I64, rows * count)];
        let (got, strategy) = rig::run(&cuda, &Task::Search(search.clone()), &memory, &[]);
        search.run(&mut memory);
        assert_eq!(first_difference(DType::I64, &got[2], &memory[2]), None, "case {seed}: {search:?}\n{strategy}");
    });
}

pub fn random_scatter(rng: &mut Rng) -> Scatter {
    let combine =
        rng.choice([Combine::Replace, Combine::Add, Combine::Add, Combine::Minimum, Combine::Maximum]).unwrap();
    let takes = |dtype: &DType| match combine {
        Combine::Replace => true,
        Combine::Add => *dtype != DType::Bool,
        _ => !dtype.is_complex(),
    };
    let dtype = rng.choice(DType::ALL.iter().copied().filter(takes).collect::<Vec<_>>()).unwrap();
    let width = rng.choice([1, 1, 1, 2, 3, 12, 64]).unwrap();
    let [count, bins] =
        [(); 2].map(|()| extents::<1>(rng, &[1, 7, 64, 65, 1000, 4097, 50_000, 600_000], 600_000 / width)[0]);
    let fresh = combine == Combine::Add && dtype == dtype.compute() && rng.bool();
    let start = if fresh || rng.bool() { 0 } else { -rng.isize(0..bins as isize) };
    Scatter {
        dtype,
        combine,
        fresh,
        count,
        width,
        reach: start..start + bins as isize,
        from_end: start == 0 && rng.bool(),
    }
}

#[test]
fn each_bin_of_a_scatter_has_the_bits_of_a_reduction() {
    let Some(cuda) = gpu() else { return };
    each_case(200, |seed| {
        let mut rng = Rng::with_seed(seed as u64);
        let scatter = random_scatter(&mut rng);
        let Scatter { dtype, combine, count, width, ref reach, .. } = scatter;
        let mut destination = random_memory(&mut rng, dtype, reach.len() * width);
        destination.origin += reach.start.unsigned_abs() * width * dtype.size();
        // Some of the positions crowd into a few bins, and some lie outside all of them.
        let crowded: Vec<i64> = (0..rng.usize(1..4)).map(|_| rng.isize(reach.clone()) as i64).collect();
        let share = rng.choice([0.0, 0.1, 0.9, 1.0]).unwrap();
        let position = |_| match rng.f64() < share {
            true => *rng.choice(&crowded).unwrap(),
            false if rng.u8(..) == 0 => rng.choice([i64::MIN, -1, reach.end as i64, i64::MAX]).unwrap(),
            false => rng.isize(reach.clone()) as i64,
        };
        let positions = memory_of(0, (0..count).map(position).map(Scalar::new));
        let mut memory = [destination, positions, random_memory(&mut rng, combine.values(dtype), count * width)];
        let (got, strategy) = rig::run(&cuda, &Task::Scatter(scatter.clone()), &memory, &[]);
        scatter.run(&mut memory);
        assert_eq!(first_difference(dtype, &got[0], &memory[0]), None, "case {seed}: {scatter:?}\n{strategy}");
    });
}
