//! One trace of a Python function: what it assumes of a call, and how it runs.

use pyo3::gc::{PyTraverseError, PyVisit};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use sateen_engine::{Argument, Fused, Signature, Term, Trace};
use smallvec::SmallVec;

use super::tree::{Builder, Node, Nodes, Tree};
use crate::array::PyArray;
use crate::error::{Result, require};
use crate::{Object, host, operand, run};

pub type Arguments = SmallVec<[Argument; 6]>;

/// A captured variable, attribute or item, and the object that it held.
struct Guard {
    container: Py<PyAny>,
    /// `None` if the container is a closure's cell.
    key: Py<PyAny>,
    value: Py<PyAny>,
}

pub struct Traced {
    signature: Signature,
    nodes: Nodes,
    fixed: Vec<Py<PyAny>>,
    guards: Vec<Guard>,
    /// Repeats the arithmetic among numbers, if there was any: see `sateen._numbers`.
    tape: Option<Py<PyAny>>,
    /// The positions, among the numbers given and computed, of those that kernels take and of those that are returned.
    operands: Vec<usize>,
    returned: Vec<usize>,
    result_nodes: Nodes,
    result_fixed: Vec<Py<PyAny>>,
    fused: Fused,
    long: bool,
}

/// A call that a trace holds for.
pub struct Call<'py> {
    /// The numbers given and computed.
    numbers: SmallVec<[Object<'py>; 6]>,
}

fn kept(objects: &[Object<'_>]) -> Vec<Py<PyAny>> {
    objects.iter().map(|object| object.clone().unbind()).collect()
}

fn identical(a: &[Object<'_>], b: &[Object<'_>]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is(b))
}

impl Traced {
    /// Traces `function` on stand-ins for the leaves of `tree`, whose arrays are `arrays`.
    pub fn new<'py>(function: &Object<'py>, tree: &Tree<'py>, arrays: &[Argument]) -> Result<(Traced, Call<'py>)> {
        let py = function.py();
        let tape = py.import("sateen._numbers")?.call_method1("Tape", (tree.numbers.to_vec(),))?;
        let watch = py.import("sateen._captures")?.call_method1("Watch", (function, tree.fixed.to_vec()))?;
        let (trace, stand_ins) = Trace::start(arrays)?;
        let fixed = kept(&tree.fixed);
        let mut builder = Builder {
            py,
            nodes: tree.nodes.iter(),
            fixed: fixed.iter(),
            arrays: &mut stand_ins.into_iter().map(|term| Bound::new(py, PyArray::lazy(term)).map(Bound::into_any)),
            numbers: &mut tape.call_method0("arguments")?.try_iter()?,
        };
        let arguments = builder.build()?.cast_into::<PyTuple>().map_err(PyErr::from)?;
        let keywords =
            (builder.nodes.len() > 0).then(|| Ok::<_, PyErr>(builder.build()?.cast_into::<PyDict>()?)).transpose()?;
        let before = Tree::of_call(&arguments, keywords.as_ref())?;
        let (result, long) = run::any_long(|| function.call(&arguments, keywords.as_ref()));
        let guards = watch.call_method0("finish");
        let (result, after) = (Tree::of_result(result?)?, Tree::of_call(&arguments, keywords.as_ref())?);
        require!(
            before.nodes == after.nodes
                && identical(&before.arrays, &after.arrays)
                && identical(&before.numbers, &after.numbers),
            Value,
            "fuse: the function changed a list or a dict that it was given; write into its arrays, or return the new ones"
        );
        let guards: Vec<(Py<PyAny>, Py<PyAny>, Py<PyAny>)> = guards?.extract()?;
        let term = |array: &Object<'_>| operand::beside(array, array);
        let results = result.arrays.iter().map(term).collect::<Result<Vec<Term>>>()?;
        let (operands, returned, replays): (_, _, bool) =
            tape.call_method1("finish", (result.numbers.to_vec(),))?.extract()?;
        let call = Call { numbers: tape.getattr("values")?.try_iter()?.collect::<PyResult<_>>()? };
        let traced = Traced {
            fused: trace.finish(&results)?,
            signature: Signature::of(arrays),
            nodes: tree.nodes.clone(),
            fixed,
            guards: guards.into_iter().map(|(container, key, value)| Guard { container, key, value }).collect(),
            tape: replays.then(|| tape.unbind()),
            operands,
            returned,
            result_fixed: kept(&result.fixed),
            result_nodes: result.nodes,
            long,
        };
        Ok((traced, call))
    }

    /// Whether the call has the structure and the arrays that were traced. This runs no Python code.
    #[inline]
    pub fn is_like(&self, nodes: &[Node], signature: &Signature) -> bool {
        self.signature == *signature && self.nodes[..] == *nodes
    }

    /// Whether something that the function captured has been replaced since the trace.
    pub fn is_stale(&self, py: Python<'_>) -> bool {
        self.guards.iter().any(|Guard { container, key, value }| {
            let container = container.bind(py);
            let now =
                if key.is_none(py) { container.getattr(intern!(py, "cell_contents")) } else { container.get_item(key) };
            !now.is_ok_and(|now| now.is(value))
        })
    }

    /// The call, if the fixed objects are those of the trace and the numbers lead the function the same way.
    #[inline]
    pub fn admit<'py>(&self, py: Python<'py>, tree: &Tree<'py>) -> Result<Option<Call<'py>>> {
        // An object that can change is the same only if it is identical.
        let same = |(old, new): (&Py<PyAny>, &Object<'py>)| {
            let old = old.bind(py);
            old.is(new) || (old.get_type().is(new.get_type()) && new.hash().is_ok() && old.eq(new).unwrap_or(false))
        };
        if !self.fixed.iter().zip(&tree.fixed).all(same) {
            return Ok(None);
        }
        let Some(tape) = &self.tape else { return Ok(Some(Call { numbers: tree.numbers.clone() })) };
        let values = tape.bind(py).call_method1(intern!(py, "replay"), (PyList::new(py, &tree.numbers)?,))?;
        Ok(values.cast::<PyList>().ok().map(|values| Call { numbers: values.iter().collect() }))
    }

    /// Appends the numbers that the kernels take to a call's arrays, and tells whether the trace holds for them all.
    #[inline]
    pub fn bind(&self, call: &Call<'_>, arguments: &mut Arguments) -> bool {
        let given = arguments.len();
        let values = self.operands.iter().map_while(|&position| super::operand_value(&call.numbers[position]));
        arguments.extend(values.map(Argument::Number));
        let accepted = self.fused.accepts(arguments);
        if !accepted {
            arguments.truncate(given);
        }
        accepted
    }

    /// Runs a call whose arguments are bound.
    #[inline]
    pub fn run<'py>(&self, py: Python<'py>, call: &Call<'py>, arguments: &[Argument]) -> Result<Object<'py>> {
        let results =
            if self.long { run::detached(py, || self.fused.call(arguments))? } else { self.fused.call(arguments)? };
        let object = |result| match result {
            Argument::Array(array) => Bound::new(py, PyArray::from(array)).map(Bound::into_any),
            Argument::Number(value) => host::number(py, value),
        };
        let mut builder = Builder {
            py,
            nodes: self.result_nodes.iter(),
            fixed: self.result_fixed.iter(),
            arrays: &mut results.into_iter().map(object),
            numbers: &mut self.returned.iter().map(|&position| Ok(call.numbers[position].clone())),
        };
        Ok(builder.build()?)
    }

    pub fn explain(&self, arguments: &[Argument]) -> Result<String> {
        Ok(self.fused.explain(arguments)?)
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        let guarded = self.guards.iter().flat_map(|Guard { container, key, value }| [container, key, value]);
        guarded.chain(&self.fixed).chain(&self.result_fixed).chain(&self.tape).try_for_each(|object| visit.call(object))
    }
}
