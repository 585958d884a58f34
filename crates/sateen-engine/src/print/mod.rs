//! Prints arrays as NumPy does. Only the elements that are shown leave the device.

mod number;
mod options;

use sateen_math::Scalar;
use sateen_plan::{Layout, Result};

use crate::{Array, DefaultMode, Views};
pub use options::Options;

/// Where even the ends of the axes have more elements than this, none are shown.
const MOST_SHOWN: usize = 50_000;

/// The elements, as NumPy's `str` gives them.
pub fn values(array: &Array) -> Result<String> {
    values_with(array, None)
}

/// As [`values`], with at most `precision` digits after the point, and not 8.
pub fn values_with(array: &Array, precision: Option<usize>) -> Result<String> {
    let _mode = DefaultMode::enter();
    if array.rank() > 0 {
        return values_as(array, &Options { precision: precision.unwrap_or(8), ..Options::DEFAULT }, " ");
    }
    let text = array.to_inspect().and_then(|array| array.item()).map(|element| number::alone(element, precision));
    text.or_else(|error| traced(array).ok_or(error))
}

/// As [`values`], under any options, which as in NumPy leave a single number as it is.
pub fn values_as(array: &Array, options: &Options, separator: &str) -> Result<String> {
    let _mode = DefaultMode::enter();
    let text = if array.rank() == 0 { values(array) } else { nested(array, options, separator, 0, options.width) };
    text.or_else(|error| traced(array).ok_or(error))
}

/// All that can be shown of an array within a traced function, if it is one.
fn traced(array: &Array) -> Option<String> {
    array.buffer.is_traced().then(|| format!("<traced {} of shape {}>", array.dtype(), tuple(array.shape())))
}

/// A call of `name` with the elements and the dtype, as NumPy's `repr` gives for `float32`; also with the shape if the
/// elements do not show it, and the device if that is not the CPU.
pub fn repr(array: &Array, name: &str) -> Result<String> {
    repr_as(array, name, &Options::DEFAULT)
}

/// As [`repr`], under any options.
pub fn repr_as(array: &Array, name: &str, options: &Options) -> Result<String> {
    let _mode = DefaultMode::enter();
    let indent = name.len() + 1;
    let text = match nested(array, options, ", ", indent, options.width.saturating_sub(1)) {
        Ok(elements) => format!("{name}({elements},"),
        Err(error) => return traced(array).ok_or(error),
    };
    let hidden = array.size() > options.threshold || (array.size() == 0 && array.rank() > 1);
    let extras = [
        hidden.then(|| format!("shape={}", tuple(array.shape()))),
        Some(format!("dtype={}", array.dtype())),
        (!array.device().is_cpu()).then(|| format!("device='{}'", array.device())),
    ];
    let extras = extras.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let fits = text.lines().last().map_or(0, str::len) + extras.len() + 2 <= options.width;
    Ok(if fits { format!("{text} {extras})") } else { format!("{text}\n{:indent$}{extras})", "") })
}

/// A shape as Python writes a tuple.
pub(crate) fn tuple(shape: &[usize]) -> String {
    let extents = shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    format!("({extents}{})", if shape.len() == 1 { "," } else { "" })
}

/// The elements in brackets, for a first line that `indent` characters already start.
fn nested(array: &Array, options: &Options, separator: &str, indent: usize, width: usize) -> Result<String> {
    if array.size() == 0 {
        return Ok("[]".into());
    }
    let (elides, edge) = (array.size() > options.threshold, options.edge.clamp(1, usize::MAX / 4));
    if elides && array.shape().iter().map(|&extent| extent.min(2 * edge)).product::<usize>() > MOST_SHOWN {
        return Ok("[...]".into());
    }
    let shown = if elides { edges(array, edge)? } else { array.clone() };
    let element = |bytes| Scalar::from_bytes(array.dtype(), bytes);
    let bytes = shown.to_inspect()?.with_bytes(<[u8]>::to_vec)?;
    let elements: Vec<Scalar> = bytes.chunks_exact(array.dtype().size()).map(element).collect();
    let words = number::aligned(&elements, options, array.rank() == 0);
    Ok(Brackets { words: words.into_iter(), separator, elides, edge }.text(array.shape(), indent + 1, width))
}

/// A view of the shown elements in row-major order, in which each elided axis becomes two: the ends, and their elements.
fn edges(array: &Array, edge: usize) -> Result<Array> {
    let mut loops = Vec::new();
    for (&extent, &stride) in array.shape().iter().zip(array.layout.strides()) {
        match extent {
            1 => {}
            _ if extent > 2 * edge => loops.extend([(2, (extent - edge) as isize * stride), (edge, stride)]),
            _ => loops.push((extent, stride)),
        }
    }
    let (shape, strides): (Vec<_>, Vec<_>) = loops.into_iter().unzip();
    Ok(array.with_layout(Layout::new("print", &shape, &strides)?, 0))
}

struct Brackets<'s> {
    words: std::vec::IntoIter<String>,
    separator: &'s str,
    elides: bool,
    edge: usize,
}

impl Brackets<'_> {
    /// The next block of `shape`. Its lines but the first start with `indent` spaces, and it ends within `width`.
    fn text(&mut self, shape: &[usize], indent: usize, width: usize) -> String {
        let Some((&extent, inner)) = shape.split_first() else { return self.words.next().unwrap_or_default() };
        let elided = self.elides && extent > 2 * self.edge;
        let (mut text, mut column) = (String::from("["), indent);
        for position in 0..if elided { 2 * self.edge + 1 } else { extent } {
            let item = match elided && position == self.edge {
                true => "...".into(),
                false => self.text(inner, indent + 1, width.saturating_sub(1)),
            };
            if position > 0 {
                text += self.separator;
                column += self.separator.len();
                if !inner.is_empty() || column + item.len() >= width {
                    text.truncate(text.trim_end().len());
                    text.extend(["\n".repeat(inner.len().max(1)), " ".repeat(indent)]);
                    column = indent;
                }
            }
            column += item.len();
            text += &item;
        }
        text + "]"
    }
}
