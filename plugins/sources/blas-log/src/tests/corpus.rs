//! Real logs, against the facts that the corpus states of them.

use std::collections::HashSet;
use std::path::PathBuf;

use kernmark_gemm_problem::Gemm;
use kernmark_plugin_api::Problem;

fn corpus() -> PathBuf {
    std::env::var_os("KERNMARK_CORPUS").expect("KERNMARK_CORPUS names the corpus's folder").into()
}

fn problems(file: &str) -> Vec<Problem> {
    let text = kernmark_text::read(&corpus().join("gemm-logs").join(file)).unwrap();
    let (problems, warnings) = super::read(&text, false).unwrap();
    assert!(warnings.is_empty(), "{file}: {warnings:?}");
    problems
}

fn shape(problem: &Problem) -> String {
    let Gemm { m, n, k, batch, .. } = Gemm::of(problem).unwrap();
    let [a, b] = ["trans_a", "trans_b"].map(|label| problem.labels.text(label).unwrap());
    format!("{a}{b},{m},{n},{batch},{k}")
}

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_logs_have_the_expected_counts_and_shapes() {
    let expected = kernmark_text::read(&corpus().join("expected.tsv")).unwrap();
    let files: Vec<_> = corpus().join("gemm-logs").read_dir().unwrap().map(|file| file.unwrap().file_name()).collect();
    assert!(!files.is_empty());
    for file in files.iter().map(|file| file.to_str().unwrap()) {
        let problems = problems(file);
        let fact = |quantity| {
            let start = format!("gemm-logs/{file}\t{quantity}\t");
            expected.lines().find_map(|line| line.strip_prefix(&start))
        };
        for (quantity, found) in [
            ("problems", problems.len().to_string()),
            ("distinct(trans,M,N,batch,K)", problems.iter().map(shape).collect::<HashSet<_>>().len().to_string()),
            ("first(trans,M,N,batch,K)", shape(&problems[0])),
            ("sum_2MNKB", problems.iter().map(|problem| problem.flops).sum::<u64>().to_string()),
        ] {
            assert_eq!(Some(found.as_str()), fact(quantity), "{file}: {quantity}");
        }
        if let Some(calls) = fact("sum_call_count") {
            assert_eq!(problems.iter().map(|problem| problem.calls).sum::<u64>().to_string(), calls, "{file}");
        }
    }
}

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_logs_keep_types_strides_scalars_and_calls() {
    for (file, line, key, calls) in [
        ("rocblas_bert.log", 3, "f32-TN-1024x4096x1024", 97),
        ("rocblas_resnet_inception.log", 3, "f32-NN-3136x256x64-batch64-stride_b0", 1),
        ("rocblas_dlrm_bf16.log", 4, "bf16-NN-67x512x2048", 1),
        ("rocblas_dlrm_bf16.log", 12, "bf16-NT-3x64x3-batch512-stride_b92", 1),
        ("rocblas_hpl_dgemm_huge.log", 3, "f64-NN-63360x62977x384-alpha-1-beta1", 1),
        ("rocblas_profile_onnx_bert.yaml", 3, "f32-NT-64x512x512-batch128", 240),
        ("rocblas_profile_transformer_f16_head200.yaml", 1, "f16-TN-1024x26656x4096", 6),
        ("hipblaslt_qwen3_32b_head13.log", 1, "bf16-NN-1280x1x5120", 1),
        ("hipblaslt_profile_llama31_8b.yaml", 3, "bf16-TN-28672x2048x4096", 96),
    ] {
        let problem = problems(file).into_iter().find(|problem| problem.origin == format!("log:{line}")).unwrap();
        assert_eq!((problem.key.as_str(), problem.calls), (format!("gemm-{key}").as_str(), calls), "{file}:{line}");
    }
}
