//! Checks every function on every dtype against the committed file of digests, and the matrix product.

#![no_std]
#![no_main]

use cortex_m_semihosting::hprintln;
use firmware::board;
use sateen_fixed::prelude::*;
use sateen_fixed::scalar::fma;
use sateen_math::digests::{Case, mismatches};

#[cortex_m_rt::entry]
fn main() -> ! {
    let wrong = mismatches().inspect(|case| hprintln!("{} has other bits here", case)).count();
    hprintln!("{} of {} digests differ", wrong, Case::all().count());
    let products = [
        exact::<2, 5, 9>(),
        exact::<1, 3, 10>(),
        exact::<3, 1, 3>(),
        exact::<1, 64, 4>(),
        exact::<2, 7, 21>(),
        exact::<1, 2, 6>(),
        exact::<1, 9, 7>(),
    ];
    hprintln!("products are exact: {:?}", products);
    board::exit(wrong == 0 && !products.contains(&false))
}

/// Whether a product, which is a loop in assembly here, is one `fma` after another.
fn exact<const M: usize, const K: usize, const N: usize>() -> bool {
    let mut rng = Rng::new(0);
    let (a, b): (Matrix<f32, M, K>, Matrix<f32, K, N>) = (rng.normal(0.0, 1.0), rng.normal(0.0, 1.0));
    a.matmul(&b) == Matrix::from_fn(|[i, j]: [usize; 2]| (0..K).fold(0.0, |sum, k| fma(a[[i, k]], b[[k, j]], sum)))
}
