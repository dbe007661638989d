use std::collections::HashSet;
use std::path::Path;

use kernmark_plugin_api::{Fault, Level, Problem};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn problems(text: &str, options: &[(&str, &str)]) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    read("t", text, &options.iter().copied().collect(), |problem| {
        problems.push(problem);
        Ok(())
    })?;
    Ok(problems)
}

fn keys(text: &str, options: &[(&str, &str)]) -> Vec<String> {
    let problems = problems(text, options).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    problems.into_iter().map(|problem| problem.key.into()).collect()
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for text in [
        "m,n,k,a_t,beta\n4096,2,3,1,0.5\n",
        "M;N;K;Trans A;Beta\r\n4096,0;2;3;T;0,5\r\n;;;;\r\n",
        "Sizes of m n k (2026)\n\n\"m\"\t\"n\"\t\"k\"\ttransA\tbeta\n\n4096.0\t2\t3\tTRUE\t.5",
        "sep=,\r,m,n,k,ta,beta,\r0,\"4,096\",2,3,t,0.5,\r",
        "| m | n | k | ta | beta |\n|---|--:|---|---|---|\n| 4 096 | 2 | 3 | T | 0.5 |\n",
        "   m  n  k  ta  beta\n4096  2  3   T   0.5\n",
        "# m, n, k, ta, beta\n# 1, 1, 1, N, 0\n4.096e+03, \"2\", 3, 1.0, 5e-1\n",
        "```\nset,m,n,k,ta,beta\na,4096,2,3,1,0.5\nTotal,4096,2,3,1,0.5\n```\n",
        "k,n,m,ta,beta\n3,2,4096,1,0.5\nk,n,m,ta,beta\n",
    ] {
        assert_eq!(keys(text, &[]), ["gemm-f32-TN-4096x2x3-beta0.5"], "{text:?}");
    }
}

#[test]
fn options_fill_missing_columns_and_empty_cells() {
    let keys = keys("m,n,k,type\n1,2,3,f16\n1,2,3,\n", &[("type", "bf16"), ("batch", "4")]);
    assert_eq!(keys, ["gemm-f16-NN-1x2x3-batch4", "gemm-bf16-NN-1x2x3-batch4"]);
}

#[test]
fn other_columns_become_values_and_origins_are_lines() {
    let problems = problems("title\nm,n,k,count,set\n\n1,2,3,9,\"a\nb\"\n\n\n4,5,6,1,c\n", &[]).unwrap();
    let seen: Vec<_> =
        problems.iter().map(|problem| (problem.origin.as_str(), problem.calls, problem.values.text("set"))).collect();
    assert_eq!(seen, [("t:4", 9, Some("a\nb")), ("t:8", 1, Some("c"))]);
}

#[test]
fn a_column_can_be_declared_a_note() {
    assert_eq!(keys("m,n,k,meta,b\n1,2,3,x,y\n", &[("notes", "meta+B")]), ["gemm-f32-NN-1x2x3"]);
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (text, cause) in [
        ("1,2,3\n", "t: no header in the first 100 lines; add one that names the columns m, n, k"),
        ("m,n,k\n", "t:1: the header has no rows"),
        ("m,n,k,tpye\n1,2,3,f16\n", "t:1: column `tpye` is unknown, but close to type"),
        ("m,n,k,type,dtype\n", "t:1: column `dtype` gives `type` again"),
        ("m,n,k\n1,2,3\n1,2\n", "t:3: the row has 2 cells and the header 3"),
        ("m,n,k\n4,096,2,3\n", "t:2: the row has 4 cells"),
        ("m,n,k\n1,,3\n", "t:2: `n` needs a value"),
        ("m,n,k\n1,2,3\n#N/A,2,3\n", "t:3: m: `#N/A` is not a whole number"),
        ("m,n,k\n# why not?\n#DIV/0!,2,3\n", "t:3: m: `#DIV/0!` is not a whole number"),
        ("1,2,3\nm,n,k\n4,5,6\n", "t:1: this row is above the header"),
        ("m,n,k,c,h,w\n1,1,1,1,1,1\n", "t:1: the columns fit both gemm and conv"),
        ("m n k batch time\n1 2 3 5\n", "t:2: the row has 4 cells"),
        ("m,n,k,c_type,d_type\n1,2,3,f16,f32\n", "t:2: `c_type` and `d_type` disagree"),
        ("m,n,k,A,B,C,D\n1,2,3,f16:row,f16:row,f16:row,f16:col\n", "t:2: `C` and `D` disagree"),
        ("m,n,k\n1,2,x\n", "t:2: k: `x` is not a whole number"),
        ("m\tn\tk\talpha\n1\t2\t3\t1,250\n", "t:2: alpha: `1,250` is not a finite number"),
        ("m;n;k\n1.000;2;3\n", "t:2: m: `1.000` may mean 1 or 1000"),
        ("m,n,k,set\n1,2,3,\"a\n4,5,6,b\n", "t:2: a quotation mark is never closed"),
    ] {
        let error = problems(text, &[]).unwrap_err();
        assert!(error.message.starts_with(cause), "{text:?}: {error}");
    }
}

#[test]
fn other_tools_columns_are_read() {
    for (text, key) in [
        ("m,n,k,a_type,b_type,c_type,d_type\n2,3,4,f16,f16,f32,f32", "f16-NN-2x3x4-out_f32"),
        ("m,n,k,DType,D Type\n2,3,4,bf16,f32", "bf16-NN-2x3x4-out_f32"),
        ("m,n,k,d_type,bias_vector,hipblaslt-Gflops\n2,3,4,f16_r,1,9.5", "f16-NN-2x3x4-bias_m"),
        ("m,n,k,a_type,b_type,compute_type\n2,3,4,f32_r,f32_r,xf32_r", "tf32-NN-2x3x4"),
        ("m,n,k,a_type,scaleA,scaleB,amaxD,aux_type\n2,3,4,f8_r,2,1,0,f32_r", "e4m3-NN-2x3x4-scale_a_m-scale_b"),
        ("M,N,K,a_type,alpha\n2,3,4,f32_c,(2: -1)", "cf32-NN-2x3x4-alpha2-alpha_imag-1"),
        (
            "m,n,k,A,B,C,D,accum,batch_count\n2,3,4,f16:column,f16:row,void:column,f32:column,f32,5",
            "f16-NT-2x3x4-batch5-out_f32",
        ),
        ("B,M,N,K\n5,2,3,4", "f32-NN-2x3x4-batch5"),
        ("m,n,k,layer_type,group,batch_time_ms,use_bias,num_groups\n2,3,4,linear,mlp,1.5,False,1", "f32-NN-2x3x4"),
    ] {
        assert_eq!(keys(text, &[]), [format!("gemm-{key}")], "{text}");
    }
}

#[test]
fn a_bench_programs_output_gives_each_problem_once() {
    let solution =
        |number, m| format!("[{number}]:transA,m,n,k,hipblaslt-Gflops\n    T,{m},3,4,9.5\n    --Solution name: a\n");
    let text = [solution(0, 2), solution(1, 2), "Winner: \n".into(), solution(0, 2), solution(0, 2), solution(0, 7)];
    let expected = ["gemm-f32-TN-2x3x4", "gemm-f32-TN-2x3x4", "gemm-f32-TN-7x3x4"];
    assert_eq!(keys(&format!("Device ID 0 : gfx942\n{}", text.concat()), &[]), expected);
}

#[test]
fn another_header_starts_another_table() {
    let expected = ["gemm-f32-NN-1x2x3", "gemm-f32-NN-6x5x4-batch7"];
    assert_eq!(keys("m,n,k\n1,2,3\nk,n,m,batch\n4,5,6,7\n", &[]), expected);
}

#[test]
fn an_unknown_column_that_looks_as_if_it_changes_the_work_is_refused() {
    for (name, cell) in [
        ("has_bias", "True"),
        ("useBias", "1"),
        ("epilogue", "bias_gelu"),
        ("layout", "RCR"),
        ("mode", "TN"),
        ("weight_dtype", "int8"),
        ("fmt", "bf16"),
        ("grouped_gemm", "1"),
        ("num_batches", "8"),
        ("num_calls", "96"),
        ("function", "syrk"),
    ] {
        let text = format!("m,n,k,{name}\n1,2,3,{cell}\n");
        let error = problems(&text, &[]).unwrap_err();
        assert!(error.message.starts_with(&format!("t:1: column `{name}` is unknown, but with `{cell}`")), "{error}");
        assert_eq!(keys(&text, &[("notes", name)]), ["gemm-f32-NN-1x2x3"]);
    }
    let error = problems("n,c,k,h,w,filter,conv_stride\n1,1,1,8,8,3,2\n", &[]).unwrap_err();
    assert!(error.message.starts_with("t:1: column `conv_stride` is unknown"), "{error}");
}

#[test]
fn an_id_with_a_hash_is_no_comment() {
    let text = "id,m,n,k\n#7,1,1,2\n# 8,9,9,9\n#old,9,9,9\n\"#a\",1,1,3\n";
    assert_eq!(keys(text, &[]), ["gemm-f32-NN-1x1x2", "gemm-f32-NN-1x1x3"]);
    assert!(problems("id,m,n,k\n#1,n/a,1,2\n#2,1,1,3\n", &[]).unwrap_err().message.contains("t:2: m: `n/a`"));
    assert_eq!(keys("m,n,k\n#9,9,9\n1,1,2\n", &[]), ["gemm-f32-NN-1x1x2"]);
}

#[test]
fn rows_that_sum_up_the_others_are_left_out_and_layers_of_such_names_stay() {
    let rows = "op,m,n,k\na,10,20,30\nb,5,2,2\n";
    for end in ["SUM,15,22,32", "Mean,7.5,11,16\nMax:,10,20,30", "Total (2 layers),15,22,32", "Average,,,"] {
        assert_eq!(keys(&format!("{rows}{end}\n"), &[]).len(), 2, "{end}");
    }
    assert_eq!(keys(&format!("{rows}Sum,15,22,32\nc,1,1,1\nd,2,1,1\nSum,3,2,2\n"), &[]).len(), 4);
    assert_eq!(keys(&format!("{rows}mean,1,1,30\nc,4,4,4\n"), &[]).len(), 4);
    assert_eq!(keys("m,n,k\n64,64,64\n128,128,128\n192,192,192\n", &[]).len(), 3);
    assert_eq!(keys("op,m,n,k,type,calls\na,1,2,3,f16,4\nb,5,2,2,f16,1\nSumme,6,4,5,f16,5\n", &[]).len(), 2);
}

#[test]
fn a_label_or_a_sum_alone_makes_no_total() {
    for text in [
        "m,n,k,batch,notes\n32,32,32,1,min batch\n32,32,32,128,max batch\n",
        "m,n,k,batch,notes\n32,32,32,1,one\n32,32,32,2,avg\n32,32,32,128,max\n",
        "op,m,n,k,type,notes\nup,8,4,2,f32,\nup,8,4,2,bf16,max throughput\n",
        "op,m,n,k,type\na,8,4,2,f32\nb,1,1,1,bf16\nmax,8,4,2,bf16\n",
        "op,n,c,h,w,k,r,s,stride\na,1,3,8,8,4,3,3,1\nmax,1,3,8,8,4,3,3,2\n",
        "case,m,n,k\nmin,1,64,64\navg,16,64,64\nmax,512,64,64\n",
        "case,m,n,k\nmin,1,64,64\nmax,511,64,64\navg,256,64,64\n",
        "op,m,n,k\na,4,4,4\nb,8,8,8\navg pool fc,6,6,6\n",
        "m,n,k\n256,256,32\n256,256,64\n512,512,96\n",
    ] {
        assert_eq!(keys(text, &[]).len(), text.lines().count() - 1, "{text}");
    }
    assert_eq!(keys("case,m,n,k\none,1,8,8\nmax,9,,\n", &[("empty", "above")])[1], "gemm-f32-NN-9x8x8");
}

#[test]
fn a_row_that_may_be_a_total_is_named() {
    for end in [",15,22,32", "Sum,16,22,32"] {
        let text = format!("op,m,n,k\na,10,20,30\nb,5,2,2\n{end}\n");
        let warning = read("t", &text, &Values::new(), |_| Ok(())).unwrap().pop().unwrap();
        assert_eq!(
            warning,
            (Level::Terse, "t: check these rows:\n  line 4: read as problems, but may be totals".into())
        );
    }
    let error = problems("op,m,n,k,batch\na,1,2,3,4\nb,5,2,2,1\nSum,6,4,5,5\n", &[]).unwrap_err();
    assert!(error.message.starts_with("t:4: this row sums up those above it"), "{error}");
}

#[test]
fn a_column_of_free_text_may_hold_any_word() {
    for name in ["remark", "Remarks", "comments", "desc", "Layer Name", "my_notes"] {
        assert_eq!(keys(&format!("m,n,k,{name}\n1,2,3,relu\n"), &[]), ["gemm-f32-NN-1x2x3"]);
    }
}

#[test]
fn empty_cells_under_a_value_are_refused_unless_their_meaning_is_given() {
    let text = "type,trans_b,beta,m,n,k\nf16,T,0,1,2,3\n,,0,4,5,6\n";
    let error = problems(text, &[]).unwrap_err();
    assert!(error.message.starts_with("t:3: the cells under `type`, `trans_b` are empty"), "{error}");
    assert_eq!(keys(text, &[("empty", "above")])[1], "gemm-f16-NT-4x5x6");
    assert_eq!(keys(text, &[("empty", "default")])[1], "gemm-f32-NN-4x5x6");
    assert_eq!(keys("type,m,n,k\nf32,1,2,3\n,4,5,6\n", &[])[1], "gemm-f32-NN-4x5x6");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn rows_come_back_in_order(
        rows in proptest::collection::vec(proptest::array::uniform3(0..100_000u64), 1..6),
        s in "[,;\t| ]",
        end in "(\n|\r\n|\r){1,2}",
    ) {
        let body: String = rows.iter().map(|[m, n, k]| format!("{end}{m}{s}{n}{s}{k}")).collect();
        let expected: Vec<_> = rows.iter().map(|[m, n, k]| format!("gemm-f32-NN-{m}x{n}x{k}")).collect();
        prop_assert_eq!(keys(&format!("m{s}n{s}k{body}"), &[]), expected);
    }

    #[test]
    fn any_body_is_read_or_refused_with_a_line(body in "[12,,,\"\n\r #é\u{feff}.-]{0,24}") {
        if let Err(error) = problems(&format!("m,n,k\n{body}"), &[]) {
            prop_assert!(error.fault == Fault::Input && error.message.starts_with("t:"));
        }
    }
}

/// The text and problems of one of DeepBench's tables, whose counts are as the corpus says.
fn deepbench(name: &str) -> (String, Vec<Problem>) {
    let corpus = std::env::var("KERNMARK_CORPUS").expect("KERNMARK_CORPUS names the corpus's folder");
    let file = |name: &str| kernmark_text::read(&Path::new(&corpus).join(name)).unwrap();
    let text = file(&format!("deepbench/{name}"));
    let expected = file("expected.tsv");
    let problems = problems(&text, &[]).unwrap();
    let facts = expected.lines().filter_map(|line| line.strip_prefix(&format!("deepbench/{name}\t"))?.split_once('\t'));
    let checked = facts.inspect(|&(quantity, value)| {
        let found = match quantity {
            "rows" => problems.len(),
            "distinct_shapes" => problems.iter().map(|problem| &problem.key).collect::<HashSet<_>>().len(),
            set => problems.iter().filter(|problem| problem.values.text("set") == Some(set)).count(),
        };
        assert_eq!(found.to_string(), value, "{quantity}");
    });
    assert_eq!(checked.count(), 5);
    (text, problems)
}

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_deepbench_gemms_have_their_transposes() {
    let (text, problems) = deepbench("gemm.csv");
    for (line, problem) in text.lines().skip(1).zip(&problems) {
        let cells: Vec<_> = line.split(',').collect();
        let transposes = cells[4..].concat().replace('0', "N").replace('1', "T");
        assert_eq!(problem.key, format!("gemm-f32-{transposes}-{}", cells[1..4].join("x")));
    }
}

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_deepbench_convolutions_have_their_width_first() {
    let (text, problems) = deepbench("conv.csv");
    for (line, problem) in text.lines().skip(1).zip(&problems) {
        let cells: Vec<u64> = line.split(',').skip(1).map(|cell| cell.parse().unwrap()).collect();
        let [w, h, c, n, k, fw, fh, pw, ph, sw, sh] = cells[..] else { panic!("{line}") };
        let oh = (h + 2 * ph - fh) / sh + 1;
        let ow = (w + 2 * pw - fw) / sw + 1;
        assert_eq!(
            problem.key,
            format!("{c}-{h}-{w}-{fh}x{fw}-{k}-{oh}-{ow}-{n}-{ph}x{pw}-{sh}x{sw}-1x1-0-NCHW-FP32-F")
        );
    }
}
