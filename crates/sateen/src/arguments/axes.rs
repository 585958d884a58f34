//! The axes of a reduction.

use std::ops::RangeFull;

use sateen_engine::Over;

use super::{Indices, List};

pub struct Chosen {
    axes: Option<List>,
    keepdims: bool,
}

impl Chosen {
    pub(crate) fn over(&self) -> Over<'_> {
        Over { axes: self.axes.as_deref(), keepdims: self.keepdims }
    }
}

pub trait Sealed {
    fn chosen(&self) -> Chosen;
}

/// Some axes: one (`0`, or `-1` for the last), several (`[0, 2]`) or all (`..`). See also [`keepdims`].
pub trait Axes: Sealed {}

impl<A: Sealed> Axes for A {}

impl<I: Indices> Sealed for I {
    fn chosen(&self) -> Chosen {
        Chosen { axes: Some(self.list()), keepdims: false }
    }
}

impl Sealed for RangeFull {
    fn chosen(&self) -> Chosen {
        Chosen { axes: None, keepdims: false }
    }
}

/// Axes that stay in a reduction's result: see [`keepdims`].
#[derive(Clone, Copy, Debug)]
pub struct KeepDims<A>(A);

/// Keeps the reduced axes with extent 1, so that the result broadcasts against its source.
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<f32>::ones([2, 3], &Device::cpu())?;
/// assert_eq!(x.sum(-1).shape()?, [2]);
/// assert_eq!(x.sum(keepdims(-1)).shape()?, [2, 1]);
/// # Ok::<(), sateen::Error>(())
/// ```
pub fn keepdims<A: Axes>(axes: A) -> KeepDims<A> {
    KeepDims(axes)
}

impl<A: Axes> Sealed for KeepDims<A> {
    fn chosen(&self) -> Chosen {
        Chosen { keepdims: true, ..self.0.chosen() }
    }
}
