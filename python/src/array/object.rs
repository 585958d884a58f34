//! Makes and recognises the Python objects of arrays. A loop over elements does little else, and PyO3's general ways would
//! take a third of its time.
//!
//! All of this relies on the GIL, which the module says that it needs.

use std::mem::offset_of;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use pyo3::ffi;
use pyo3::prelude::*;
use sateen_engine::{Computed, error};
use sateen_math::Scalar;

use super::PyArray;
use crate::Object;
use crate::error::{Raised, Result};

/// An object is Python's header, the array, and its list of weak references. [`register`] checks that.
#[repr(C)]
struct Layout {
    header: ffi::PyObject,
    array: PyArray,
    weak_references: *mut ffi::PyObject,
}

/// The class, which has no subclasses and lasts as long as the process.
static CLASS: AtomicPtr<ffi::PyTypeObject> = AtomicPtr::new(null_mut());
/// A reference to each of the last few numbers. Most are temporaries, and have no other by the time that their turn comes
/// again. Their objects are then used once more, as Python's `zip` does with its tuples.
static NUMBERS: [AtomicPtr<ffi::PyObject>; 8] = [const { AtomicPtr::new(null_mut()) }; 8];
static TURN: AtomicUsize = AtomicUsize::new(0);

impl PyArray {
    /// The array that an object is, if it is one.
    #[inline(always)]
    pub fn of<'a>(object: &'a Object<'_>) -> Option<&'a PyArray> {
        // SAFETY: the object is alive, and is cast only if it has the class.
        unsafe {
            (ffi::Py_TYPE(object.as_ptr()) == CLASS.load(Relaxed)).then(|| object.cast_unchecked::<PyArray>().get())
        }
    }

    /// The array as a new object. The collector of cycles does not track it: it would find no references there, and would
    /// spend more time on a long list of numbers than the arithmetic does.
    #[inline(always)]
    pub fn into_object(self, py: Python<'_>) -> Result<Bound<'_, PyArray>> {
        // SAFETY: the class has the collector's flag. Python gives a header, and nothing runs before the rest is written.
        unsafe {
            let layout = ffi::PyObject_GC_New::<Layout>(CLASS.load(Relaxed));
            let object = Bound::from_owned_ptr_or_err(py, layout.cast())?;
            (&raw mut (*layout).array).write(self);
            (&raw mut (*layout).weak_references).write(null_mut());
            Ok(object.cast_into_unchecked())
        }
    }
}

/// A computed number on the CPU as an object.
#[inline(always)]
pub fn number(py: Python<'_>, value: Scalar) -> Result<Bound<'_, PyArray>> {
    let turn = TURN.load(Relaxed);
    TURN.store(turn.wrapping_add(1), Relaxed);
    let place = &NUMBERS[turn % NUMBERS.len()];
    let earlier = place.load(Relaxed);
    // SAFETY: `NUMBERS` owns a reference. If that is the only one, strong or weak, nothing can see the array change, and a
    // number with no memory has nothing to drop.
    unsafe {
        let layout = earlier.cast::<Layout>();
        let is_unused = !earlier.is_null() && ffi::Py_REFCNT(earlier) == 1 && (*layout).weak_references.is_null();
        if is_unused && (*layout).array.term.number().is_some() {
            (&raw mut (*layout).array).write(value.into());
            return Ok(Bound::from_borrowed_ptr(py, earlier).cast_into_unchecked());
        }
    }
    let object = PyArray::from(value).into_object(py)?;
    // Allocating may have run any code, so the place is read again.
    let earlier = place.load(Relaxed);
    place.store(object.clone().into_ptr(), Relaxed);
    // SAFETY: it is the reference that `NUMBERS` owned, or null.
    drop(unsafe { Bound::from_owned_ptr_or_opt(py, earlier) });
    Ok(object)
}

/// The object for a number or an array.
#[inline(always)]
pub fn computed(py: Python<'_>, computed: Computed) -> Result<Bound<'_, PyArray>> {
    match computed {
        Computed::Number(value) => number(py, value),
        Computed::Array(array) => PyArray::computed(array).into_object(py),
    }
}

pub fn register(py: Python<'_>) -> PyResult<()> {
    let (class, sample) = (py.get_type::<PyArray>(), Bound::new(py, PyArray::from(Scalar::new(0)))?);
    let size = |name: &str| class.getattr(name)?.extract::<usize>();
    let found = [
        std::ptr::from_ref(sample.get()).addr() - sample.as_ptr().addr(),
        size("__weakrefoffset__")?,
        size("__basicsize__")?,
    ];
    let expected = [offset_of!(Layout, array), offset_of!(Layout, weak_references), size_of::<Layout>()];
    if found != expected || size("__flags__")? & ffi::Py_TPFLAGS_HAVE_GC as usize == 0 {
        return Err(Raised::from(error!(Value, "sateen: this PyO3 lays its objects out in an unknown way")).into());
    }
    CLASS.store(class.into_ptr().cast(), Relaxed);
    Ok(())
}
