//! Parsers for the values of flags.

use std::time::Duration;

use kernmark_plugin_api::Value;

use crate::compile::is_identifier;
use crate::engine::{Budget, MAX_VARIANTS};
use crate::folders::cached::DAY;
use crate::kernel_file::tunable_value;

/// Parses a time above 0 that has a unit, such as `30s`, `5m` or `1h`.
fn time_with_unit(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let seconds_per_unit = match unit {
        "s" => 1.0,
        "m" => 60.0,
        "h" => 3600.0,
        _ => return None,
    };
    let seconds = number.trim().parse::<f64>().ok()? * seconds_per_unit;
    Duration::try_from_secs_f64(seconds).ok().filter(|_| seconds > 0.0)
}

/// Parses a time, in which a bare number means seconds.
pub fn time(text: &str) -> Result<Duration, &'static str> {
    let time = time_with_unit(text).or_else(|| time_with_unit(&format!("{text}s")));
    time.ok_or("expected a number of seconds above 0, or a time such as 5m or 1h")
}

/// Parses a budget, in which a bare number means a count of variants.
pub fn budget(text: &str) -> Result<Budget, &'static str> {
    if let Ok(count @ 1..=MAX_VARIANTS) = text.parse() {
        return Ok(Budget::Count(count));
    }
    time_with_unit(text).map(Budget::Time).ok_or("expected a count up to 1000000, or a time such as 30s, 5m or 1h")
}

/// Parses a whole number of days or hours.
pub fn age(text: &str) -> Result<Duration, &'static str> {
    let in_unit = |(suffix, unit): (char, Duration)| unit.checked_mul(text.strip_suffix(suffix)?.parse().ok()?);
    [('d', DAY), ('h', DAY / 24)].into_iter().find_map(in_unit).ok_or("expected days or hours, such as 30d or 12h")
}

/// Parses a number of bytes, which may have a binary unit.
pub fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_lowercase();
    let in_unit =
        |(suffix, unit): (&str, u64)| text.strip_suffix(suffix)?.trim().parse::<u64>().ok()?.checked_mul(unit);
    let units = [("", 1), ("kib", 1 << 10), ("mib", 1 << 20), ("gib", 1 << 30)];
    units.into_iter().find_map(in_unit).ok_or("expected a whole number of bytes, KiB, MiB or GiB")
}

/// Parses a percentage, and returns it as a fraction.
pub fn percentage(text: &str) -> Result<f64, &'static str> {
    match text.trim_end_matches('%').parse::<f64>() {
        Ok(percent) if (0.0..1e6).contains(&percent) => Ok(percent / 100.0),
        _ => Err("expected a percentage, such as 2"),
    }
}

pub fn probability(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        Ok(probability) if probability > 0.0 && probability < 1.0 => Ok(probability),
        _ => Err("expected a number between 0 and 1, such as 0.01"),
    }
}

/// Parses `NAME=VALUE`.
pub fn tunable(text: &str) -> Result<(String, Value), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if is_identifier(name) && !value.is_empty() && !value.contains(char::is_control) => {
            Ok((name.into(), tunable_value(value)))
        }
        _ => Err("expected NAME=VALUE, as in THREADS=128"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_bare_number_is_seconds_in_a_time_and_a_count_in_a_budget() {
        assert_eq!(time("30"), Ok(Duration::from_secs(30)));
        assert_eq!(time("0.5"), Ok(Duration::from_millis(500)));
        assert_eq!(budget("30"), Ok(Budget::Count(30)));
        for text in ["", "s", "0", "0s", "-1s", "1ms", "nan", "infs", "5µ"] {
            assert!(time(text).is_err() && budget(text).is_err(), "{text}");
        }
        assert!(budget("1.5").is_err() && budget("1000001").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn times_and_budgets_have_the_same_units(count in 1..10_000u64, unit in 0..3usize) {
            let text = format!("{count}{}", ["s", "m", "h"][unit]);
            let expected = Duration::from_secs(count * [1, 60, 3600][unit]);
            prop_assert_eq!(time(&text), Ok(expected));
            prop_assert_eq!(budget(&text), Ok(Budget::Time(expected)));
        }
    }
}
