//! A problem as a test suite.

use std::borrow::Cow;
use std::io;

use kernmark_plugin_api::{Ranking, Row, Status, Values};
use kernmark_report::against::Verdict;
use kernmark_report::exclusion::Exclusion;
use kernmark_report::values::ValueColumns;
use kernmark_report::{first_line, printable, time_us, units};
use quick_xml::Writer;
use quick_xml::events::BytesText;

pub struct Suite<'a> {
    name: Cow<'a, str>,
    cases: Vec<Case<'a>>,
}

struct Case<'a> {
    name: Cow<'a, str>,
    outcome: Outcome,
    /// The outcome's cause in one word.
    kind: &'static str,
    reason: Cow<'a, str>,
    replay: Option<&'a str>,
    time_us: Option<f64>,
    properties: Values,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Pass,
    Failure,
    Error,
    Skipped,
}

impl<'a> Suite<'a> {
    /// Makes a case for each solution and each rule that excludes others, and one more failing case if no solution is usable.
    pub fn of(ranking: Ranking<'a>, excluded: &[Exclusion], run: u64, columns: &ValueColumns) -> Self {
        let key = ranking.problem.key.as_str();
        let rows = ranking.rows.as_slice();
        let mut cases: Vec<_> = rows
            .iter()
            .map(|row| Case { properties: columns.of(row), ..Case::of(row) })
            .chain(excluded.iter().map(Case::of_rule))
            .collect();
        if !rows.iter().any(|row| row.status.can_win()) {
            let any_tried = rows.iter().any(|row| row.status != Status::Skipped);
            let reason = if any_tried { "no solution passed" } else { "no solution fits" };
            cases.push(Case::new("has a passing solution", Outcome::Failure, "unsolved", reason));
        }
        // CI systems merge cases whose names are equal.
        let name = if run == 0 { key.into() } else { format!("{key} (run {run})").into() };
        Self { name, cases }
    }

    /// A suite with one error, which stands for the problems that were never ranked.
    pub fn unfinished() -> Self {
        let case = Case::new("runs every problem", Outcome::Error, "unfinished", "the run stopped early");
        Self { name: "kernmark".into(), cases: vec![case] }
    }

    pub fn xml(&self, properties: &Values) -> io::Result<Vec<u8>> {
        let name = printable(&self.name);
        let count = |outcome| self.count(outcome).to_string();
        let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
        xml.create_element("testsuite")
            .with_attributes([
                ("name", &*name),
                ("tests", &self.cases.len().to_string()),
                ("failures", &count(Outcome::Failure)),
                ("errors", &count(Outcome::Error)),
                ("skipped", &count(Outcome::Skipped)),
            ])
            .write_inner_content(|xml| {
                write_properties(xml, properties)?;
                for case in &self.cases {
                    case.write(&name, xml)?;
                }
                Ok(())
            })?;
        xml.get_mut().push(b'\n');
        Ok(xml.into_inner())
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.cases.iter().filter(|case| case.outcome == outcome).count()
    }
}

impl<'a> Case<'a> {
    fn new(name: &'a str, outcome: Outcome, kind: &'static str, reason: &'a str) -> Self {
        Self {
            name: name.into(),
            outcome,
            kind,
            reason: reason.into(),
            replay: None,
            time_us: None,
            properties: Values::new(),
        }
    }

    /// The name leaves out the count, so that a CI system recognises the case in the next run.
    fn of_rule(Exclusion { kernel, reason, variants }: &Exclusion) -> Self {
        Self {
            name: format!("{kernel}: {}", first_line(reason)).into(),
            reason: format!("{}: {reason}", units::counted(*variants, "variant")).into(),
            ..Self::new("", Outcome::Skipped, Status::Skipped.name(), "")
        }
    }

    fn of(row: &'a Row) -> Self {
        let outcome = match row.status {
            Status::Passed => Outcome::Pass,
            Status::Failed => Outcome::Failure,
            Status::Crashed | Status::TimedOut | Status::BuildError => Outcome::Error,
            Status::Skipped | Status::Unchecked => Outcome::Skipped,
        };
        let name = &row.solution.name;
        let case = if Verdict::of(row) == Some(Verdict::Slower) {
            Self::new(name, Outcome::Failure, "slower", "it takes longer than its earlier version")
        } else {
            Self::new(name, outcome, row.status.name(), &row.reason)
        };
        Self { replay: row.values.text("replay"), time_us: time_us(row), ..case }
    }

    fn write(&self, suite: &str, xml: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let mut case =
            xml.create_element("testcase").with_attributes([("classname", suite), ("name", &printable(&self.name))]);
        if let Some(time_us) = self.time_us {
            case = case.with_attribute(("time", format!("{:.9}", time_us / 1e6).as_str()));
        }
        let has_outcome = self.outcome != Outcome::Pass || !self.reason.is_empty();
        if !has_outcome && self.properties.is_empty() {
            case.write_empty()?;
        } else {
            case.write_inner_content(|xml| {
                write_properties(xml, &self.properties)?;
                if has_outcome { self.write_outcome(xml) } else { Ok(()) }
            })?;
        }
        Ok(())
    }

    fn write_outcome(&self, xml: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let message = match first_line(&self.reason) {
            "" => self.kind.to_owned(),
            line => format!("{}: {}", self.kind, printable(line)),
        };
        let message = ("message", message.as_str());
        let kind = ("type", self.kind);
        let element = match self.outcome {
            Outcome::Pass => xml.create_element("system-out"),
            Outcome::Failure => xml.create_element("failure").with_attributes([message, kind]),
            Outcome::Error => xml.create_element("error").with_attributes([message, kind]),
            Outcome::Skipped => xml.create_element("skipped").with_attribute(message),
        };
        let replay = self.replay.map(|command| format!("replay: {command}"));
        let lines: Vec<_> = self.reason.lines().chain(replay.as_deref()).map(printable).collect();
        element.write_text_content(BytesText::new(&lines.join("\n")))?;
        Ok(())
    }
}

fn write_properties(xml: &mut Writer<Vec<u8>>, properties: &Values) -> io::Result<()> {
    if properties.is_empty() {
        return Ok(());
    }
    xml.create_element("properties").write_inner_content(|xml| {
        for (name, value) in properties.iter() {
            let value = value.to_string();
            xml.create_element("property")
                .with_attributes([("name", &*printable(name)), ("value", &*printable(&value))])
                .write_empty()?;
        }
        Ok(())
    })?;
    Ok(())
}
