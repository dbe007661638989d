//! The sources' messages about the inputs, such as which entries they have left out.

use crate::plugins::{Note, Notes};

/// A run takes the remarks for its journal and reporters. Any that are left go to standard error when this is dropped,
/// so that the user sees them even if the command fails before it has reporters.
#[derive(Default)]
pub struct Remarks(pub(super) Notes);

impl Remarks {
    pub fn take(&self) -> Vec<Note> {
        self.0.take()
    }
}

impl Drop for Remarks {
    fn drop(&mut self) {
        self.0.print();
    }
}
