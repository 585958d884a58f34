//! The entries of an index in which tensors of positions and masks stand among the slices.

use std::marker::PhantomData;

use crate::storage::Writable;
use crate::{AnyElement, Expr, Operand, Result, Slice, Tensor, TensorView};

/// Lists the entries of an [`index`](crate::Ops::index): those of [`s!`](crate::s), and tensors of integers or `bool`.
///
/// | NumPy | Sateen |
/// |---|---|
/// | `x[mask]`, `x[rows, columns]` | `x.index([&mask])`, `x.index([&rows, &columns])` |
/// | `x[::2, columns]` | `x.index(keys![..;2, &columns])` |
/// | `x[0, ..., y > 0]` | `x.index(keys![0, Slice::ELLIPSIS, y.greater(0)])` |
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<i32>::arange(0, 12, 1, &Device::cpu())?.into_shape([3, 4])?;
/// let columns = Tensor::<i64>::from_nested([-1, 0], &Device::cpu())?;
/// assert_eq!(x.index(keys![..;2, &columns]).to_vec()?, [3, 0, 11, 8]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[macro_export]
macro_rules! keys {
    (@entry $entry:expr) => { $crate::Key::from($entry) };
    (@entry $entry:expr; $step:expr) => { $crate::Key::from($crate::Slice::stepped($entry, $step)) };
    ($($entry:expr $(; $step:expr)?),* $(,)?) => {{
        #[allow(clippy::reversed_empty_ranges)]
        let entries: [$crate::Key<'_>; _] = [$($crate::keys!(@entry $entry $(; $step)?)),*];
        entries
    }};
}

/// One entry of [`keys!`]: a [`Slice`], integer positions on one axis, or a `bool` mask over as many axes as it has.
#[derive(Clone, Debug)]
pub struct Key<'a> {
    key: Result<sateen_engine::Key>,
    borrow: PhantomData<&'a ()>,
}

impl<'a> Key<'a> {
    pub(crate) fn list(keys: impl IntoIterator<Item: Into<Key<'a>>>) -> Result<Vec<sateen_engine::Key>> {
        keys.into_iter().map(|key| key.into().key).collect()
    }
}

impl<E: Into<Slice>> From<E> for Key<'_> {
    fn from(entry: E) -> Self {
        Key { key: Ok(sateen_engine::Key::Basic(entry.into().index())), borrow: PhantomData }
    }
}

macro_rules! tensor_keys {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<'a, T: AnyElement, $($generics)*> From<$type> for Key<'a> {
            fn from(tensor: $type) -> Self {
                Key { key: Operand::<'a, T>::into_expr(tensor).term.map(sateen_engine::Key::Array), borrow: PhantomData }
            }
        }
    )*};
}

tensor_keys! {
    [] Tensor<T>;
    [S: Writable] &'a Tensor<T, S>;
    [] TensorView<'a, T>;
    [] &TensorView<'a, T>;
    [] Expr<'a, T>;
    [] &Expr<'a, T>;
}
