//! Reading and writing elements from the host. Reading waits for the device.

use std::borrow::Cow;

use sateen_engine::{Array, Index, Term, Views, ensure};
use sateen_math::Op;
use smallvec::SmallVec;

use super::storage::{Storage, Writable};
use crate::{Element, Indices, Numeric, Ops, Result, Tensor};

/// A view of the element at an index of every axis.
fn at(name: &str, array: &Array, index: &[isize]) -> Result<Array> {
    ensure!(index.len() == array.rank(), Index, "{name}: {index:?} is not an index of shape {:?}", array.shape());
    array.slice(&index.iter().copied().map(Index::At).collect::<SmallVec<[Index; 4]>>())
}

fn increment(element: Array, amount: Term) -> Result<()> {
    element.assign(&element.term().binary(Op::Add, &amount)?)
}

/// Single elements. Reading waits for the device, and in a loop [`elements`](Tensor::elements) is far quicker.
impl<T: Element, S: Storage> Tensor<T, S> {
    /// The only element.
    pub fn item(&self) -> Result<T> {
        Ok(self.array.item()?.to())
    }

    /// The element at one position on each axis. A negative one counts from the end.
    pub fn get(&self, index: impl Indices) -> Result<T> {
        let index = index.list();
        Ok(self.array.element(&index).map_or_else(|| at("get", &self.array, &index)?.item(), Ok)?.to())
    }

    /// The element at a position in row-major order.
    pub fn get_flat(&self, index: usize) -> Result<T> {
        Ok(self.array.at_flat(index)?.item()?.to())
    }

    /// The elements in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.array.to_vec()
    }

    /// The elements in row-major order. Unless [`as_slice`](Tensor::as_slice) would succeed, they are copied first.
    pub fn iter(&self) -> Result<impl DoubleEndedIterator<Item = T> + ExactSizeIterator> {
        let elements = self.as_slice().map(Cow::Borrowed).or_else(|_| self.to_vec().map(Cow::Owned))?;
        Ok((0..elements.len()).map(move |position| elements[position]))
    }
}

impl<T: Element, S: Writable> Tensor<T, S> {
    /// Writes the element at one position on each axis.
    pub fn set(&mut self, index: impl Indices, value: T) -> Result<()> {
        let index = index.list();
        let general = || at("set", &self.array, &index)?.assign(&Term::scalar(value));
        self.array.set_element(&index, value.into(), false).map_or_else(general, Ok)
    }

    /// Writes the element at a position in row-major order.
    pub fn set_flat(&mut self, index: usize, value: T) -> Result<()> {
        self.array.at_flat(index)?.assign(&Term::scalar(value))
    }

    /// Adds to the element at one position on each axis.
    pub fn increment(&mut self, index: impl Indices, amount: T) -> Result<()>
    where
        T: Numeric,
    {
        increment(at("increment", &self.array, &index.list())?, Term::scalar(amount))
    }

    /// Adds to the element at a position in row-major order.
    pub fn increment_flat(&mut self, index: usize, amount: T) -> Result<()>
    where
        T: Numeric,
    {
        increment(self.array.at_flat(index)?, Term::scalar(amount))
    }

    /// Exchanges two elements.
    pub fn swap_elements(&mut self, a: impl Indices, b: impl Indices) -> Result<()> {
        at("swap_elements", &self.array, &a.list())?.swap(&at("swap_elements", &self.array, &b.list())?)
    }

    /// Exchanges all the elements with those of a tensor or view of the same shape and device.
    pub fn swap(&mut self, other: &mut Tensor<T, impl Writable>) -> Result<()> {
        self.array.swap(&other.array)
    }

    /// Replaces each element by a closure's value for it, in row-major order. The tensor must be on the CPU.
    pub fn map_in_place(&mut self, mut function: impl FnMut(T) -> T) -> Result<()> {
        match self.as_mut_slice() {
            Ok(elements) => elements.iter_mut().for_each(|element| *element = function(*element)),
            Err(_) => self.assign(self.map(function)?)?,
        }
        Ok(())
    }
}
