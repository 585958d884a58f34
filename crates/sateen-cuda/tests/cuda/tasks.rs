//! Scans and matrix products against their definitions.

use fastrand::Rng;
use sateen_math::reduce::{PRODUCT_BLOCK, tree};
use sateen_math::{Complex, DType, Op, Scalar};
use sateen_plan::Task;
use sateen_plan::reference::Memory;
use sateen_plan::task::{Cumulative, Factor, Matmul};

use crate::rig::{self, each_case, element, first_difference, gpu, memory_of, random_memory};

fn apply(op: Op, operands: &[Scalar]) -> Scalar {
    Scalar::apply(op, operands).unwrap()
}

/// Extents from `choices` whose product is at most `most`.
pub fn extents<const N: usize>(rng: &mut Rng, choices: &[usize], most: usize) -> [usize; N] {
    let draws = std::iter::repeat_with(|| std::array::from_fn(|_| *rng.choice(choices).unwrap()));
    { draws }.find(|extents| extents.iter().product::<usize>() <= most).unwrap()
}

pub fn random_scan(rng: &mut Rng) -> Cumulative {
    let [outer, length, inner] = extents(rng, &[1, 1, 1, 2, 3, 16, 37, 300, 1024, 5000, 70_001], 1 << 18);
    let dtype =
        rng.choice([DType::F32, DType::F32, DType::F64, DType::I64, DType::Complex64, DType::Complex128]).unwrap();
    Cumulative { op: if length < 100 && rng.bool() { Op::Multiply } else { Op::Add }, dtype, outer, length, inner }
}

#[test]
fn each_element_of_a_scan_has_the_bits_of_a_reduction() {
    let Some(cuda) = gpu() else { return };
    each_case(150, |seed| {
        let mut rng = Rng::with_seed(seed as u64);
        let scan @ Cumulative { op, dtype, outer, length, inner } = random_scan(&mut rng);
        let count = outer * length * inner;
        let memory = [(); 2].map(|()| random_memory(&mut rng, dtype, count));
        let mut sums: Vec<Scalar> = (0..count).map(|at| element(&memory[0], dtype, at as isize)).collect();
        let last = tree(length, |i| sums[i * inner], |a, b| apply(op, &[a, b]));
        for half in (0..length.next_power_of_two().ilog2()).map(|level| 1 << level) {
            for at in (0..count).filter(|at| (at / inner % length) & half != 0) {
                sums[at] = apply(op, &[sums[at - (at / inner % length % half + 1) * inner], sums[at]]);
            }
        }
        assert_eq!(Some(sums[(length - 1) * inner]), last);
        let (got, _) = rig::run(&cuda, &Task::Cumulative(scan.clone()), &memory, &[]);
        assert_eq!(first_difference(dtype, &got[1], &memory_of(memory[1].origin, sums)), None, "case {seed}: {scan:?}");
    });
}

/// A product of operands in any layout, and its memory.
pub fn random_product(
    rng: &mut Rng,
    dtype: DType,
    [outer, inner, m, n, k]: [usize; 5],
    exact: bool,
) -> (Matmul, [Memory; 3]) {
    let mut factor = |rows: usize, columns: usize| {
        let (padding, step) = (rng.choice([0, 0, 3]).unwrap(), rng.choice([1, 1, 1, 1, 2, -1]).unwrap());
        let (row, column) = if rng.bool() {
            ((columns + padding) as isize * step, step)
        } else {
            (step, (rows + padding) as isize * step)
        };
        let matrix = (rows + padding) * (columns + padding) * step.unsigned_abs();
        let batch = [inner * matrix, matrix].map(|stride| if rng.u8(..4) == 0 { 0 } else { stride as isize }).into();
        let (offset, conjugate) = (if step < 0 { matrix as isize - 1 } else { 0 }, dtype.is_complex() && rng.bool());
        (Factor { offset, batch, row, column, conjugate }, random_memory(rng, dtype, outer * inner * matrix))
    };
    let ((left, a), (right, b)) = (factor(m, k), factor(k, n));
    let result = if rng.bool() { dtype } else { dtype.compute() };
    let matmul = Matmul { dtype, result, exact, batch: vec![outer, inner], m, n, k, left, right, epilogue: None };
    (matmul, [a, b, random_memory(rng, result, outer * inner * m * n)])
}

/// The element `at` of the exact product, in the compute dtype.
fn exact_element(matmul: &Matmul, memory: &[Memory], at: usize) -> Scalar {
    let &Matmul { dtype, m, n, k, ref batch, .. } = matmul;
    let read = |factor: &Factor, memory, row: usize, column: usize| {
        let indices = [at / (m * n) / batch[1], at / (m * n) % batch[1], row, column];
        let strides = [factor.batch[0], factor.batch[1], factor.row, factor.column];
        let position: isize = indices.iter().zip(strides).map(|(&index, stride)| index as isize * stride).sum();
        let value = element(memory, dtype, factor.offset + position).widen();
        if factor.conjugate { apply(Op::Conj, &[value]) } else { value }
    };
    let step = |sum, i| {
        apply(
            Op::Fma,
            &[read(&matmul.left, &memory[0], at / n % m, i), read(&matmul.right, &memory[1], i, at % n), sum],
        )
    };
    let chain = |block| (block * PRODUCT_BLOCK..k).take(PRODUCT_BLOCK).fold(Scalar::new(0).cast(dtype.compute()), step);
    tree(k.div_ceil(PRODUCT_BLOCK), chain, |a, b| apply(Op::Add, &[a, b])).unwrap()
}

/// Runs random products, and gives `judge` the result and the exact value for some elements of each.
fn sample_products(dtypes: &[DType], exact: bool, judge: impl Fn(&Matmul, Scalar, Scalar) -> bool + Sync) {
    const LARGE: [[usize; 5]; 3] = [[1, 1, 1500, 1411, 70], [1, 130, 128, 128, 7200], [1, 1, 800, 770, 9300]];
    let Some(cuda) = gpu() else { return };
    each_case(150, |seed| {
        let mut rng = Rng::with_seed(seed as u64);
        let [m, n, k] = extents(&mut rng, &[1, 3, 8, 13, 32, 70, 128, 1025, 5000], 1 << 20);
        let small = (dtypes[seed % dtypes.len()], [rng.usize(1..3), rng.usize(1..4), m, n, k]);
        let (dtype, sizes) = LARGE.get(seed).map_or(small, |&sizes| (DType::F32, sizes));
        let (matmul, memory) = random_product(&mut rng, dtype, sizes, exact);
        let (got, strategy) = rig::run(&cuda, &Task::Matmul(matmul.clone()), &memory, &[]);
        let count: usize = sizes[..4].iter().product();
        for at in (0..count.min(50)).map(|_| rng.usize(..count)).chain([0, count - 1]) {
            let (got, expected) = (element(&got[2], matmul.result, at as isize), exact_element(&matmul, &memory, at));
            assert!(
                judge(&matmul, got, expected),
                "case {seed}: element {at} is {got:?}, not {expected:?}\n{strategy}\n{matmul:?}"
            );
        }
    });
}

#[test]
fn exact_products_have_the_one_order() {
    let dtypes: Vec<DType> = DType::ALL.iter().copied().filter(|&dtype| dtype != DType::Bool).collect();
    sample_products(&dtypes, true, |matmul, got, expected| got == expected.narrow(matmul.result));
}

#[test]
fn tuned_products_accumulate_in_full_precision() {
    let dtypes: Vec<DType> = DType::ALL.iter().copied().filter(|dtype| dtype.is_float()).collect();
    sample_products(&dtypes, false, |matmul, got, expected| {
        let epsilon = |dtype: DType| match dtype.real() {
            DType::F64 => f64::EPSILON,
            DType::F32 => f32::EPSILON.into(),
            DType::F16 => 2f64.powi(-10),
            _ => 2f64.powi(-7),
        };
        let [got, expected] = [got, expected].map(Scalar::to::<Complex<f64>>);
        // Terms are below 32. TF32, or sums of 16 bits, would be a hundred times further off.
        let allowed =
            32.0 * matmul.k as f64 * epsilon(matmul.dtype.compute()) + expected.l1_norm() * epsilon(matmul.result);
        (got - expected).l1_norm() <= allowed
    });
}

/// A process of its own finds the C library under cuBLAS's name, ahead of any that is installed.
#[test]
#[cfg(target_os = "linux")]
fn without_a_working_cublas_tuned_products_have_the_exact_bits() {
    const IN_CHILD: &str = "SATEEN_TEST_WITHOUT_CUBLAS";
    if std::env::var_os(IN_CHILD).is_some() {
        let dtypes = [DType::F32, DType::F16, DType::F64];
        return sample_products(&dtypes, false, |matmul, got, expected| got == expected.narrow(matmul.result));
    }
    let Some(_cuda) = gpu() else { return };
    let (decoys, maps) = (tempfile::tempdir().unwrap(), std::fs::read_to_string("/proc/self/maps").unwrap());
    let libc = maps.split_whitespace().find(|path| path.contains("/libc.so") || path.contains("/libc-")).unwrap();
    for major in [12, 13] {
        std::os::unix::fs::symlink(libc, decoys.path().join(format!("libcublas.so.{major}"))).unwrap();
    }
    let mut directories = decoys.path().join(":").into_os_string();
    directories.push(std::env::var_os("SATEEN_CUDA_LIBRARIES").unwrap_or_default());
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("without_a_working_cublas")
        .envs([(IN_CHILD, "1"), ("SATEEN_REQUIRE_CUDA", "1"), ("SATEEN_CASES", "0..24")])
        .env("SATEEN_CUDA_LIBRARIES", directories)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&child.stdout);
    assert!(child.status.success() && report.contains("1 passed"), "{report}");
}
