//! Cutting a text into chunks that each end in a line feed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use kernmark_plugin_api::Result;
use kernmark_text::MAX_LINE_BYTES;

/// Small enough for a chunk and its entries to stay in a core's cache.
pub const CHUNK_BYTES: usize = 256 << 10;
/// How far to look for the end of a line without reading its chunk. An entry is much shorter.
const PROBE_BYTES: usize = 1 << 10;

pub enum Chunk {
    Read(Vec<u8>),
    /// A range of a file. The thread that parses it also reads it, since one reader can't keep up with many parsers.
    Unread {
        file: Arc<File>,
        start: u64,
        length: usize,
    },
}

impl Chunk {
    pub fn into_text(self) -> Result<Vec<u8>> {
        match self {
            Self::Read(text) => Ok(text),
            Self::Unread { file, start, length } => {
                let mut text = vec![0; length];
                file.read_exact_at(&mut text, start).map_err(crate::unreadable)?;
                Ok(text)
            }
        }
    }
}

/// A source of text.
pub trait Text: BufRead + Send {
    /// Skips whole lines of more than `bytes` in all, and returns them unread. Returns `None` if that isn't possible.
    fn skip_chunk(&mut self, _bytes: usize) -> io::Result<Option<Chunk>> {
        Ok(None)
    }
}

/// Any stream, which can only be read in order.
impl<R: BufRead + Send> Text for Box<R> {}

/// A file whose bytes are its text.
pub type Plain = BufReader<Arc<File>>;

/// Opens a file if it starts as a banner does, which rules out compression and a byte order mark.
pub fn open_plain(path: &Path) -> Option<Plain> {
    let mut text = BufReader::new(Arc::new(File::open(path).ok()?));
    text.fill_buf().ok()?.starts_with(b"%").then_some(text)
}

impl Text for Plain {
    fn skip_chunk(&mut self, bytes: usize) -> io::Result<Option<Chunk>> {
        let file = self.get_ref().clone();
        let start = self.stream_position()?;
        let mut probe = [0; PROBE_BYTES];
        let probed = file.read_at(&mut probe, start + bytes as u64)?;
        let Some(end) = probe[..probed].iter().position(|&byte| byte == b'\n') else { return Ok(None) };
        let length = bytes + end + 1;
        self.seek_relative(length as i64)?;
        Ok(Some(Chunk::Unread { file, start, length }))
    }
}

pub struct Chunks<R> {
    text: R,
    chunk_bytes: usize,
    /// The start of the next chunk's first line.
    unfinished: Vec<u8>,
}

impl<R: Text> Chunks<R> {
    pub fn new(text: R, chunk_bytes: usize) -> Self {
        Self { text, chunk_bytes, unfinished: Vec::new() }
    }

    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        if self.unfinished.is_empty()
            && let Some(chunk) = self.text.skip_chunk(self.chunk_bytes).map_err(crate::unreadable)?
        {
            return Ok(Some(chunk));
        }
        Ok(self.read()?.map(Chunk::Read))
    }

    fn read(&mut self) -> Result<Option<Vec<u8>>> {
        let mut chunk = std::mem::take(&mut self.unfinished);
        while chunk.len() < MAX_LINE_BYTES {
            let searched = chunk.len();
            chunk.reserve(self.chunk_bytes);
            let mut next_bytes = self.text.by_ref().take(self.chunk_bytes as u64);
            let is_at_end = next_bytes.read_to_end(&mut chunk).map_err(crate::unreadable)? == 0;
            if is_at_end {
                if chunk.is_empty() {
                    return Ok(None);
                }
                chunk.push(b'\n');
                return Ok(Some(chunk));
            }
            if let Some(end) = chunk[searched..].iter().rposition(|&byte| byte == b'\n') {
                self.unfinished = chunk.split_off(searched + end + 1);
                return Ok(Some(chunk));
            }
        }
        Err(crate::overlong())
    }
}

impl<R: Text> Iterator for Chunks<R> {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_chunk().transpose()
    }
}
