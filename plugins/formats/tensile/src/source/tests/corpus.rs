//! Real files, against the facts that the corpus states of them.

use std::collections::{BTreeSet, HashSet};

use kernmark_gemm_problem::Gemm;

use super::*;
use crate::corpus;
use crate::source::document::Document;
use crate::source::node::Node;
use crate::source::sizes::Size;

/// M, N, batch, K, ldd, ldc, lda, ldb.
fn numbers(size: &Size) -> Vec<u64> {
    size.sizes.into_iter().chain([3, 2, 0, 1].map(|matrix| size.strides[matrix][1].unwrap())).collect()
}

fn fact_of_sizes(sizes: &[Size], quantity: &str) -> String {
    let shown = |size: Option<&Size>| format!("{:?}", numbers(size.unwrap())).replace(['[', ']', ' '], "");
    match quantity.split('(').next().unwrap() {
        "problems" | "exact_entries" => sizes.len().to_string(),
        "distinct" => sizes.iter().map(numbers).collect::<HashSet<_>>().len().to_string(),
        "sum_2MNKB" => sizes.iter().map(|size| 2 * size.sizes.iter().product::<u64>()).sum::<u64>().to_string(),
        "first" => shown(sizes.first()),
        "last" => shown(sizes.last()),
        other => panic!("nothing checks `{other}`"),
    }
}

/// Checks one fact. `group` is the one that it is about.
fn check(document: &Document, root: &Node, group: usize, quantity: &str, expected: &str) {
    let problem_type = &document.groups[group].problem_type;
    let sizes = &document.groups[group].sizes;
    let item = |index: usize| &root.items().unwrap()[index];
    let found = match quantity {
        "total_problems" => document.groups.iter().map(|group| group.sizes.len()).sum::<usize>().to_string(),
        "top_items" => root.items().unwrap().len().to_string(),
        "solutions" => item(5).items().unwrap().len().to_string(),
        "size_lengths" => {
            let lengths = item(7).items().unwrap().iter().map(|entry| entry.items().unwrap()[0].items().unwrap().len());
            format!("{:?}", Vec::from_iter(lengths.collect::<BTreeSet<_>>()))
        }
        "first_entry" => {
            format!("[{:?}, {}]", numbers(&sizes[0]), item(7).items().unwrap()[0].items().unwrap()[1].excerpt(1))
        }
        _ if quantity.starts_with("trans,DataType") => {
            let shape = problem_type.shape.unwrap();
            let name = expected.split(',').nth(1).unwrap();
            let stated = problem_type.dialect.read(&Node::of_text(1, name)).unwrap().unwrap();
            assert_eq!((problem_type.types.input, problem_type.types.complex.is_some()), (stated.a, stated.is_complex));
            let [a, b] = [shape.trans_a, shape.trans_b].map(|transposed| if transposed { 'T' } else { 'N' });
            let batched = if shape.batched { ",True" } else { ",False" };
            format!("{a}{b},{name}{}", if quantity.ends_with("batched") { batched } else { "" })
        }
        _ => fact_of_sizes(sizes, quantity),
    };
    assert_eq!(found, expected, "{quantity}");
}

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_files_expand_as_expected_and_in_order() {
    let expected = corpus("expected.tsv");
    let folder = std::path::PathBuf::from(std::env::var_os("KERNMARK_CORPUS").unwrap());
    for kind in ["benchmark", "logic", "sizes"] {
        for entry in folder.join("tensile").join(kind).read_dir().unwrap() {
            let file = format!("tensile/{kind}/{}", entry.unwrap().file_name().display());
            println!("{file}");
            let text = corpus(&file);
            assert_eq!(Format::of(&text, false), Some(Format::Yaml));
            let document = crate::source::parse(&file, &text, Format::Yaml, &options(&[])).unwrap();
            let root = crate::source::parse_yaml(&text).unwrap();

            let facts = expected.lines().filter_map(|line| line.strip_prefix(&format!("{file}\t"))?.split_once('\t'));
            let mut groups = indexmap::IndexSet::new();
            for (quantity, value) in facts {
                let (group, quantity) = quantity.rsplit_once('.').unwrap_or(("", quantity));
                let group = if quantity == "total_problems" { 0 } else { groups.insert_full(group).0 };
                check(&document, &root, group, quantity, value);
            }
            assert_eq!(groups.len(), document.groups.len());

            let pushed = read(&text).0.into_iter().map(|problem| {
                let Gemm { m, n, batch, k, a, b, c, d, .. } = Gemm::of(&problem).unwrap();
                [[m, n, batch, k], [d, c, a, b].map(|storage| storage.ld.unwrap())].concat()
            });
            assert!(pushed.eq(document.groups.iter().flat_map(|group| &group.sizes).map(numbers)));
        }
    }
}

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_files_keep_their_complex_types_and_epilogues() {
    for (file, key) in [
        ("zgemm_hip_source_tt", "cf64-TT-126x126x62-batch2"),
        ("lite_large_size", "bf16-TN-2048x65536x16384-bias_m-relu"),
    ] {
        assert_eq!(keys(&corpus(&format!("tensile/benchmark/{file}.yaml")))[0], key);
    }
}
