//! Records a run's results.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use kernmark_plugin_api::provenance::{
    CODE_FILES, CODE_HASH, CONDITIONS, INCONCLUSIVE, MEASURED_MS, PRECISION, REFERENCE_HASH, RESULT_HASH, STATUS,
};
use kernmark_plugin_api::{
    About, Error, Event, Level, Log, Plugin, Precision, Ranking, Reporter, Result, Row, Run, Setup, Status, Timing,
    Values, escape_name,
};

use crate::item::{Generation, Item};
use crate::provenance::{self, Outcome, Record, TIME_MS};
use crate::settings::Settings;
use crate::store::Locked;
use crate::update::{self, Source, Update};

/// An update rewrites the whole file, so the next one waits this many times as long as it took.
const REST: u32 = 20;

/// The values of a row that go into its provenance.
const KEPT: [&str; 6] = [RESULT_HASH, CODE_HASH, CODE_FILES, REFERENCE_HASH, MEASURED_MS, "timeout_s"];

pub struct Recorder {
    settings: Settings,
    log: Log,
    file: PathBuf,
    run: Run,
    pending: Vec<Record>,
    set_apart: Vec<String>,
    next_update: Instant,
    has_written: bool,
}

impl Plugin for Recorder {
    fn about() -> About {
        Settings::about("Records each problem's passing solutions in MIOpen's find-db format")
    }

    fn new(setup: &Setup) -> Result<Self> {
        let settings = Settings::new(&setup.options);
        let folder = settings.folder()?;
        let probe = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        probe.map_err(|error| Error::input(error).at(folder.display()))?;
        Ok(Self {
            settings,
            log: setup.log()?,
            file: PathBuf::new(),
            run: Run::default(),
            pending: Vec::new(),
            set_apart: Vec::new(),
            next_update: Instant::now(),
            has_written: false,
        })
    }
}

impl Reporter for Recorder {
    fn event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::PreBenchmarkRun(run) => {
                self.file = self.settings.file(&run.device)?;
                self.run = run.clone();
            }
            Event::Ranking(ranking) => {
                self.take_in(ranking);
                // The run doesn't wait for a lock: what can't be written now is written at its end.
                let _ = (Instant::now() >= self.next_update).then(|| self.write(Duration::ZERO));
            }
            Event::PostBenchmarkRun => {
                let advice = "`kernmark report RUN -p find-db` adds this run's results later";
                self.write(self.settings.patience)
                    .map_err(|error| Error::new(error.fault, format_args!("{error}; {advice}")))?;
                if self.has_written {
                    self.log.write(Level::Normal, format_args!("the results are in {}", self.file.display()));
                }
                if let Some(key) = std::mem::take(&mut self.set_apart).first() {
                    let cause = "the database has results from another device, other flags or another precision";
                    self.log.warn(format_args!("{cause}, so this run's are under keys such as {key}"));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Recorder {
    fn take_in(&mut self, ranking: Ranking) {
        let winning_us = ranking.winner().and_then(|row| row.time_us.into_option());
        // Times that were taken beside another program may have picked the wrong solution.
        let is_contended = ranking.rows.iter().any(|row| row.time_us.is_some() && row.values.flag("contended"));
        if is_contended {
            self.log.warn(format_args!("{}: its times are `contended`, so the find-db gets none", ranking.problem.key));
        }
        let outcome = |row: &Row| {
            let outcome = self.outcome(row, winning_us).filter(|outcome| !is_contended || outcome.is_failure())?;
            Some((row.solution.name.to_string(), outcome))
        };
        let results: IndexMap<_, _> = ranking.rows.iter().filter_map(outcome).collect();
        if !results.is_empty() {
            let problem = ranking.problem.key.to_string();
            let device = self.run.device.clone();
            self.pending.push(Record {
                key: problem.clone(),
                problem,
                conditions: conditions(&self.run),
                device,
                results,
            });
        }
    }

    /// `None` for a row that says nothing about its solution.
    fn outcome(&self, row: &Row, winning_us: Option<f64>) -> Option<Outcome> {
        let times = row.time_us.into_option().zip(winning_us).filter(|_| row.status == Status::Passed);
        let was_tried = row.status != Status::Skipped || row.values.get(RESULT_HASH).is_some();
        let is_final = row.status.is_failure() || !row.values.flag("unfinished");
        if row.values.flag(INCONCLUSIVE) || !was_tried || !is_final {
            return None;
        }
        let kept = row.values.iter().filter(|(key, _)| KEPT.contains(key));
        let mut values = Values::new().with(STATUS, row.status.name()).with(MEASURED_MS, started_ms(&self.run));
        kept.for_each(|(key, value)| values.set(key, value.clone()));
        if row.solution.precision != Precision::default() {
            values.set(PRECISION, name_of(row.solution.precision));
        }
        // A tied solution may show a shorter time than the winner, and the database is to name the winner.
        let time_ms = times.map(|(own_us, winning_us)| in_six_digits(own_us.max(winning_us) / 1e3));
        if let Some(time_ms) = time_ms {
            values.set(TIME_MS, time_ms);
        }
        Some(Outcome { values, item: time_ms.map(|time_ms| item(row, time_ms)) })
    }

    fn write(&mut self, patience: Duration) -> Result<()> {
        let counts = |outcome: &Outcome| outcome.item.is_some() || outcome.is_failure();
        let is_news = self.pending.iter().any(|record| self.file.exists() || record.results.values().any(counts));
        if !is_news {
            return Ok(());
        }
        let locked = Locked::take(&self.file, patience)?;
        let start = Instant::now();
        let source = if self.run.values.flag("replayed") { Source::Replay } else { Source::Run };
        let problems = self.pending.iter().map(|record| record.problem.as_str()).collect();
        let written = locked.update(|contents| {
            let mut update = Update::new(contents, &provenance::load(&self.file)?, &problems);
            self.pending.iter().for_each(|record| update.add(record, source));
            let [database, provenance] = update.finish(self.settings.generation);
            provenance::save(&self.file, &provenance)?;
            self.set_apart.append(&mut update.set_apart);
            Ok(database)
        });
        self.next_update = Instant::now() + REST * start.elapsed();
        written?;
        self.pending.clear();
        self.has_written = true;
        Ok(())
    }
}

/// The flags with which this run's times and verdicts are unlike those of a run without them.
fn conditions(run: &Run) -> String {
    let enqueues = run.values.unsigned("enqueues").filter(|&count| count > 1);
    let words = [
        run.values.text("cache").filter(|&cache| cache == "warm").map(|_| "cache-warm".into()),
        run.values.text("timer").filter(|timer| timer.ends_with("+graph")).map(|_| "graph".into()),
        enqueues.map(|count| format!("enqueues-{count}")),
        run.values.text(CONDITIONS).map(String::from),
    ];
    words.into_iter().flatten().fold(String::new(), |all, word| update::join(&all, &word))
}

/// For the rows of a journal that doesn't say when each was measured.
fn started_ms(run: &Run) -> u64 {
    let started = run.values.text("started").and_then(|text| text.parse::<jiff::Timestamp>().ok());
    started.unwrap_or_default().as_millisecond().unsigned_abs()
}

fn name_of(precision: Precision) -> String {
    let multiply = precision.multiply.map(|data_type| format!("multiply-{data_type}"));
    let accumulate = precision.accumulate.map(|data_type| format!("accumulate-{data_type}"));
    update::join(&multiply.unwrap_or_default(), &accumulate.unwrap_or_default())
}

/// As MIOpen writes times.
fn in_six_digits(number: f64) -> f64 {
    format!("{number:.5e}").parse().unwrap_or_default()
}

fn item(row: &Row, time_ms: f64) -> String {
    let solution = &row.solution;
    let algorithm = escape_name(solution.values.text("algorithm").unwrap_or(&solution.family));
    let solver = solution.name.as_rstr();
    let timing = Timing { solver, algorithm: algorithm.as_str().into(), time_ms, workspace: solution.workspace };
    Item { timing, cache_key: None }.spell(Generation::Current)
}
