//! Moves elements between arrays and the host's memory, and between devices.

use sateen_math::{DType, Element, Scalar};
use sateen_plan::{Result, ensure, error, shape};

use crate::buffer::Claim;
use crate::defer::{self, Access, settle};
use crate::evaluate::watch;
use crate::node::Elements;
use crate::{Array, Device, Views};

/// The bytes of some elements.
fn bytes_of<T: Element>(elements: &[T]) -> &[u8] {
    // SAFETY: the element types have no padding, so every byte is initialised.
    unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}

impl Array {
    /// A dense array of elements in row-major order.
    pub fn from_slice<T: Element>(elements: &[T], shape: &[usize], device: &Device) -> Result<Array> {
        Array::from_bytes(bytes_of(elements), shape, T::DTYPE, device)
    }

    /// A dense array of the elements in `bytes`, in row-major and this machine's byte order.
    pub fn from_bytes(bytes: &[u8], shape: &[usize], dtype: DType, device: &Device) -> Result<Array> {
        let (size, given) = (shape::check("from_slice", shape)?, bytes.len() / dtype.size());
        ensure!(
            size * dtype.size() == bytes.len(),
            Shape,
            "create: shape {shape:?} needs {size} elements, not {given}"
        );
        if dtype == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
            return Array::from_bytes(bytes, shape, DType::U8, device)?.term().cast(dtype)?.eval();
        }
        Array::uploaded(bytes, shape, dtype, device)?.made_afresh()
    }

    /// As [`Array::from_bytes`], for valid elements that fit the shape, and unknown to any recording.
    pub(crate) fn uploaded(bytes: &[u8], shape: &[usize], dtype: DType, device: &Device) -> Result<Array> {
        let array = Array::unwritten(shape, dtype, device)?;
        assert_eq!(bytes.len(), array.size() * dtype.size());
        if !bytes.is_empty() {
            // SAFETY: the new array has exactly these bytes, and nothing else knows of it.
            unsafe { device.backend()?.upload(bytes, array.address()) }?;
        }
        Ok(array)
    }

    /// A dense array on the CPU whose bytes `fill` writes. They start as zeros.
    pub fn from_fill(shape: &[usize], dtype: DType, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Array> {
        let length = shape::check("from_fill", shape)? * dtype.size();
        let array = Array::unwritten(shape, dtype, &Device::cpu())?;
        // SAFETY: the new array is `length` bytes of host memory that nothing else knows of, initialised first.
        let bytes = unsafe {
            std::ptr::write_bytes(array.address() as *mut u8, 0, length);
            std::slice::from_raw_parts_mut(array.address() as *mut u8, length)
        };
        fill(bytes)?;
        if dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        array.made_afresh()
    }

    /// A replay, or a call of a traced function, must start from the host's values whatever was written over them. So
    /// there the caller gets a copy of this new array.
    fn made_afresh(self) -> Result<Array> {
        if watch::records_on(&self.device) || defer::is_tracing() { self.copy() } else { Ok(self) }
    }

    /// Calls `read` with the elements' bytes in row-major order, after waiting for the device. A dense array on the CPU
    /// is not copied, and writers wait meanwhile, so `read` must not use its memory. A foreign `bool` may be any byte.
    pub fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        watch::refuse("reading elements on the host")?;
        if !self.device.is_cpu() {
            return self.to_device(&Device::cpu())?.with_bytes(read);
        }
        if !self.layout.is_dense() {
            return self.copy()?.with_bytes(read);
        }
        self.with_dense_bytes(read)
    }

    fn with_dense_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        assert!(self.device.is_cpu() && self.layout.is_dense());
        self.refuse_gradient()?;
        settle(self, Access::Read)?;
        let buffers = &mut [(&*self.buffer, false)];
        let _claim = Claim::new(&self.device, buffers)?;
        // SAFETY: the elements are dense, initialised host memory, and the claim keeps writers out.
        Ok(read(unsafe { std::slice::from_raw_parts(self.address() as *const u8, self.size() * self.dtype.size()) }))
    }

    /// The address of the first element, for a caller who will use the memory directly. That needs the CPU, and no
    /// recording that could miss the use or touch the memory meanwhile.
    pub fn host_address(&self, name: &str) -> Result<usize> {
        watch::refuse("using elements on the host")?;
        ensure!(self.device.is_cpu(), Device, "{name}: the elements lie on {}; copy them to the CPU", self.device);
        ensure!(!self.is_recorded(), Value, "{name}: a live recording uses the elements; copy them, or drop it");
        self.refuse_gradient()?;
        settle(self, Access::Write)?;
        Ok(self.address())
    }

    /// Readies the memory for another library, which may touch it at any time from now on. Deferred work on it runs, and
    /// no more is deferred until the present fused call ends.
    pub fn share(&self) -> Result<()> {
        self.refuse_gradient()?;
        settle(self, Access::Write)?;
        self.buffer.note_shared();
        Ok(())
    }

    /// Fails if the elements carry a gradient, which nothing that is made from them on the host would have.
    fn refuse_gradient(&self) -> Result<()> {
        ensure!(
            !self.carries_gradient(),
            Value,
            "grad: a value that carries a gradient cannot become a number, a NumPy array or an array on another device, \
             as the gradient would be lost; pass it through stop_gradient if that is meant"
        );
        Ok(())
    }

    /// The array, or a copy with no gradient if it carries one. For uses that make no number of it, such as printing.
    pub fn to_inspect(&self) -> Result<Array> {
        if self.carries_gradient() { self.0.stop_gradient().eval() } else { Ok(self.clone()) }
    }

    /// The same memory, with its work going to `stream`, which is ordered after every use so far.
    pub fn on_stream(&self, stream: &Device) -> Result<Array> {
        ensure!(self.device == *stream, Device, "an array on {} cannot use a stream of {stream}", self.device);
        settle(self, Access::Read)?;
        Claim::new(stream, &mut [(&*self.buffer, false)])?;
        Ok(Elements { device: stream.clone(), ..self.elements() }.into())
    }

    /// Makes the later work of `stream`, a stream of its device, wait for every use of the array so far.
    pub fn precede(&self, stream: &Device) -> Result<()> {
        self.on_stream(&self.device)?;
        stream.follow(&self.device)
    }

    /// Copies a dense array's bytes to the host.
    fn download(&self, destination: &mut [u8]) -> Result<()> {
        watch::refuse("reading elements on the host")?;
        assert!(self.layout.is_dense() && destination.len() == self.size() * self.dtype.size());
        self.refuse_gradient()?;
        settle(self, Access::Read)?;
        let buffers = &mut [(&*self.buffer, false)];
        let _claim = Claim::new(&self.device, buffers)?;
        if destination.is_empty() {
            return Ok(());
        }
        // SAFETY: the array is dense with that many bytes, and the claim orders other queues' work before this.
        unsafe { self.device.backend()?.download(self.address(), destination) }
    }

    /// The elements in row-major order, cast to `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        if self.dtype != T::DTYPE || !self.layout.is_dense() {
            return self.term().cast(T::DTYPE)?.eval()?.to_vec();
        }
        let mut elements = Vec::new();
        let refused =
            |_| error!(Memory, "out of memory: cannot hold {} {} elements on the host", self.size(), self.dtype);
        elements.try_reserve_exact(self.size()).map_err(refused)?;
        if T::DTYPE == DType::Bool {
            self.with_bytes(|bytes| elements.extend(bytes.iter().map(|&byte| Scalar::new(byte != 0).to::<T>())))?;
            return Ok(elements);
        }
        elements.resize(self.size(), T::default());
        // SAFETY: the bytes are those of the initialised elements, and apart from `bool` any bits are an element.
        self.download(unsafe {
            std::slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(&*elements))
        })?;
        Ok(elements)
    }

    /// The only element, after waiting for the device.
    pub fn item(&self) -> Result<Scalar> {
        ensure!(self.size() == 1, Shape, "item: shape {:?} does not have exactly one element", self.shape());
        let mut bytes = [0; 16];
        self.download(&mut bytes[..self.dtype.size()])?;
        Ok(Scalar::from_bytes(self.dtype, &bytes))
    }

    /// A dense copy on `device`.
    pub fn to_device(&self, device: &Device) -> Result<Array> {
        if self.device == *device {
            return self.on_stream(device)?.copy();
        }
        if defer::is_tracing() {
            let known = defer::known_elements(self)?;
            return defer::at_once(|| known.to_device(device))?.made_afresh();
        }
        if !device.is_cpu() {
            // A recording on the GPU cannot change what it made on the host, so that is as good as a number.
            let is_constant = self.device.is_cpu() && self.layout.is_dense() && watch::made_within(&self.buffer);
            let upload = |bytes: &[u8]| Array::uploaded(bytes, self.shape(), self.dtype, device);
            let copy = if is_constant { self.with_dense_bytes(upload) } else { self.with_bytes(upload) }??;
            // Another library's `bool` may be any byte.
            return if self.dtype == DType::Bool && !self.buffer.is_ours() { copy.copy() } else { copy.made_afresh() };
        }
        let dense = if self.layout.is_dense() && self.dtype != DType::Bool { self.clone() } else { self.copy()? };
        let array = Array::unwritten(self.shape(), self.dtype, device)?;
        // SAFETY: the new array is that many bytes of host memory that nothing else knows of; they are only written.
        dense.download(unsafe {
            std::slice::from_raw_parts_mut(array.address() as *mut u8, array.size() * array.dtype.size())
        })?;
        Ok(array)
    }
}
