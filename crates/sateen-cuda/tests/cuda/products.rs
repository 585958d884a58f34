//! Matrix products against the definition of their order.

use fastrand::Rng;
use sateen_cuda::Cuda;
use sateen_math::reduce::{PRODUCT_BLOCK, tree};
use sateen_math::{Complex, DType, Op, Scalar};
use sateen_plan::Task;
use sateen_plan::reference::Memory;
use sateen_plan::task::{Factor, Matmul};

use crate::rig::{self, each_case, element, gpu, memory_of, random_memory};
use crate::tasks::{apply, extents};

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

/// Whether a result is near enough to the exact value.
type Judge = fn(&Matmul, Scalar, Scalar) -> bool;

const SAME_BITS: Judge = |matmul, got, expected| got == expected.narrow(matmul.result);

/// Runs a product, and judges some of its elements.
fn sample(cuda: &Cuda, rng: &mut Rng, (matmul, memory): (Matmul, [Memory; 3]), judge: Judge) {
    let ((got, strategy), count) = (rig::run(cuda, &Task::Matmul(matmul.clone()), &memory, &[]), matmul.results());
    for at in (0..count.min(50)).map(|_| rng.usize(..count)).chain([0, count - 1]) {
        let (got, expected) = (element(&got[2], matmul.result, at as isize), exact_element(&matmul, &memory, at));
        assert!(judge(&matmul, got, expected), "element {at} is {got:?}, not {expected:?}\n{strategy}\n{matmul:?}");
    }
}

fn sample_products(dtypes: &[DType], exact: bool, judge: Judge) {
    let Some(cuda) = gpu() else { return };
    each_case(150, |seed| {
        let mut rng = Rng::with_seed(seed as u64);
        let [m, n, k] = extents(&mut rng, &[1, 3, 8, 13, 32, 70, 128, 1025, 5000], 1 << 20);
        let sizes = [rng.usize(1..3), rng.usize(1..4), m, n, k];
        let product = random_product(&mut rng, dtypes[seed % dtypes.len()], sizes, exact);
        sample(&cuda, &mut rng, product, judge);
    });
}

#[test]
fn exact_products_have_the_one_order() {
    let dtypes: Vec<DType> = DType::ALL.iter().copied().filter(|&dtype| dtype != DType::Bool).collect();
    sample_products(&dtypes, true, SAME_BITS);
}

/// A result of nearly one tile in a batch that fills a large GPU gets that tile. Its blocks are summed in place.
#[test]
fn tiles_of_every_shape_have_the_one_order() {
    const SHAPES: [[usize; 2]; 14] = [
        [128, 128],
        [64, 128],
        [128, 64],
        [64, 64],
        [64, 32],
        [32, 32],
        [16, 64],
        [64, 16],
        [16, 16],
        [8, 8],
        [4, 32],
        [32, 4],
        [64, 1],
        [1, 64],
    ];
    let dtypes = [DType::F32, DType::F64, DType::Complex64, DType::Complex128, DType::F16];
    let Some(cuda) = gpu() else { return };
    each_case(2 * SHAPES.len() * dtypes.len(), |seed| {
        let (mut rng, dtype) = (Rng::with_seed(seed as u64), dtypes[seed % dtypes.len()]);
        let [m, n] = SHAPES[seed / dtypes.len() % SHAPES.len()].map(|extent| extent - rng.usize(..=extent / 32));
        let k = rng.choice([200, 333, 1024 + 7, 3 * 1024, 4 * 1024 + 500]).unwrap();
        let (mut matmul, [a, b, _]) = random_product(&mut rng, dtype, [1, 1, m, n, k], true);
        (matmul.batch, matmul.left.batch, matmul.right.batch) = (vec![2, 132], vec![0; 2], vec![0; 2]);
        let result = Memory { bytes: vec![0x7f; matmul.results() * matmul.result.size()], origin: 0 };
        sample(&cuda, &mut rng, (matmul, [a, b, result]), SAME_BITS);
    });
}

/// Each block of threads then makes several tiles, with one stack of blocks' sums.
#[test]
fn a_long_product_with_a_large_result_has_the_one_order() {
    let (Some(cuda), mut rng) = (gpu(), Rng::with_seed(0)) else { return };
    let (mut matmul, [a, b, _]) = random_product(&mut rng, DType::F64, [1, 1, 250, 250, 2100], true);
    (matmul.batch, matmul.left.batch, matmul.right.batch) = (vec![3, 110], vec![0; 2], vec![0; 2]);
    let result = Memory { bytes: vec![0x7f; matmul.results() * 8], origin: 0 };
    sample(&cuda, &mut rng, (matmul, [a, b, result]), SAME_BITS);
}

#[test]
fn a_sum_that_underflows_keeps_its_sign_whatever_pads_its_terms() {
    let Some(cuda) = gpu() else { return };
    let cases = [(DType::F32, 1e-30), (DType::F64, 1e-200), (DType::Complex128, 1e-200)];
    for ((dtype, tiny), k) in cases.into_iter().flat_map(|case| [17, 1024 + 5].map(|k| (case, k))) {
        let mut rng = Rng::with_seed(k as u64);
        let (matmul, mut memory) = random_product(&mut rng, dtype, [1, 1, 40, 40, k], true);
        for (memory, im) in memory.iter_mut().zip([tiny, -tiny]) {
            let value = Scalar::new(Complex { re: im, im }).cast(dtype);
            *memory = memory_of(0, vec![value; memory.bytes.len() / dtype.size()]);
        }
        assert!(dtype.is_complex() || exact_element(&matmul, &memory, 0).to::<f64>().is_sign_negative());
        sample(&cuda, &mut rng, (matmul, memory), SAME_BITS);
    }
}

#[test]
fn tuned_products_accumulate_in_full_precision() {
    sample_products(&[DType::F16, DType::BF16], false, |matmul, got, expected| {
        let epsilon = |dtype: DType| match dtype.real() {
            DType::F32 => f32::EPSILON.into(),
            DType::F16 => 2f64.powi(-10),
            _ => 2f64.powi(-7),
        };
        let [got, expected] = [got, expected].map(Scalar::to::<Complex<f64>>);
        // Terms are below 32. Sums of 16 bits would be a hundred times further off.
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
        return sample_products(&[DType::F16, DType::BF16], false, SAME_BITS);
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
