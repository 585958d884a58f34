//! Tensors whose dtype is known only at run time.

use sateen_engine::{Array, Term, ensure};

use crate::storage::Storage;
use crate::{DType, Device, Element, Expr, Result, Tensor, TensorView};

/// Stands for an element type that is known only at run time.
#[derive(Clone, Copy, Debug)]
pub enum Dyn {}

/// A tensor that carries its dtype at run time. Its [operations](crate::DynOps) promote as NumPy 2's do: a number takes
/// the dtype of the tensors that it meets, unless it is of a higher kind.
///
/// ```
/// # use sateen::prelude::*;
/// let a = Tensor::<i8>::from_nested([1, 2], &Device::cpu())?.into_dyn();
/// let b = Tensor::<u8>::from_nested([200, 100], &Device::cpu())?.into_dyn();
/// let sum: DynTensor = (&a + &b + 1).eval()?;
/// assert_eq!(sum.dtype(), DType::I16);
/// assert_eq!(sum.into_typed::<i16>()?.to_vec()?, [202, 103]);
/// # Ok::<(), sateen::Error>(())
/// ```
pub type DynTensor = Tensor<Dyn>;

/// An expression that carries its dtype at run time.
pub type DynExpr<'a> = Expr<'a, Dyn>;

pub trait Sealed: Send + Sync + 'static {
    /// The dtype, if the type fixes it.
    const FIXED: Option<DType>;
}

/// An [`Element`], or [`Dyn`].
pub trait AnyElement: Sealed {}

impl<T: Sealed> AnyElement for T {}

impl<T: Element> Sealed for T {
    const FIXED: Option<DType> = Some(T::DTYPE);
}

impl Sealed for Dyn {
    const FIXED: Option<DType> = None;
}

impl DynTensor {
    /// Zeros of a dtype that is chosen at run time.
    pub fn zeros_of(dtype: DType, shape: impl AsRef<[usize]>, device: &Device) -> Result<DynTensor> {
        Array::zeros(shape.as_ref(), dtype, device).map(Tensor::wrap)
    }
}

impl<S: Storage> Tensor<Dyn, S> {
    /// The same tensor with its dtype in its type, which must be `T`. To convert the elements, use `cast`.
    pub fn into_typed<T: Element>(self) -> Result<Tensor<T, S>> {
        let (found, wanted) = (self.dtype(), T::DTYPE);
        ensure!(found == wanted, DType, "into_typed: the tensor holds {found}, not {wanted}; use `cast` to convert it");
        Ok(Tensor::wrap(self.array))
    }
}

impl<T: AnyElement, S: Storage> Tensor<T, S> {
    /// The same tensor with its dtype known at run time.
    pub fn into_dyn(self) -> Tensor<Dyn, S> {
        Tensor::wrap(self.array)
    }

    /// A view whose dtype is known at run time.
    pub fn as_dyn(&self) -> TensorView<'_, Dyn> {
        self.view().into_dyn()
    }
}

impl<'a, T: AnyElement> Expr<'a, T> {
    /// The same expression with its dtype known at run time.
    pub fn into_dyn(self) -> DynExpr<'a> {
        Expr::wrap(self.term)
    }

    /// The dtype, or the mistake that the expression carries.
    pub fn dtype(&self) -> Result<DType> {
        self.term().map(Term::dtype)
    }
}
