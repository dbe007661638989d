use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The values of `[first, step, growth, last]`, in closed form.
fn values([first, step, growth, last]: [u64; 4]) -> Vec<u64> {
    let all = (0..=last).map(|n| first + n * step + n * n.saturating_sub(1) / 2 * growth);
    all.take_while(|&value| value <= last.max(first)).collect()
}

fn axis() -> impl Strategy<Value = [u64; 4]> {
    (0..9u64, 1..5u64, 0..3u64, 0..12u64).prop_map(Into::into)
}

/// Any text is read, or refused as bad input by the file's name.
fn check(text: &str) -> Result<(), TestCaseError> {
    match read_with(text, &[]) {
        Ok((problems, _)) => prop_assert!(!problems.is_empty()),
        Err(error) => prop_assert!(error.fault == Fault::Input && error.message.starts_with("file:"), "{}", error),
    }
    Ok(())
}

const SCRAPS: &str =
    r#"(-1|0|9223372036854775807|18446744073709551616|null|Exact: |Range: |&a |\*a|<<: |[ 12é,:=;#{}\[\]'"\n-]){0,4}"#;

/// A text with a piece of it replaced.
fn damaged(text: &str, place: prop::sample::Index, length: usize, scraps: &str) -> String {
    let start = place.index(text.len());
    format!("{}{scraps}{}", &text[..start], &text[text.len().min(start + length)..])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, ..ProptestConfig::default() })]

    #[test]
    fn a_range_is_its_exact_sizes(m in axis(), k in axis(), batch in 1..3u64) {
        let exact = values(k).into_iter().flat_map(|k| values(m).into_iter().map(move |m| format!("Exact: {:?}", [m, m, batch, k])));
        let exact: Vec<_> = exact.collect();
        prop_assert_eq!(
            keys(&config("", SGEMM, &[&format!("Range: [{m:?}, 0, [{batch}], {k:?}]")])),
            keys(&config("", SGEMM, &exact.iter().map(String::as_str).collect::<Vec<_>>()))
        );
    }

    #[test]
    fn the_three_formats_agree([m, n, batch, k] in prop::array::uniform4(1..9u64), lds in prop::array::uniform4(8..12u64), [a, b] in any::<[bool; 2]>()) {
        let problem_type = format!("DataType: 1, Batched: 1, TransposeA: {a}, TransposeB: {b}");
        let sizes = [[m, n, batch, k], lds].concat();
        let benchmark = keys(&config("", &problem_type, &[&format!("Exact: {sizes:?}")]));
        prop_assert_eq!(&benchmark, &keys(&format!("Solutions: []\nProblemType: {{{problem_type}}}\nExactLogic: [[{sizes:?}, [0, 1]]]")));
        let strides: String = "dcab".chars().zip(lds).map(|(matrix, ld)| format!("{matrix}-strides=1,{ld},-1\n")).collect();
        let a = if a { "lik" } else { "ilk" };
        let b = if b { "jlk" } else { "ljk" };
        let ini = format!("problem-identifier=Contraction_l_A{a}_B{b}_Cijk_Dijk\ntype=Double\nproblem-size={m},{n},{batch},{k}\n{strides}");
        prop_assert_eq!(&benchmark, &keys(&ini));
    }

    #[test]
    fn damaged_yaml_is_read_or_refused(place: prop::sample::Index, length in 0..4usize, scraps in SCRAPS) {
        let entries = ["Range: [[2, 4], 0, [1]]", "Exact: {sizes: [1, 2, 3, 4], stridesA: [1, 2, 3]}", "Exact: [1, 2, 3, 4, 5, 6, 7, 8]"];
        let text = config("NumWarmups: 1, DataInitTypeAlpha: 18", &format!("{SGEMM}, SetConstStrideB: [[2, 0]]"), &entries);
        check(&damaged(&text, place, length, &scraps))?;
    }

    #[test]
    fn a_damaged_fusion_is_read_or_refused(place: prop::sample::Index, length in 0..4usize, scraps in SCRAPS) {
        let fusion = "DataType: h, UseBias: 3, UseScaleAB: Vector, Activation: 1, SetConstStrideBias: [[2, 0]]";
        let choices = "    - {FactorDimArgs: [0, 1], BiasTypeArgs: [h, 0], ActivationArgs: [[Enum: abs]]}";
        check(&damaged(&(config("", fusion, &["Exact: [1, 2, 3]"]) + choices), place, length, &scraps))?;
    }

    #[test]
    fn a_damaged_ini_is_read_or_refused(place: prop::sample::Index, length in 0..4usize, scraps in SCRAPS) {
        let text = "problem-identifier=Contraction_k_Aik_Bkj_Cij_Dij\ntype=Half\nproblem-size=1,2,3\na-strides=1,2\nnum-problems=1";
        check(&damaged(text, place, length, &scraps))?;
    }
}
