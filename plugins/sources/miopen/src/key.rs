//! A key of MIOpen's databases as a convolution. [`Conv::key`] is the way back.

use kernmark_conv_problem::{Axis, Conv, Direction, Order, TYPES};
use kernmark_gemm_problem::spelling::{quoted, whole};
use kernmark_plugin_api::{Error, Result};

use crate::Refusal;

/// The key with which a line begins.
pub fn of_record(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '"']).split(['=', ' ', '\t', '"', ',', ';']).next().unwrap_or_default()
}

/// The calls that `kernmark problems` prints after a key, or else 1.
pub fn calls_of_record(line: &str) -> Result<u64, Refusal> {
    let is_calls =
        |cell: &str| ["calls", "count"].iter().any(|name| cell.trim_matches(['"', ' ']).eq_ignore_ascii_case(name));
    match line.split_whitespace().take(3).collect::<Vec<_>>()[..] {
        [_, "calls", calls] if calls.starts_with(|first: char| first.is_ascii_digit()) => Ok(whole(calls)?),
        _ if line.split([',', ';', '\t']).any(is_calls) => Err(Refusal::Damaged(Error::input(
            "this is a table's header, but only keys are read here; give a key a line, with its count before it",
        ))),
        _ => Ok(1),
    }
}

/// Whether text begins as a convolution's key does: three or four numbers, and then a filter.
pub fn has_the_form(text: &str) -> bool {
    let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let numbers = text.split('-').take_while(is_number).count();
    let is_filter = |part: &str| part.contains('x') && part.split('x').all(|size| is_number(&size));
    (3..=4).contains(&numbers) && text.split('-').nth(numbers).is_some_and(is_filter) && !text.contains(['.', '/'])
}

pub fn parse(key: &str) -> Result<Conv, Refusal> {
    if !has_the_form(key) {
        // kernmark's own databases hold every operation, and their other keys begin with its name.
        return Err(match key.split_once('-') {
            Some((op, _)) if op.starts_with(|first: char| first.is_ascii_alphabetic()) => Refusal::Other(quoted(op)),
            _ => Error::input("this is no key").into(),
        });
    }
    let (plain, suffixes) = key.split_once('_').unwrap_or((key, "g1"));
    let groups = suffixes.strip_prefix('g').and_then(|groups| groups.parse().ok());
    let groups = groups.ok_or_else(|| Refusal::Unsupported(format!("the suffix {}", quoted(suffixes))))?;
    let parts: Vec<_> = plain.split('-').collect();
    let count = parts.iter().position(|part| part.contains('x')).unwrap_or(1) - 1;
    let (first, rest) = parts.split_at(count + 1);
    let (middle, rest) = rest.split_at_checked(count + 2).ok_or_else(misshapen)?;
    let ([filter, second @ ..], [n, pad, stride, dilation, bias, layouts @ .., data_type, direction]) = (middle, rest)
    else {
        return Err(misshapen().into());
    };
    let direction = Direction::ALL.into_iter().find(|known| known.letter() == *direction).ok_or_else(misshapen)?;
    let Some(&(data_type, _)) = TYPES.iter().find(|known| known.1 == *data_type) else {
        return Err(Refusal::Unsupported(format!("the type {}", quoted(data_type))));
    };
    if *bias != "0" {
        return Err(Refusal::Unsupported("a bias".into()));
    }
    let (mut sides, mut orders) = ([first, second], orders(layouts)?);
    if direction != Direction::Forward {
        sides.reverse();
        orders.reverse();
    }
    let [x, y] = sides;
    let axis = |index: usize| {
        let along = |part: &str| number(part.split('x').nth(index).ok_or_else(misshapen)?);
        let (pad, stride, dilation) = (along(pad)?, along(stride)?, along(dilation)?);
        Ok(Axis { input: number(x[1 + index])?, filter: along(filter)?, pad, stride, dilation })
    };
    let axes = (0..count).map(axis).collect::<Result<_>>()?;
    let conv = Conv { direction, data_type, n: number(n)?, c: number(x[0])?, k: number(y[0])?, groups, axes, orders };
    conv.check()?;
    // This also finds the 3D keys of old versions, which have their sizes in another order.
    if conv.key() != key {
        return Err(Error::input("its sizes don't agree with each other, or it is spelled in an outdated way").into());
    }
    Ok(conv)
}

fn orders(layouts: &[&str]) -> Result<[Order; 3], Refusal> {
    let order = |name| Order::named(name).ok_or_else(|| Refusal::Unsupported(format!("the layout {}", quoted(name))));
    match *layouts {
        [all] => Ok([order(all)?; 3]),
        [first, weights, second] => Ok([order(first)?, order(weights)?, order(second)?]),
        _ => Err(misshapen().into()),
    }
}

fn number(text: &str) -> Result<u64> {
    text.parse().map_err(|_| misshapen())
}

fn misshapen() -> Error {
    Error::input("the key lacks a part, or has one in the wrong place")
}
