//! The finite numbers that serve as poison where NaN would go unnoticed.

use kernmark_plugin_api::DataType;

/// The magnitude of the number around floating-point inputs in timed batches: the type's largest power of two.
///
/// A maximum or a comparison ignores NaN, but not this number.
pub fn huge(data_type: DataType) -> f64 {
    f64::from_bits(data_type.range().1.to_bits() & f64::INFINITY.to_bits())
}

/// The magnitude of the number that an output holds before some launches, in place of NaN. It differs from [`huge`].
pub fn stale(data_type: DataType) -> f64 {
    if data_type.is_float() { 1.5 * huge(data_type) } else { (0.75 * (data_type.range().1 + 1.0)).floor() }
}
