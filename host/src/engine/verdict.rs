//! Makes a row's status from the validators' verdicts. The validators themselves are plugins, which the worker calls in
//! `worker/validators.rs`. The stock one that compares outputs is `plugins/validators/reference`.

use kernmark_plugin_api::{Row, Status, Verdict};
use kernmark_report::values;

use super::rates;
use crate::worker::protocol::{SolutionReport, merge_verdict};

/// Adds a report's verdicts and values to a row, and decides the row's status. A row that can't win loses its time.
pub fn apply(row: &mut Row, report: &SolutionReport) {
    let mut verdicts = std::mem::take(&mut row.verdicts).into_vec();
    for verdict in &report.verdicts {
        merge_verdict(&mut verdicts, verdict.clone());
    }
    row.verdicts = verdicts.into();
    row.values.merge(&report.values);
    values::add_validator_keys(&mut row.values, &report.validator_keys);

    let (status, reason) = decide(row, report);
    row.status = status;
    row.reason = reason.into();
    if !status.can_win() {
        rates::remove_time(row);
        row.samples_us.clear();
    }
}

/// The first rule that applies decides. So a failure is final, and one validator's failure outweighs any passes.
fn decide(row: &Row, report: &SolutionReport) -> (Status, String) {
    let any = |status| row.verdicts.iter().any(|verdict| verdict.status == status);
    let reasons = |status| reasons_for(status, &row.verdicts);
    if !row.status.can_win() {
        (row.status, row.reason.to_string())
    } else if any(Status::Failed) {
        (Status::Failed, reasons(Status::Failed))
    } else if let Some(stop) = &report.stop {
        stop.clone()
    } else if any(Status::Skipped) {
        (Status::Skipped, reasons(Status::Skipped))
    } else if row.status == Status::Passed {
        (Status::Passed, row.reason.to_string())
    } else if any(Status::Passed) {
        (Status::Passed, String::new())
    } else if !row.reason.is_empty() {
        (Status::Unchecked, row.reason.to_string())
    } else if !reasons(Status::Unchecked).is_empty() {
        (Status::Unchecked, reasons(Status::Unchecked))
    } else {
        (Status::Unchecked, "no validator vouches for it".into())
    }
}

fn reasons_for(status: Status, verdicts: &[Verdict]) -> String {
    let explained = verdicts.iter().filter(|verdict| verdict.status == status && !verdict.reason.is_empty());
    explained.map(|verdict| verdict.reason.as_str()).collect::<Vec<_>>().join("\n")
}
