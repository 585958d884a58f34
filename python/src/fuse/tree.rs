//! Takes nested tuples, lists and dicts apart into their structure and their leaves, and puts them together again.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyList, PyTuple, PyType};
use smallvec::SmallVec;

use super::is_traced_number;
use crate::array::PyArray;
use crate::error::{Result, require};
use crate::{Object, host, operand};

/// The deepest nesting, which also ends the walk of a list that holds itself.
const MAX_DEPTH: usize = 64;

/// One node of a structure, listed before its children.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Node {
    Array,
    /// A number, with the address of its type.
    Number(usize),
    /// Any other object, which a trace holds only for.
    Fixed,
    Tuple(usize),
    /// Its class is the next fixed object.
    NamedTuple(usize),
    List(usize),
    /// Each value comes after its key, a fixed object.
    Dict(usize),
}

pub type Nodes = SmallVec<[Node; 8]>;
pub type Objects<'py> = SmallVec<[Object<'py>; 6]>;

/// A structure, and its leaves of each sort in order.
#[derive(Default)]
pub struct Tree<'py> {
    pub nodes: Nodes,
    pub arrays: Objects<'py>,
    pub numbers: Objects<'py>,
    pub fixed: Objects<'py>,
    /// Whether this is a function's result, in which the only leaves that vary are Sateen's arrays and traced numbers.
    is_result: bool,
}

impl<'py> Tree<'py> {
    /// Adds the arguments of a call: a tuple, and then a dict if there are keywords.
    #[inline]
    pub fn add_call(&mut self, arguments: &Bound<'py, PyTuple>, keywords: Option<&Bound<'py, PyDict>>) -> Result<()> {
        self.nodes.push(Node::Tuple(arguments.len()));
        for argument in arguments {
            self.add(argument, 1)?;
        }
        match keywords.filter(|keywords| !keywords.is_empty()) {
            Some(keywords) => self.add(keywords.clone().into_any(), 1),
            None => Ok(()),
        }
    }

    pub fn of_result(result: Object<'py>) -> Result<Tree<'py>> {
        let mut tree = Tree { is_result: true, ..Tree::default() };
        tree.add(result, 0)?;
        Ok(tree)
    }

    #[inline]
    fn add(&mut self, object: Object<'py>, depth: usize) -> Result<()> {
        if object.is_exact_instance_of::<PyArray>() {
            self.nodes.push(Node::Array);
            self.arrays.push(object);
            return Ok(());
        }
        if !self.is_result && object.is_exact_instance_of::<PyFloat>() {
            self.nodes.push(Node::Number(object.get_type_ptr() as usize));
            self.numbers.push(object);
            return Ok(());
        }
        self.add_other(object, depth)
    }

    fn add_other(&mut self, object: Object<'py>, depth: usize) -> Result<()> {
        require!(depth < MAX_DEPTH, Value, "fuse: the nesting is deeper than the limit of {MAX_DEPTH}");
        let py = object.py();
        let children: Vec<Object<'py>> = if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            self.nodes.push(Node::Tuple(tuple.len()));
            tuple.iter().collect()
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            self.nodes.push(Node::List(list.len()));
            list.iter().collect()
        } else if object.is_instance_of::<PyTuple>() && object.hasattr(intern!(py, "_fields"))? {
            let fields = object.try_iter()?.collect::<PyResult<Vec<_>>>()?;
            self.nodes.push(Node::NamedTuple(fields.len()));
            self.fixed.push(object.get_type().into_any());
            fields
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            self.nodes.push(Node::Dict(dict.len()));
            return dict.iter().collect::<Vec<_>>().into_iter().try_for_each(|(key, value)| {
                self.fixed.push(key);
                self.add(value, depth + 1)
            });
        } else {
            return self.add_leaf(object);
        };
        children.into_iter().try_for_each(|child| self.add(child, depth + 1))
    }

    fn add_leaf(&mut self, object: Object<'py>) -> Result<()> {
        let number = Node::Number(object.get_type_ptr() as usize);
        let is_numpy = || object.hasattr(intern!(object.py(), "__array_interface__")).unwrap_or(false);
        let (node, leaves) = match () {
            _ if object.is_exact_instance_of::<PyBool>() || object.is_none() => (Node::Fixed, &mut self.fixed),
            _ if !self.is_result && operand::number(&object).is_some() => (number, &mut self.numbers),
            _ if is_traced_number(&object)? => (number, &mut self.numbers),
            _ if self.is_result || object.is_instance_of::<PyType>() => (Node::Fixed, &mut self.fixed),
            _ if host::is_scalar(&object)? && is_numpy() => (number, &mut self.numbers),
            _ if !host::is_scalar(&object)? && host::is_array(&object)? => (Node::Array, &mut self.arrays),
            _ => (Node::Fixed, &mut self.fixed),
        };
        self.nodes.push(node);
        leaves.push(object);
        Ok(())
    }
}

/// Builds structures from their nodes and leaves.
pub struct Builder<'a, 'py> {
    pub py: Python<'py>,
    pub nodes: std::slice::Iter<'a, Node>,
    pub fixed: std::slice::Iter<'a, Py<PyAny>>,
    pub arrays: &'a mut dyn Iterator<Item = PyResult<Object<'py>>>,
    pub numbers: &'a mut dyn Iterator<Item = PyResult<Object<'py>>>,
}

impl<'py> Builder<'_, 'py> {
    /// The next whole structure.
    pub fn build(&mut self) -> PyResult<Object<'py>> {
        const COUNTED: &str = "the leaves are those of the nodes";
        let py = self.py;
        Ok(match *self.nodes.next().expect(COUNTED) {
            Node::Array => self.arrays.next().expect(COUNTED)?,
            Node::Number(_) => self.numbers.next().expect(COUNTED)?,
            Node::Fixed => self.next_fixed(),
            Node::Tuple(length) => PyTuple::new(py, self.children(length)?)?.into_any(),
            Node::List(length) => PyList::new(py, self.children(length)?)?.into_any(),
            Node::NamedTuple(length) => {
                self.next_fixed().call_method1(intern!(py, "_make"), (self.children(length)?.into_vec(),))?
            }
            Node::Dict(length) => {
                let dict = PyDict::new(py);
                for _ in 0..length {
                    dict.set_item(self.next_fixed(), self.build()?)?;
                }
                dict.into_any()
            }
        })
    }

    fn next_fixed(&mut self) -> Object<'py> {
        self.fixed.next().expect("each fixed object was kept").bind(self.py).clone()
    }

    fn children(&mut self, length: usize) -> PyResult<Objects<'py>> {
        (0..length).map(|_| self.build()).collect()
    }
}
