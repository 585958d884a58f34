//! Strided n-dimensional tensors. An expression runs fused, in one pass over memory, and gives the same bits on CPU
//! vector units and on a CUDA GPU.
//!
//! ```
//! use sateen::prelude::*;
//!
//! let device = Device::best();
//! let x = Tensor::<f32>::from_nested([[1.0, 2.0, 3.0], [4.0, 6.0, 8.0]], &device)?;
//!
//! // Operators and methods build an expression. Nothing runs until `eval`, which makes this one kernel.
//! let e = (&x - x.max(keepdims(-1))).exp();
//! let softmax = (&e / e.sum(keepdims(-1))).eval()?;
//!
//! assert_eq!(softmax.argmax(-1).to_vec()?, [2, 2]);
//! # Ok::<(), sateen::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Make, view, read and write elements | [`Tensor`], [`TensorView`], [`TensorViewMut`], [`s!`] |
//! | Loop over elements or rows, and compare | [`Tensor::elements`], [`Tensor::rows`], `==`, [`Tensor::allclose`] |
//! | Index by masks and tensors of positions | [`Ops::index`], [`Tensor::assign_at`], [`keys!`] |
//! | Sort, and sum by index | [`Tensor::sorted`], [`Ops::top_k`], [`Ops::segment_sum`], [`Tensor::add_at`] |
//! | Compute | [`Ops`] and the operators, which build an [`Expr`] |
//! | Take Fourier transforms | [`fft`] |
//! | Solve equations, and decompose matrices | [`linalg`] |
//! | Get several results from one pass | [`eval`], [`assign`], [`update`] |
//! | Run a loop with no host code between its steps | [`scan`] |
//! | Differentiate, and map over rows | [`grad`], [`value_and_grad`], [`jvp`], [`vjp`], [`jacobian`], [`hessian`], [`checkpoint`], [`custom_vjp`], [`vmap`] |
//! | Choose the dtype at run time | [`DynTensor`], [`DynOps`] |
//! | Choose a GPU or a stream; count or record work | [`Device`], [`Stats`], [`Recording`] |
//! | Read and write files | [`Tensor::load`], [`Tensor::save`], [`load_named`], [`save_named`] |
//! | Draw random numbers | [`Rng`] |
//! | Take a function or a result to a microcontroller | [`export`], [`export_step`], [`fixed`], [`Tensor::to_fixed`] |
//!
//! The default features are `cuda`, for GPUs; `archives`, for `.npz` and `.safetensors`; `export`; `linalg`;
//! `transforms`, for gradients, `vmap` and `scan`; and `tuned`, for AVX-512 and other loops that only add speed. Without
//! them the crate also builds for WebAssembly. The optional feature `ndarray` gives views to and from that crate with no
//! copy, and `serde` serialises tensors and generators.
//!
//! Later releases keep all that these pages show. The traits are sealed, and what the pages do not show, such as the
//! crates under this one, may change.

#![deny(unsafe_code)]

mod arguments;
mod dynamic;
#[cfg(feature = "export")]
mod export;
mod expr;
pub mod fft;
mod files;
#[cfg(feature = "linalg")]
pub mod linalg;
mod ops;
mod random;
mod reduce;
#[cfg(feature = "transforms")]
mod scan;
#[cfg(feature = "serde")]
mod serde;
mod tensor;
mod together;
#[cfg(feature = "transforms")]
mod transforms;

pub use arguments::{Axes, Indices, KeepDims, Key, Position, Slice, SliceRange, keepdims};
pub use dynamic::{AnyElement, Dyn, DynExpr, DynTensor};
pub use expr::{Expr, Indexing, Operand, concat, einsum, meshgrid, stack};
pub use files::{load_chosen, load_named, save_compressed, save_named};
pub use ops::{DynOps, Ops};
pub use random::Rng;
pub use reduce::{State, reduce};
pub use sateen_engine::{Device, Error, ErrorKind, IndexMode, MAX_RANK, Order, Recording, Result, Side, Stats};
pub use sateen_engine::{Interpolation, Overlap, Padding};
pub use sateen_fixed as fixed;
pub use sateen_math::{Bits, Complex, DType, Element, Float, Integer, Kind, Numeric, Ordered, Real, bf16, f16, scalar};
#[cfg(feature = "transforms")]
pub use scan::{Steps, reversed, scan};
pub use tensor::{Elements, ElementsMut, Nested, Tensor, TensorView, TensorViewMut, UniqueAll, storage};
pub use together::{Destinations, Nest, Sources, Values, assign, eval, explain, update};
#[cfg(feature = "transforms")]
pub use transforms::{Pullback, checkpoint, custom_vjp, grad, hessian, jacobian, jvp, value_and_grad, vjp, vmap};
#[cfg(feature = "export")]
pub use {
    export::{export, export_step},
    sateen_engine::Language,
};

/// The names that most programs need. It exports no `Result`.
pub mod prelude {
    #[doc(no_inline)]
    pub use crate::{Complex, DType, Element, Float, Numeric, Real, bf16, f16};
    #[doc(no_inline)]
    pub use crate::{Device, DynOps, DynTensor, Expr, IndexMode, Ops, Rng, Tensor, TensorView, TensorViewMut};
    #[doc(no_inline)]
    pub use crate::{Slice, keepdims, keys, s};
}
