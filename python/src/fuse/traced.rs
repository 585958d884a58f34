//! One trace of a Python function: what it assumes of a call, and how it runs.

use pyo3::gc::{PyTraverseError, PyVisit};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use sateen_engine::{Array, Fused, Trace};
use sateen_math::Scalar;
use smallvec::SmallVec;

use super::tree::{Builder, Node, Nodes, Objects, Tree};
use crate::array::PyArray;
use crate::error::{Result, require};
use crate::operand::AnyArray;
use crate::{Object, run};

/// The numbers that a trace's kernels take.
pub type Operands = SmallVec<[Scalar; 8]>;

/// One step of the arithmetic among numbers: a function and the positions of its operands, or a constant and none.
type Step = (Py<PyAny>, Vec<usize>);

/// A captured variable, attribute or item, and the object that it held.
struct Guard {
    container: Py<PyAny>,
    /// `None` if the container is a closure's cell.
    key: Py<PyAny>,
    value: Py<PyAny>,
}

pub struct Traced {
    nodes: Nodes,
    fixed: Vec<Py<PyAny>>,
    guards: Vec<Guard>,
    /// Each step gives one more number: see `sateen._numbers`.
    steps: Vec<Step>,
    /// The positions, among the numbers given and computed, of those that kernels take and of those that are returned.
    operands: Vec<usize>,
    returned: Vec<usize>,
    result_nodes: Nodes,
    result_fixed: Vec<Py<PyAny>>,
    fused: Fused,
    long: bool,
}

fn kept(objects: &[Object<'_>]) -> Vec<Py<PyAny>> {
    objects.iter().map(|object| object.clone().unbind()).collect()
}

fn identical(a: &[Object<'_>], b: &[Object<'_>]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is(b))
}

impl Traced {
    /// Traces `function` on stand-ins for the leaves of `tree`, whose arrays are `arrays`. Appends to `numbers` all those
    /// that were given and computed.
    pub fn new<'py>(
        function: &Object<'py>,
        tree: &Tree<'py>,
        arrays: &[&Array],
        numbers: &mut Objects<'py>,
    ) -> Result<Traced> {
        let py = function.py();
        let tape = py.import("sateen._numbers")?.call_method1("Tape", (tree.numbers.to_vec(),))?;
        let captures = py.import("sateen._captures")?;
        let watch = captures.call_method1("Watch", (function, tree.fixed.to_vec()))?;
        let (trace, stand_ins) = Trace::start(arrays)?;
        let fixed = kept(&tree.fixed);
        let mut builder = Builder {
            py,
            nodes: tree.nodes.iter(),
            fixed: fixed.iter(),
            arrays: &mut stand_ins.into_iter().map(|array| Bound::new(py, PyArray::from(array)).map(Bound::into_any)),
            numbers: &mut tape.call_method0("arguments")?.try_iter()?,
        };
        let arguments = builder.build()?.cast_into::<PyTuple>().map_err(PyErr::from)?;
        let keywords =
            (builder.nodes.len() > 0).then(|| Ok::<_, PyErr>(builder.build()?.cast_into::<PyDict>()?)).transpose()?;
        let (mut before, mut after) = (Tree::default(), Tree::default());
        before.add_call(&arguments, keywords.as_ref())?;
        let (result, long) = run::any_long(|| function.call(&arguments, keywords.as_ref()));
        let guards = watch.call_method0("finish");
        let result = Tree::of_result(result?)?;
        after.add_call(&arguments, keywords.as_ref())?;
        require!(
            before.nodes == after.nodes
                && identical(&before.arrays, &after.arrays)
                && identical(&before.numbers, &after.numbers),
            Value,
            "fuse: the function changed a list or a dict that it was given; write into its arrays, or return the new ones"
        );
        let guards: Vec<(Py<PyAny>, Py<PyAny>, Py<PyAny>)> = guards?.extract()?;
        captures.call_method1("refuse_hidden", (result.fixed.to_vec(),))?;
        let results = result.arrays.iter().map(AnyArray::of).collect::<Result<Vec<_>>>()?;
        let (values, steps, operands, returned): (Vec<Object<'py>>, _, _, _) =
            tape.call_method1("finish", (result.numbers.to_vec(),))?.extract()?;
        numbers.extend(values);
        Ok(Traced {
            fused: trace.finish(&results.iter().map(AnyArray::array).collect::<Result<Vec<_>>>()?)?,
            nodes: tree.nodes.clone(),
            fixed,
            guards: guards.into_iter().map(|(container, key, value)| Guard { container, key, value }).collect(),
            steps,
            operands,
            returned,
            result_fixed: kept(&result.fixed),
            result_nodes: result.nodes,
            long,
        })
    }

    /// Whether the call has the structure and the arrays that were traced. This runs no Python code.
    #[inline]
    pub fn is_like(&self, nodes: &[Node], arrays: &[&Array]) -> bool {
        self.nodes[..] == *nodes && self.fused.takes_arrays(arrays)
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

    /// Whether the fixed objects are those of the trace and the numbers lead the function the same way. If so, `numbers`
    /// has all those that were given and computed.
    #[inline]
    pub fn admits<'py>(&self, py: Python<'py>, tree: &Tree<'py>, numbers: &mut Objects<'py>) -> bool {
        // An object that can change is the same only if it is identical.
        let same = |(old, new): (&Py<PyAny>, &Object<'py>)| {
            let old = old.bind(py);
            old.is(new) || (old.get_type().is(new.get_type()) && new.hash().is_ok() && old.eq(new).unwrap_or(false))
        };
        if !self.fixed.iter().zip(&tree.fixed).all(same) {
            return false;
        }
        tree.numbers.iter().for_each(|number| numbers.push(number.clone()));
        // A step fails if a pinned number has changed, or with an error that the next trace raises where it belongs.
        self.steps.iter().all(|(function, positions)| {
            let value = match positions[..] {
                [] => Ok(function.bind(py).clone()),
                [a] => function.bind(py).call1((&numbers[a],)),
                [a, b] => function.bind(py).call1((&numbers[a], &numbers[b])),
                _ => PyTuple::new(py, positions.iter().map(|&each| &numbers[each]))
                    .and_then(|all| function.bind(py).call1(all)),
            };
            value.map(|value| numbers.push(value)).is_ok()
        })
    }

    /// Appends the numbers that the kernels take, and tells whether the trace holds for them.
    #[inline]
    pub fn bind(&self, numbers: &[Object<'_>], operands: &mut Operands) -> bool {
        let values = self.operands.iter().map_while(|&position| super::operand_value(&numbers[position]));
        values.for_each(|value| operands.push(value));
        self.fused.takes_numbers(operands)
    }

    /// Runs a call whose operands are bound.
    #[inline]
    pub fn run<'py>(
        &self,
        py: Python<'py>,
        arrays: &[&Array],
        numbers: &[Object<'py>],
        operands: &[Scalar],
    ) -> Result<Object<'py>> {
        let call = || self.fused.call(arrays, operands);
        let mut results = if self.long { run::detached(py, call)? } else { call()? };
        let object = |array| Bound::new(py, PyArray::from(array)).map(Bound::into_any);
        if let [Node::Array] = self.result_nodes[..] {
            return Ok(object(results.pop().expect("it gives its one result"))?);
        }
        let mut builder = Builder {
            py,
            nodes: self.result_nodes.iter(),
            fixed: self.result_fixed.iter(),
            arrays: &mut results.drain(..).map(object),
            numbers: &mut self.returned.iter().map(|&position| Ok(numbers[position].clone())),
        };
        Ok(builder.build()?)
    }

    pub fn explain(&self) -> String {
        self.fused.explain()
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        let guarded = self.guards.iter().flat_map(|Guard { container, key, value }| [container, key, value]);
        guarded
            .chain(&self.fixed)
            .chain(&self.result_fixed)
            .chain(self.steps.iter().map(|step| &step.0))
            .try_for_each(|object| visit.call(object))
    }
}
