//! The lines of a journal. What a release has written must stay readable: add only fields that have a default.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use kernmark_plugin_api::{Argument, Bytes, Contents, Counts, Problem, Row, Run};
use kernmark_report::exclusion::Exclusion;
use serde::{Deserialize, Serialize};

use super::Shard;
use crate::plugins::Note;

pub const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "lowercase")]
pub enum Record {
    /// Begins each pass over all problems, and each resumption of one.
    Run(Box<Header>),
    Problem {
        problem: Box<Problem>,
        /// The upper bound that the reporters got.
        #[serde(default)]
        solution_count: u64,
        /// The variants that the kernels' rules exclude.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        excluded: Vec<Exclusion>,
    },
    Result(Box<ResultRecord>),
    Ranking(RankingRecord),
    /// A message that belongs to no solution.
    Note {
        note: Note,
        #[serde(default)]
        moment: Moment,
    },
    End {
        exit: u8,
        /// The keys of earlier problems that the inputs no longer have.
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        removed: BTreeSet<String>,
    },
}

/// When the reporters got a message.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "the names are read on their own in a journal")]
pub enum Moment {
    BeforeProblems,
    #[default]
    BeforeSolutions,
    BeforeRanking,
    BeforeFinalize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub run: Run,
    /// The plugins and the options are recorded for people to read. Only `merge` compares the options.
    pub chain: serde_json::Value,
    pub options: serde_json::Value,
    /// The plugins that were removed from the chain, each with the file or flag that removed it.
    pub removed: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
}

/// One solution on one problem, before the race.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResultRecord {
    pub problem: String,
    /// Hash of everything that affects this result. See `engine/fingerprint.rs`.
    pub fingerprint: String,
    pub row: Row,
    pub batches: Vec<Counts>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    /// Whether a plugin returned an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plugin_fault: bool,
    /// For a kernel, a hash of its source, macros, options and launches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<String>,
}

/// The end of a problem.
#[derive(Default, Serialize, Deserialize)]
pub struct RankingRecord {
    pub problem: String,
    /// The fingerprints of its results, in the order in which they were tried.
    pub results: Vec<String>,
    /// Hash of the race's rules.
    pub rules: String,
    /// The rows that the race changed, each with its index among the results.
    pub raced: Vec<(usize, Row)>,
    pub wall_ms: f64,
    /// The messages from the race and from the winner's checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
}

impl Record {
    /// Makes a problem's record. It leaves out the tensors' data, which may be gigabytes.
    pub fn of_problem(problem: &Problem, solution_count: u64, excluded: &[Exclusion]) -> Self {
        let mut problem = Box::new(problem.clone());
        for argument in problem.arguments.iter_mut() {
            if let Argument::Tensor(tensor) = argument {
                tensor.expected = tensor.expected.take().map(|_| Bytes::default());
                if let Contents::Data(data) = &mut tensor.contents {
                    *data = Bytes::default();
                }
            }
        }
        Self::Problem { problem, solution_count, excluded: excluded.into() }
    }
}
