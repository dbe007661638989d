//! Logs that were counted, wrapped or cut on their way here.

use super::{HIPBLASLT, only, read};

/// Commands as each library's logger writes them, with their keys.
const LOGGED: [(&str, &str); 2] = [
    (
        "hipblaslt-bench --api_method c -m 24 -n 16 -k 40 --lda 40 --ldb 40 --ldc 24 --ldd 24  --alpha 1.000000 \
         --beta 0.500000 --transA T --transB N --batch_count 1 --bias_vector --bias_source d --a_type bf16_r \
         --b_type bf16_r --c_type bf16_r --d_type bf16_r --scale_type f32_r --bias_type bf16_r --compute_type f32_r ",
        "gemm-bf16-TN-24x16x40-beta0.5-bias_m",
    ),
    (
        "./rocblas-bench -f gemm_ex --transposeA N --transposeB T -m 24 -n 16 -k 40 --alpha 1 --a_type f16_r --lda 24 \
         --b_type f16_r --ldb 16 --beta 0 --c_type f16_r --ldc 24 --d_type f16_r --ldd 24 --compute_type f32_r --algo 0",
        "gemm-f16-NT-24x16x40",
    ),
];

#[test]
fn a_count_multiplies_the_calls() {
    assert_eq!(only(&format!("   1200 {HIPBLASLT}\n      7 # {HIPBLASLT}\n")).calls, 1200);
    assert_eq!(only(&format!("      3 {HIPBLASLT} -i 10\n")).calls, 30);
    assert_eq!(only("      8 - { function: matmul, call_count: 5 }\n").calls, 40);
}

#[test]
fn a_command_wrapped_between_words_is_read_whole() {
    for (command, key) in LOGGED {
        let words: Vec<_> = command.split_whitespace().collect();
        for width in 2..words.len() {
            let lines: Vec<_> = words.chunks(width).map(|words| words.join(" ")).collect();
            let text = lines.join("\n") + "\n";
            match read(&text, false) {
                Ok(_) => assert_eq!(only(&text).key, key, "{text}"),
                // A line that holds only a value could be anything.
                Err(_) => {
                    assert!(lines.iter().any(|line| !line.contains("-") || line.split(' ').count() < 4), "{text}")
                }
            }
        }
    }
    assert_eq!(only("hipblaslt-bench -m 2 -n 3\n  -k 4 -r bf16_r\n").key, "gemm-bf16-NN-2x3x4");
}

#[test]
fn a_command_wrapped_anywhere_is_read_whole_or_refused() {
    for (command, key) in LOGGED {
        for width in 20..command.len() {
            let lines: Vec<_> = command.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
            let text = lines.join("\n") + "\n";
            if let Ok((problems, warnings)) = read(&text, false) {
                assert!(problems.iter().all(|problem| problem.key == key), "{text}");
                assert_eq!(problems.len(), usize::from(warnings.is_empty()), "{text}");
            }
        }
    }
    let error = read("hipblaslt-bench -m 10\n24 -n 3\n", false).unwrap_err();
    assert!(error.message.starts_with("log:1: the command is wrapped onto line 2"), "{error}");
}

#[test]
fn a_logged_command_that_has_lost_its_end_is_refused() {
    for (command, _) in LOGGED {
        let (start, _) = command.split_once(" --c_type").unwrap();
        let error = read(&format!("{start}\n{command}\n"), false).unwrap_err();
        assert!(error.message.starts_with("log:1: the command is cut short before `--compute_type`"), "{error}");
        let (start, _) = command.split_once(" -k").unwrap();
        assert!(read(&format!("{start}\n"), false).unwrap_err().message.contains("cut short before `--sizek`"));
    }
}

#[test]
fn a_torn_last_line_is_refused() {
    let error = read(&format!("{HIPBLASLT}\nhipblaslt-bench -m 2"), false).unwrap_err();
    assert!(error.message.starts_with("log:2: this last line seems to be cut short"), "{error}");
    for whole in [format!("{HIPBLASLT}\n{HIPBLASLT}"), format!("{HIPBLASLT}\nhipblaslt-bench -m 2\n")] {
        assert_eq!(read(&whole, false).unwrap().0.len(), 2);
    }
}

#[test]
fn an_entry_that_has_lost_its_start_is_refused() {
    for end in ["4 --lda 8 --ldb 8", "- {K: 4, M: 2,\n  N: 3, rocblas_function: rocblas_sgemm}"] {
        let error = read(&format!("{end}\n{HIPBLASLT}\n"), false).unwrap_err();
        assert!(error.message.contains("the start of this entry is missing"), "{error}");
    }
}

#[test]
fn a_wrapped_command_is_read_whole_between_any_margins() {
    let lines = [HIPBLASLT, "--transA T --transB T", "-r bf16_r"];
    for (left, right) in [("> ", ""), (">> ", " \\"), ("\"", "\""), ("  '", "',"), ("| ", "  |"), ("", " # why")] {
        let text = lines.map(|line| format!("{left}{line}{right}\n")).concat();
        assert_eq!(only(&text).key, "gemm-bf16-TT-2x3x4", "{text}");
    }
    for gap in ["\n# why\n", "\n  # --beta 1 \\\n", " # why\n", "\n> "] {
        assert_eq!(only(&format!("{HIPBLASLT} \\{gap}-r bf16_r \\\n > log\n")).key, "gemm-bf16-NN-2x3x4", "{gap}");
    }
    assert_eq!(read(&format!("{HIPBLASLT} \\\n# --beta 1\n{HIPBLASLT}\n"), false).unwrap().0.len(), 2);
}

#[test]
fn options_that_would_be_lost_are_refused() {
    for text in [
        format!("| {HIPBLASLT} | up |\n| -r bf16_r | |\n"),
        format!("[0] 12:00 {HIPBLASLT}\n[0] 12:01 -r bf16_r\n"),
        format!("{HIPBLASLT} > log -r bf16_r\n"),
        format!("{HIPBLASLT}\n--gradient\n"),
    ] {
        assert!(read(&text, false).unwrap_err().message.starts_with("log:1: "), "{text}");
    }
}

#[test]
fn another_programs_options_are_not_joined() {
    assert_eq!(only(&format!("{HIPBLASLT}\n--lr 0.1 --epochs 3\n")).key, "gemm-f16-NN-2x3x4");
    assert_eq!(only(&format!("srun {HIPBLASLT}\nsrun -n 8 ./train\n")).key, "gemm-f16-NN-2x3x4");
}
