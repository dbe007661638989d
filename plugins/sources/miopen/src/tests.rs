use std::collections::BTreeSet;
use std::path::PathBuf;

use kernmark_conv_problem::{Axis, Conv, Direction, Order, TYPES};
use kernmark_plugin_api::{Fault, Problem};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::reader::Format;

const KEY: &str = "3-8-8-3x3-4-6-6-1-0x0-1x1-1x1-0-NCHW-FP32-F";
const COMMAND: &str = "MIOpenDriver conv -n 1 -H 8 -W 8 -k 4 -F 1";

fn read(text: &str) -> Result<(Vec<Problem>, String)> {
    let format = Format::of("f", text.as_bytes())?.expect("it is recognised");
    let mut problems = Vec::new();
    let warnings = format.read(
        "f",
        || Ok(text.as_bytes()),
        &Values::new(),
        |problem| {
            problems.push(problem);
            Ok(())
        },
    )?;
    Ok((problems, warnings.join("\n")))
}

#[track_caller]
fn keys(text: &str) -> Vec<String> {
    let (problems, warnings) = read(text).unwrap();
    assert_eq!(warnings, "", "{text}");
    problems.into_iter().map(|problem| problem.key.into()).collect()
}

#[test]
fn a_command_reads_the_same_however_it_is_written() {
    for text in [
        COMMAND,
        "epoch 1\r[7] MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver conv -n 1 -H 8 -W 8 -k 4 -F 1 -t 1 -S 85",
        "MIOpenDriver.exe conv --batchsize 9 --in_h 8 --in_w 8 --out_channels 4 --forw 1. -n 1 --conv_stride_d 0 -t\t\r\n",
        "# MIOpenDriver conv -n 2\n\"/opt/bin/MIOpenDriver\" conv \\\n -n 1 -H 8 -W 8 \\\n -k 4 -F 1 2>&1 | tee log\n",
        "We ran MIOpenDriver like this:\n  MIOpenDriver conv -n 1 -H 8 -W 8 -k 4 -F 1 -b 0 -p 2 -z valid # first\n",
    ] {
        assert_eq!(keys(text), [KEY], "{text}");
    }
}

#[test]
fn the_mask_chooses_the_directions() {
    let letters =
        |mask| keys(&format!("{COMMAND} -F {mask}")).iter().map(|key| &key[key.len() - 1..]).collect::<String>();
    assert_eq!([0, 2, 5, 7].map(letters), ["FBW", "B", "FW", "FBW"]);
}

#[test]
fn same_padding_follows_the_stride_and_yields_to_a_dilation() {
    let pads = |flags| keys(&format!("{COMMAND} -z same {flags}"))[0].split('-').nth(8).unwrap().to_owned();
    assert_eq!(["-x 5", "-u 2 -v 3 -x 4", "-l 2"].map(pads), ["1x2", "0x1", "0x0"]);
}

#[test]
fn a_transposed_convolution_has_the_keys_of_the_plain_one() {
    let flags = "MIOpenDriver convfp16 -m trans -n 1 -c 4 -H 3 -W 3 -u 2 -v 2 -Y 1 -g 2 -I NHWC -t 1";
    let expected = [
        "4-3-3-3x3-6-8-7-1-0x0-2x2-1x1-0-NHWC-NCHW-NCHW-FP16-B_g2",
        "6-8-7-3x3-4-3-3-1-0x0-2x2-1x1-0-NCHW-NCHW-NHWC-FP16-F_g2",
        "4-3-3-3x3-6-8-7-1-0x0-2x2-1x1-0-NHWC-NCHW-NCHW-FP16-W_g2",
    ];
    assert_eq!(keys(&format!("{flags} -k 6")), expected);
    assert_eq!(keys(&format!("MIOpen(HIP): Command [LogCmdConvolution] {flags} -k 3")), expected);
}

#[test]
fn what_is_left_out_is_counted_with_its_lines_and_the_rest_runs() {
    let extras = ["-b 1", "--magic 1", "-I NCHWc", "-g 2", "-g 5", "-u", "-v", "-t -k 8", "-y 9"];
    let lines = extras.map(|extra| format!("{COMMAND} {extra}\n")).concat();
    let (problems, warnings) = read(&format!(
        "MIOpenDriver pool -n 1\n{lines}MIOpenDriver convint8 -g 1\n8 -W 8 -k 4 -y 3 -x 3 -g 1\n{COMMAND}\n./MIOpenDriver conv\n"
    ))
    .unwrap();
    assert_eq!(
        problems.iter().map(|problem| problem.origin.as_str()).collect::<Vec<_>>(),
        ["f:13", "f:14", "f:14", "f:14"]
    );
    for words in [
        "1 of 14 entries left out as other operations:\n  line 1: `pool`",
        "4 of 14 entries left out as unsupported:\n  line 2: the flag `--bias`\n  line 3: the flag `--magic`",
        "line 4: the layout `NCHWc`\n  line 11: the type of `convint8`",
        "7 of 14 entries left out as broken:\n  line 5: 2 groups must divide both c = 3 and k = 4",
        "line 6: 5 groups must divide",
        "line 7: `-u` has no value\n  line 8: `-v` has no value",
        "line 9: `-t` has no value\n  line 10: along h the filter spans 9",
        "line 12: the start of this command is missing",
        "line 14: it may be cut short",
    ] {
        assert!(warnings.contains(words), "no {words:?} in {warnings}");
    }
    assert!(read("MIOpenDriver bnorm -n 1").unwrap().1.ends_with("no convolution is left to run"));
}

#[test]
fn a_database_gives_its_keys_and_names_those_that_cannot_run() {
    let odd = [
        ("FP32", "INT8"),
        ("32-F", "32-F_ciFP8"),
        ("-6-6-", "-6-7-"),
        ("-1x1-0-", "-1-0-"),
        (KEY, "gemm-f32-NN-1x1x1"),
    ];
    let odd = odd.map(|(old, new)| KEY.replace(old, new) + "=A:1,0,B\n").concat();
    let (problems, warnings) = read(&format!("{KEY}=A:1,0,B\n\n{odd}\"{KEY}\"\r\n")).unwrap();
    assert_eq!(problems.iter().map(|problem| problem.key.as_str()).collect::<Vec<_>>(), [KEY; 2]);
    for words in ["3: the type `INT8`", "4: the suffix", "5: its sizes don't agree", "6: the key lacks", "7: `gemm`"] {
        assert!(warnings.contains(&format!("line {words}")), "no {words:?} in {warnings}");
    }
}

const LOGGED: &str = "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver conv -n 1 -c 3 -H 8 -W 8 -k 4 -y 3 -x 3 \
                      -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F 1 -t 1 -M 1";

fn calls(text: &str) -> Vec<u64> {
    read(text).unwrap().0.iter().map(|problem| problem.calls).collect()
}

#[test]
fn the_math_type_and_quotes_change_nothing() {
    for text in [LOGGED.to_owned(), LOGGED.replace("-M 1", "--math_type 0"), format!("\"{COMMAND}\",")] {
        assert_eq!(keys(&text), [KEY], "{text}");
    }
}

#[test]
fn counts_are_calls_and_thread_ids_are_not() {
    assert_eq!(calls(&format!("    250 {LOGGED}\n      3 {COMMAND} -F 3\n")), [250, 3, 3]);
    assert_eq!(calls(&format!("     12 {KEY}\n")), [12]);
    assert_eq!(calls(&format!("{KEY}  calls 9  flops 7776  bytes 1776  a.log:1\n")), [9]);
    assert_eq!(calls(&format!("{KEY}=A:7,0,ALG\n     12 {KEY}=A:2,8,4\n{KEY}=A:7,0,ALG\n")), [1, 12, 1]);
    assert_eq!(calls(&format!("4711 {LOGGED}\n4712 {LOGGED}\n")), [1, 1]);
    assert!(read(&format!("problem,solution,calls\n{KEY},a,9\n")).unwrap_err().message.contains("a table's header"));
}

#[test]
fn a_search_is_no_call_but_keeps_a_convolution_that_is_never_called() {
    let search = LOGGED.replace("LogCmd", "LogCmdFind");
    assert_eq!(keys(&format!("{search}\n{search}\n{LOGGED}\n{search}\n{LOGGED}\n")), [KEY; 2]);
    let (problems, warnings) = read(&format!("{search}\n{search}\n")).unwrap();
    assert_eq!(problems.iter().map(|problem| (problem.key.as_str(), problem.calls)).collect::<Vec<_>>(), [(KEY, 1)]);
    assert!(warnings.contains("1 convolution(s) were searched for but never called"), "{warnings}");
}

#[test]
fn a_wrapped_command_is_read_whole_or_refused() {
    assert_eq!(keys("MIOpenDriver conv -n 1 -H 8\n  -W 8 -k\n4 -F 1\n"), [KEY]);
    assert_eq!(keys("./MIOpenDriver conv\n-n 1 -H 8 -W 8 -k 4 -F 1\n"), [KEY]);
    assert_eq!(keys("MIOpenDriver conv -n 1 -H 8 -W 8 -k 4\n> -m conv -g 1 -F 1 -t 1\n"), [KEY]);
    let start = LOGGED.find(" -n").unwrap();
    for width in start..LOGGED.len() {
        let text = format!("{}\n{}\n", &LOGGED[..width], &LOGGED[width..]);
        if let Ok((problems, warnings)) = read(&text) {
            assert!(problems.iter().all(|problem| problem.key == KEY), "{text}");
            assert_eq!(problems.len(), usize::from(warnings.is_empty()), "{text}");
        }
    }
}

#[test]
fn a_damaged_command_is_refused() {
    for (line, cause) in [
        (format!("{}\n", LOGGED.split_once(" -g").unwrap().0), "the command is cut short"),
        (LOGGED.replace("] ", "]\n"), "the command is cut short or wrapped"),
        ("conv -n 1 -H 8\n".into(), "the command is cut short or wrapped"),
        ("MIOpenDriver conv -n 1 -\nF 1\n".into(), "the command is wrapped onto line 3"),
        ("MIOpenDriver conv -n 1 -H 8".into(), "this last line seems to be cut short"),
        ("MIOpenDriver conv -n 1\n6 -H 8\n".into(), "the command is wrapped onto line 3"),
        (format!("{COMMAND} -n x\n"), "--batchsize: `x` is not a whole number"),
        (format!("{COMMAND} -F 8\n"), "--forw is 8"),
        (format!("{COMMAND} epoch 2\n"), "`epoch` stands where a flag should"),
        (format!("{COMMAND}; {COMMAND} -n 2\n"), "the line has two commands"),
    ] {
        let error = read(&format!("{COMMAND}\n{line}")).unwrap_err();
        assert!(error.message.starts_with(&format!("f:2: {cause}")), "{error}");
    }
}

fn any_conv() -> impl Strategy<Value = Conv> {
    let axis = (1..9u64, 1..4u64, 0..3u64, 1..4u64, 1..3u64).prop_map(|(spare, filter, pad, stride, dilation)| Axis {
        input: dilation * (filter - 1) + spare,
        filter,
        pad,
        stride,
        dilation,
    });
    let order = prop_oneof![Just(Order::ChannelsFirst), Just(Order::ChannelsLast)];
    let sizes = proptest::array::uniform4(1..4u64);
    let orders = proptest::array::uniform3(order);
    (0..3usize, 0..TYPES.len(), sizes, proptest::collection::vec(axis, 2..=3), orders).prop_map(
        |(direction, data_type, [n, c, k, groups], axes, orders)| {
            let direction = Direction::ALL[direction];
            let data_type = TYPES[data_type].0;
            Conv { direction, data_type, n, c: c * groups, k: k * groups, groups, axes, orders }
        },
    )
}

const NUMBER: &str = "(0|1|2|7|1073741823|18446744073709551615|x|é||NHWC|trans|same)";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_key_gives_back_its_convolution(conv in any_conv()) {
        prop_assert_eq!(key::parse(&conv.key()), Ok(conv));
    }

    #[test]
    fn a_damaged_key_is_refused_or_means_what_it_says(conv in any_conv(), place in 0..15usize, part in NUMBER, end in 8..24usize) {
        let mut parts: Vec<_> = conv.key().split('-').map(String::from).collect();
        parts[place] = part;
        parts.truncate(end);
        if let Ok(read) = key::parse(&parts.join("-")) {
            prop_assert_eq!(read.key(), parts.join("-"));
        }
    }

    #[test]
    fn any_flags_give_keys_that_read_back_or_an_input_error(
        flags in proptest::collection::vec(("-[nckgHWyxpulYFmz_I]", NUMBER), 0..5),
    ) {
        match read(&flags.iter().fold(COMMAND.to_owned(), |line, (flag, value)| format!("{line} {flag} {value}"))) {
            Ok((problems, _)) => {
                for problem in &problems {
                    prop_assert_eq!(key::parse(&problem.key).ok(), Conv::of(problem));
                }
            }
            Err(error) => prop_assert_eq!(error.fault, Fault::Input),
        }
    }
}

fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("KERNMARK_CORPUS").expect("KERNMARK_CORPUS names the corpus's folder")).join(path)
}

/// The name and text of each file in a folder of the corpus.
fn corpus_files(folder: &str) -> Vec<(String, String)> {
    let names =
        corpus(folder).read_dir().unwrap().map(|file| format!("{folder}/{}", file.unwrap().file_name().display()));
    let files: Vec<_> = names.map(|name| (name.clone(), kernmark_text::read(&corpus(&name)).unwrap())).collect();
    assert!(!files.is_empty());
    files
}

fn corpus_count(file: &str, quantity: &str) -> usize {
    let expected = kernmark_text::read(&corpus("expected.tsv")).unwrap();
    let start = format!("{file}\t{quantity}\t");
    expected.lines().find_map(|line| line.strip_prefix(&start)).unwrap().parse().unwrap()
}

fn left_out(warnings: &str, kind: &str) -> usize {
    let line = warnings.lines().find(|line| line.ends_with(&format!("left out as {kind}:")));
    line.map_or(0, |line| line.split(' ').nth(1).unwrap().parse().unwrap())
}

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_logs_have_the_expected_keys_on_each_line() {
    let expected = kernmark_text::read(&corpus("expected-keys.tsv")).unwrap();
    for (file, text) in corpus_files("miopen-logs") {
        let (problems, warnings) = read(&text).unwrap();
        let found: Vec<_> =
            problems.iter().map(|problem| format!("{}\t{}", &problem.origin[2..], problem.key)).collect();
        let wanted: Vec<_> = expected.lines().filter_map(|line| line.strip_prefix(&format!("{file}\t"))).collect();
        assert_eq!(found.iter().zip(&wanted).find(|(found, wanted)| found != *wanted), None, "{file}");
        for (quantity, found) in [
            ("problems", problems.len()),
            ("distinct_keys", problems.iter().map(|problem| &problem.key).collect::<BTreeSet<_>>().len()),
            ("conv_commands", problems.iter().map(|problem| &problem.origin).collect::<BTreeSet<_>>().len()),
            ("other_commands", left_out(&warnings, "other operations")),
        ] {
            assert_eq!(found, corpus_count(&file, quantity), "{file}: {quantity}");
        }
        assert_eq!(warnings.contains("broken:\n  line 1341: "), file.ends_with("tuna_all.txt"), "{warnings}");
    }
}

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_databases_give_their_keys_or_an_account_of_them() {
    for (file, text) in corpus_files("find-db") {
        let (problems, warnings) = read(&text).unwrap();
        let lines: Vec<_> = text.lines().collect();
        let is_its_lines =
            |it: &Problem| lines[it.origin[2..].parse::<usize>().unwrap() - 1].starts_with(&format!("{}=", it.key));
        assert!(problems.iter().all(is_its_lines), "{file}");
        let [unsupported, broken] = ["unsupported", "broken"].map(|kind| left_out(&warnings, kind));
        assert_eq!(problems.len() + unsupported + broken, corpus_count(&file, "records"), "{file}");
        assert_eq!(unsupported, text.matches("-INT8-").count(), "{file}: {warnings}");
        assert_eq!(broken, corpus_count(&file, "keys_off_grammar"), "{file}: {warnings}");
    }
}
