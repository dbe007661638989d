//! Real matrices, against what SciPy makes of them.

use std::path::PathBuf;

use super::*;

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_matrices_read_as_expected() {
    let corpus = PathBuf::from(std::env::var("KERNMARK_CORPUS").expect("KERNMARK_CORPUS names the corpus's folder"));
    let expected = std::fs::read_to_string(corpus.join("expected.tsv")).unwrap();
    for file in std::fs::read_dir(corpus.join("matrices")).unwrap() {
        let name = format!("matrices/{}", file.unwrap().file_name().display());
        let open = || kernmark_text::open(&corpus.join(&name)).unwrap();
        let (matrix, warnings) = read(&name, Box::new(open()), F64, CHUNK_BYTES).unwrap();
        assert!(warnings.is_empty(), "{warnings:?}");
        let mut y = vec![[0.0; 2]; matrix.shape.rows as usize];
        for (row, column, value) in matrix.entries() {
            for part in 0..2 {
                y[row as usize][part] += value[part] * f64::from(1 + column % 7);
            }
        }
        let facts = expected.lines().filter_map(|line| line.strip_prefix(&name)?.trim_start().split_once('\t'));
        assert!(facts.clone().count() >= 9, "too little is expected of {name}");
        for (quantity, value) in facts.filter(|&(quantity, _)| quantity != "kind") {
            let found = match quantity {
                "rows" => matrix.shape.rows.into(),
                "cols" => matrix.shape.cols.into(),
                "entries_in_file" => Header::read(&name, &mut open()).unwrap().entries as f64,
                "nnz_expanded" => matrix.nnz() as f64,
                "nnz_nonzero" => matrix.entries().filter(|entry| entry.2 != [0.0; 2]).count() as f64,
                "duplicates" => matrix.repeats as f64,
                "max_row_nnz" => matrix.longest_row() as f64,
                "y_sum_re" => y.iter().map(|element| element[0]).sum(),
                "y_sum_im" => y.iter().map(|element| element[1]).sum(),
                "y_norm2" => y.as_flattened().iter().map(|part| part * part).sum::<f64>().sqrt(),
                _ => panic!("{name}: unknown quantity {quantity}"),
            };
            let value: f64 = value.parse().unwrap();
            assert!((found - value).abs() <= 1e-11 * value.abs(), "{name}: {quantity} is {found}, not {value}");
        }
    }
}
