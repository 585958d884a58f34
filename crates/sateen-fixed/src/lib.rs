//! Tensors whose shape is in the type. They need neither `std` nor an allocator, and give the bits that `sateen`
//! gives on a CPU or a GPU.
//!
//! ```
//! use sateen_fixed::prelude::*;
//!
//! // A `static` or `const` tensor stays in flash.
//! static WEIGHTS: Matrix<f32, 3, 2> = Matrix::new([[1.0, 0.0], [0.5, -1.0], [0.0, 2.0]]);
//! static BIAS: Vector<f32, 2> = Vector::new([-2.0, 1.0]);
//!
//! let x = Vector::new([1.0, 2.0, 3.0]);
//! let y = (x.matmul(&WEIGHTS) + BIAS).maximum(0.0);
//! assert_eq!(y.to_array(), [0.0, 5.0]);
//! assert_eq!(WEIGHTS.t().sum(Axis::<1>).to_array(), [1.5, 1.0]);
//! ```
//!
//! A [`Tensor`] holds its elements inline; a [`TensorView`] or [`TensorViewMut`] borrows them, with any strides. Every method runs
//! at once and returns a tensor on the stack, unless it writes [in place](Tensor::in_place) or is one of the `assign` methods, such as [`assign_matmul`](Tensor::assign_matmul). Shapes that do not fit
//! are compile errors. An index that is only known at run time gives an [`Error`].
//!
//! ```compile_fail,E0277
//! # use sateen_fixed::prelude::*;
//! // cannot multiply the shapes `Shape1<2>` and `Shape2<3, 2>`
//! let y = Vector::<f32, 2>::ones().matmul(&Matrix::<f32, 3, 2>::ones());
//! ```
//!
//! A check that needs arithmetic on extents waits for `cargo build`; `cargo check` does not make it.
//!
//! ```compile_fail,E0080
//! # use sateen_fixed::prelude::*;
//! // reshape: the shapes must have the same number of elements
//! let y = Vector::<f32, 5>::ones().reshape::<Shape2<2, 3>>().map(|y| y.sum(..));
//! ```
//!
//! Later releases keep all that these pages show. The traits are sealed, and what the pages do not show, such as
//! `sateen-math`, which holds the formulas, may change.

#![no_std]
#![deny(unsafe_code)]
// Over a range, unlike over `enumerate`, the compiler sees that indices are in bounds, and so can vectorise.
#![allow(clippy::needless_range_loop)]

mod elementwise;
mod error;
mod join;
mod machine;
mod operand;
mod operators;
mod product;
mod random;
mod real_factors;
mod reducer;
mod reductions;
pub mod shape;
mod storage;
mod tensor;
mod tree;
mod views;
mod write;

pub use elementwise::InPlace;
pub use error::Error;
pub use join::{concat, stack};
pub use operand::Operand;
pub use random::Rng;
pub use sateen_math::{Bits, Complex, DType, Element, Float, Integer, Kind, Numeric, Ordered, Real, bf16, f16, scalar};
pub use shape::{Axis, Shape, Shape0, Shape1, Shape2, Shape3, Shape4, keepdims};
pub use storage::{Inline, Storage, StorageMut, Strided};
pub use tensor::{Matrix, Tensor, TensorView, TensorViewMut, Vector};
pub use views::Views;

/// What nearly every user needs.
pub mod prelude {
    pub use crate::{
        Axis, Matrix, Rng, Shape0, Shape1, Shape2, Shape3, Shape4, Tensor, TensorView, TensorViewMut, Vector, Views,
        keepdims,
    };
}

mod sealed {
    /// Keeps a public trait closed.
    pub trait Sealed {}
}
