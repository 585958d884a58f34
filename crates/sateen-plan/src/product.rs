//! Matrix products as tasks, with the elementwise work that is fused into them.
//!
//! Each element is one `fma` chain from +0 through each block of `sateen_math::reduce::PRODUCT_BLOCK` terms, with the
//! left operand's element first. The blocks are summed as a reduction is.

use std::sync::Arc;

use sateen_math::DType;

use crate::fusion::merge_axes;
use crate::kernel::{Access, Axis, Body, Kernel};

/// Products of `m × k` and `k × n` matrices, whose result has the shape `[batch…, m, n]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matmul {
    /// The operands' dtype: any but `bool`.
    pub dtype: DType,
    /// The result's dtype: `dtype` or `dtype.compute()`. Products accumulate in the latter, and round once.
    pub result: DType,
    /// Whether the result must have the one order. Only `f16` and `bf16` may go without, for a GPU's tensor cores.
    pub exact: bool,
    /// The batch extents.
    pub batch: Vec<usize>,
    /// The rows of the result.
    pub m: usize,
    /// The columns of the result.
    pub n: usize,
    /// The terms of each element.
    pub k: usize,
    /// The left operand.
    pub left: Factor,
    /// The right operand.
    pub right: Factor,
    /// What is done with each element of an exact result, in place of storing it.
    pub epilogue: Option<Epilogue>,
}

/// An operand of a [`Matmul`]. Strides are in elements, and may be zero or negative.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Factor {
    /// The position of the first element from the pointer.
    pub offset: isize,
    /// One stride for each batch axis.
    pub batch: Vec<isize>,
    /// The stride from one row to the next.
    pub row: isize,
    /// The stride from one column to the next.
    pub column: isize,
    /// Whether each element is conjugated as it is read.
    pub conjugate: bool,
}

/// Elementwise work on the result of a [`Matmul`], such as `tanh(product + bias)`. A back end may assume that:
///
/// - every instruction and store is of level 0, and there is no reduction or gather;
/// - the body names the task's pointers from 2 on, and the task's scalars. A load through [`Epilogue::PRODUCT`] stands
///   for the element of the result, rounded to [`Matmul::result`]. If the result is kept too, that is one of the stores;
/// - from one column to the next, a store has the stride 1, and a load 0 or 1;
/// - no store overlaps an operand of the product. It overlaps a load only if both have the same address and strides.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Epilogue {
    /// What is computed.
    pub body: Arc<Body>,
    /// The accesses that the body names, with a stride for each batch axis, the rows and the columns. The stride of an
    /// extent of 1 means nothing.
    pub accesses: Vec<Access>,
}

impl Epilogue {
    /// The number of the pointer, and of the access, through which the body reads the result as if it lay dense.
    pub const PRODUCT: usize = 0;
}

impl Matmul {
    /// The extents of the result.
    pub fn shape(&self) -> Vec<usize> {
        [&self.batch[..], &[self.m, self.n]].concat()
    }

    /// The number of elements of the result.
    pub fn results(&self) -> usize {
        self.batch.iter().product::<usize>() * self.m * self.n
    }

    /// The epilogue as a kernel of its own, which reads the whole result from [`Epilogue::PRODUCT`].
    pub fn epilogue_kernel(&self) -> Option<Kernel> {
        let (Epilogue { body, accesses }, shape) = (self.epilogue.as_ref()?, self.shape());
        let looped = || (0..shape.len()).filter(|&axis| shape[axis] > 1);
        let access =
            |access: &Access| Access { strides: looped().map(|axis| access.strides[axis]).collect(), ..*access };
        let axes = looped().map(|axis| Axis { extent: shape[axis], level: 0 }).collect();
        let mut kernel = Kernel::new(body.clone(), axes, accesses.iter().map(access).collect());
        merge_axes(&mut kernel);
        Some(kernel)
    }

    /// Turns one matrix times a batch of columns, as in `vmap(lambda x: w @ x)`, into a batch of rows times its transpose,
    /// which [folds](Matmul::fold_batch). Tells whether it has exchanged the factors. A complex `fma` would round otherwise.
    pub(crate) fn turn_columns(&mut self) -> bool {
        let inner = self.batch.iter().rposition(|&extent| extent > 1);
        let is_shared = inner.is_some_and(|axis| self.left.batch[axis] == 0 && self.right.batch[axis] != 0);
        let turns = is_shared && self.n == 1 && !self.dtype.is_complex();
        if turns {
            (self.m, self.n) = (1, self.m);
            std::mem::swap(&mut self.left, &mut self.right);
            for factor in [&mut self.left, &mut self.right] {
                (factor.row, factor.column) = (factor.column, factor.row);
            }
        }
        turns
    }

    /// Joins to the rows the inner batch axes along which the right operand repeats and the left one's rows run on.
    /// One tall product reads the right operand once, and each element keeps its order.
    pub(crate) fn fold_batch(mut self) -> Matmul {
        while let (Some(&extent), Some(&left), Some(&right)) =
            (self.batch.last(), self.left.batch.last(), self.right.batch.last())
        {
            if extent != 1 {
                let row = if self.m == 1 { left } else { self.left.row };
                if right != 0 || row.checked_mul(self.m as isize) != Some(left) {
                    break;
                }
                (self.m, self.left.row) = (self.m * extent, row);
            }
            self.batch.pop();
            self.left.batch.pop();
            self.right.batch.pop();
        }
        self
    }
}
