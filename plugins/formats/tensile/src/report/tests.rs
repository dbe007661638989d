use std::fs;

use kernmark_gemm_problem::{Activation, Complex, Epilogue, Gemm, Length, Storage};
use kernmark_plugin_api::{DataType, Level, Problem, RSome, Row, Status};
use kernmark_plugin_kit::fixtures::{self, timed, untimed, winner};
use tempfile::TempDir;

use super::*;

const RESULTS: &str = "Cijk_Ailk_Bljk_SB_00.csv";
const WINNERS: &str = "Cijk_Ailk_Bljk_SB_00_CSVWinner.csv";
const UPDATE: &str = "Cijk_Ailk_Bljk_SB_update.yaml";

/// A problem with its rows, in the order in which they ran.
type Contest<'a> = (&'a Problem, &'a [Row]);

struct Written(TempDir);

impl Written {
    /// It isn't told of the run's end, as a killed run wouldn't tell it.
    fn of(options: Values, passes: &[&[Contest]]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut reporter = ClientFiles::new(&fixtures::setup(folder.path(), options)).unwrap();
        let mut tell = |event: Event| reporter.event(event).unwrap();
        for (index, contests) in (0..).zip(passes) {
            tell(Event::PreBenchmarkRun(&Run { index, ..fixtures::run(contests.len() as u64) }));
            for (problem, rows) in *contests {
                tell(Event::PreProblem(problem));
                for row in *rows {
                    tell(Event::PreSolution(&row.solution));
                }
                tell(fixtures::ranking(problem, &rows.iter().rev().cloned().collect::<Vec<_>>()));
                tell(Event::PostProblem);
            }
            tell(Event::PostBenchmarkRun);
        }
        Self(folder)
    }

    #[track_caller]
    fn lines(&self, file: &str) -> Vec<String> {
        fs::read_to_string(self.0.path().join("tensile").join(file)).unwrap().lines().map(Into::into).collect()
    }
}

fn styled(gemm: Gemm, style: Style) -> Problem {
    let mut problem = gemm.problem().unwrap();
    style.add_to(&mut problem.values);
    problem
}

/// It has 2000 · `m` flops.
fn problem(m: u64, style: Style) -> Problem {
    styled(Gemm { a: Storage { ld: Some(64), stride: None }, ..Gemm::new(m, 20, 50, DataType::F32) }, style)
}

fn indexed(mut row: Row, index: i64) -> Row {
    row.solution.tunables.set("TENSILE_INDEX", index);
    row
}

/// It has kept the time that it had before it was found out.
fn wrong(name: &str) -> Row {
    Row { time_us: RSome(0.5), ..untimed(name, Status::Failed, "wrong") }
}

#[test]
fn the_result_file_has_four_sets_of_columns() {
    let values = Values::new().with("clock_mhz", 1700u64).with("power_w", 312.5).with("tiles-per-cu", 1.5);
    let rows = [wrong("w"), timed("slow", 3.0), Row { values, ..winner("fast", 2.0) }];
    let cases = [
        (false, false, "WinnerFreq, TotalFlops, WinnerPower, WinnerTemperature", "1700, 20000, 312.5, "),
        (
            false,
            true,
            "WinnerFreq, WinnerGFlops, WinnerTimeUS, WinnerIdx, WinnerName, TotalFlops, WinnerPower, WinnerTemperature",
            "1700, 10, 2, 2, fast, 20000, 312.5, ",
        ),
        (true, false, "TotalFlops", "20000"),
        (
            true,
            true,
            "TotalFlops, TilesPerCu, TotalGranularity, WinnerGFlops, WinnerTimeUS, WinnerIdx, WinnerName",
            "20000, 1.5, , 10, 2, 2, fast",
        ),
    ];
    for (lite, winners, titles, cells) in cases {
        let problem = problem(10, Style { lite, winners, ..Style::default() });
        assert_eq!(
            Written::of(Values::new(), &[&[(&problem, &rows)]]).lines(if winners { WINNERS } else { RESULTS }),
            [
                format!("GFlops, SizeI, SizeJ, SizeK, SizeL, LDD, LDC, LDA, LDB, {titles}, w, slow, fast"),
                format!("0, 10, 20, 1, 50, 10, 10, 64, 50, {cells}, -1, 6.66667, 10"),
            ]
        );
    }
}

#[test]
fn a_later_problem_may_bring_new_solutions_or_have_no_winner() {
    let options = Values::new().with("dialect", "lite").with("winners", true);
    let [first, second] = [1, 2].map(|m| problem(m, Style::default()));
    let written = Written::of(options, &[&[(&first, &[winner("a", 1.0)]), (&second, &[wrong("b")])]]);
    let lines = written.lines(WINNERS);
    assert!(lines[0].ends_with("WinnerName, a, b") && lines[1].ends_with("2, 1, 0, a, 2, -1"), "{lines:?}");
    assert_eq!(lines[2], "1, 2, 20, 1, 50, 2, 2, 64, 50, 4000, , , -1, -1, -1, , -1, -1");
    assert_eq!(written.lines(UPDATE)[1], "# [2, 20, 1, 50] no valid solutions.");
}

#[test]
fn passes_get_rows_of_their_own_or_merge_and_a_failure_in_any_is_final() {
    let rows = [[winner("a", 1.0), timed("b", 4.0)], [wrong("a"), winner("b", 2.0)]];
    let rows = rows.map(|[a, b]| [indexed(a, 0), indexed(b, 1)]);
    for (merge, ends) in [(false, &["a, b", "2, 0.5", "-1, 1"][..]), (true, &["a, b", "-1, 1"])] {
        let problem = problem(1, Style { merge, ..Style::default() });
        let written = Written::of(Values::new(), &[&[(&problem, &rows[0])], &[(&problem, &rows[1])]]);
        let lines = written.lines(RESULTS);
        assert!(
            lines.len() == ends.len() && lines.iter().zip(ends).all(|(line, end)| line.ends_with(end)),
            "{lines:?}"
        );
        assert_eq!(written.lines(UPDATE), ["  - - [1, 20, 1, 50]", "    - [1, 1]"]);
    }
}

#[test]
fn an_update_has_only_declared_indices_of_checked_solutions() {
    let problem = problem(1, Style { comment: true, ..Style::default() });
    let update = |rows: &[Row]| Written::of(Values::new(), &[&[(&problem, rows)]]).lines(UPDATE);
    let mut of_library = winner("lib", 2e-6);
    of_library.solution.values.set("tensile_index", 7u64);
    assert_eq!(update(&[indexed(wrong("w"), 0), of_library]), ["  - - [1, 20, 1, 50]", "    - [7, 1000000] # lib"]);
    let comment = "# [1, 20, 1, 50] is won by own at 2 GFLOP/s, which declares no Tensile index.";
    assert_eq!(update(&[winner("own", 1.0)]), [comment]);
    assert_eq!(
        update(&[winner("own", 1.0), indexed(timed("k", 3.0), 4), indexed(timed("slower", 4.0), 5)]),
        [comment, "  - - [1, 20, 1, 50]", "    - [4, 0.666667] # k"]
    );
    let unchecked = Row { status: Status::Unchecked, ..indexed(winner("k", 1.0), 4) };
    assert_eq!(update(&[unchecked]), ["# [1, 20, 1, 50] is won by k at 2 GFLOP/s, which is unchecked."]);
}

#[test]
fn the_log_has_the_client_s_columns_and_verdicts() {
    let fast = Row { values: Values::new().with("clock_mhz", 1700u64).with("total-gran", 0.5), ..winner("a", 2.0) };
    let rows = [fast, wrong("b"), untimed("c", Status::Skipped, ""), untimed("d", Status::Crashed, "")];
    let log = |style| Written::of(Values::new(), &[&[(&problem(1, style), &rows)]]).lines("client.csv");
    let classic = log(Style::default());
    assert_eq!(
        classic[0],
        "run,problem-progress,solution-progress,operation,problem-sizes,solution,validation,time-us,gflops,empty,total-gran,\
         tiles-per-cu,num-cus,tile0-gran,tile1-gran,cu-gran,wave-gran,mem-read-bytes,mem-write-bytes,temp-edge,clock-sys,\
         clock-soc,clock-mem,fan-rpm,hardware-samples,gfx-frequency(median),power(median),hotspot-temperature(median),\
         enqueue-time"
    );
    assert_eq!(
        classic[1],
        "0,0/0,0/3,Contraction_l_Ailk_Bljk_Cijk_Dijk,\"(1,20,1,50)\",a,PASSED,2,1,,0.5,,0,,,,,,,,1700,,,,,1700,,,"
    );
    for (line, verdict) in classic[2..].iter().zip(["b,FAILED", "c,DID_NOT_SATISFY_ASSERTS", "d,INVALID"]) {
        assert!(line.contains(&format!("{verdict},nan,nan,")), "{line}");
    }
    let lite = log(Style { lite: true, level: Level::Error, ..Style::default() });
    assert!(lite[0].contains("problem-sizes,bias-type,factor-dim,activation-type,solution,"));
    assert!(lite[0].ends_with("hardware-samples,enqueue-time") && lite.len() == 3, "{lite:?}");
}

#[test]
fn each_problem_type_has_its_name() {
    let gemm = |input| Gemm::new(1, 2, 3, input);
    for (gemm, batched, use_beta, name) in [
        (Gemm { trans_a: true, ..gemm(DataType::F16) }, true, true, "Cijk_Alik_Bljk_HHS_BH"),
        (Gemm { compute: DataType::F16, ..gemm(DataType::F16) }, true, true, "Cijk_Ailk_Bljk_HB"),
        (Gemm { trans_b: true, ..gemm(DataType::F64) }, false, false, "Cij_Aik_Bjk_D"),
        (
            Gemm { input_b: Some(DataType::E5M2FNUZ), ..gemm(DataType::E4M3FNUZ) },
            true,
            true,
            "Cijk_Ailk_Bljk_F8B8NBS_BH",
        ),
        (gemm(DataType::I8), true, true, "Cijk_Ailk_Bljk_I8II_BH"),
        (gemm(DataType::TF32), true, true, "Cijk_Ailk_Bljk_S_MX_B"),
    ] {
        let problem = styled(gemm, Style { batched, use_beta, ..Style::default() });
        let lines = Written::of(Values::new(), &[&[(&problem, &[])]]).lines(&format!("{name}_00.csv"));
        assert_eq!(lines[0].contains("SizeL"), batched);
    }
}

#[test]
fn a_complex_product_has_two_flops_as_in_tensile() {
    let complex = Some(Complex { conj_a: true, ..Complex::default() });
    let problem = styled(Gemm { complex, ..Gemm::new(10, 20, 50, DataType::F64) }, Style::default());
    let written = Written::of(Values::new(), &[&[(&problem, &[winner("a", 2.0)])]]);
    assert_eq!(written.lines("Cijk_AilkC_Bljk_ZB_00.csv")[1], "0, 10, 20, 1, 50, 10, 10, 10, 50, , 20000, , , 10");
    assert!(written.lines("client.csv")[1].contains(",Contraction_l_AilkC_Bljk_Cijk_Dijk,"));
}

#[test]
fn the_variants_of_a_type_share_its_file_and_the_log_tells_them_apart() {
    let [plain, gelu] = [(Length::M, None), (Length::N, Some(Activation::Gelu))].map(|(length, activation)| {
        let epilogue = Epilogue { bias: Some(length), scale_a: Some(Length::M), activation, ..Epilogue::default() };
        let style = Style { lite: true, activates: true, ..Style::default() };
        styled(Gemm { epilogue, ..Gemm::new(1, 2, 3, DataType::F16) }, style)
    });
    let rows = [winner("a", 1.0)];
    let written = Written::of(Values::new(), &[&[(&plain, &rows), (&gelu, &rows)]]);
    assert_eq!(written.lines("Cijk_Ailk_Bljk_HHS_BH_Bias_AS_SABV_00.csv").len(), 3);
    let log = written.lines("client.csv");
    assert!(log[1].contains(",Half,0,None,a,") && log[2].contains(",Half,1,Gelu,a,"), "{log:?}");
}

#[test]
fn other_sources_problems_are_written_only_on_request() {
    let gemm = Gemm::new(1, 2, 3, DataType::F32).problem().unwrap();
    let own = problem(1, Style::default());
    let other = fixtures::problem("x", 1);
    for (write, problem, is_written) in
        [("auto", &gemm, false), ("always", &gemm, true), ("always", &other, false), ("never", &own, false)]
    {
        let written = Written::of(Values::new().with("write", write), &[&[(problem, &[winner("a", 1.0)])]]);
        assert_eq!(written.0.path().join("tensile").exists(), is_written, "{write}");
    }
}

#[test]
fn a_formula_stays_text() {
    let problem = problem(1, Style { winners: true, ..Style::default() });
    let written = Written::of(Values::new(), &[&[(&problem, &[winner("=1+1", 1.0), timed("@\"x\"\n", 2.0)])]]);
    let lines = written.lines(WINNERS);
    assert!(lines[0].ends_with(r#", '=1+1, "'@""x""\n""#) && lines[1].contains(", 0, '=1+1, "), "{lines:?}");
    assert!(written.lines("client.csv")[1].contains(",'=1+1,PASSED"));
}

#[test]
fn a_write_error_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("tensile"), "").unwrap();
    let mut reporter = ClientFiles::new(&fixtures::setup(folder.path(), Values::new())).unwrap();
    let error = reporter.event(fixtures::ranking(&problem(1, Style::default()), &[])).unwrap_err();
    assert!(error.message.contains("tensile: File exists"), "{error}");
}

/// A row of a real file as a problem and its rows. They have only speeds: nothing says which one won.
fn contest_of(header: &[&str], cells: &[&str]) -> (Problem, Vec<Row>) {
    let [m, n, batch, k, ldd, ldc, lda, ldb] = std::array::from_fn(|index| cells[index + 1].parse().unwrap());
    let [a, b, c, d] = [lda, ldb, ldc, ldd].map(|ld| Storage { ld: Some(ld), stride: None });
    let style = Style { lite: true, winners: true, ..Style::default() };
    let problem = styled(Gemm { batch, a, b, c, d, ..Gemm::new(m, n, k, DataType::F16) }, style);
    let number = |cell: &str| cell.parse::<f64>().unwrap();
    let model = Values::from_iter([("tiles-per-cu", number(cells[10])), ("total-gran", number(cells[11]))]);
    let row = |(name, gflops): (&&str, &&str)| Row {
        values: model.clone(),
        ..timed(name, problem.flops as f64 / number(gflops) / 1e3)
    };
    let rows = header.iter().zip(cells).skip(16).map(row).collect();
    (problem, rows)
}

#[test]
#[ignore = "needs the corpus: set KERNMARK_CORPUS"]
fn corpus_results_come_out_with_the_same_columns_and_winners() {
    const NAME: &str = "Cijk_Ailk_Bljk_HHS_BH_00_CSVWinner.csv";
    const TIME: usize = 13;
    for round in ["round1", "round2"] {
        let text = crate::corpus(&format!("tensile/results/lite_{round}_{NAME}"));
        let real: Vec<Vec<_>> = text.lines().map(|line| line.split(", ").collect()).collect();
        let contests: Vec<_> = real[1..].iter().map(|cells| contest_of(&real[0], cells)).collect();
        let contests: Vec<_> = contests.iter().map(|(problem, rows)| (problem, &rows[..])).collect();
        let lines = Written::of(Values::new(), &[&contests]).lines(NAME);
        assert_eq!((lines.len(), &lines[0]), (real.len(), &real[0].join(", ")));
        for (line, real) in lines.iter().zip(&real).skip(1) {
            // The time was worked out from a speed of six digits, so its own last digit may differ.
            let mut cells: Vec<_> = line.split(", ").collect();
            let [found, expected] = [cells[TIME], real[TIME]].map(|cell| cell.parse::<f64>().unwrap());
            assert!((found / expected - 1.0).abs() < 2e-5, "{found} is not {expected}");
            cells[TIME] = real[TIME];
            assert_eq!(cells, *real);
        }
    }
}
