//! The ground state of an open spin-½ Heisenberg chain with J = 1 by two-site DMRG, with the same bits on every device.
//!
//! `cargo run --release --example dmrg -- [--sites N] [--bond B] [--device D]`
//!
//! The state is a product of tensors `[left bond, spin, right bond]`. A sweep visits each pair of neighbours, finds their
//! best joint tensor by Lanczos's method, and splits it again by a truncated SVD.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use sateen::linalg::{self, Basis};
use sateen::prelude::*;
use sateen::{Result, concat, einsum, stack};

/// The most Lanczos vectors for one pair, and the residual at which fewer will do.
const MAX_VECTORS: usize = 12;
const RESIDUAL: f64 = 1e-7;
/// The most sweeps there and back, and the change of the energy at which fewer will do.
const MAX_SWEEPS: usize = 20;
const CHANGE: f64 = 1e-10;

/// Finds the ground state of a Heisenberg chain.
#[derive(Parser)]
pub struct Options {
    /// The number of spins
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(2..))]
    sites: u16,
    /// The most singular values that are kept at a bond
    #[arg(long, value_name = "B", default_value_t = 128, value_parser = clap::value_parser!(u16).range(1..))]
    bond: u16,
    /// cpu, cuda or cuda:N [default: every device present]
    #[arg(long, value_name = "D")]
    device: Option<String>,
}

/// One site's factor of the Hamiltonian, `[left, right, spin out, spin in]`. From channel 0 a term starts with S⁺, S⁻ or Sᶻ,
/// and the next site ends it in channel 4.
fn site_operator(device: &Device) -> Result<Tensor<f64>> {
    let (none, one) = ([[0.0; 2]; 2], [[1.0, 0.0], [0.0, 1.0]]);
    let (raise, lower, z) = ([[0.0, 1.0], [0.0, 0.0]], [[0.0, 0.0], [1.0, 0.0]], [[0.5, 0.0], [0.0, -0.5]]);
    let half = |operator: [[f64; 2]; 2]| operator.map(|row| row.map(|x| x / 2.0));
    let ending = |operator| [none, none, none, none, operator];
    Tensor::from_nested(
        [[one, raise, lower, z, none], ending(half(lower)), ending(half(raise)), ending(z), ending(one)],
        device,
    )
}

/// The least eigenvalue of `apply` in the Krylov space of the vector `start`, and its unit eigenvector.
fn lanczos(start: Expr<'_, f64>, apply: impl Fn(&Tensor<f64>) -> Result<Tensor<f64>>) -> Result<(f64, Tensor<f64>)> {
    let mut vector = (&start / start.norm(..)).eval()?;
    let (mut basis, mut tridiagonal) = (vector.expand_dims(0)?.copy()?, [[0.0; MAX_VECTORS]; MAX_VECTORS]);
    for count in 1.. {
        // Each new vector is made orthogonal to all the earlier ones.
        let image = apply(&vector)?;
        let overlaps = (&basis).matmul(&image);
        let rest = &image - overlaps.clone().matmul(&basis);
        let (length, overlaps, rest) = sateen::eval((rest.clone().norm(..), overlaps, rest))?;
        let length = length.item()?;
        tridiagonal[count - 1][count - 1] = overlaps.to_vec()?[count - 1];

        let small = Tensor::from_fn([count, count], |at| tridiagonal[at[0]][at[1]], &Device::cpu())?;
        let (values, vectors) = sateen::eval(linalg::eigh(&small))?;
        let weights = vectors.narrow(1, 0, 1)?.to_vec()?;
        if count == MAX_VECTORS || length * weights[count - 1].abs() < RESIDUAL {
            let weights = Tensor::from_slice(&weights, [count], basis.device())?;
            return Ok((values.to_vec()?[0], (&weights).matmul(&basis).eval()?));
        }
        tridiagonal[count][count - 1] = length;
        vector = (&rest / length).eval()?;
        basis = concat([basis.expr(), vector.expr().expand_dims(0)], 0).eval()?;
    }
    unreachable!("the last vector returns")
}

/// The state, and the Hamiltonian as each pair of sites sees it.
pub struct Chain {
    operator: Tensor<f64>,
    /// The tensors before the pair that is being improved are isometries from the left, and those after it from the right.
    sites: Vec<Tensor<f64>>,
    /// For each bond, the Hamiltonian between two copies of all the sites on its side away from that pair:
    /// `[bond out, channel, bond in]`.
    environments: Vec<Tensor<f64>>,
    bond: usize,
}

impl Chain {
    /// Starts from spins that point up and down in turn.
    pub fn new(count: usize, bond: usize, device: &Device) -> Result<Chain> {
        let unit = |length: usize, one: usize| Tensor::from_fn([1, length, 1], |at| f64::from(at[1] == one), device);
        let sites = (0..count).map(|site| unit(2, site % 2)).collect::<Result<_>>()?;
        let environments = (0..=count).map(|bond| unit(5, if bond == 0 { 0 } else { 4 })).collect::<Result<_>>()?;
        let mut chain = Chain { operator: site_operator(device)?, sites, environments, bond };
        (2..count).rev().try_for_each(|site| chain.absorb(site, false))?;
        Ok(chain)
    }

    /// Adds a site to the environment on its left if the sweep goes `rightwards`, and else to that on its right.
    fn absorb(&mut self, site: usize, rightwards: bool) -> Result<()> {
        let (subscripts, from, to) = if rightwards {
            ("xva,asb,vwts,xty->ywb", site, site + 1)
        } else {
            ("ywb,asb,vwts,xty->xva", site + 1, site)
        };
        let tensor = &self.sites[site];
        self.environments[to] =
            einsum(subscripts, [&self.environments[from], tensor, &self.operator, tensor]).eval()?;
        Ok(())
    }

    /// Improves the pair that starts at `site`, and gives the energy.
    fn improve(&mut self, site: usize, rightwards: bool) -> Result<f64> {
        let (left, right, operator) = (&self.environments[site], &self.environments[site + 2], &self.operator);
        let (before, after) = (left.shape()[0], right.shape()[0]);
        let both = einsum("uvps,vwqt->uwpqst", [operator, operator]).eval()?;
        let apply = |pair: &Tensor<f64>| {
            let operands = [left.expr(), pair.expr().reshape([before, 2, 2, after]), both.expr(), right.expr()];
            einsum("xua,astb,uwpqst,ywb->xpqy", operands).flatten().eval()
        };
        let (energy, pair) = lanczos(einsum("asm,mtb->astb", &self.sites[site..site + 2]).flatten(), apply)?;

        let (u, values, vh) = sateen::eval(linalg::svd(pair.expr().reshape([2 * before, 2 * after]), Basis::Reduced))?;
        let kept = self.bond.min(values.shape()[0]);
        let (u, values, vh) =
            (u.expr().narrow(1, 0, kept), values.expr().narrow(0, 0, kept), vh.expr().narrow(0, 0, kept));
        let values = &values / values.clone().norm(..);
        let (u, vh) = if rightwards { (u, vh * values.expand_dims(1)) } else { (u * values, vh) };
        (self.sites[site], self.sites[site + 1]) =
            sateen::eval((u.reshape([before, 2, kept]), vh.reshape([kept, 2, after])))?;
        self.absorb(if rightwards { site } else { site + 1 }, rightwards)?;
        Ok(energy)
    }

    /// Sweeps until the energy settles. Gives that, and the number of sweeps.
    pub fn settle(&mut self) -> Result<(f64, usize)> {
        let (last, mut energy) = (self.sites.len() - 2, f64::INFINITY);
        for sweep in 1..=MAX_SWEEPS {
            let earlier = energy;
            for (site, rightwards) in
                (0..last).map(|site| (site, true)).chain((0..=last).rev().map(|site| (site, false)))
            {
                energy = self.improve(site, rightwards)?;
            }
            if (earlier - energy).abs() < CHANGE {
                return Ok((energy, sweep));
            }
        }
        Ok((energy, MAX_SWEEPS))
    }

    /// A digest of every bit of the state.
    pub fn digest(&self) -> Result<u64> {
        let digests =
            self.sites.iter().map(|site| Tensor::scalar(site.digest()?, &Device::cpu())).collect::<Result<Vec<_>>>()?;
        stack(&digests, 0).eval()?.digest()
    }
}

fn run(options: &Options, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let devices = options.device.as_ref().map_or(Ok(Device::all()), |name| name.parse().map(|device| vec![device]))?;
    for device in devices {
        let start = Instant::now();
        let mut chain = Chain::new(options.sites.into(), options.bond.into(), &device)?;
        let (energy, sweeps) = chain.settle()?;
        writeln!(out, "{sweeps} sweeps on {device} in {:.2} s", start.elapsed().as_secs_f64())?;
        writeln!(out, "energy {energy:.12}\ndigest {:016x}", chain.digest()?)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let result = run(&Options::parse(), &mut io::stdout());
    result.inspect_err(|error| eprintln!("dmrg: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
