//! Reads the subscripts of an `einsum`, as NumPy does.

use sateen_plan::shape::MAX_RANK;
use sateen_plan::{Result, ensure, error};
use smallvec::SmallVec;

/// The name of an axis. The axes that `...` stands for come first, numbered so that the last ones of all operands agree.
/// Then come the letters, in the order of ASCII.
pub type Label = u8;
pub type Labels = SmallVec<[Label; 8]>;

/// One more than the greatest label.
pub const LABELS: usize = MAX_RANK + (b'z' - b'A') as usize + 1;

/// The labels of each operand's axes, and of the result's.
pub struct Subscripts {
    pub operands: Vec<Labels>,
    pub result: Labels,
}

/// How a label is written, for a message.
pub fn spelling(label: Label) -> String {
    usize::from(label).checked_sub(MAX_RANK).map_or("...".into(), |letter| char::from(b'A' + letter as u8).into())
}

fn is_letter(label: Label) -> bool {
    usize::from(label) >= MAX_RANK
}

/// The labels in `text`, where `dots` gives the number of axes that `...` stands for from the number of letters.
fn labels(text: &str, dots: impl FnOnce(usize) -> usize) -> Result<Labels> {
    let letters = |part: &str| {
        let label = |letter: char| match letter.is_ascii_alphabetic() {
            true => Ok(MAX_RANK as u8 + (letter as u8 - b'A')),
            false => Err(error!(Value, "einsum: {letter:?} in {text:?} is neither a letter nor part of one \"...\"")),
        };
        part.chars().filter(|&letter| letter != ' ').map(label).collect::<Result<Labels>>()
    };
    let Some((before, after)) = text.split_once("...") else { return letters(text) };
    let (before, after) = (letters(before)?, letters(after)?);
    let count = dots(before.len() + after.len());
    Ok(before.into_iter().chain((MAX_RANK - count..MAX_RANK).map(|label| label as Label)).chain(after).collect())
}

impl Subscripts {
    /// Reads subscripts such as `"bij,bjk->bik"` for operands of these ranks. With no arrow, the result has the axes of
    /// `...`, and then the letters that occur once, in order.
    pub fn parse(text: &str, ranks: &[usize]) -> Result<Subscripts> {
        let (inputs, output) = text.split_once("->").map_or((text, None), |(inputs, output)| (inputs, Some(output)));
        let (named, given) = (inputs.split(',').count(), ranks.len());
        ensure!(named == given, Value, "einsum: the subscripts name {named} operands, but {given} were given");
        let (mut operands, mut counts) = (Vec::new(), [0usize; LABELS]);
        for (number, (text, &rank)) in inputs.split(',').zip(ranks).enumerate() {
            let labels = labels(text, |letters| rank.saturating_sub(letters))?;
            ensure!(labels.len() == rank, Shape, "einsum: {text:?} does not name the {rank} axes of operand {number}");
            labels.iter().for_each(|&label| counts[usize::from(label)] += 1);
            operands.push(labels);
        }
        let count = |label: Label| counts[usize::from(label)];
        let Some(text) = output else {
            let is_kept = |&label: &Label| if is_letter(label) { count(label) == 1 } else { count(label) > 0 };
            return Ok(Subscripts { operands, result: (0..LABELS as Label).filter(is_kept).collect() });
        };
        let dots = counts[..MAX_RANK].iter().filter(|&&count| count > 0).count();
        let result = labels(text, |_| dots)?;
        ensure!(dots == 0 || text.contains("..."), Value, "einsum: the result {text:?} lacks the operands' \"...\"");
        for (position, &label) in result.iter().enumerate() {
            ensure!(count(label) > 0, Value, "einsum: the result's {:?} is in no operand", spelling(label));
            ensure!(!result[..position].contains(&label), Value, "einsum: the result has {:?} twice", spelling(label));
        }
        Ok(Subscripts { operands, result })
    }
}
