//! The reporters' half of the chain. A live, a resumed and a replayed run all speak to them through this.

use std::fs::File;
use std::path::Path;

use kernmark_plugin_api::abi::{Outcome, ReporterObject};
use kernmark_plugin_api::{Counts, Event, Level, Problem, Ranking, Row};

use crate::error::{Exit, Result};
use crate::plugins::{Chain, ConfiguredPlugin, Kind, Note, Notes, Registry, Services};

/// While the result is kept, no report replaces an input that lies in the run's folder, even one that kernmark wrote.
pub fn protect_inputs(inputs: &[String], out_dir: Option<&Path>) -> Vec<File> {
    let Some(out_dir) = out_dir.and_then(|folder| folder.canonicalize().ok()) else { return Vec::new() };
    let files = inputs.iter().filter_map(|input| Path::new(input).canonicalize().ok());
    files.filter(|file| file.starts_with(&out_dir)).filter_map(|file| kernmark_files::protect_input(&file)).collect()
}

#[derive(Default)]
pub struct Reporters {
    chain: Vec<(ConfiguredPlugin, ReporterObject)>,
    /// What reporters themselves have logged.
    notes: Notes,
    has_dropped: bool,
}

impl Reporters {
    pub fn new(chain: &Chain, out_dir: &Path) -> Result<Self> {
        Self::of_links(chain.registry(), chain.plugins(Kind::Reporter, None)?.into_iter().map(|link| (link, out_dir)))
    }

    /// Each reporter writes in the folder that comes with it.
    pub fn of_links<'a>(
        registry: &Registry,
        links: impl IntoIterator<Item = (ConfiguredPlugin, &'a Path)>,
    ) -> Result<Self> {
        let notes = Notes::default();
        let create = |(link, out_dir): (ConfiguredPlugin, &Path)| {
            let out_dir = out_dir.to_string_lossy().into();
            let services = Services { out_dir, notes: notes.clone(), ..Services::default() };
            let reporter = registry.create(&link, &services)?;
            Ok((link, reporter))
        };
        let chain = links.into_iter().map(create).collect::<Result<_>>()?;
        Ok(Self { chain, notes, has_dropped: false })
    }

    /// Calls one after another, until one says yes. One that errs is named and dropped.
    fn any(&mut self, reversed: bool, mut call: impl FnMut(&mut ReporterObject) -> Outcome<bool>) -> bool {
        let (mut dropped, mut answer, count) = (Vec::new(), false, self.chain.len());
        for index in (0..count).map(|place| if reversed { count - 1 - place } else { place }) {
            let (link, reporter) = &mut self.chain[index];
            match call(reporter).into_result() {
                Ok(true) => answer = true,
                Ok(false) => {}
                Err(error) => {
                    crate::error::print_diagnostic(
                        "error",
                        format_args!("{link}: {error}; it is dropped, and the run goes on"),
                    );
                    dropped.push(index);
                }
            }
            if answer {
                break;
            }
        }
        dropped.sort_unstable();
        for index in dropped.into_iter().rev() {
            self.has_dropped = true;
            self.chain.remove(index);
        }
        answer
    }

    pub fn send(&mut self, event: Event) {
        self.any(event.is_reversed(), |reporter| reporter.event(event).map(|()| false));
        // What they log on hearing each other waits for the next event, so that it can't go round for ever.
        for note in self.notes.take() {
            self.note(&note);
        }
    }

    pub fn note(&mut self, note: &Note) {
        let (level, event) = match note {
            Note::Log(level, message) => (*level, Event::Log(*level, message.as_str().into())),
            Note::Tensor(level, tensor) => (*level, Event::Tensor(*level, tensor)),
        };
        if !self.any(false, |reporter| reporter.logs_at(Level::Error)) {
            note.print();
        }
        self.any(false, |reporter| {
            let heard =
                reporter.logs_at(level).and_then(|logs| if logs { reporter.event(event) } else { Ok(()).into() });
            heard.map(|()| false)
        });
    }

    pub fn begin_problem(&mut self, problem: &Problem, solution_count: u64) {
        self.send(Event::PreProblem(problem));
        self.send(Event::Value("solution_count".into(), &solution_count.into()));
    }

    pub fn batches(&mut self, batches: &[Counts]) {
        for &counts in batches {
            self.send(Event::Counts(counts));
            counts.steps().for_each(|step| self.send(Event::Step(step)));
        }
    }

    pub fn end_solution(&mut self, row: &Row, notes: &[Note]) {
        for note in notes {
            self.note(note);
        }
        for (key, value) in row.values.iter() {
            self.send(Event::Value(key.into(), value));
        }
        self.send(Event::PostSolution(row));
    }

    /// The rows of a problem that was cut short say so. If it has none, the value `unfinished` does.
    pub fn end_problem(&mut self, problem: &Problem, rows: &[Row], is_finished: bool) {
        if rows.is_empty() && !is_finished {
            self.send(Event::Value("unfinished".into(), &true.into()));
        }
        self.send(Event::Ranking(Ranking { problem, rows: rows.into() }));
        self.send(Event::PostProblem);
    }

    pub fn need_more_runs_in_solution(&mut self) -> bool {
        self.any(false, ReporterObject::needs_more_runs_in_solution)
    }

    pub fn need_more_benchmark_runs(&mut self) -> bool {
        self.any(false, ReporterObject::needs_more_benchmark_runs)
    }

    pub fn finalize(mut self) -> Exit {
        self.send(Event::Finalize);
        let mut code = 0;
        self.any(false, |reporter| {
            reporter.error().map(|error| {
                code = error;
                error != 0
            })
        });
        Exit::from_code(code).max(if self.has_dropped { Exit::Environment } else { Exit::Success })
    }
}
