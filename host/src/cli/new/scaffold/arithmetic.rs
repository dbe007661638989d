//! Evaluates C's expressions of integers, for `#if` and for constants.

/// Deeper brackets give no value, which keeps the stack small.
const MAX_DEPTH: usize = 64;

/// The binary operators, from the one that binds least.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

pub fn evaluate(tokens: &[&str], value_of: &dyn Fn(&str) -> Option<i64>) -> Option<i64> {
    let mut parser = Parser { rest: tokens, value_of };
    parser.binary(0, 0).filter(|_| parser.rest.is_empty())
}

pub fn integer(token: &str) -> Option<i64> {
    let digits = token.trim_end_matches(['u', 'U', 'l', 'L']).replace('\'', "");
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hexadecimal) => i64::from_str_radix(hexadecimal, 16).ok(),
        None => i64::from_str_radix(&digits, if digits.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

struct Parser<'a> {
    rest: &'a [&'a str],
    value_of: &'a dyn Fn(&str) -> Option<i64>,
}

impl Parser<'_> {
    fn binary(&mut self, lowest_level: usize, depth: usize) -> Option<i64> {
        let mut left = self.unary(depth)?;
        loop {
            let length = match self.rest {
                [first @ ("|" | "&" | "<" | ">"), second, ..] if first == second => 2,
                _ => self.rest.len().min(1),
            };
            let operator = self.rest[..length].concat();
            let level = LEVELS.iter().position(|level| level.contains(&operator.as_str()));
            let Some(level) = level.filter(|&level| level >= lowest_level) else { return Some(left) };
            self.rest = &self.rest[length..];
            left = apply(&operator, left, self.binary(level + 1, depth)?)?;
        }
    }

    fn unary(&mut self, depth: usize) -> Option<i64> {
        let (&token, rest) = self.rest.split_first().filter(|_| depth < MAX_DEPTH)?;
        self.rest = rest;
        match token {
            "!" => Some((self.unary(depth + 1)? == 0).into()),
            "~" => Some(!self.unary(depth + 1)?),
            "-" => self.unary(depth + 1)?.checked_neg(),
            "(" => {
                let value = self.binary(0, depth + 1)?;
                self.rest = self.rest.strip_prefix(&[")"])?;
                Some(value)
            }
            "true" => Some(1),
            "false" => Some(0),
            _ => integer(token).or_else(|| (self.value_of)(token)),
        }
    }
}

fn apply(operator: &str, left: i64, right: i64) -> Option<i64> {
    match operator {
        "||" => Some((left != 0 || right != 0).into()),
        "&&" => Some((left != 0 && right != 0).into()),
        "|" => Some(left | right),
        "^" => Some(left ^ right),
        "&" => Some(left & right),
        "==" => Some((left == right).into()),
        "!=" => Some((left != right).into()),
        "<" => Some((left < right).into()),
        "<=" => Some((left <= right).into()),
        ">" => Some((left > right).into()),
        ">=" => Some((left >= right).into()),
        "<<" => left.checked_shl(right.try_into().ok()?),
        ">>" => left.checked_shr(right.try_into().ok()?),
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "/" => left.checked_div(right),
        _ => left.checked_rem(right),
    }
}
