//! How far a pass has come, for those who merge journals.

use indexmap::IndexSet;

use super::Header;

/// Problems are known by their places among the pass's chapters.
#[derive(Default)]
pub struct Progress {
    /// As it was last resumed.
    pub header: Option<Header>,
    pub begun: IndexSet<usize>,
    /// Those that the run has left behind, with or without a ranking.
    pub finished: IndexSet<usize>,
    at_hand: Option<usize>,
}

impl Progress {
    pub(super) fn resume(&mut self, header: Header) {
        // Once the problems have been dealt anew, the earlier ones may be another shard's.
        if self.header.as_ref().is_some_and(|earlier| earlier.shard != header.shard) {
            *self = Self::default();
        }
        (self.header, self.at_hand) = (Some(header), None);
    }

    pub(super) fn begin(&mut self, records: usize) {
        self.finish();
        self.begun.insert(records);
        self.at_hand = Some(records);
    }

    /// After chapters have been removed.
    pub(super) fn renumber(&mut self, new_index: impl Fn(usize) -> Option<usize>) {
        for indices in [&mut self.begun, &mut self.finished] {
            *indices = indices.iter().copied().filter_map(&new_index).collect();
        }
        self.at_hand = self.at_hand.and_then(new_index);
    }

    pub(super) fn finish(&mut self) {
        self.finished.extend(self.at_hand.take());
    }
}
