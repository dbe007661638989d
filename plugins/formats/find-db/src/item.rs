//! One solution within a record, in either generation of the format.

use kernmark_plugin_api::Timing;

/// What the older generation writes for a solution that has no entry in MIOpen's kernel cache.
const UNUSED: &str = "<unused>";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Generation {
    /// `ALGORITHM:SOLVER,TIME,WORKSPACE,CACHE_ALGORITHM,NETWORK_CONFIG`, up to ROCm 5.5.
    Legacy,
    /// `SOLVER:TIME,WORKSPACE,ALGORITHM`.
    Current,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Item<'a> {
    pub timing: Timing<'a>,
    /// The two parts of the kernel-cache key, which only a legacy item has.
    pub cache_key: Option<[&'a str; 2]>,
}

/// The text before an item's colon. Of two items with the same id, the first counts.
pub fn id(text: &str) -> &str {
    split_once(text, b':').map_or(text, |(id, _)| id)
}

/// Like `str::split_once` at an ASCII character, but several times as fast on texts as short as these.
fn split_once(text: &str, separator: u8) -> Option<(&str, &str)> {
    memchr::memchr(separator, text.as_bytes()).map(|at| (&text[..at], &text[at + 1..]))
}

/// Like `str::split` at an ASCII character, and faster for the same reason.
pub fn split(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some((piece, after)) = split_once(text, separator) else { return Some(text) };
        rest = Some(after);
        Some(piece)
    })
}

impl<'a> Item<'a> {
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        let (id, values) = split_once(text, b':').ok_or("an item has no `:`")?;
        let mut values = split(values, b',').map(str::trim_ascii);
        let [first, second, third, fourth, fifth] = std::array::from_fn(|_| values.next());
        // Other operations' algorithms have no name that MIOpen knows, but a solver is never a number.
        let is_legacy = is_miopens_algorithm(id) || (fifth.is_some() && first.and_then(number).is_none());
        let cache_key = match (fourth, fifth) {
            (Some(algorithm), Some(network)) if is_legacy => Some([algorithm, network]),
            _ => None,
        };
        let id = Some(id.trim_ascii());
        let fields = if is_legacy { [first, second, third, id] } else { [id, first, second, third] };
        let [Some(solver), Some(time), Some(workspace), Some(algorithm)] = fields else {
            return Err("an item has too few values");
        };
        if is_legacy && cache_key.is_none_or(|parts| parts.contains(&"")) {
            return Err("a part of a legacy item's kernel-cache key is empty");
        }
        let time_ms = number(time).ok_or("an item's time is no number")?;
        let workspace = workspace.parse().map_err(|_| "an item's workspace is no whole number")?;
        if solver.is_empty() || algorithm.is_empty() || number(algorithm).is_some() {
            return Err("an item names no solver or no algorithm");
        }
        let timing = Timing { solver: solver.into(), algorithm: algorithm.into(), time_ms, workspace };
        Ok(Self { timing, cache_key })
    }

    pub fn generation(&self) -> Generation {
        if self.cache_key.is_some() { Generation::Legacy } else { Generation::Current }
    }

    pub fn spell(&self, generation: Generation) -> String {
        let Timing { solver, algorithm, time_ms, workspace } = self.timing;
        let [cache_algorithm, network] = self.cache_key.unwrap_or([algorithm.as_str(), UNUSED]);
        match generation {
            Generation::Legacy => format!("{algorithm}:{solver},{time_ms},{workspace},{cache_algorithm},{network}"),
            Generation::Current => format!("{solver}:{time_ms},{workspace},{algorithm}"),
        }
    }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

fn is_miopens_algorithm(id: &str) -> bool {
    (id.starts_with("miopenConvolution") || id.starts_with("miopenTranspose")) && id.contains("Algo")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_legacy_item_keeps_its_cache_key() {
        for key in ["rocBlas,<unused>", "MIOpenGEMM,0_1_49", "x,not used"] {
            let text = format!("miopenConvolutionFwdAlgoGEMM:Solver<6-3>,0.5,45685145600,{key}");
            let item = Item::parse(&text).unwrap();
            assert_eq!(item.spell(Generation::Legacy), text);
            assert_eq!(item.spell(Generation::Current), "Solver<6-3>:0.5,45685145600,miopenConvolutionFwdAlgoGEMM");
        }
    }

    #[test]
    fn a_faulty_item_says_what_it_lacks() {
        let faults = [
            ("miopenConvolutionFwdAlgoGEMM:gemm,0.5,0,,<unused>", "cache key"),
            ("miopenConvolutionFwdAlgoGEMM:gemm,0.5,0,rocBlas,", "cache key"),
            ("miopenConvolutionFwdAlgoGEMM:gemm,0.5,0", "cache key"),
            ("A", "no `:`"),
            ("A:0.5,0", "too few"),
            ("A:nan,0,ALG", "time"),
            ("A:0.5,-1,ALG", "workspace"),
            // A perf-db's tuning parameters.
            ("ConvAsmBwdWrW1x1:2,8,4,8,4,1,2,4,0,1", "no algorithm"),
        ];
        for (text, words) in faults {
            assert!(Item::parse(text).unwrap_err().contains(words), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_item_reads_back(solver in "[A-Z][a-z0-9<>._%-]{0,9}x", algorithm in "[a-z-]{1,9}x", time_ms in 0.0..1e6, workspace: u64) {
            let timing = Timing { solver: solver.as_str().into(), algorithm: algorithm.as_str().into(), time_ms, workspace };
            for generation in [Generation::Legacy, Generation::Current] {
                let text = Item { timing, cache_key: None }.spell(generation);
                let item = Item::parse(&text).unwrap();
                prop_assert_eq!((item.timing, item.generation()), (timing, generation));
            }
        }
    }
}
