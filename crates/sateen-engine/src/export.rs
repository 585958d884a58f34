//! `export`: traces a function, and gives it to `sateen-export` with its constants and one example of its use.

use sateen_export::{Data, Port, Program};
use sateen_math::{DType, Op};
use sateen_plan::function::Loop;
use sateen_plan::{Result, ensure, error};

use crate::defer::{self, Trace, trace_terms};
use crate::draws::Draws;
use crate::{Array, Assignment, Device, Language, Rng, Term, Traced, Views, evaluate};

const NAME: &str = "export";
/// The most elements that are printed: those of the constants and of the example. Each takes about 15 bytes of text.
const MAX_ELEMENTS: usize = 1 << 24;

/// What an exported function takes.
pub enum Argument {
    /// An array, which the function may write to.
    Array(Array),
    /// A generator, which its draws advance.
    Generator(Rng),
}

/// Source text for the function `name` that `body` computes from arguments like the `examples`, which stay as they are.
pub fn export(
    name: &str,
    language: Language,
    examples: &[Argument],
    body: impl FnOnce(Vec<Argument>) -> Result<Vec<Term>>,
) -> Result<String> {
    sateen_export::check_name(name)?;
    ensure!(!defer::is_tracing(), Value, "export: it cannot be called within a traced function");
    let values = examples.iter().map(|example| match example {
        Argument::Array(array) => Ok(array.clone()),
        Argument::Generator(rng) => Array::from_slice(&rng.state(), &[2], &Device::cpu()),
    });
    let values = values.collect::<Result<Vec<Array>>>()?;
    let parameters = Vec::from_iter(values.iter().map(|value| value.0.stand_in()));
    let (trace, draws) = Draws::of(|| trace(examples, &parameters, body));
    draws.repeat(0);
    let Trace { results, written } = trace?;
    ensure!(
        !draws.took_any(),
        Value,
        "export: the function draws from a generator that it captures, so every call would get the same draws; \
         pass the generator as an argument"
    );
    for (kind, terms) in [("argument", &parameters), ("result", &results)] {
        let empty = terms.iter().position(|term| term.size() == 0);
        empty.map_or(Ok(()), |number| Err(error!(Shape, "export: {kind} {number} has no elements")))?;
    }
    let outputs = Vec::from_iter(written.iter().map(|(_, value)| value).chain(&results).cloned());
    ensure!(!outputs.is_empty(), Value, "export: the function returns no array, and writes to none of its arguments");

    let (arrays, numbers): (Vec<Term>, Vec<Term>) =
        Traced::new(NAME, &parameters, &outputs).captures().iter().cloned().partition(|term| term.read().is_some());
    let traced = Traced::new(NAME, &[&parameters[..], &arrays, &numbers].concat(), &outputs);
    ensure!(
        !traced.callee().checks_indices(),
        Value,
        "export: exported code cannot raise for a bad index; give `take`, `take_along_axis`, `put` or `segment_sum` the \
         mode `clip` or `wrap`"
    );
    let scalars =
        numbers.iter().map(|term| Some(term.as_number()?.cast(term.dtype().compute()))).collect::<Option<_>>();
    let scalars =
        scalars.ok_or_else(|| error!(Value, "export: the function reads an argument of a transform around it"))?;
    let distinct = Vec::from_iter(arrays.iter().filter_map(Term::read).map(Array::without_repeats));
    let printed = values.iter().chain(&distinct).map(|array| &array.0).chain(&outputs);
    let elements = printed.map(Term::size).fold(0, usize::saturating_add);
    ensure!(
        elements <= MAX_ELEMENTS,
        Value,
        "export: the arguments, results and captured arrays have {elements} elements, over the limit of {MAX_ELEMENTS}"
    );

    // The example runs on the CPU, where even a product of 16-bit floats has the one order.
    let on_cpu = |arrays: &[Array]| arrays.iter().map(|it| it.to_device(&Device::cpu())).collect::<Result<Vec<_>>>();
    let (values, distinct, mut constants) = (on_cpu(&values)?, on_cpu(&distinct)?, Vec::new());
    let mut operands = Vec::from_iter(values.iter().map(Array::term));
    for (distinct, array) in distinct.iter().zip(&arrays) {
        let whole = distinct.0.stretched(NAME, array.shape())?;
        constants.push((data(distinct)?, whole.read().expect("a view of an array is one").layout.clone()));
        operands.push(whole);
    }
    operands.extend(numbers.iter().filter_map(Term::as_number).map(Term::scalar));
    let run_example = || {
        // A loop checks no matrix, so an example that is singular gives NaN, as the exported code does.
        let results: Vec<Term> = match traced.callee().checks_values() {
            true => {
                let once = Loop { body: traced.callee().clone(), count: 1, carried: 0, sliced: 0, reverse: false };
                Term::looped(once, &operands, Some(&Device::cpu()))?
            }
            false => Term::call(traced.callee(), operands, Some(Device::cpu())).collect(),
        };
        evaluate(&Vec::from_iter(results.iter().map(Assignment::fresh)))?
            .iter()
            .map(|result| result.with_bytes(<[u8]>::to_vec))
            .collect()
    };
    let like = |term: &Term| Data { dtype: term.dtype(), shape: term.shape().into(), bytes: Vec::new() };
    let mut ports = Vec::new();
    for (example, value) in examples.iter().zip(&values) {
        let is_generator = matches!(example, Argument::Generator(_));
        ports.push(Port { before: Some(data(value)?), after: None, is_generator });
    }
    written.iter().for_each(|(number, value)| ports[*number].after = Some(like(value)));
    ports.extend(results.iter().map(|result| Port { before: None, after: Some(like(result)), is_generator: false }));
    let program = Program { function: traced.function().clone(), ports, constants, scalars };
    sateen_export::export(name, language, program, run_example)
}

/// Traces `body`. A generator's parameter is its seed and its count of draws, and is always written.
fn trace(
    examples: &[Argument],
    parameters: &[Term],
    body: impl FnOnce(Vec<Argument>) -> Result<Vec<Term>>,
) -> Result<Trace> {
    let arrays = examples.iter().filter_map(|it| if let Argument::Array(array) = it { Some(array) } else { None });
    let device = arrays.map(|array| array.device.clone()).next().unwrap_or_default();
    trace_terms(NAME, parameters, &device, |arrays| {
        let (mut arguments, mut generators) = (Vec::new(), Vec::new());
        for (example, array) in examples.iter().zip(arrays) {
            arguments.push(match example {
                Argument::Array(_) => Argument::Array(array.clone()),
                Argument::Generator(_) => {
                    let [given, kept] = Rng::stand_ins(&array.copy()?)?;
                    generators.push((array.at_flat(1)?, kept));
                    Argument::Generator(given)
                }
            });
        }
        let results = body(arguments)?;
        for (count, rng) in generators {
            let drawn = rng.draws_of_stand_in().ok_or_else(|| {
                error!(Value, "export: a generator that is an argument has no state to save or copy; use its `split`")
            })?;
            count.assign(&count.0.binary(Op::Add, &Term::scalar(drawn).cast(DType::U64)?)?)?;
        }
        results.iter().map(|result| result.cast(result.dtype())).collect()
    })
}

fn data(array: &Array) -> Result<Data> {
    Ok(Data { dtype: array.dtype, shape: array.shape().into(), bytes: array.with_bytes(<[u8]>::to_vec)? })
}
