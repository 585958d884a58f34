//! The array's operators.

use pyo3::basic::CompareOp;
use pyo3::prelude::*;
use sateen_math::Op;

use super::PyArray;
use crate::Object;
use crate::error::{Result, require};
use crate::functions::elementwise::{computed, in_place, operator};
use crate::functions::product;

#[pymethods]
impl PyArray {
    /// Makes NumPy's arrays and scalars leave a mixed operation to this class.
    #[classattr]
    fn __array_priority__() -> f64 {
        100.0
    }

    fn __neg__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyArray>> {
        computed(Op::Negative, &[this])
    }

    fn __pos__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyArray>> {
        computed(Op::Positive, &[this])
    }

    fn __abs__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyArray>> {
        computed(Op::Abs, &[this])
    }

    fn __invert__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyArray>> {
        computed(Op::BitwiseInvert, &[this])
    }

    fn __pow__<'py>(this: &Bound<'py, Self>, other: &Object<'py>, modulus: &Object<'py>) -> Result<Object<'py>> {
        require!(modulus.is_none(), DType, "pow: takes no modulus");
        operator(Op::Pow, this, other)
    }

    fn __rpow__<'py>(this: &Bound<'py, Self>, other: &Object<'py>, modulus: &Object<'py>) -> Result<Object<'py>> {
        require!(modulus.is_none(), DType, "pow: takes no modulus");
        operator(Op::Pow, other, this)
    }

    fn __divmod__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<(Object<'py>, Object<'py>)> {
        Ok((this.floor_div(other)?, this.rem(other)?))
    }

    fn __rdivmod__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<(Object<'py>, Object<'py>)> {
        Ok((other.floor_div(this)?, other.rem(this)?))
    }

    fn __matmul__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        product::operator(this, other, None)
    }

    fn __rmatmul__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        product::operator(other, this, None)
    }

    fn __imatmul__(this: &Bound<'_, Self>, other: &Object<'_>) -> Result<()> {
        product::operator(this, other, Some(this)).map(drop)
    }

    fn __richcmp__<'py>(this: &Bound<'py, Self>, other: &Object<'py>, comparison: CompareOp) -> Result<Object<'py>> {
        let op = match comparison {
            CompareOp::Lt => Op::Less,
            CompareOp::Le => Op::LessEqual,
            CompareOp::Eq => Op::Equal,
            CompareOp::Ne => Op::NotEqual,
            CompareOp::Gt => Op::Greater,
            CompareOp::Ge => Op::GreaterEqual,
        };
        operator(op, this, other)
    }

    fn __add__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::Add, this, other)
    }
    fn __radd__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::Add, other, this)
    }

    fn __sub__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::Subtract, this, other)
    }
    fn __rsub__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::Subtract, other, this)
    }

    fn __mul__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::Multiply, this, other)
    }
    fn __rmul__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::Multiply, other, this)
    }

    fn __truediv__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::Divide, this, other)
    }
    fn __rtruediv__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::Divide, other, this)
    }

    fn __floordiv__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::FloorDivide, this, other)
    }
    fn __rfloordiv__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::FloorDivide, other, this)
    }

    fn __mod__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::Remainder, this, other)
    }
    fn __rmod__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::Remainder, other, this)
    }

    fn __and__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::BitwiseAnd, this, other)
    }
    fn __rand__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::BitwiseAnd, other, this)
    }

    fn __or__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::BitwiseOr, this, other)
    }
    fn __ror__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::BitwiseOr, other, this)
    }

    fn __xor__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::BitwiseXor, this, other)
    }
    fn __rxor__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::BitwiseXor, other, this)
    }

    fn __lshift__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::BitwiseLeftShift, this, other)
    }
    fn __rlshift__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::BitwiseLeftShift, other, this)
    }

    fn __rshift__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::BitwiseRightShift, this, other)
    }
    fn __rrshift__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Object<'py>> {
        operator(Op::BitwiseRightShift, other, this)
    }
}

/// PyO3's in-place operators can only give the array itself, so these are plain methods that [`register`] renames.
macro_rules! in_place_operators {
    ($($name:ident $op:ident,)*) => {
        #[pymethods]
        impl PyArray {$(
            #[pyo3(signature = (other, /))]
            fn $name<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Result<Bound<'py, PyArray>> {
                in_place(Op::$op, this, other)
            }
        )*}

        pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
            let class = module.py().get_type::<PyArray>();
            [$(stringify!($name)),*].into_iter().try_for_each(|name| {
                class.setattr(format!("__{name}__"), class.getattr(name)?)?;
                class.delattr(name)
            })
        }
    };
}

in_place_operators! {
    ipow Pow,
    iadd Add,
    isub Subtract,
    imul Multiply,
    itruediv Divide,
    ifloordiv FloorDivide,
    imod Remainder,
    iand BitwiseAnd,
    ior BitwiseOr,
    ixor BitwiseXor,
    ilshift BitwiseLeftShift,
    irshift BitwiseRightShift,
}
