//! Every shape of kernel and every formula compiles, for the oldest and the newest GPU.

use fastrand::Rng;
use sateen_math::{DType, Op, Scalar};
use sateen_plan::fourier::{Form, Fourier, Transform};
use sateen_plan::order::Sort;
use sateen_plan::task::Piece;
use sateen_plan::{Layout, Task};

use crate::halves;
use crate::kernels::{LARGE, applying, formulas};
use crate::order::{random_scatter, random_search, random_sort};
use crate::products::random_product;
use crate::rig::{alignments, skip};
use crate::samples::{self, FORMS, Sample};
use crate::tasks::random_scan;

fn architectures() -> Vec<u32> {
    let newest = sateen_cuda::newest_architecture();
    newest
        .inspect_err(|error| skip("SATEEN_REQUIRE_NVRTC", &error.to_string()))
        .map_or(Vec::new(), |newest| vec![75, newest])
}

fn compile(task: &Task, alignments: &[usize], architecture: u32) -> String {
    sateen_cuda::compile_only(task, alignments, architecture).unwrap_or_else(|error| panic!("{error}\n{task:?}"))
}

fn compile_sample(sample: &Sample, architecture: u32) -> String {
    compile(&Task::Kernel(sample.kernel()), &alignments(&sample.memory), architecture)
}

#[test]
fn every_kind_of_fused_kernel_compiles() {
    for architecture in architectures() {
        let mut sources: Vec<String> =
            (0..2 * FORMS.len()).map(|seed| compile_sample(&Sample::random(seed), architecture)).collect();
        for &(form, extents, order) in &LARGE[..9] {
            let mut sample = Sample::new(extents, order);
            form(&mut sample, DType::F32);
            sources.push(compile_sample(&sample, architecture));
        }
        for kernel in ["map0", "pairs0", "stencil0", "transpose0", "rows0", "columns0", "merge1", "nested0"] {
            assert!(sources.iter().any(|source| source.contains(&format!(" {kernel}("))), "no sample makes {kernel}");
        }
        assert_eq!(sources.iter().any(|source| source.contains("ClusterBoard<")), architecture >= 90);
    }
}

#[test]
fn a_large_piece_and_a_thin_one_compile_as_one_kernel() {
    let Some(&architecture) = architectures().last() else { return };
    let pieces = [(1 << 22, 1), (100, 64)].map(|(extent, stride)| {
        let (mut kernel, dtypes) = applying(&formulas()[..1], extent);
        kernel.accesses[0].strides[0] = stride;
        Piece { kernel, pointers: 0..dtypes.len(), scalars: 0..0, cut_from: 0, has_filled_gaps: false }
    });
    let source = compile(&Task::Pieces(pieces.into()), &[16; 8], architecture);
    assert!(source.contains(" pieces0(") && source.contains("table1") && !source.contains(" pieces1("));
}

#[test]
fn scans_and_products_compile() {
    for architecture in architectures() {
        let mut rng = Rng::with_seed(0);
        for _ in 0..6 {
            compile(&Task::Cumulative(random_scan(&mut rng)), &[16, 8], architecture);
        }
        let products = [
            (DType::F32, [1, 1, 2048, 1024, 3]),
            (DType::Complex128, [2, 3, 40, 50, 2000]),
            (DType::BF16, [1, 1, 100, 1, 64]),
            (DType::I8, [1, 2, 3, 3, 3]),
        ];
        for (dtype, sizes) in products {
            let (matmul, memory) = random_product(&mut rng, dtype, sizes, true);
            compile(&Task::Matmul(matmul), &alignments(&memory), architecture);
        }
    }
}

#[test]
fn f64_products_use_the_tensor_cores_from_compute_capability_8() {
    let Some(&oldest) = architectures().first() else { return };
    for dtype in [DType::F64, DType::Complex128] {
        let (matmul, memory) = random_product(&mut Rng::with_seed(0), dtype, [1, 2, 500, 400, 40], true);
        let task = Task::Matmul(matmul);
        let used = [oldest, 80, 90].map(|target| compile(&task, &alignments(&memory), target).contains("TensorCores<"));
        assert_eq!(used, [false, true, true]);
    }
}

#[test]
fn decompositions_compile() {
    use sateen_plan::linalg::{Linalg, Routine, Vectors};
    let factor = sateen_plan::task::Factor { offset: 0, batch: vec![0], row: 70, column: 1, conjugate: false };
    let cases = [
        (Routine::Cholesky, DType::Complex64, 1),
        (Routine::Lu, DType::F64, 1),
        (Routine::Qr(Vectors::Reduced), DType::Complex64, 1),
        (Routine::Tridiagonal, DType::Complex128, 1),
        (Routine::Reflect, DType::F32, 2),
        (Routine::Substitute { unit: false }, DType::F32, 2),
    ];
    for ((routine, dtype, count), &architecture) in cases.into_iter().zip(architectures().iter().cycle()) {
        let task = Linalg { routine, dtype, batch: 2, extents: [70, 70], operands: vec![factor.clone(); count] };
        assert!(
            compile(&Task::Linalg(task), &[8; 3], architecture)
                .contains("void __launch_bounds__(256) subtract_product")
        );
    }
}

#[test]
fn sorts_searches_and_scatters_compile() {
    let (mut rng, mut sources) = (Rng::with_seed(0), String::new());
    for &architecture in architectures().iter().cycle().take(16) {
        sources += &compile(&Task::Sort(random_sort(&mut rng)), &[8; 2], architecture);
        sources += &compile(&Task::Scatter(random_scatter(&mut rng)), &[8, 8, 16], architecture);
    }
    for architecture in architectures() {
        compile(&Task::Search(random_search(&mut rng)), &[8; 3], architecture);
        let mask = Sort { dtype: DType::Bool, rows: 1, length: 9000, keep: 70, descending: true, positions: true };
        compile(&Task::Sort(mask), &[1, 8], architecture);
        for kernel in ["bitonic_sort<", "select_first<", ".sweep<", ".settle<", ".scatter<", ".finish<"] {
            assert!(sources.contains(kernel), "no sample makes {kernel}");
        }
    }
}

#[test]
fn every_formula_compiles() {
    // The two compilers take turns, since a formula's text is the same for both.
    for (formulas, &architecture) in formulas().chunks(24).zip(architectures().iter().cycle()) {
        let (mut kernel, dtypes) = applying(formulas, 2);
        // A strided store keeps the body from being unrolled much.
        kernel.accesses[0].strides[0] = 2;
        compile(&Task::Kernel(kernel), &vec![16; dtypes.len()], architecture);
    }
}

#[test]
fn halves_are_paired_from_compute_capability_8() {
    let Some(&oldest) = architectures().first() else { return };
    for (op, dtype) in [(Op::Divide, DType::F16), (Op::Divide, DType::BF16), (Op::Subtract, DType::BF16)] {
        let paired =
            [oldest, 80].map(|target| compile(&halves::comparing(op, dtype), &[16; 3], target).contains("x2::"));
        assert_eq!(paired, [false, true]);
    }
}

#[test]
fn a_new_batch_size_is_the_same_source() {
    let Some(&architecture) = architectures().first() else { return };
    for (form, inner) in [(samples::map as samples::Form, &[][..]), (samples::softmax, &[1000]), (samples::sum, &[10])]
    {
        let [first, second] = [64, 208].map(|batch| {
            let levels = [&[batch][..], inner];
            let mut sample = Sample::new(&levels, &[0, 1][..=inner.len()]);
            form(&mut sample, DType::F32);
            compile(&Task::Kernel(sample.kernel()), &[16; 4], architecture)
        });
        assert_eq!(first, second);
    }
}

#[test]
fn fourier_transforms_compile() {
    let cases = [(DType::F32, 74, 0), (DType::Complex128, 33, 1), (DType::Complex64, 24, 1), (DType::F64, 20480, 1)];
    for (&architecture, (dtype, length, axis)) in architectures().iter().cycle().zip(cases) {
        let form = if length < 100 { Form::Real } else { Form::Complex };
        let (inverse, scale) = (dtype.is_complex(), Scalar::new(0.5));
        let (transform, mut shape) = (Transform { axis, length, inverse, form, scale }, [5; 2]);
        shape[axis] = transform.extents()[0];
        let task = Task::Fourier(Fourier { transform, dtype, offset: 0, layout: Layout::dense(&shape) });
        assert!(compile(&task, &[8, 16], architecture).contains(" fourier0("));
    }
}
