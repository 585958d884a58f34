//! Recording work, and replaying it.

use parking_lot::Mutex;
use pyo3::prelude::*;
use sateen_engine::{Recorder, Recording};

use crate::device::{AnyDevice, or_cpu};
use crate::error::Result;
use crate::{Object, export, run};

/// Work that can be run again: see `record`. It keeps the memory that it uses alive.
#[pyclass(frozen, module = "sateen", name = "Recording")]
pub struct PyRecording {
    recording: Mutex<Recording>,
    /// The number of kernels that a replay runs.
    #[pyo3(get)]
    kernels: usize,
}

#[pymethods]
impl PyRecording {
    /// Runs the recorded work again, allocating nothing. On a GPU, Sateen's own kernels run as a CUDA graph.
    fn replay(&self, py: Python<'_>) -> Result<()> {
        run::detached(py, || self.recording.lock().replay())
    }

    fn __repr__(&self) -> String {
        format!("<Recording of {} kernels>", self.kernels)
    }
}

/// Calls `work()` once, and records its kernels on `device`. Gives the recording, and what `work` returned.
///
/// A replay works on the same memory: it reads the arrays' present values, and overwrites the arrays that `work` made
/// or assigned. One that it made from a list starts from those values again. Numbers are frozen, so a value that changes
/// must be an array. Random draws advance. Whatever waits for the device is an error inside `work`, such as reading an
/// element or checking indices. So is `a = f(a)`, which a replay would lose: write `a[...] = f(a)`.
#[pyfunction]
#[pyo3(signature = (work, /, device=None))]
fn record<'py>(work: &Object<'py>, device: Option<AnyDevice>) -> Result<(PyRecording, Object<'py>)> {
    run::flush(work.py())?;
    let recorder = Recorder::start(&or_cpu(device))?;
    let result = work.call0()?;
    run::flush(work.py())?;
    let recording = recorder.finish()?;
    Ok((PyRecording { kernels: recording.kernels(), recording: Mutex::new(recording) }, result))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: record);
    Ok(())
}
