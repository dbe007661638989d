//! Parses the many ways in which people and tools write sizes, numbers, types, transposes and epilogues.

use kernmark_plugin_api::{DataType, Error, Result};

use crate::{Activation, Length};

/// Above this, a float no longer holds every whole number.
const MAX_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Puts text from an input in backticks, and shortens it for a message.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}...`", text[..end].escape_debug()),
        None => format!("`{}`", text.replace(char::is_control, " ")),
    }
}

/// Parses a size or a count, such as `4096`, `4096.0` or `4.096e3`.
pub fn whole(text: &str) -> Result<u64> {
    if let Ok(number) = text.parse() {
        return Ok(number);
    }
    if let Some(thousands @ 1..1000) = text.strip_suffix(".000").and_then(|digits| digits.parse::<u64>().ok()) {
        return Err(Error::input(format_args!("`{text}` may mean {thousands} or {thousands}000; write one of those")));
    }
    match text.parse::<f64>() {
        Ok(number) if number.fract() == 0.0 && (0.0..MAX_EXACT).contains(&number) => Ok(number as u64),
        _ => {
            Err(Error::input(format_args!("{} is not a whole number below 2^64; write only its digits", quoted(text))))
        }
    }
}

/// Parses a finite number.
pub fn number(text: &str) -> Result<f64> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| Error::input(format_args!("{} is not a finite number; write it like -0.5", quoted(text))))
}

/// Parses a flag, such as `1`, `true` or `no`.
pub fn flag(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "0" | "0.0" | "false" | "no" | "none" => Ok(false),
        "1" | "1.0" | "true" | "yes" => Ok(true),
        _ => Err(Error::input(format_args!("{} is neither true nor false", quoted(text)))),
    }
}

/// Whether a transpose is the conjugate one, `C`. For real numbers that makes no difference.
pub fn conjugated(text: &str) -> Result<bool> {
    Ok(text.eq_ignore_ascii_case("c"))
}

/// Whether a matrix is transposed.
pub fn transposed(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "n" | "0" | "0.0" | "false" | "no" => Ok(false),
        "t" | "c" | "1" | "1.0" | "true" | "yes" => Ok(true),
        _ => Err(Error::input(format_args!("{} is not a transpose; write N or T, or 0 or 1", quoted(text)))),
    }
}

/// Parses a real type of a GEMM, by its name in kernmark, BLAS, rocBLAS, NumPy or PyTorch.
pub fn data_type(text: &str) -> Result<DataType> {
    let name = text.to_ascii_lowercase();
    Ok(match name.trim_start_matches("torch.").trim_end_matches("_r") {
        "f64" | "fp64" | "float64" | "double" | "d" => DataType::F64,
        "f32" | "fp32" | "float32" | "float" | "single" | "s" => DataType::F32,
        "tf32" | "xf32" | "tfloat32" | "xfloat32" | "x" => DataType::TF32,
        "f16" | "fp16" | "float16" | "half" | "h" => DataType::F16,
        "bf16" | "bfp16" | "bfloat16" => DataType::BF16,
        "e4m3" | "f8" | "fp8" | "float8" | "float8_e4m3fn" => DataType::E4M3,
        "e5m2" | "bf8" | "bfloat8" | "float8_e5m2" => DataType::E5M2,
        "e4m3fnuz" | "f8_fnuz" | "float8_fnuz" | "float8_e4m3fnuz" => DataType::E4M3FNUZ,
        "e5m2fnuz" | "bf8_fnuz" | "bfloat8_fnuz" | "float8_e5m2fnuz" => DataType::E5M2FNUZ,
        "i8" | "s8" | "int8" => DataType::I8,
        "i32" | "s32" | "int32" | "i" => DataType::I32,
        _ => {
            let known = "f64, f32, tf32, f16, bf16, e4m3, e5m2, e4m3fnuz, e5m2fnuz, cf64, cf32 or int8 (int32 for its \
                         output)";
            return Err(Error::input(format_args!("unknown type {}; use {known}", quoted(text))));
        }
    })
}

/// Parses a real or a complex type. Returns the real type (of each part, if it is complex), and whether it is complex.
pub fn number_type(text: &str) -> Result<(DataType, bool)> {
    Ok(match text.to_ascii_lowercase().trim_start_matches("torch.") {
        "cf64" | "f64_c" | "z" | "complex128" | "cdouble" | "complexdouble" => (DataType::F64, true),
        "cf32" | "f32_c" | "c" | "complex64" | "cfloat" | "complexfloat" | "complexsingle" => (DataType::F32, true),
        _ => (data_type(text)?, false),
    })
}

/// Parses the length of a scale or a bias. `None` means that there is none, and a true flag means the `usual` length.
pub fn length(text: &str, usual: Length) -> Result<Option<Length>> {
    match text.to_ascii_lowercase().as_str() {
        "scalar" => Ok(Some(Length::One)),
        "m" => Ok(Some(Length::M)),
        "n" => Ok(Some(Length::N)),
        _ => flag(text).map(|is_on| is_on.then_some(usual)).map_err(|_| {
            Error::input(format_args!(
                "{} is not a length; write scalar, m, n or none, as the numbers are drawn",
                quoted(text)
            ))
        }),
    }
}

/// Parses an activation, or `none`.
pub fn activation(text: &str) -> Result<Option<Activation>> {
    let found = Activation::ALL.into_iter().find(|activation| activation.name().eq_ignore_ascii_case(text));
    if found.is_none() && flag(text) != Ok(false) {
        let known = Activation::ALL.map(Activation::name).join(", ");
        return Err(Error::input(format_args!("unknown activation {}; use {known} or none", quoted(text))));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_is_no_size_is_refused() {
        for text in ["", "-1", "1.5", "4.096", "nan", "inf", "1e30", "18446744073709551616", "4k"] {
            assert!(whole(text).unwrap_err().message.contains("not a whole number"), "{text}");
        }
        assert!(whole("4.000").unwrap_err().message.contains("4 or 4000"));
    }

    #[test]
    fn types_have_their_usual_spellings() {
        let types = ["FP16", "half", "f16_r", "h", "torch.float16"].map(data_type);
        assert!(types.iter().all(|found| *found == Ok(DataType::F16)));
        assert!(data_type("f32_c").is_err());
        assert_eq!(
            ["f32_c", "torch.complex64"].map(number_type),
            [Ok((DataType::F32, true)), Ok((DataType::F32, true))]
        );
        assert_eq!(["fp8", "bf8_fnuz_r"].map(data_type), [Ok(DataType::E4M3), Ok(DataType::E5M2FNUZ)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_size_is_the_same_in_every_notation(size in 0..1u64 << 50) {
            for text in [format!("{size}"), format!("{size}.0"), format!("{size}.00"), format!("{:E}", size as f64)] {
                prop_assert_eq!(whole(&text), Ok(size));
            }
        }
    }
}
