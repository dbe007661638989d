//! What the host and other plugins have to say.

use console::style;
use kernmark_plugin_api::{Axis, Contents, DataType, Level, Tensor, Value};
use kernmark_report::printable;

use crate::units;

/// A terminal is no place for more of a tensor than these.
const MAX_LINES: u64 = 32;
const MAX_COLUMNS: u64 = 16;

pub fn log(level: Level, message: &str) -> String {
    let label = match level {
        Level::Error => format!("{} ", style("error:").for_stderr().red().bold()),
        Level::Terse => format!("{} ", style("warning:").for_stderr().yellow().bold()),
        _ => "  ".into(),
    };
    format!("{label}{}\n", message.lines().map(printable).collect::<Vec<_>>().join("\n  "))
}

/// A tensor's shape and first elements. Its last axis of more than one element runs along the lines.
pub fn tensor(tensor: &Tensor) -> String {
    let Tensor { name, data_type, layout, .. } = tensor;
    let title = format!("{name}: {data_type}, sizes {:?}, strides {:?}", &layout.sizes[..], &layout.strides[..]);
    let Contents::Data(bytes) = &tensor.contents else { return title };
    if layout.count() == 0 || (bytes.len() as u64) < tensor.bytes() {
        return title;
    }
    let mut axes: Vec<_> = layout.axes().filter(|axis| axis.size > 1).collect();
    let (columns, step) = axes.pop().map_or((1, 0), |axis| (axis.size, axis.stride));
    let (lines, columns) = ((layout.count() / columns).min(MAX_LINES), columns.min(MAX_COLUMNS));
    let start = |line: u64| {
        let step_in = |(rest, offset), axis: &Axis| (rest / axis.size, offset + rest % axis.size * axis.stride);
        axes.iter().rev().fold((line, 0), step_in).1
    };
    let offsets = (0..lines).map(start).flat_map(|start| (0..columns).map(move |column| start + column * step));
    let elements: Vec<_> = offsets.map(|offset| element(bytes, *data_type, offset).unwrap_or("?".into())).collect();

    let width = elements.iter().map(String::len).max().unwrap_or(0);
    let line = |line: &[String]| line.iter().fold("\n".to_owned(), |line, text| format!("{line}  {text:>width$}"));
    let mut text = title + &elements.chunks(columns as usize).map(line).collect::<String>();
    if lines * columns < layout.count() {
        text += &format!("\n  … {} of {} elements shown", lines * columns, units::count(layout.count()));
    }
    text
}

fn element(bytes: &[u8], data_type: DataType, offset: u64) -> Option<String> {
    let bytes = bytes.chunks_exact(data_type.bytes().max(1) as usize).nth(offset as usize)?;
    Some(match data_type.decode(bytes)? {
        Value::Float(number) if data_type == DataType::F64 => format!("{number:?}"),
        // As an `f64`, a narrower number would show digits that it doesn't have.
        Value::Float(number) => format!("{:?}", number as f32),
        integer => integer.to_string(),
    })
}
