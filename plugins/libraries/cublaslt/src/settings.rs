//! The settings that identify an algorithm, and the name and precision that follow from them.

use kernmark_gemm_problem::Gemm;
use kernmark_plugin_api::{DataType, Precision, Result, Values};

use crate::ffi::{Algorithm, ConfigAttribute, ReductionScheme};

/// The reduction schemes that hold partial sums in the output's type.
const REDUCED_IN_PLACE: i64 = ReductionScheme::CUBLASLT_REDUCTION_SCHEME_INPLACE as i64;
const REDUCED_IN_OUTPUT_TYPE: i64 = ReductionScheme::CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE as i64;

/// Bits of `cublasLtNumericalImplFlags_t`.
const ACCUMULATES_IN_F16: u64 = 1 << 8;
const MULTIPLIES_IN_TF32: u64 = 1 << 18;

/// An algorithm's configuration, in the library's own numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    algo: i64,
    tile: i64,
    stages: i64,
    split_k: i64,
    reduction: i64,
    swizzle: i64,
    custom: i64,
    inner_shape: i64,
    cluster_shape: i64,
    numerical_flags: u64,
}

impl Settings {
    pub fn of(algorithm: &Algorithm) -> Result<Self> {
        let split_k = algorithm.setting::<i32>(ConfigAttribute::CUBLASLT_ALGO_CONFIG_SPLITK_NUM)?;
        Ok(Self {
            algo: algorithm.setting::<i32>(ConfigAttribute::CUBLASLT_ALGO_CONFIG_ID)?,
            tile: algorithm.setting::<u32>(ConfigAttribute::CUBLASLT_ALGO_CONFIG_TILE_ID)?,
            stages: algorithm.setting::<u32>(ConfigAttribute::CUBLASLT_ALGO_CONFIG_STAGES_ID)?,
            // A split into one part is no split.
            split_k: if split_k == 1 { 0 } else { split_k },
            reduction: algorithm.setting::<u32>(ConfigAttribute::CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME)?,
            swizzle: algorithm.setting::<u32>(ConfigAttribute::CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING)?,
            custom: algorithm.setting::<u32>(ConfigAttribute::CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION)?,
            inner_shape: algorithm.setting::<u16>(ConfigAttribute::CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID)?,
            cluster_shape: algorithm.setting::<u16>(ConfigAttribute::CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID)?,
            // Without flags, the algorithm is checked at full precision, so no wrong result passes.
            numerical_flags: algorithm.numerical_flags().unwrap_or(0),
        })
    }

    fn named(&self) -> [(&'static str, i64); 9] {
        [
            ("algo", self.algo),
            ("tile", self.tile),
            ("stages", self.stages),
            ("split_k", self.split_k),
            ("reduction", self.reduction),
            ("swizzle", self.swizzle),
            ("custom", self.custom),
            ("inner_shape", self.inner_shape),
            ("cluster_shape", self.cluster_shape),
        ]
    }

    pub fn tunables(&self) -> Values {
        self.named().into_iter().collect()
    }

    /// The algorithm's id, and each other setting that isn't 0.
    pub fn name(&self) -> String {
        let mut name = crate::NAME.to_owned();
        for (key, value) in self.named() {
            if key == "algo" || value != 0 {
                name += &format!(".{key}-{value}");
            }
        }
        name
    }

    /// The algorithm's precision, where it is lower than the GEMM's.
    pub fn precision(&self, gemm: &Gemm) -> Precision {
        let has = |flag| self.numerical_flags & flag != 0;
        let reduces_in_output =
            self.split_k != 0 && [REDUCED_IN_PLACE, REDUCED_IN_OUTPUT_TYPE].contains(&self.reduction);
        let sums = [
            has(ACCUMULATES_IN_F16).then_some(DataType::F16),
            reduces_in_output.then_some(gemm.output),
            // Tensor cores before Blackwell sum products of 8-bit floats with about 14 bits. No type is nearer.
            gemm.input.is_float8().then_some(DataType::TF32),
        ];
        let coarsest = sums.into_iter().flatten().max_by(|a, b| a.unit_roundoff().total_cmp(&b.unit_roundoff()));
        Precision {
            multiply: (has(MULTIPLIES_IN_TF32) && gemm.input == DataType::F32).then_some(DataType::TF32).into(),
            accumulate: coarsest.filter(|sum| sum.unit_roundoff() > gemm.compute.unit_roundoff()).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(settings: Settings, input: DataType) -> (Option<DataType>, Option<DataType>) {
        let precision = settings.precision(&Gemm::new(8, 8, 8, input));
        (precision.multiply.into(), precision.accumulate.into())
    }

    #[test]
    fn a_name_has_the_settings_that_are_in_use() {
        assert_eq!(Settings::default().name(), "cublaslt.algo-0");
        let settings = Settings { algo: 21, tile: 15, split_k: 4, reduction: 2, ..Settings::default() };
        assert_eq!(settings.name(), "cublaslt.algo-21.tile-15.split_k-4.reduction-2");
    }

    #[test]
    fn a_split_reduced_in_a_narrow_output_accumulates_in_it() {
        let split = |reduction| Settings { split_k: 4, reduction, ..Settings::default() };
        assert_eq!(declared(split(REDUCED_IN_PLACE), DataType::BF16), (None, Some(DataType::BF16)));
        assert_eq!(declared(split(REDUCED_IN_OUTPUT_TYPE), DataType::F16), (None, Some(DataType::F16)));
        assert_eq!(declared(split(2), DataType::F16), (None, None));
        assert_eq!(declared(split(REDUCED_IN_PLACE), DataType::F32), (None, None));
        assert_eq!(declared(split(REDUCED_IN_PLACE), DataType::I8), (None, None));
        assert_eq!(declared(Settings { split_k: 0, ..split(REDUCED_IN_PLACE) }, DataType::F16), (None, None));
    }

    #[test]
    fn flags_count_where_they_are_below_the_problem() {
        let flagged = |numerical_flags| Settings { numerical_flags, ..Settings::default() };
        assert_eq!(declared(flagged(MULTIPLIES_IN_TF32), DataType::F32), (Some(DataType::TF32), None));
        assert_eq!(declared(flagged(MULTIPLIES_IN_TF32), DataType::TF32), (None, None));
        assert_eq!(declared(flagged(ACCUMULATES_IN_F16), DataType::F16), (None, Some(DataType::F16)));
    }
}
