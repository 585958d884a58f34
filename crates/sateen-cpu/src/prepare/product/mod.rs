//! Prepares a matrix product, and the elementwise work that is fused into it.
//!
//! The order is fixed: one chain of `fma` through each block of 1,024 terms, and a tree over the blocks.

pub mod rectangles;
mod split;

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_plan::task::Matmul;

use super::arena::Arena;
use super::config::Config;
use super::kernel::{self, KernelProgram};
use crate::loops::product::dots::DotLoop;
use rectangles::Rectangles;
use split::Split;

pub enum Method {
    Rectangles(Box<Rectangles>),
    Dots(Box<Dots>),
}

/// Products of two vectors, each of one block of terms.
pub struct Dots {
    pub matmul: Matmul,
    pub function: DotLoop,
    pub threads: usize,
}

pub struct ProductProgram {
    /// The products to run. If the terms are split, each has an offset in the workspace for its results.
    pub methods: Vec<(Method, usize)>,
    /// The kernel that adds those up, with the offset of the first.
    pub sum: Option<(KernelProgram, usize)>,
    /// The epilogue, if it does not run on the product's tiles, with the offset in the workspace of the product.
    pub then: Option<(KernelProgram, usize)>,
    pub workspace: usize,
}

fn is_dots(matmul: &Matmul) -> bool {
    let is_plain = matmul.dtype == matmul.dtype.compute() && !matmul.left.conjugate && !matmul.right.conjugate;
    (matmul.m, matmul.n) == (1, 1) && is_plain
}

impl Method {
    fn new(matmul: &Matmul, config: Config) -> Method {
        if !is_dots(matmul) {
            return Method::Rectangles(Box::new(Rectangles::new(matmul, config)));
        }
        let threads = config.threads_for(matmul.results().saturating_mul(matmul.k));
        Method::Dots(Box::new(Dots {
            matmul: matmul.clone(),
            function: DotLoop::new(
                matmul.dtype,
                [matmul.results(), matmul.k],
                [matmul.left.column, matmul.right.row],
                config.isa,
            ),
            threads,
        }))
    }
}

impl ProductProgram {
    pub fn new(matmul: &Matmul, config: Config) -> ProductProgram {
        let terms = if is_dots(matmul) { PRODUCT_BLOCK } else { split::terms_for_threads(matmul, config) };
        let (mut arena, mut methods, mut sum) = (Arena { bytes: 0 }, Vec::new(), None);
        if terms < matmul.k {
            let Split { products, sum: kernel } = Split::new(matmul, terms);
            let (program, size) = (kernel::prepare(&kernel, config), matmul.dtype.compute().size());
            arena.bytes = program.workspace();
            let mut offset = arena.reserve(products.iter().map(Matmul::results).sum::<usize>() * size);
            sum = Some((program, offset));
            for product in &products {
                methods.push((Method::new(product, config), offset));
                offset += product.results() * size;
            }
        } else {
            methods.push((Method::new(matmul, config), 0));
        }
        let is_fused = matches!(&methods[0].0, Method::Rectangles(rectangles) if rectangles.epilogue.is_some());
        let then = matmul.epilogue_kernel().filter(|_| !is_fused).map(|epilogue| {
            (kernel::prepare(&epilogue, config), arena.reserve(matmul.results() * matmul.result.size()))
        });
        ProductProgram { methods, sum, then, workspace: arena.bytes }
    }

    pub fn strategy(&self) -> String {
        let split = if self.sum.is_some() { "terms split, " } else { "" };
        match &self.methods[0].0 {
            Method::Rectangles(rectangles) => format!("{split}{}", rectangles.strategy()),
            Method::Dots(dots) => format!("{split}chains side by side, threads: {}", dots.threads),
        }
    }
}
