use kernmark_plugin_api::Values;

use super::*;

const SYNTAX: Syntax = Syntax {
    plugin: "demo",
    prefix: |line| Command::all(line, "bench").next().map(|command| command.prefix),
    is_known_option: |word| ["-m", "-n", "-x", "--lda"].contains(&word),
    is_fragment: |line| line.contains("--lda"),
};

fn entries(text: &str, options: &Values) -> Result<(Vec<Record>, String)> {
    let (counts, remark) = Counts::of(text.as_bytes(), &SYNTAX, options)?;
    let mut records = Records::new(text.as_bytes(), &SYNTAX, counts).collect::<Result<Vec<_>>>()?;
    records.retain(|record| (SYNTAX.prefix)(&record.line.text).is_some());
    Ok((records, remark.unwrap_or_default()))
}

#[test]
fn counts_are_told_from_other_numbers() {
    for (text, expected, remark) in [
        ("     40 bench -m 1\n      2 [0] bench -m 2\n      9 # bench -m 3\n", [40, 2], ""),
        ("4000 bench -m 1\n   2 bench -m 2\n", [4000, 2], ""),
        ("12345678 bench -m 1\n      2 bench -m 2\n", [12_345_678, 2], ""),
        ("40 ./bench -m 1\n2 ./bench -m 2\n", [40, 2], "are read as counts"),
        ("40,\"bench -m 1\"\n2\tbench -m 2\n", [40, 2], "are read as counts"),
        ("\"40\",\"bench -m 1\"\n\"2\";\"bench -m 2\"\n", [40, 2], "are read as counts"),
        ("| 4,000 | ./bench -m 1 |\n|2|bench -m 2|\n", [4000, 2], "are read as counts"),
        ("4,000 bench -m 1\n2x bench -m 2\n", [4000, 2], "are read as counts"),
        ("\u{a0}\u{a0} \u{a0}\u{a0}40\u{a0}bench -m 1\n>       2 bench -m 2\n", [40, 2], ""),
        ("a.log:1234567 bench -m 1\nb.log:12:      2 bench -m 2\n", [1_234_567, 2], ""),
        ("INFO: 471 bench -m 1\nINFO: 471 bench -m 2\n", [1, 1], "ranks or thread ids"),
        ("up,40,bench -m 1\ndown,2,bench -m 2\n", [1, 1], "cells before its entries are not read"),
        ("12:00:05,123 bench -m 1\n12:00:06 bench -m 2\n", [1, 1], ""),
        ("     1\tbench -m 1\n     2\tbench -m 2\n", [1, 1], ""),
        ("7:bench -m 1\n12:00 bench -m 2\n", [1, 1], ""),
        ("3 bench -m 1\n0 bench -m 2\n", [1, 1], "ranks or thread ids"),
        ("4711 Library: Command bench -m 1\n4711 Library: Command bench -m 2\n", [1, 1], "ranks or thread ids"),
    ] {
        let (records, found) = entries(text, &Values::new()).unwrap();
        assert_eq!(records.iter().map(|record| record.count).collect::<Vec<_>>(), expected, "{text}");
        assert!(found.contains(remark) && found.is_empty() == remark.is_empty(), "{text}: {found}");
    }
}

#[test]
fn rising_numbers_need_the_option() {
    let text = "2 bench -m 1\n3 bench -m 2\n";
    assert!(entries(text, &Values::new()).unwrap_err().message.contains("`-p demo:counts=true`"));
    for (are_counts, expected) in [(true, 2), (false, 1)] {
        assert_eq!(entries(text, &Values::new().with("counts", are_counts)).unwrap().0[0].count, expected);
    }
}

#[test]
fn only_more_of_a_command_is_joined_to_it() {
    let wrapped_onto = |line| entries(&format!("bench -m 1\n{line}\n"), &Values::new()).unwrap().0[0].wrapped_onto;
    for line in ["-n 2", "  --new 1 -n 2", "> -n 2", "6 -n 2", "[12:00] --lda 4"] {
        assert_eq!(wrapped_onto(line), Some(2), "{line}");
    }
    for line in [
        "--lr 0.1 --epochs 3",
        "set -x",
        "- loss 3",
        "-- epoch 1",
        "--Solution name: a",
        "42",
        "# -n 2",
        "-m 2 --lda 4",
        "3 of 4",
    ] {
        assert_eq!(wrapped_onto(line), None, "{line}");
    }
    let broken_in_its_last_number = format!("{:>80}\n24\n", "bench -m 10");
    assert_eq!(entries(&broken_in_its_last_number, &Values::new()).unwrap().0[0].wrapped_onto, Some(2));
}

#[test]
fn a_command_ends_at_the_shells_operators_and_at_its_closing_quote() {
    for line in [
        "bench -m 1 2>&1 | tee log",
        "\"./bench -m 1 \"",
        "sh -c 'bench -m 1'; echo done",
        "\"$BIN/bench\" -m 1",
        "bench -m 1 > log | tail -n 1",
        "bench -m 1 # or -m 2",
        "it's done: bench.exe -m 1",
    ] {
        let command = Command::all(line, "bench").next().unwrap();
        assert_eq!(command.arguments, "-m 1", "{line}");
        assert_eq!(command.check_rest(&SYNTAX, false), Ok(()), "{line}");
    }
    for line in [
        "bench -m 1 && bench -m 2",
        "\"bench -m 1\",500",
        "bench -m 1;500",
        "| bench -m 1 | up | 500 |",
        "bench -m 1 > log -n 2",
        "| bench -m 1 | -n 2 |",
    ] {
        assert!(Command::all(line, "bench").next().unwrap().check_rest(&SYNTAX, false).is_err(), "{line}");
    }
}
