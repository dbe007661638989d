//! A file that grows as results arrive, and is complete after every step.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use blake3::Hasher;
use kernmark_plugin_api::Result;

use crate::at;
use crate::manifest::{Checksum, ChecksumSlot};

/// A body that grows, followed by a tail that closes it. [`crate::Folder::create`] makes one.
pub struct Document {
    file: File,
    path: PathBuf,
    /// Where the checksum is recorded. A device or a pipe has none.
    slot: Option<ChecksumSlot>,
    /// Hash and length of the body so far.
    body: Hasher,
    tail: Vec<u8>,
}

impl Document {
    pub(crate) fn new(file: File, path: PathBuf, slot: Option<ChecksumSlot>) -> Self {
        Self { file, path, slot, body: Hasher::new(), tail: Vec::new() }
    }

    /// Adds to the body and replaces the tail. On an error the file is left as it was.
    pub fn append(&mut self, body: &[u8], tail: &[u8]) -> Result<()> {
        self.try_append(body, tail).map_err(at(&self.path))
    }

    fn try_append(&mut self, body: &[u8], tail: &[u8]) -> io::Result<()> {
        let Some(slot) = &self.slot else {
            // A pipe can't take a tail back, so it only suits a document that has none.
            return if tail.is_empty() { self.file.write_all(body) } else { self.replace_tail(&[body, tail].concat()) };
        };
        slot.set(&Checksum::begun(&self.body))?;
        let written = self.replace_tail(&[body, tail].concat());
        if written.is_ok() {
            self.body.update(body);
            self.tail = tail.into();
        } else {
            // The old tail's blocks are still the file's, so this works on a full disk.
            self.replace_tail(&self.tail)?;
        }
        slot.set(&Checksum::whole(self.body.clone().update(&self.tail)))?;
        written
    }

    /// Makes the file end with these bytes, directly after the body.
    fn replace_tail(&self, bytes: &[u8]) -> io::Result<()> {
        // Blanks cover the rest of a longer tail, in case the process dies before the file is cut.
        let blanks = vec![b' '; self.tail.len().saturating_sub(bytes.len())];
        self.file.write_all_at(&[bytes, &blanks].concat(), self.body.count())?;
        self.file.set_len(self.body.count() + bytes.len() as u64)
    }
}
