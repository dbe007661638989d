//! The functions that expressions have beyond CEL's own.

use cel::{Context, ExecutionError, Value};

/// `None` means that the result is undefined, or doesn't fit.
type OfIntegers = fn(i64, i64) -> Option<i64>;
type OfFloats = fn(f64, f64) -> f64;
type OfOne = fn(Number) -> Option<Value>;

/// A function of two numbers gives a float if either number is one. Some take only integers.
const OF_TWO: [(&str, OfIntegers, Option<OfFloats>); 10] = [
    ("ceil_div", ceil_div, None),
    ("round_up", |a, b| ceil_div(a, b)?.checked_mul(b), None),
    ("floor_div", floor_div, None),
    ("bit_and", |a, b| Some(a & b), None),
    ("bit_or", |a, b| Some(a | b), None),
    ("bit_xor", |a, b| Some(a ^ b), None),
    ("min", |a, b| Some(a.min(b)), Some(f64::min)),
    ("max", |a, b| Some(a.max(b)), Some(f64::max)),
    ("pow", |a, b| a.checked_pow(b.try_into().ok()?), Some(f64::powf)),
    ("mod", modulo, Some(float_modulo)),
];

const OF_ONE: [(&str, OfOne); 7] = [
    ("sqrt", |x| float(x.float().sqrt())),
    ("exp", |x| float(x.float().exp())),
    ("log", |x| float(x.float().ln())),
    ("log2", |x| float(x.float().log2())),
    ("floor", |x| x.rounded(f64::floor)),
    ("ceil", |x| x.rounded(f64::ceil)),
    ("abs", |x| match x {
        Number::Integer(integer) => integer.checked_abs().map(Value::Int),
        Number::Float(number) => float(number.abs()),
    }),
];

#[derive(Clone, Copy)]
enum Number {
    Integer(i64),
    Float(f64),
}

impl Number {
    fn of(value: &Value, function: &str) -> Result<Self, ExecutionError> {
        match *value {
            Value::Int(integer) => Ok(Self::Integer(integer)),
            Value::Float(number) => Ok(Self::Float(number)),
            _ => Err(ExecutionError::function_error(function, "it takes numbers")),
        }
    }

    fn float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(number) => number,
        }
    }

    fn rounded(self, round: fn(f64) -> f64) -> Option<Value> {
        match self {
            Self::Integer(integer) => Some(Value::Int(integer)),
            Self::Float(number) => (number.abs() < i64::MAX as f64).then(|| Value::Int(round(number) as i64)),
        }
    }
}

pub fn add_to(context: &mut Context) {
    const IS_NEW: &str = "CEL has no function of this name";
    for (name, of_integers, of_floats) in OF_TWO {
        let function = move |a: Value, b: Value| {
            let result = match (Number::of(&a, name)?, Number::of(&b, name)?, of_floats) {
                (Number::Integer(a), Number::Integer(b), _) => of_integers(a, b).map(Value::Int),
                (a, b, Some(of_floats)) => float(of_floats(a.float(), b.float())),
                _ => return Err(ExecutionError::function_error(name, "it takes integers, so write `int(x)`")),
            };
            result.ok_or_else(|| undefined(name))
        };
        context.add_function(name, function).expect(IS_NEW);
    }
    for (name, of_one) in OF_ONE {
        let function = move |x: Value| of_one(Number::of(&x, name)?).ok_or_else(|| undefined(name));
        context.add_function(name, function).expect(IS_NEW);
    }
}

fn undefined(function: &str) -> ExecutionError {
    let cause = match function {
        "pow" => "overflow, or no such power; a negative exponent needs a float, as in `pow(2.0, -n)`",
        "sqrt" | "log" | "log2" => "it isn't defined for this number",
        _ => "division by zero, or overflow",
    };
    ExecutionError::function_error(function, cause)
}

fn float(number: f64) -> Option<Value> {
    number.is_finite().then_some(Value::Float(number))
}

fn ceil_div(a: i64, b: i64) -> Option<i64> {
    a.checked_div_euclid(b)?.checked_add(i64::from(a % b != 0 && b > 0))
}

fn floor_div(a: i64, b: i64) -> Option<i64> {
    a.checked_div_euclid(b)?.checked_sub(i64::from(a % b != 0 && b < 0))
}

/// The remainder of [`floor_div`], which has the sign of `b`.
fn modulo(a: i64, b: i64) -> Option<i64> {
    let remainder = a.checked_rem(b)?;
    Some(if remainder != 0 && (remainder < 0) != (b < 0) { remainder + b } else { remainder })
}

fn float_modulo(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) { remainder + b } else { remainder }
}
