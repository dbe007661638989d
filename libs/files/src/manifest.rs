//! The list of the files that kernmark wrote in a folder, with their checksums.
//!
//! A line reads `whole LENGTH BLAKE3 NAME`. All but the name has a fixed width, so that a line is updated in place.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use blake3::{Hash, Hasher};

use crate::create_shared;

/// The hidden file in which a folder lists what kernmark wrote there.
pub const FILE_NAME: &str = ".kernmark-files";
const CHECKSUM_WIDTH: usize = "whole ".len() + 20 + " ".len() + 64 + " ".len();

/// What a file holds if nobody else has changed it.
pub struct Checksum {
    length: u64,
    hash: Hash,
    /// If false, kernmark was in the middle of a write, and anything may follow these bytes.
    is_whole: bool,
}

impl Checksum {
    /// The checksum of a complete file.
    pub fn whole(contents: &Hasher) -> Self {
        Self { length: contents.count(), hash: contents.finalize(), is_whole: true }
    }

    /// The checksum of a file that is being written, of which only the start is known.
    pub fn begun(start: &Hasher) -> Self {
        Self { is_whole: false, ..Self::whole(start) }
    }

    pub fn matches(&self, file: &File) -> io::Result<bool> {
        if self.is_whole && file.metadata()?.len() != self.length {
            return Ok(false);
        }
        Ok(Hasher::new().update_reader(file.take(self.length))?.finalize() == self.hash)
    }

    fn text(&self) -> String {
        format!("{} {:020} {} ", if self.is_whole { "whole" } else { "begun" }, self.length, self.hash)
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let mut words = str::from_utf8(text).ok()?.split(' ');
        let is_whole = match words.next()? {
            "whole" => true,
            "begun" => false,
            _ => return None,
        };
        let length = words.next()?.parse().ok()?;
        let hash = words.next()?.parse().ok()?;
        Some(Self { length, hash, is_whole })
    }
}

/// The place of one file's checksum in the manifest.
pub struct ChecksumSlot {
    manifest: File,
    offset: u64,
}

impl ChecksumSlot {
    pub fn set(&self, checksum: &Checksum) -> io::Result<()> {
        self.manifest.write_all_at(checksum.text().as_bytes(), self.offset)
    }
}

pub struct Manifest {
    pub path: PathBuf,
    /// Where each name's line starts. Lines never move.
    offsets: HashMap<Vec<u8>, u64>,
    indexed_bytes: u64,
}

impl Manifest {
    pub fn of(folder: &Path) -> Self {
        Self { path: folder.join(FILE_NAME), offsets: HashMap::new(), indexed_bytes: 0 }
    }

    pub fn get(&mut self, name: &str) -> io::Result<Option<Checksum>> {
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        self.index(&file)?;
        let Some(&offset) = self.offsets.get(&key(name)) else { return Ok(None) };
        let mut text = [0; CHECKSUM_WIDTH];
        file.read_exact_at(&mut text, offset)?;
        Ok(Checksum::parse(&text))
    }

    /// Finds a name's line, or adds one with the checksum of an empty file.
    pub fn slot(&mut self, name: &str) -> io::Result<ChecksumSlot> {
        // Whoever may add files to the folder has to list them too.
        create_shared(&self.path, &fs::metadata(self.path.with_file_name("."))?)?;
        let file = File::options().read(true).write(true).open(&self.path)?;
        // Some network file systems have no locks, which is no reason to refuse them.
        let _ = file.lock();
        self.index(&file)?;
        let key = key(name);
        let offset = self.offsets.get(&key).copied().unwrap_or(self.indexed_bytes);
        if offset == self.indexed_bytes {
            // This overwrites any partial last line that a killed writer has left.
            let empty = Checksum::whole(&Hasher::new()).text();
            file.write_all_at(&[empty.as_bytes(), &key, b"\n"].concat(), offset)?;
        }
        let _ = file.unlock();
        Ok(ChecksumSlot { manifest: file, offset })
    }

    /// Reads the lines that are new since the last call.
    fn index(&mut self, mut file: &File) -> io::Result<()> {
        if file.metadata()?.len() < self.indexed_bytes {
            self.offsets.clear();
            self.indexed_bytes = 0;
        }
        let mut text = Vec::new();
        file.seek(SeekFrom::Start(self.indexed_bytes))?;
        file.read_to_end(&mut text)?;
        for line in text.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            if let Some(name) = line.get(CHECKSUM_WIDTH..) {
                self.offsets.insert(name.trim_ascii_end().into(), self.indexed_bytes);
            }
            self.indexed_bytes += line.len() as u64;
        }
        Ok(())
    }
}

/// A name as the manifest spells it. The quotes and escapes keep any name on one line.
fn key(name: &str) -> Vec<u8> {
    format!("\"{}\"", name.as_bytes().escape_ascii()).into()
}
