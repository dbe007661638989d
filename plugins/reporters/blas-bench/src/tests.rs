use std::path::Path;

use kernmark_gemm_problem::{Activation, Complex, Epilogue, Length, Storage, spelling};
use kernmark_plugin_api::{Counts, DataType, Problem, RSome, Run, Status};
use kernmark_plugin_kit::fixtures::{self, baseline, timed, untimed, winner};

use super::*;

fn text_of(options: Values, problem: &Problem, rows: &[Row]) -> String {
    let mut reporter = BlasBench::new(&fixtures::setup(Path::new(""), options)).unwrap();
    reporter
        .event(Event::PreBenchmarkRun(&Run { values: Values::new().with("enqueues", 5u64), ..Run::default() }))
        .unwrap();
    for row in rows {
        reporter.event(Event::PreSolution(&row.solution)).unwrap();
        reporter.event(Event::Counts(Counts { warmups: 2, syncs: 0, enqueues: 0 })).unwrap();
    }
    reporter.text(Ranking { problem, rows: rows.into() })
}

fn text(options: Values, gemm: &Gemm, rows: &[Row]) -> String {
    text_of(options, &gemm.problem().unwrap(), rows)
}

fn small(input: DataType) -> Gemm {
    Gemm { trans_b: true, beta: 0.5, ..Gemm::new(10, 20, 50, input) }
}

#[test]
fn rocblas_has_the_columns_of_the_simplest_function() {
    let padded = Storage { ld: Some(16), stride: None };
    for (gemm, function, titles, values) in [
        (small(DataType::F32), "gemm", "beta,ldb,ldc", "0.5,20,10, 2, 15, 6.66667"),
        (
            Gemm { d: padded, ..small(DataType::F32) },
            "gemm_ex",
            "beta,ldb,ldc,ldd,batch_count",
            "0.5,20,10,16,1, 2, 15, 6.66667",
        ),
        (
            Gemm { batch: 3, ..small(DataType::F64) },
            "gemm_strided_batched",
            "stride_a,beta,ldb,stride_b,ldc,stride_c,batch_count",
            "500,0.5,20,1000,10,200,3, 2, 15, 20",
        ),
        (
            Gemm { batch: 3, ..small(DataType::BF16) },
            "gemm_strided_batched_ex",
            "stride_a,beta,ldb,stride_b,ldc,stride_c,ldd,stride_d,batch_count",
            "500,0.5,20,1000,10,200,10,200,3, 2, 15, 20",
        ),
    ] {
        let rows = [Row { samples_us: vec![3.0; 3].into(), ..winner("a", 3.0) }, timed("b", 4.0)];
        assert_eq!(
            text(Values::new().with("function", true).with("iters", true), &gemm, &rows),
            format!(
                "function,transA,transB,M,N,K,alpha,lda,{titles},cold_iters,hot_iters,rocblas-Gflops,us\n\
                 {function},N,T,10,20,50,1,10,{values}, 3\n"
            )
        );
    }
}

#[test]
fn hipblaslt_numbers_its_solutions_and_repeats_the_winner() {
    let rows = [winner("a", 2.0), timed("b", 4.0), Row { time_us: RSome(1.0), ..untimed("wrong", Status::Failed, "") }];
    let options = Values::new().with("format", "hipblaslt").with("show", "all").with("names", true);
    let block = |index, speeds, name| {
        format!(
            "[{index}]:transA,transB,grouped_gemm,batch_count,m,n,k,alpha,lda,stride_a,beta,ldb,stride_b,ldc,stride_c,ldd,\
             stride_d,a_type,b_type,c_type,d_type,compute_type,scaleA,scaleB,scaleC,scaleD,amaxD,activation_type,bias_vector,\
             bias_type,rotating_buffer,hipblaslt-Gflops,hipblaslt-GB/s,us\n    \
             N,T,0,1,10,20,50,1,10,500,0.5,20,1000,10,200,10,200,f32_r,f32_r,f32_r,f32_r,xf32_r,0,0,0,0,0,none,0,f32_r,0,\
             {speeds}\n    --Solution name:  {name}\n"
        )
    };
    let first = block(0, "10,3.53903,2", "a");
    let second = block(1, "5,1.76951,4", "b");
    assert_eq!(text(options, &small(DataType::TF32), &rows), format!("{first}{second}Winner: \n{first}"));
}

#[test]
fn complex_numbers_and_epilogues_have_the_programs_spellings() {
    let complex = Some(Complex { conj_b: true, beta_imag: -2.0, ..Complex::default() });
    let line = text(Values::new().with("types", true), &Gemm { complex, ..small(DataType::F64) }, &[winner("a", 1.0)]);
    assert!(line.ends_with("f64_c,f64_c,N,C,10,20,50,(1: 0),10,(0.5: -2),20,10, 80, 1\n"), "{line}");

    let scale_a = Some(Length::M);
    let scale_d = Some(Length::One);
    let bias = Some(Length::M);
    let epilogue = Epilogue { scale_a, scale_d, bias, activation: Some(Activation::Gelu), ..Epilogue::default() };
    let gemm = Gemm { epilogue, input_b: Some(DataType::E5M2FNUZ), ..small(DataType::E4M3FNUZ) };
    let line = text(Values::new().with("format", "hipblaslt"), &gemm, &[winner("a", 1.0)]);
    assert!(line.contains(",f8_fnuz_r,bf8_fnuz_r,bf16_r,bf16_r,f32_r,2,0,0,1,0,gelu,1,bf16_r,"), "{line}");
}

#[test]
fn a_problem_with_nothing_to_show_keeps_its_row() {
    let gemm = small(DataType::F32);
    let options = Values::new().with("show", "baseline");
    assert!(text(options.clone(), &gemm, &[winner("a", 1.0), baseline("b", 2.0)]).ends_with(", 10, 2\n"));
    let failed = Row { status: Status::Failed, ..baseline("b", 2.0) };
    assert!(text(options, &gemm, &[winner("a", 1.0), failed]).ends_with(", nan, nan\n"));
    assert_eq!(text_of(Values::new(), &fixtures::problem("other", 1), &[winner("a", 1.0)]), "");
}

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_output_of_rocblas_bench_comes_out_again() {
    let corpus = std::env::var_os("KERNMARK_CORPUS").expect("KERNMARK_CORPUS names the corpus's folder");
    let real = std::fs::read_to_string(Path::new(&corpus).join("tensile/results/rocblas_bench_gemm_gfx90a_stdout.csv"))
        .unwrap();
    let lines: Vec<_> = real.lines().collect();
    let results: Vec<_> = lines.windows(2).filter(|pair| pair[0].starts_with("function,")).collect();
    assert!(results.len() >= 32);
    for pair in results {
        let cells: Vec<_> = pair[1].split(',').collect();
        let number =
            |index: usize| cells[index].trim_matches([' ', '(']).split(':').next().unwrap().parse::<f64>().unwrap();
        let (input, is_complex) = spelling::number_type(cells[1]).unwrap();
        let plain = Gemm::new(number(8) as u64, number(9) as u64, number(10) as u64, input);
        let plain = Gemm { complex: is_complex.then(Complex::default), ..plain };
        let gemm =
            Gemm { trans_a: cells[6] == "T", trans_b: cells[7] == "T", alpha: number(11), beta: number(13), ..plain };
        let text = text(Values::new().with("function", true).with("types", true), &gemm, &[winner("a", number(17))]);
        let (header, values) = text.trim_end().split_once('\n').unwrap();
        let found: Vec<_> = values.split(',').collect();
        assert_eq!((header, &found[..16], found[17]), (pair[0], &cells[..16], cells[17]));
        assert!((found[16].trim().parse::<f64>().unwrap() / number(16) - 1.0).abs() < 2e-5, "{values}");
    }
}
