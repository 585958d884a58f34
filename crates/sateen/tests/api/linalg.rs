//! Linear algebra from Rust. `python/tests/test_linalg.py` holds the residuals on hard matrices.

#![cfg(feature = "linalg")]

#[allow(dead_code)]
#[path = "../../examples/dmrg.rs"]
mod dmrg;

use sateen::linalg::{self, Basis, Field, Triangle};
use sateen_engine::Isa;

use super::*;

#[test]
fn dmrg_finds_the_exact_energies_of_short_chains_with_one_digest() {
    let settled = |sites, device: &Device| {
        let mut chain = dmrg::Chain::new(sites, 16, device)?;
        Ok::<_, sateen::Error>((chain.settle()?.0, chain.digest()?))
    };
    for (sites, exact) in [(2, -0.75), (3, -1.0), (4, -0.75 - 0.75f64.sqrt()), (8, -3.374932598687897)] {
        let on_cpu = settled(sites, &Device::cpu()).unwrap();
        assert!((on_cpu.0 - exact).abs() < 1e-10, "{sites} sites: {}", on_cpu.0);
        for gpu in &Device::all()[1..] {
            assert_eq!(settled(sites, gpu).unwrap(), on_cpu);
        }
    }
}

/// The digest of each result of each decomposition, at a size that has several panels and is shared among threads.
fn digests<T: Field + Element>(source: &Tensor<T>, device: &Device) -> Result<Vec<u64>> {
    let a = &Tensor::from_slice(&source.to_vec()?, source.shape(), device)?;
    let (square, corner) = (a.expr().narrow(0, 0, a.shape()[1]), a.expr().narrow(0, 0, 33).narrow(1, 0, 33));
    let gram = a.expr().into_dyn().t().conj().matmul(a.expr().into_dyn());
    let ((_, l, u), (q, r)) = (linalg::lu(a), linalg::qr(a, Basis::Reduced));
    let ((w, v), (left, values, right)) = (linalg::eigh(&square), linalg::svd(a, Basis::Reduced));
    let of_type = [l, u, q, r, v, left, right, linalg::inv(&square), linalg::expm(&corner)].map(Expr::into_dyn);
    let others = [w.into_dyn(), values.into_dyn(), linalg::cholesky(gram), linalg::eig(&corner).1.into_dyn()];
    sateen::eval(Vec::from_iter(of_type.into_iter().chain(others)))?.iter().map(Tensor::digest).collect()
}

#[test]
fn no_device_instruction_set_or_number_of_threads_changes_a_bit() -> Result<()> {
    let (cpu, mut rng) = (Device::cpu(), Rng::new(1));
    let real = rng.normal::<f64>(0.0, 1.0, [230, 201], &cpu).eval()?;
    let parts = rng.normal::<f32>(0.0, 1.0, [120, 202], &cpu).to_vec()?;
    let complex =
        Tensor::from_vec(Vec::from_iter(parts.chunks(2).map(|it| Complex::new(it[0], it[1]))), [120, 101], &cpu)?;
    let expected = (digests(&real, &cpu)?, digests(&complex, &cpu)?);
    let others = Isa::present().into_iter().zip([3, 1, 5]).map(|(isa, threads)| Device::cpu_with(isa, threads));
    for device in others.chain(Device::all().into_iter().skip(1).map(Ok)) {
        let device = &device?;
        assert_eq!((digests(&real, device)?, digests(&complex, device)?), expected, "{device}");
    }
    Ok(())
}

#[test]
fn a_singular_matrix_is_an_error_that_names_it_and_leaves_the_destination() {
    on_every_device(|device| {
        let a = Tensor::<f32>::from_nested([[[2.0, 0.0], [1.0, 4.0]], [[1.0, 0.0], [3.0, 0.0]]], device)?;
        let mut x = Tensor::<f32>::ones([2, 2, 2], device)?;
        assert_refused(x.assign(linalg::inv(&a)), ErrorKind::LinAlg, "inv: matrix [1] of the batch is singular");
        assert_eq!(x.to_vec()?, [1.0; 8]);
        let b = Tensor::<f32>::from_nested([2.0, 9.0], device)?;
        assert_eq!(linalg::solve_triangular(&a, &b, Triangle::UnitLower).to_vec()?, [2.0, 7.0, 2.0, 3.0]);
        assert_eq!(linalg::det(&a).to_vec()?, [8.0, 0.0]);
        Ok(())
    })
}
