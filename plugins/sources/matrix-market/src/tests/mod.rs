mod corpus;

use std::os::unix::fs::FileExt;

use kernmark_plugin_api::{DataType, Fault};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const F64: NumberType = NumberType { real: DataType::F64, is_complex: false };

/// ` / ` separates lines, and `MM` stands for the start of the banner.
fn load(text: &str, number: NumberType) -> Result<(Matrix, Vec<String>)> {
    read_both_ways(&text.replace(" / ", "\n").replace("MM", "%%MatrixMarket matrix"), number, 16)
}

/// As a stream and as a plain file, which have to agree.
fn read_both_ways(text: &str, number: NumberType, chunk_bytes: usize) -> Result<(Matrix, Vec<String>)> {
    let file = tempfile::tempfile().unwrap();
    file.write_all_at(text.as_bytes(), 0).unwrap();
    let plain = read("a.mtx", chunks::Plain::new(file.into()), number, chunk_bytes);
    let streamed = read("a.mtx", Box::new(text.as_bytes()), number, chunk_bytes);
    let [first, second] = [&plain, &streamed].map(|outcome| {
        format!("{:?}", outcome.as_ref().map(|(matrix, warnings)| (Vec::from_iter(matrix.entries()), warnings)))
    });
    assert_eq!(first, second);
    plain
}

fn dense(matrix: &Matrix, part: usize) -> Vec<Vec<f64>> {
    let mut rows = vec![vec![0.0; matrix.shape.cols as usize]; matrix.shape.rows as usize];
    for (row, column, value) in matrix.entries() {
        rows[row as usize][column as usize] = value[part];
    }
    rows
}

#[track_caller]
fn real(text: &str) -> Vec<Vec<f64>> {
    let (matrix, warnings) = load(text, F64).unwrap();
    assert!(warnings.is_empty(), "{warnings:?}");
    dense(&matrix, 0)
}

#[test]
fn a_symmetric_matrix_is_mirrored_without_doubling_its_diagonal() {
    let lower: String = (1..=4).flat_map(|row| (1..=row).map(move |column| format!(" / {row} {column} 1"))).collect();
    let (matrix, _) = load(&format!("MM coordinate real symmetric / 4 4 10{lower}"), F64).unwrap();
    assert_eq!((matrix.nnz(), dense(&matrix, 0)), (16, vec![vec![1.0; 4]; 4]));
    assert_eq!(real("MM coordinate pattern symmetric / 2 2 1 / 1 2"), [[0.0, 1.0], [1.0, 0.0]]);
}

#[test]
fn a_skew_symmetric_matrix_is_mirrored_negated() {
    assert_eq!(real("MM coordinate real skew-symmetric / 2 2 1 / 2 1 3"), [[0.0, -3.0], [3.0, 0.0]]);
    assert_eq!(real("MM coordinate integer skew-symmetric / 2 2 2 / 1 1 0 / 1 2 3"), [[0.0, 3.0], [-3.0, 0.0]]);
}

#[test]
fn a_complex_file_stays_complex_and_only_a_hermitian_one_is_conjugated() {
    for (symmetry, mirrored) in
        [("symmetric", [1.0, 2.0]), ("hermitian", [1.0, -2.0]), ("skew-symmetric", [-1.0, -2.0])]
    {
        let (matrix, _) = load(&format!("MM coordinate complex {symmetry} / 2 2 1 / 2 1 1 2"), F64).unwrap();
        assert_eq!(matrix.entries().collect::<Vec<_>>(), [(0, 1, mirrored), (1, 0, [1.0, 2.0])]);
    }
}

#[test]
fn an_array_runs_down_its_columns() {
    assert_eq!(real("MM array real general / 2 3 / 1 / 2 / 3 / 4 / 5 / 6"), [[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]);
    assert_eq!(real("MM array integer symmetric / 2 2 / 1 / 2 / 3"), [[1.0, 2.0], [2.0, 3.0]]);
    let skew = [[0.0, -1.0, -2.0], [1.0, 0.0, -3.0], [2.0, 3.0, 0.0]];
    assert_eq!(real("MM array real skew-symmetric / 3 3 / 1 / 2 / 3"), skew);
}

#[test]
fn repeats_are_added_up_and_zeros_are_entries() {
    let (matrix, _) = load("MM coordinate real general / 1 3 3 / 1 3 1.5 / 1 1 0 / 1 3 2", F64).unwrap();
    assert_eq!((matrix.nnz(), dense(&matrix, 0)), (2, vec![vec![0.0, 0.0, 3.5]]));
    assert_eq!(real("MM coordinate real general / 1 2 0"), [[0.0, 0.0]]);
}

#[test]
fn the_sum_of_repeats_does_not_depend_on_their_order() {
    let sum = |[a, b, c]: [f64; 3]| real(&format!("MM coordinate real general / 1 1 3 / 1 1 {a} / 1 1 {b} / 1 1 {c}"));
    assert_eq!(sum([1e16, -1e16, 1.0]), sum([1.0, 1e16, -1e16]));
}

#[test]
fn numbers_have_their_usual_spellings() {
    let text = "%%matrixmarket MATRIX Array Double General / 1 7 / 12. / .646 / -2.8E2 / 1.5D+02 / +1d0 / -inf / NaN";
    let row = &real(text)[0];
    assert_eq!((&row[..6], row[6].is_nan()), (&[12.0, 0.646, -280.0, 150.0, 1.0, f64::NEG_INFINITY][..], true));
    assert_eq!(real("MM coordinate real general / 1 2 1 / 1.0 2.000e+00 5"), [[0.0, 5.0]]);
}

#[test]
fn a_banner_with_one_percent_sign_is_read_with_a_warning() {
    let (matrix, warnings) = load("%MatrixMarket matrix coordinate real general / 2 2 1 / 1 2 2", F64).unwrap();
    assert!(dense(&matrix, 0)[0] == [0.0, 2.0] && warnings[0].contains("should start with `%%`"), "{warnings:?}");
}

#[test]
fn a_symmetric_file_that_lists_an_entry_and_its_mirror_image_is_refused() {
    let error = load("MM coordinate real symmetric / 2 2 2 / 2 1 1 / 1 2 1", F64).unwrap_err();
    assert!(error.message.starts_with("a.mtx: ") && error.message.contains("write `general`"), "{error}");
    assert_eq!(real("MM coordinate real symmetric / 3 3 2 / 2 1 4 / 2 3 5")[1], [4.0, 0.0, 5.0]);
}

#[test]
fn a_size_line_allocates_nothing_for_the_entries_that_it_claims() {
    for (claim, cause) in [(1e12, "a.mtx:2: 1000000000000 entries are over the limit"), (1e9, "there are only 3")] {
        let text = format!("MM coordinate real general / 1000000000 1000000000 {claim} / 1 1 1 / 2 2 1 / 3 3 1");
        let error = load(&text, F64).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let general = |rest: &str| format!("MM coordinate real general / % comment / 2 2 2 / 1 1 1 /  / {rest}");
    for (text, cause) in [
        ("2 2 1 / 1 1 1".into(), ":1: `2 2 1` is no banner"),
        (
            "%%MatrixMarket vector coordinate real general".into(),
            ":1: the banner has `vector` where it should have matrix",
        ),
        ("MM array pattern general".into(), ":1: an `array` lists values"),
        ("MM coordinate real general".into(), ":2: the file ends before its size line"),
        ("MM coordinate real general / 2 2".into(), ":2: `2 2` is no size line"),
        ("MM coordinate real symmetric / 2 3 0".into(), ":2: 2 x 3 isn't square"),
        ("MM coordinate real skew-symmetric / 2 2 1 / 1 1 5".into(), ":3: a skew-symmetric matrix has a zero diagonal"),
        ("MM array real general / 1 1 / 1 / 2".into(), ":4: the size line calls for 1 entries, and there are more"),
        (general(""), ":3: the size line calls for 2 entries, and there are only 1"),
        (general("1 2 1 / 2 2 1"), ":3: the size line calls for 2 entries, and there are more"),
        (general("0 1 1"), ":6: the row `0` isn't one of 1 to 2; indices count from 1"),
        (general("1 99999999999999999999999 1"), ":6: the column `99999999999999999999999` isn't one of 1 to 2"),
        (general("1 1.5 1"), ":6: the column `1.5` isn't"),
        (general("1 2"), ":6: the value is missing"),
        (general("1 2 1,5"), ":6: the value `1,5` is no number"),
        (general("1 2 --1"), ":6: the value `--1` is no number"),
        (general("1 2 1 7"), ":6: `7` follows a whole entry"),
        (general("1 2 1e300"), ":6: 1e300 is too large for f32; add `-p matrix-market:type=f64`"),
    ] {
        let error = load(&text, NumberType { real: DataType::F32, ..F64 }).unwrap_err();
        assert!(error.message.starts_with(&format!("a.mtx{cause}")), "{text}: {error}");
    }
}

#[test]
fn an_endless_line_is_refused() {
    for start in ["%%MatrixMarket", "%%MatrixMarket matrix array real general\n1 1\n"] {
        let endless = io::BufReader::new(io::Read::chain(start.as_bytes(), io::repeat(b'1')));
        assert!(read("a.mtx", Box::new(endless), F64, CHUNK_BYTES).unwrap_err().message.contains("over 1 MiB"));
    }
}

#[test]
fn a_long_line_is_read_up_to_the_limit() {
    let with_comment = |bytes| {
        let comment = "x".repeat(bytes);
        load(&format!("MM coordinate real general / 3 3 3 / 1 1 1.0000000000000 / 2 2 2 / %{comment} / 3 3 3"), F64)
    };
    assert_eq!(with_comment(5000).unwrap().0.nnz(), 3);
    assert!(with_comment(2 << 20).unwrap_err().message.starts_with("a.mtx:5: a line is over 1 MiB"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_matrix_depends_on_neither_order_spacing_comments_nor_chunks(
        entries in proptest::collection::btree_map((0..9u32, 0..5u32), any::<f64>(), 0..20)
            .prop_flat_map(|entries| Just(Vec::from_iter(entries)).prop_shuffle()),
        space in "[ \t]{1,3}",
        end in " ?(%x)?\r?\n(\n|% 1 1 1\n)?",
        chunk_bytes in 1..99usize,
    ) {
        let lines = entries.iter().map(|((row, column), value)| format!("{end}{}{space}{} {value:e}", row + 1, column + 1));
        let text = format!("%%MatrixMarket matrix coordinate real general\n9 5 {}", entries.len()) + &String::from_iter(lines);
        let (matrix, _) = read_both_ways(&text, F64, chunk_bytes).unwrap();
        let sorted = std::collections::BTreeMap::from_iter(entries);
        prop_assert!(matrix.entries().eq(sorted.into_iter().map(|((row, column), value)| (row, column, [value, 0.0]))));
    }

    #[test]
    fn any_text_gives_a_matrix_or_an_input_error_with_its_line(
        text in "MM (coordinate|array) (real|complex|pattern) (general|skew-symmetric|hermitian)\n[0-2] [0-2]( [0-2])?\
                 (\n( ?([0-3]|[-.ed%é\r\0]|nan)){0,4}){0,4}",
    ) {
        match load(&text, F64) {
            Ok((matrix, _)) => prop_assert_eq!(matrix.entries().count() as u64, matrix.nnz()),
            Err(error) => prop_assert!(error.fault == Fault::Input && error.message.starts_with("a.mtx:")),
        }
    }
}
