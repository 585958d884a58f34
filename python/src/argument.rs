//! Integers, axes, shapes and sequences as arguments.

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use sateen_engine::{MAX_RANK, Over, Shape, error};
use smallvec::{SmallVec, smallvec};

use crate::Object;
use crate::error::{Raised, Result, require, require_room, unless_mistyped};

/// An integer. One that no `isize` holds becomes the nearest, which is out of every range just as it was.
#[derive(Clone, Copy)]
pub struct Int(pub isize);

impl Int {
    #[inline]
    pub fn of(object: &Object<'_>) -> Result<Int> {
        match object.extract::<isize>() {
            Ok(value) => Ok(Int(value.max(-isize::MAX))),
            Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => {
                Ok(Int(if object.lt(0)? { -isize::MAX } else { isize::MAX }))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The integer that an object is, if it is one.
    pub fn if_integer(object: &Object<'_>) -> Result<Option<Int>> {
        if is_plain_list(object) { Ok(None) } else { unless_mistyped(object.py(), Int::of(object)) }
    }

    /// The value, which must not be negative.
    pub fn count(self, name: &str) -> Result<usize> {
        Ok(usize::try_from(self.0).map_err(|_| error!(Value, "{name}: {} is negative, so it is no count", self.0))?)
    }
}

impl<'py> FromPyObject<'_, 'py> for Int {
    type Error = Raised;

    #[inline]
    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Int> {
        Int::of(&object)
    }
}

/// One integer, or a sequence with one for each of some axes.
pub struct Ints(pub SmallVec<[isize; 4]>);

impl Ints {
    pub fn of(object: &Object<'_>) -> Result<Ints> {
        // Most shapes are short tuples, which need no iterator object.
        if let Some(tuple) = object.cast_exact::<PyTuple>().ok().filter(|tuple| tuple.len() <= MAX_RANK) {
            let mut ints = SmallVec::new();
            for item in tuple.iter_borrowed() {
                ints.push(Int::of(&item)?.0);
            }
            return Ok(Ints(ints));
        }
        if !object.is_instance_of::<PyTuple>() && !object.is_instance_of::<PyList>() {
            match Int::of(object) {
                Ok(Int(one)) => return Ok(Ints(smallvec![one])),
                Err(error) if !error.is_type_error(object.py()) || length(object)?.is_none() => return Err(error),
                Err(_) => {}
            }
        }
        let count = length(object)?.unwrap_or(0);
        require!(count <= MAX_RANK, Shape, "rank {count} is over the limit of {MAX_RANK}");
        object.try_iter()?.take(count).map(|item| Ok(Int::of(&item?)?.0)).collect::<Result<_>>().map(Ints)
    }

    /// The integers of a method that takes them one by one, or as one sequence.
    pub fn spread(arguments: &Bound<'_, PyTuple>) -> Result<Ints> {
        if arguments.len() == 1 { Ints::of(&arguments.get_item(0)?) } else { Ints::of(arguments) }
    }

    pub fn shape(&self, name: &str) -> Result<Shape> {
        require!(self.0.iter().all(|&extent| extent >= 0), Shape, "{name}: shape {:?} has a negative extent", self.0);
        Ok(self.0.iter().map(|extent| extent.unsigned_abs()).collect())
    }
}

impl<'py> FromPyObject<'_, 'py> for Ints {
    type Error = Raised;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Ints> {
        Ints::of(&object)
    }
}

/// Whether an object is a `list` or a `tuple`, of no subclass. It need not be asked what else it can do: each refusal is an
/// exception, which takes longer than a small operation.
#[inline]
pub fn is_plain_list(object: &Object<'_>) -> bool {
    object.is_exact_instance_of::<PyList>() || object.is_exact_instance_of::<PyTuple>()
}

/// An object's `len`, if it has one. One that Python cannot count, as of `range(2**70)`, is `usize::MAX`.
pub fn length(object: &Object<'_>) -> Result<Option<usize>> {
    match object.len() {
        Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => Ok(Some(usize::MAX)),
        length => unless_mistyped(object.py(), length),
    }
}

/// The items of an iterable, for each of which the caller will use up to `size` bytes. Too many are a `MemoryError`.
pub fn items<'py>(name: &str, iterable: &Object<'py>, size: usize) -> Result<Vec<Object<'py>>> {
    /// So many items are not worth a check.
    const FEW: usize = 256;
    let (mut items, mut checked, expected) = (Vec::new(), FEW, length(iterable)?.unwrap_or(0));
    for item in iterable.try_iter()? {
        if items.len() == checked {
            checked = if expected > checked { expected } else { checked + checked / 4 };
            require_room(name, checked, size)?;
            iterable.py().check_signals()?;
        }
        items.push(item?);
    }
    Ok(items)
}

/// The one of some `options` that has this name. `what` begins the error.
pub fn named<T: Copy>(what: &str, options: &[(&str, T)], name: &str) -> Result<T> {
    let found = options.iter().find(|(known, _)| *known == name).map(|&(_, option)| option);
    Ok(found.ok_or_else(|| {
        let names: Vec<String> = options.iter().map(|(known, _)| format!("{known:?}")).collect();
        error!(Value, "{what} is {} or {}, not {name:?}", names[..names.len() - 1].join(", "), names[names.len() - 1])
    })?)
}

/// Some axes, or `None` for all.
pub fn axes(axis: &Option<Ints>) -> Option<&[isize]> {
    axis.as_ref().map(|axes| axes.0.as_slice())
}

pub fn over(axis: &Option<Ints>, keepdims: bool) -> Over<'_> {
    Over { axes: axes(axis), keepdims }
}
