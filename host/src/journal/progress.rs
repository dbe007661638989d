//! How far a pass has come. Merging journals needs this.

use indexmap::IndexSet;

use super::Header;

/// Problems are identified by their indices in [`Pass::problems`](super::Pass::problems).
#[derive(Default)]
pub struct Progress {
    /// The header from the last time that the pass was started or resumed.
    pub header: Option<Header>,
    pub begun: IndexSet<usize>,
    /// The problems that the run has moved on from, with or without a ranking.
    pub finished: IndexSet<usize>,
    current: Option<usize>,
}

impl Progress {
    pub(super) fn resume(&mut self, header: Header) {
        // If the problems have been partitioned again, the earlier ones may belong to another shard.
        if self.header.as_ref().is_some_and(|earlier| earlier.shard != header.shard) {
            *self = Self::default();
        }
        self.header = Some(header);
        self.current = None;
    }

    pub(super) fn begin(&mut self, problem: usize) {
        self.finish();
        self.begun.insert(problem);
        self.current = Some(problem);
    }

    /// Updates the indices after problems have been removed.
    pub(super) fn renumber(&mut self, new_index: impl Fn(usize) -> Option<usize>) {
        for indices in [&mut self.begun, &mut self.finished] {
            *indices = indices.iter().copied().filter_map(&new_index).collect();
        }
        self.current = self.current.and_then(new_index);
    }

    pub(super) fn finish(&mut self) {
        if let Some(problem) = self.current.take() {
            self.finished.insert(problem);
        }
    }
}
