use std::collections::HashMap;
use std::fs;

use kernmark_plugin_api::{Row, Status, Values};
use kernmark_plugin_kit::fixtures::*;

use super::*;

/// The file while the reporter still lives, as a killed run would leave it.
fn report(rows: &[Row]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut reporter = Csv::new(&setup(folder.path(), Values::new())).unwrap();
    reporter.event(ranking(&problem("scale-4x8", 3), rows)).unwrap();
    fs::read_to_string(folder.path().join("results.csv")).unwrap()
}

fn cells(row: Row) -> HashMap<String, String> {
    csv::Reader::from_reader(report(&[row]).as_bytes()).deserialize().next().unwrap().unwrap()
}

#[test]
fn every_row_has_the_same_columns() {
    let mut best = winner("tiled", 2.0);
    best.solution.tunables = Values::from_iter([("X", 4), ("Y", -1)]);
    best.values = Values::new().with("gflops", 1.5).with("gbps", f64::NAN).with("samples", 9).with("other", 1);
    assert_eq!(
        report(&[best, baseline("vendor", 3.0), untimed("bad", Status::Failed, "wrong, \"very\"\nat [0]")]),
        "problem,solution,status,time_us,ci_low_us,ci_high_us,winner,tied,baseline,speedup,gflops,gbps,ceiling,bound,\
         run,op,dims,labels,calls,family,tunables,emulated,precision,workspace,timer,cache,samples,dropped,registers,\
         spill_bytes,shared_bytes,clock_mhz,power_w,temperature_c,throttled,error,reason,host_us,kernel_shares,\
         energy_uj,validator_values,commit,dirty,host,tags\n\
         scale-4x8,tiled,passed,2,,,true,false,false,1.5,1.5,,,,\
         0,scale,rows=4 cols=8,type=f32,3,tiled,X=4 Y=-1,false,,0,,,9,false,,,,,,,,,,,,,,,,,\n\
         scale-4x8,vendor,passed,3,,,false,false,true,1,,,,,\
         0,scale,rows=4 cols=8,type=f32,3,vendor,,false,,0,,,,false,,,,,,,,,,,,,,,,,\n\
         scale-4x8,bad,failed,,,,false,false,false,,,,,,\
         0,scale,rows=4 cols=8,type=f32,3,bad,,false,,0,,,,false,,,,,,,,,\"wrong, \"\"very\"\"\",,,,,,,,\n"
    );
}

#[test]
fn a_formula_stays_text() {
    for formula in ["=1+1", "+1", "-A1", "@SUM(A1)", "\t=1", " =1"] {
        let mut row = untimed(formula, Status::Failed, formula);
        row.solution.tunables.set(formula, 1);
        let cells = cells(row);
        for column in ["solution", "family", "reason", "tunables"] {
            assert!(cells[column].starts_with(&format!("'{formula}")), "{column}: {}", cells[column]);
        }
    }
}

#[test]
fn a_negative_number_stays_a_number() {
    let row = Row { values: Values::new().with("temperature_c", -5.0), ..winner("cold", 1.0) };
    assert_eq!(cells(row)["temperature_c"], "-5");
}

#[test]
fn energy_has_a_column() {
    let row = Row { values: Values::new().with("energy_uj", 12.5), ..winner("frugal", 1.0) };
    assert_eq!(cells(row)["energy_uj"], "12.5");
}

#[test]
fn a_full_disk_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/dev/full", folder.path().join("results.csv")).unwrap();
    let error = Csv::new(&setup(folder.path(), Values::new())).err().unwrap();
    assert!(error.message.contains("results.csv: No space left"), "{error}");
}
