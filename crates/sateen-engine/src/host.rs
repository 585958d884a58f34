//! Moves elements between arrays and the host's memory, and between devices.

use sateen_math::{DType, Element, Scalar};
use sateen_plan::{Result, ensure, error, shape};

use crate::buffer::Claim;
use crate::{Array, Device, Trace, Views, record, trace};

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
        let array = Array::unwritten(shape, dtype, device)?;
        if size > 0 {
            // SAFETY: the new array has exactly these bytes, and nothing else knows of it.
            unsafe { device.backend()?.upload(bytes, array.address) }?;
        }
        array.made_afresh()
    }

    /// A dense array on the CPU whose bytes `fill` writes. They start as zeros.
    pub fn from_fill(shape: &[usize], dtype: DType, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Array> {
        let length = shape::check("from_fill", shape)? * dtype.size();
        let array = Array::unwritten(shape, dtype, &Device::cpu())?;
        // SAFETY: the new array is `length` bytes of host memory that nothing else knows of, initialised first.
        let bytes = unsafe {
            std::ptr::write_bytes(array.address as *mut u8, 0, length);
            std::slice::from_raw_parts_mut(array.address as *mut u8, length)
        };
        fill(bytes)?;
        if dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        array.made_afresh()
    }

    /// A traced function makes its arrays anew at each call, so it gets a copy of this one, which it may write to.
    fn made_afresh(self) -> Result<Array> {
        if Trace::is_active() { self.copy() } else { Ok(self) }
    }

    /// Calls `read` with the elements' bytes in row-major order, after waiting for the device. A dense array on the CPU
    /// is not copied, and writers wait meanwhile, so `read` must not use its memory. A foreign `bool` may be any byte.
    pub fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        trace::refuse_read()?;
        record::refuse("reading elements on the host")?;
        if !self.device.is_cpu() {
            return self.to_device(&Device::cpu())?.with_bytes(read);
        }
        if !self.layout.is_dense() {
            return self.copy()?.with_bytes(read);
        }
        let buffers = &mut [(&*self.buffer, false)];
        let _claim = Claim::new(&self.device, buffers)?;
        // SAFETY: the elements are dense, initialised host memory, and the claim keeps writers out.
        Ok(read(unsafe { std::slice::from_raw_parts(self.address as *const u8, self.size() * self.dtype.size()) }))
    }

    /// The address of the first element, for a caller who will use the memory directly. That needs the CPU, and no
    /// recording that could miss the use or touch the memory meanwhile.
    pub fn host_address(&self, name: &str) -> Result<usize> {
        record::refuse("using elements on the host")?;
        ensure!(self.device.is_cpu(), Device, "{name}: the elements lie on {}; copy them to the CPU", self.device);
        ensure!(!self.is_recorded(), Value, "{name}: a live recording uses the elements; copy them, or drop it");
        Ok(self.address)
    }

    /// Copies a dense array's bytes to the host.
    fn download(&self, destination: &mut [u8]) -> Result<()> {
        trace::refuse_read()?;
        record::refuse("reading elements on the host")?;
        assert!(self.layout.is_dense() && destination.len() == self.size() * self.dtype.size());
        let buffers = &mut [(&*self.buffer, false)];
        let _claim = Claim::new(&self.device, buffers)?;
        if destination.is_empty() {
            return Ok(());
        }
        // SAFETY: the array is dense with that many bytes, and the claim orders other queues' work before this.
        unsafe { self.device.backend()?.download(self.address, destination) }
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

    /// The array itself if it lies on `device`, else a copy there.
    pub(crate) fn moved_to(&self, device: &Device) -> Result<Array> {
        if self.device == *device { Ok(self.clone()) } else { self.to_device(device) }
    }

    /// A dense copy on `device`.
    pub fn to_device(&self, device: &Device) -> Result<Array> {
        if self.device == *device {
            return self.on_stream(device)?.copy();
        }
        if Trace::is_active() {
            let target = device.clone();
            return Array::from_host_call(&[self], self.shape(), self.dtype, device, move |source| {
                source[0].to_device(&target)
            });
        }
        if !device.is_cpu() {
            return self.with_bytes(|bytes| Array::from_bytes(bytes, self.shape(), self.dtype, device))?;
        }
        let dense = if self.layout.is_dense() && self.dtype != DType::Bool { self.clone() } else { self.copy()? };
        let array = Array::unwritten(self.shape(), self.dtype, device)?;
        // SAFETY: the new array is that many bytes of host memory that nothing else knows of; they are only written.
        dense.download(unsafe {
            std::slice::from_raw_parts_mut(array.address as *mut u8, array.size() * array.dtype.size())
        })?;
        Ok(array)
    }
}
