//! Parsing a key of MIOpen's databases into a convolution. [`Conv::key`] does the opposite.

use kernmark_conv_problem::{Axis, Conv, Direction, Order, TYPES};
use kernmark_gemm_problem::spelling::{quoted, whole};
use kernmark_plugin_api::{Error, Result};

use crate::Refusal;

/// The key with which a line begins.
pub fn of_record(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '"']).split(['=', ' ', '\t', '"', ',', ';']).next().unwrap_or_default()
}

/// The number of calls that `kernmark problems` prints after a key, or 1 if the line has none.
pub fn calls_of_record(line: &str) -> Result<u64, Refusal> {
    if let [_, "calls", calls] = line.split_whitespace().take(3).collect::<Vec<_>>()[..]
        && calls.starts_with(|first: char| first.is_ascii_digit())
    {
        return Ok(whole(calls)?);
    }
    if line.split([',', ';', '\t']).any(is_calls_heading) {
        return Err(Refusal::damaged(
            "this is a table's header, but only keys are read here; give a key a line, with its count before it",
        ));
    }
    Ok(1)
}

fn is_calls_heading(cell: &str) -> bool {
    let cell = cell.trim_matches(['"', ' ']);
    cell.eq_ignore_ascii_case("calls") || cell.eq_ignore_ascii_case("count")
}

/// Whether text begins as a convolution's key does: three or four numbers, and then a filter.
pub fn has_the_form(text: &str) -> bool {
    let numbers = text.split('-').take_while(|part| is_number(part)).count();
    let is_filter = |part: &str| part.contains('x') && part.split('x').all(is_number);
    (3..=4).contains(&numbers) && text.split('-').nth(numbers).is_some_and(is_filter) && !text.contains(['.', '/'])
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Parses a key such as `3-32-32-3x3-8-30-30-16-0x0-1x1-1x1-0-NCHW-FP32-F`.
///
/// Its parts are: one tensor's channels and sizes, the filter, the other tensor's channels and sizes, the batch, the
/// padding, stride and dilation, the bias, the layouts, the type and the direction. `_g2` at the end gives the groups.
pub fn parse(key: &str) -> Result<Conv, Refusal> {
    if !has_the_form(key) {
        // kernmark's own databases hold every operation, and their other keys begin with the operation's name.
        return Err(match key.split_once('-') {
            Some((op, _)) if op.starts_with(|first: char| first.is_ascii_alphabetic()) => Refusal::Other(quoted(op)),
            _ => Error::input("this is no key").into(),
        });
    }
    let (plain, suffixes) = key.split_once('_').unwrap_or((key, "g1"));
    let groups = suffixes.strip_prefix('g').and_then(|groups| groups.parse().ok());
    let groups = groups.ok_or_else(|| Refusal::Unsupported(format!("the suffix {}", quoted(suffixes))))?;
    let parts: Vec<_> = plain.split('-').collect();
    let axis_count = parts.iter().position(|part| part.contains('x')).unwrap_or(1) - 1;
    let (first_tensor, rest) = parts.split_at(axis_count + 1);
    let (filter, rest) = rest.split_first().ok_or_else(malformed)?;
    let (second_tensor, rest) = rest.split_at_checked(axis_count + 1).ok_or_else(malformed)?;
    let [n, pad, stride, dilation, bias, layouts @ .., data_type, direction] = rest else {
        return Err(malformed().into());
    };
    let direction = Direction::ALL.into_iter().find(|known| known.letter() == *direction).ok_or_else(malformed)?;
    let Some(&(data_type, _)) = TYPES.iter().find(|(_, name)| name == data_type) else {
        return Err(Refusal::Unsupported(format!("the type {}", quoted(data_type))));
    };
    if *bias != "0" {
        return Err(Refusal::Unsupported("a bias".into()));
    }
    let mut tensors = [first_tensor, second_tensor];
    let mut orders = orders(layouts)?;
    // A backward pass names y first.
    if direction != Direction::Forward {
        tensors.reverse();
        orders.reverse();
    }
    let [x, y] = tensors;
    let mut axes = Vec::new();
    for index in 0..axis_count {
        axes.push(Axis {
            input: number(x[1 + index])?,
            filter: along_axis(filter, index)?,
            pad: along_axis(pad, index)?,
            stride: along_axis(stride, index)?,
            dilation: along_axis(dilation, index)?,
        });
    }
    let conv = Conv { direction, data_type, n: number(n)?, c: number(x[0])?, k: number(y[0])?, groups, axes, orders };
    conv.check()?;
    // This also finds the 3D keys of old versions, which have their sizes in another order.
    if conv.key() != key {
        return Err(Error::input("its sizes don't agree with each other, or it is spelled in an outdated way").into());
    }
    Ok(conv)
}

/// Parses a layout such as `NCHW`.
pub fn order(layout: &str) -> Result<Order, Refusal> {
    Order::named(layout).ok_or_else(|| Refusal::Unsupported(format!("the layout {}", quoted(layout))))
}

fn orders(layouts: &[&str]) -> Result<[Order; 3], Refusal> {
    match *layouts {
        [all] => Ok([order(all)?; 3]),
        [first, weights, second] => Ok([order(first)?, order(weights)?, order(second)?]),
        _ => Err(malformed().into()),
    }
}

/// One axis's number in a part such as `3x3`.
fn along_axis(part: &str, axis: usize) -> Result<u64> {
    number(part.split('x').nth(axis).ok_or_else(malformed)?)
}

fn number(text: &str) -> Result<u64> {
    text.parse().map_err(|_| malformed())
}

fn malformed() -> Error {
    Error::input("the key lacks a part, or has one in the wrong place")
}
