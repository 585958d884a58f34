//! Prepares a matrix product, and the elementwise work that is fused into it.
//!
//! The order is fixed: one chain of `fma` through each block of 1,024 terms, and a tree over the blocks.

pub mod rectangles;

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_plan::backend::ALIGNMENT;
use sateen_plan::task::Matmul;

use super::config::Config;
use super::kernel::{self, KernelProgram};
use crate::loops::product::{self, ChainsLoop};
use rectangles::Rectangles;

pub enum Method {
    Rectangles(Box<Rectangles>),
    Dots(Dots),
}

/// Products of two vectors, which have nothing to reuse. Threads take the blocks of terms apart, and their sums wait at
/// an `offset` in the workspace.
pub struct Dots {
    pub matmul: Matmul,
    pub function: ChainsLoop,
    pub threads: usize,
    pub offset: usize,
}

pub struct ProductProgram {
    pub method: Method,
    /// The epilogue, if it does not run on the product's tiles. The product then goes to the start of the workspace.
    pub then: Option<KernelProgram>,
    pub workspace: usize,
}

impl ProductProgram {
    pub fn new(matmul: &Matmul, config: Config) -> ProductProgram {
        let Matmul { dtype, m, n, k, ref left, ref right, .. } = *matmul;
        let result = (matmul.results() * matmul.result.size()).next_multiple_of(ALIGNMENT);
        let then = || matmul.epilogue_kernel().map(|epilogue| kernel::prepare(&epilogue, config));
        if (m, n) == (1, 1) && dtype == dtype.compute() && !left.conjugate && !right.conjugate {
            let (function, threads) =
                (product::chains(dtype, config.isa), config.threads_for(matmul.results().saturating_mul(k)));
            let dots = Dots { matmul: matmul.clone(), function, threads, offset: result };
            let workspace = result + matmul.results() * k.div_ceil(PRODUCT_BLOCK) * dtype.size();
            return ProductProgram { method: Method::Dots(dots), then: then(), workspace };
        }
        let rectangles = Box::new(Rectangles::new(matmul, config));
        let then = if rectangles.epilogue.is_some() { None } else { then() };
        ProductProgram { method: Method::Rectangles(rectangles), workspace: then.as_ref().map_or(0, |_| result), then }
    }

    pub fn strategy(&self) -> String {
        match &self.method {
            Method::Rectangles(rectangles) => rectangles.strategy(),
            Method::Dots(dots) => format!("blocks of terms side by side, threads: {}", dots.threads),
        }
    }
}
