//! The k-means example: its result, its cost and its errors.

#[allow(dead_code)]
#[path = "../../examples/kmeans.rs"]
mod example;

use clap::Parser;
use example::{Clusters, Options};
use sateen::Result;
use sateen::prelude::*;
use sateen_engine::Isa;

use crate::{cost, digits, on_every_device};

/// What the example prints, or its error.
fn report(arguments: &[&str]) -> Result<String, String> {
    let mut out = Vec::new();
    example::run(Options::parse_from([&["kmeans"], arguments].concat()), &mut out)
        .map_err(|error| error.to_string())?;
    Ok(String::from_utf8(out).unwrap())
}

fn converged(device: &Device) -> Result<Clusters> {
    let points = digits(device)?;
    let mut clusters = Clusters::new(&points, 10)?;
    while clusters.iterate(&points)? {}
    Ok(clusters)
}

#[test]
fn the_digits_cluster_as_in_scikit_learn() {
    let report = report(&[]).unwrap();
    let inertias: Vec<f64> = report.lines().filter_map(|line| line.strip_prefix("inertia ")?.parse().ok()).collect();
    assert_eq!(inertias.len(), Device::all().len());
    assert!(inertias.iter().all(|inertia| (inertia / 1167859.4 - 1.0).abs() < 1e-5), "{report}");
    assert!(report.starts_with("cpu: 14 iterations in ") && report.contains("\ndigest ") && report.contains('█'));
    on_every_device(|device| {
        let sizes = converged(device)?.labels.expand_dims(1)?.equal(Expr::arange(0, 10, 1, device)).sum(0).to_vec()?;
        assert_eq!(sizes, [179, 120, 89, 178, 163, 370, 181, 199, 164, 154]);
        Ok(())
    });
}

#[test]
fn the_digest_is_the_same_on_every_device_instruction_set_and_thread_count() {
    let cpus = Isa::present().into_iter().flat_map(|isa| [1, 3].map(|threads| Device::cpu_with(isa, threads).unwrap()));
    let expected = converged(&Device::cpu()).unwrap().centres.digest().unwrap();
    for device in cpus.chain(Device::all()) {
        assert_eq!(converged(&device).unwrap().centres.digest().unwrap(), expected);
    }
}

#[test]
fn assigning_points_is_one_kernel_with_no_temporary() {
    on_every_device(|device| {
        let points = digits(device)?;
        let Clusters { centres, mut labels, .. } = Clusters::new(&points, 10)?;
        let mut distances = Tensor::zeros([1797], device)?;
        let assign = || sateen::assign((&mut labels, &mut distances), example::nearest(&points, &centres));
        assert_eq!(cost(device, assign)?, (1, 0));
        Ok(())
    });
}

#[test]
fn nothing_is_compiled_after_the_first_iteration() {
    on_every_device(|device| {
        let points = digits(device)?;
        let mut clusters = Clusters::new(&points, 10)?;
        clusters.iterate(&points)?;
        let before = device.stats();
        while clusters.iterate(&points)? {}
        let later = device.stats() - before;
        assert!(later.compilations == 0 && later.launches >= 13, "{later:?}");
        // All 13 later iterations together allocate less than half of what a table of distances for each would take.
        assert!(later.allocated_bytes < 13 * 1797 * 10 * 4 / 2, "{later:?}");
        Ok(())
    });
}

#[test]
fn a_file_of_any_real_dtype_is_clustered_and_an_empty_cluster_keeps_its_centre() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("points.npy");
    let points = Tensor::<u8>::from_nested([[4, 4], [4, 4], [9, 9], [9, 11]], &Device::cpu())?;
    for dtype in [DType::I8, DType::U64, DType::F16, DType::F64] {
        points.astype(dtype).eval()?.save(&path)?;
        let report = report(&[path.to_str().unwrap(), "--clusters", "3", "--device", "cpu"]).unwrap();
        assert_eq!((report.lines().nth(1), report.lines().count()), (Some("inertia 2"), 3));
    }
    Ok(())
}

#[test]
fn each_mistake_gets_one_clear_line() -> Result<()> {
    let (folder, cpu) = (tempfile::tempdir().unwrap(), Device::cpu());
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    Tensor::<f32>::zeros([20], &cpu)?.save(path("flat.npy"))?;
    Tensor::<Complex<f32>>::zeros([20, 2], &cpu)?.save(path("complex.npy"))?;
    Tensor::full([20, 2], f64::NAN, &cpu)?.save(path("nan.npy"))?;
    std::fs::write(path("cut.npy"), &crate::DIGITS[..5000]).unwrap();
    let refused = |arguments: &[&str], words: &str| {
        let line = report(arguments).unwrap_err();
        assert!(line.contains(words) && !line.contains('\n'), "{line}");
    };
    refused(&[&path("flat.npy")], "not float32 of shape [20]");
    refused(&[&path("complex.npy")], "not complex64");
    refused(&[&path("nan.npy")], "must be finite");
    refused(&[&path("missing.npy")], "missing.npy");
    refused(&[&path("cut.npy")], "cut.npy\": the file is cut short");
    refused(&["--clusters", "1798"], "cannot make 1798 clusters");
    refused(&["--clusters", "0"], "cannot make 0 clusters");
    refused(&["--device", "tpu"], "unknown device");
    refused(&["--device", if Device::cuda(0).is_err() { "cuda" } else { "cuda:999" }], "cuda");
    Ok(())
}
