use super::*;
use crate::style::Style;

const TYPE: &str = "{DataType: 4, ComputeDataType: 0, Batched: true, TransposeA: true, TransposeB: false, TLUA: true}";
const TABLE: &str = "[[[8, 4, 3, 2], [0, 1.5]], [[8, 4, 1, 2, 9, 9, 2, 2], [0, 0.01]]]";
const KEYS: [&str; 2] = ["f16-TN-8x4x2-batch3", "f16-TN-8x4x2-ldc9-ldd9"];

fn listed(table: &str, rest: &str) -> String {
    format!(
        "- {{MinimumRequiredVersion: 4.33.0}}\n- name\n- gfx90a\n- [Device 1]\n- {TYPE}\n\
         - [{{SolutionIndex: 0, Tile: &tile [4, 4]}}]\n- *tile\n- {table}\n- null\n{rest}"
    )
}

#[test]
fn the_table_is_read_in_every_form() {
    assert_eq!(keys(&listed(TABLE, "")), KEYS);
    for table in [format!("Library: {{table: {TABLE}}}"), format!("ExactLogic: {TABLE}")] {
        assert_eq!(keys(&format!("{table}\nProblemType: {TYPE}\nSolutions: []")), KEYS);
    }
}

#[test]
fn the_last_items_tell_the_dialect_and_the_metric() {
    let (problems, warnings) = read(&listed(TABLE, "- null\n- CUEfficiency\n- GridBased"));
    assert!(Style::of(&problems[0].values).unwrap().lite && warnings.contains("PerfMetric: "), "{warnings}");
    let (problems, warnings) = read(&listed(TABLE, "- null\n- DeviceEfficiency\n- null"));
    assert!(!Style::of(&problems[0].values).unwrap().lite && warnings.is_empty(), "{warnings}");
}

#[test]
fn logic_without_a_sound_table_is_refused() {
    assert_refused(&listed("null", "- null\n- DeviceEfficiency\n- FreeSize"), 8, "no table of sizes");
    assert_refused(&listed("[[8, 4, 1, 2]]", ""), 8, "write [[M, N, batch, K], [index, speed]]");
    assert_refused("- {MinimumRequiredVersion: 4}\n- name", 1, "check that the file is whole");
    assert_refused("Solutions: []", 1, "check that the file is whole");
}
