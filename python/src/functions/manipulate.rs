//! Views, joins and other rearrangements.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use sateen_engine::{Array, Index, Shape, Term, Views, error};
use sateen_plan::shape;

use super::along_or_flat;
use crate::argument::{Int, Ints, axes, items};
use crate::array::PyArray;
use crate::error::{Result, require, require_room};
use crate::operand::{self, AnyArray};
use crate::{Object, export, host, numpy, run};

pub fn reshaped(py: Python<'_>, array: &Array, shape: &[isize], copy: Option<bool>) -> Result<PyArray> {
    if let Some(view) = array.reshape_view(shape)?.filter(|_| copy != Some(true)) {
        return Ok(view.into());
    }
    let (from, strides) = (array.shape(), array.layout().strides());
    require!(
        copy != Some(false),
        Value,
        "reshape: shape {from:?} with strides {strides:?} needs a copy to be {shape:?}"
    );
    Ok(run::eval(py, &array.term().reshape(shape)?, 0)?.rebound_if(false))
}

/// As [`reshaped`], in one of NumPy's orders.
#[inline]
pub fn reshaped_in(py: Python<'_>, array: &Array, shape: &[isize], order: &str, copy: Option<bool>) -> Result<PyArray> {
    if order == "C" {
        return reshaped(py, array, shape, copy);
    }
    require!(order == "F", DType, "reshape: the order is \"C\" or \"F\", not {order:?}");
    shape::resolve(array.shape(), shape)?;
    let reversed: Vec<isize> = shape.iter().rev().copied().collect();
    Ok(reshaped(py, &array.transpose()?, &reversed, copy)?.array()?.transpose()?.into())
}

/// The elements in row-major order under another shape: a view if the strides allow. `copy` demands or forbids a copy.
#[pyfunction]
#[pyo3(signature = (x, /, shape, *, copy=None))]
fn reshape(py: Python<'_>, x: AnyArray, shape: Ints, copy: Option<bool>) -> Result<PyArray> {
    reshaped(py, x.array()?, &shape.0, copy)
}

/// A view whose axis `i` is the axis `axes[i]` of `x`.
#[pyfunction]
#[pyo3(signature = (x, /, axes))]
fn permute_dims(x: AnyArray, axes: Ints) -> Result<PyArray> {
    Ok(x.array()?.permute_dims(&axes.0)?.into())
}

/// A view with the last two axes exchanged.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn matrix_transpose(x: AnyArray) -> Result<PyArray> {
    Ok(x.array()?.matrix_transpose()?.into())
}

/// A view with two axes exchanged.
#[pyfunction]
#[pyo3(signature = (x, /, axis1, axis2))]
fn swapaxes(x: AnyArray, axis1: Int, axis2: Int) -> Result<PyArray> {
    Ok(x.array()?.swap_axes(axis1.0, axis2.0)?.into())
}

/// A view with each axis of `source` at the position in `destination`, and the others in order.
#[pyfunction]
#[pyo3(signature = (x, /, source, destination))]
fn moveaxis(x: AnyArray, source: Ints, destination: Ints) -> Result<PyArray> {
    Ok(x.array()?.moveaxis(&source.0, &destination.0)?.into())
}

/// A view with some axes reversed, or all.
#[pyfunction]
#[pyo3(signature = (x, /, axis=None))]
fn flip(x: AnyArray, axis: Option<Ints>) -> Result<PyArray> {
    Ok(x.array()?.flip(axes(&axis))?.into())
}

/// A view without some axes of extent 1, or without any.
#[pyfunction]
#[pyo3(signature = (x, /, axis=None))]
fn squeeze(x: AnyArray, axis: Option<Ints>) -> Result<PyArray> {
    Ok(x.array()?.squeeze(axes(&axis))?.into())
}

/// A view with new axes of extent 1, at these positions of the result.
#[pyfunction]
#[pyo3(signature = (x, /, axis=None), text_signature = "(x, /, axis=0)")]
fn expand_dims(x: AnyArray, axis: Option<Ints>) -> Result<PyArray> {
    Ok(x.array()?.expand_dims(axes(&axis).unwrap_or(&[0]))?.into())
}

/// A view of the diagonal that lies `offset` places above the main one, in place of the last two axes.
#[pyfunction]
#[pyo3(signature = (x, /, offset=Int(0), axis1=Int(-2), axis2=Int(-1)))]
#[pyo3(text_signature = "(x, /, offset=0, axis1=-2, axis2=-1)")]
fn diagonal(x: AnyArray, offset: Int, axis1: Int, axis2: Int) -> Result<PyArray> {
    require!(x.0.rank() >= 2, Shape, "diagonal: shape {:?} has fewer than two axes", x.0.shape());
    Ok(x.array()?.moveaxis(&[axis1.0, axis2.0], &[-2, -1])?.diagonal(offset.0)?.into())
}

/// A view that repeats the elements to fill `shape`. It is read-only if it repeats any.
#[pyfunction]
#[pyo3(signature = (x, /, shape))]
fn broadcast_to(x: AnyArray, shape: Ints) -> Result<PyArray> {
    Ok(x.array()?.broadcast_to(&shape.shape("broadcast_to")?)?.into())
}

/// The shape that some shapes broadcast to.
#[pyfunction]
#[pyo3(signature = (*shapes))]
fn broadcast_shapes<'py>(shapes: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyTuple>> {
    const NAME: &str = "broadcast_shapes";
    let widen = |common: Shape, next| Result::Ok(shape::broadcast(NAME, &common, &Ints::of(&next)?.shape(NAME)?)?);
    Ok(PyTuple::new(shapes.py(), shapes.iter().try_fold(Shape::new(), widen)?.into_vec())?)
}

/// Views of some arrays, all in the shape that they broadcast to.
#[pyfunction]
#[pyo3(signature = (*arrays))]
fn broadcast_arrays<'py>(arrays: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyTuple>> {
    require_room("broadcast_arrays", arrays.len(), 2 * VIEW)?;
    let all = arrays.iter().map(|array| AnyArray::of(&array)).collect::<Result<Vec<_>>>()?;
    let common =
        all.iter().try_fold(Shape::new(), |common, x| shape::broadcast("broadcast_arrays", &common, x.0.shape()))?;
    tuple_of(arrays.py(), "broadcast_arrays", all.iter().map(|x| Ok(x.array()?.broadcast_to(&common)?)))
}

/// More than the bytes that one view takes.
const VIEW: usize = 512;

pub fn tuple_of<'py>(
    py: Python<'py>,
    name: &str,
    arrays: impl IntoIterator<Item = Result<Array>>,
) -> Result<Bound<'py, PyTuple>> {
    let (arrays, list) = (arrays.into_iter(), pyo3::types::PyList::empty(py));
    require_room(name, arrays.size_hint().0, VIEW)?;
    for array in arrays {
        list.append(PyArray::from(array?))?;
    }
    Ok(list.to_tuple())
}

/// A view of each slice along an axis.
#[pyfunction]
#[pyo3(signature = (x, /, *, axis=Int(0)), text_signature = "(x, /, *, axis=0)")]
fn unstack(py: Python<'_>, x: AnyArray, axis: Int) -> Result<Bound<'_, PyTuple>> {
    let array = x.array()?;
    let extent = array.shape()[shape::axis("unstack", axis.0, array.rank())?] as isize;
    tuple_of(py, "unstack", (0..extent).map(|position| Ok(array.slice_axis(axis.0, Index::At(position))?)))
}

/// Views of the parts of an axis: as many equal ones as an integer says, or those between the positions in a sequence.
#[pyfunction]
#[pyo3(signature = (x, /, indices_or_sections, axis=Int(0)), text_signature = "(x, /, indices_or_sections, axis=0)")]
fn split<'py>(x: AnyArray, indices_or_sections: &Object<'py>, axis: Int) -> Result<Bound<'py, PyTuple>> {
    let (py, array) = (indices_or_sections.py(), x.array()?);
    let extent = array.shape()[shape::axis("split", axis.0, array.rank())?];
    if let Some(sections) = Int::if_integer(indices_or_sections)? {
        let count = sections.count("split")?;
        let even = count > 0 && extent.is_multiple_of(count);
        require!(even, Value, "split: an extent of {extent} does not divide into {count} equal parts");
        return tuple_of(
            py,
            "split",
            (0..count).map(|part| Ok(array.narrow(axis.0, part * (extent / count), extent / count)?)),
        );
    }
    let mut cuts = vec![None];
    for cut in items("split", indices_or_sections, VIEW)? {
        cuts.push(Some(Int::of(&cut)?.0));
    }
    cuts.push(None);
    let part = |ends: &[_]| Ok(array.slice_axis(axis.0, Index::Range { start: ends[0], stop: ends[1], step: 1 })?);
    tuple_of(py, "split", cuts.windows(2).map(part))
}

/// Joins arrays along an axis. With `axis=None`, it joins their elements in row-major order.
#[pyfunction]
#[pyo3(signature = (arrays, /, axis=Some(Int(0))), text_signature = "(arrays, /, axis=0)")]
fn concat(arrays: &Object<'_>, axis: Option<Int>) -> Result<PyArray> {
    if let Some(joined) = axis.map_or(Ok(None), |axis| numpy::joined("concatenate", arrays, Some(axis.0)))? {
        return Ok(PyArray::computed(host::asarray(&joined, None, None, Some(true))?));
    }
    let mut terms = operand::listed("concat", arrays)?;
    if axis.is_none() {
        terms.iter_mut().for_each(|term| *term = term.flatten());
    }
    run::eval(arrays.py(), &Term::concat(&terms.iter().collect::<Vec<_>>(), axis.map_or(0, |axis| axis.0))?, 0)
}

/// Joins arrays of one shape along a new axis.
#[pyfunction]
#[pyo3(signature = (arrays, /, axis=Int(0)), text_signature = "(arrays, /, axis=0)")]
fn stack(arrays: &Object<'_>, axis: Int) -> Result<PyArray> {
    run::eval(arrays.py(), &Term::stack(&operand::listed("stack", arrays)?.iter().collect::<Vec<_>>(), axis.0)?, 0)
}

/// Repeats each slice along an axis, or each element. With an array of counts, it waits for their total.
#[pyfunction]
#[pyo3(signature = (x, /, repeats, axis=None))]
fn repeat(x: AnyArray, repeats: &Object<'_>, axis: Option<Int>) -> Result<PyArray> {
    let (term, axis) = along_or_flat(&x.0, axis);
    let repeated = match Int::if_integer(repeats)? {
        Some(count) => term.repeat(count.count("repeat")?, axis)?,
        None => {
            let counts = &AnyArray::of(repeats)?.0;
            run::detached(repeats.py(), || term.repeat_each(counts, axis))?
        }
    };
    run::eval(repeats.py(), &repeated, 0)
}

/// Repeats the whole array along each axis.
#[pyfunction]
#[pyo3(signature = (x, repetitions, /))]
fn tile(py: Python<'_>, x: AnyArray, repetitions: Ints) -> Result<PyArray> {
    run::eval(py, &x.0.tile(&repetitions.shape("tile")?)?, 0)
}

/// Shifts the elements along some axes, or in row-major order. Those that leave one end enter at the other.
#[pyfunction]
#[pyo3(signature = (x, /, shift, axis=None))]
fn roll(py: Python<'_>, x: AnyArray, shift: Ints, axis: Option<Ints>) -> Result<PyArray> {
    require!(shift.0.iter().all(|shift| shift.abs() < isize::MAX), Value, "roll: a shift does not fit 63 bits");
    let roll = |x: &Term| x.roll(&shift.0, axes(&axis));
    // With no axis the array is first viewed as one row, which the shortest way does not allow.
    axis.as_ref().and_then(|_| run::defer_from(&x.0, roll)).map_or_else(|| run::eval(py, &roll(&x.0)?, 0), Ok)
}

/// The differences of neighbours along an axis, taken `n` times, after joining `prepend` and `append`.
#[pyfunction]
#[pyo3(signature = (x, /, n=Int(1), axis=Int(-1), *, prepend=None, append=None))]
#[pyo3(text_signature = "(x, /, n=1, axis=-1, *, prepend=None, append=None)")]
fn diff(
    x: &Object<'_>,
    n: Int,
    axis: Int,
    prepend: Option<&Object<'_>>,
    append: Option<&Object<'_>>,
) -> Result<PyArray> {
    let [before, after] = [prepend, append].map(|end| end.map(|end| operand::beside(end, x)).transpose());
    let order = usize::try_from(n.0).map_err(|_| error!(Value, "diff: the order {} is negative", n.0))?;
    run::eval(x.py(), &AnyArray::of(x)?.0.diff(axis.0, order, before?.as_ref(), after?.as_ref())?, 0)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: reshape, permute_dims, matrix_transpose, swapaxes, moveaxis, flip, squeeze, expand_dims, diagonal);
    export!(module: broadcast_to, broadcast_shapes, broadcast_arrays, unstack, split);
    export!(module: concat, stack, repeat, tile, roll, diff);
    Ok(())
}
