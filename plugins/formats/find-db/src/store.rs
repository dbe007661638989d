//! A database's file. Writers take turns and replace it whole, so a reader needs no lock and never sees a part.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use kernmark_files::{check_writable, create_shared, follow_links, replace};
use kernmark_plugin_api::{Error, Result};

use crate::{miopen, text};

/// The largest database, which is several million records.
const MAX_BYTES: u64 = 2 << 30;
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(5);
/// How often a reader starts again because the file was replaced meanwhile.
const MAX_REREADS: usize = 10;
const GZIP_MAGIC: [u8; 2] = *b"\x1f\x8b";

/// What changes whenever a file is replaced or written.
#[derive(PartialEq)]
struct Version {
    inode: u64,
    length: u64,
    modified: Option<SystemTime>,
}

impl Version {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self { inode: metadata.ino(), length: metadata.len(), modified: metadata.modified().ok() })
    }
}

pub fn load(path: &Path) -> Result<Vec<u8>> {
    // To keep a teammate's file theirs, a writer fills it again after replacing it, perhaps under a slow reader.
    for _ in 0..MAX_REREADS {
        let before = Version::of(path);
        let contents = read(path);
        if Version::of(path) == before {
            return contents;
        }
    }
    read(path)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let refuse = |cause: &dyn std::fmt::Display| Error::input(cause).at(path.display());
    let too_large = || refuse(&format_args!("a database is a regular file of at most {} GiB", MAX_BYTES >> 30));
    let metadata = fs::metadata(path).map_err(|error| refuse(&error))?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(too_large());
    }
    let mut contents = Vec::with_capacity(metadata.len() as usize);
    kernmark_text::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut contents).map_err(|error| refuse(&error))?;
    // A gzipped file may hold more than its size shows.
    if contents.len() as u64 > MAX_BYTES { Err(too_large()) } else { Ok(contents) }
}

/// The contents of a database that kernmark may write, which need not exist yet. Any other file is refused.
pub fn load_writable(path: &Path) -> Result<Vec<u8>> {
    let refuse = |cause| Err(Error::input(cause).at(path.display()));
    let contents = if path.exists() { load(path)? } else { Vec::new() };
    if miopen::owns(path, &contents) || miopen::owns(&follow_links(path)?, &contents) {
        return refuse("this is MIOpen's own database, and MIOpen can't use kernmark's results; name another file");
    }
    if !contents.trim_ascii().is_empty() && text::timings(&contents).next().is_none() {
        return refuse("no find-db: it holds something else, and is left alone; name a database or a new file");
    }
    check_writable(path)?;
    Ok(contents)
}

/// The file through which the writers of a database take turns.
pub fn lock_of(database: &Path) -> PathBuf {
    database.with_added_extension("lock")
}

/// The sole right to write a database, until it is dropped.
pub struct Locked {
    path: PathBuf,
    _lock: File,
}

impl Locked {
    /// Waits for the lock, and creates the database's folder if necessary.
    pub fn take(path: &Path, timeout: Duration) -> Result<Self> {
        // A link to a database shares the database's lock.
        let target = follow_links(path).map_err(|error| Error::input(error).at(path.display()))?;
        let name = lock_of(&target);
        if !name.exists() {
            // No lock is left beside a file that will be refused.
            load_writable(path)?;
        }
        let lock = open_lock(&name).map_err(|error| Error::input(error).at(name.display()))?;
        let start = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path: path.into(), _lock: lock }),
                Err(TryLockError::WouldBlock) if start.elapsed() < timeout => std::thread::sleep(LOCK_RETRY_INTERVAL),
                Err(TryLockError::WouldBlock) => {
                    let cause = format_args!("another process has held this lock for over {timeout:?}");
                    return Err(Error::environment(cause).at(name.display()));
                }
                Err(TryLockError::Error(error)) => return Err(Error::from(error).at(name.display())),
            }
        }
    }

    /// Replaces the database by what `revise` makes of its contents, and releases the lock.
    pub fn update(self, revise: impl FnOnce(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        let before = load_writable(&self.path)?;
        let after = revise(&before)?;
        if after == before && self.path.exists() {
            return Ok(());
        }
        let after = if is_gzipped(&self.path) { gzip(&after)? } else { after };
        replace(&self.path, &after)
    }
}

fn open_lock(path: &Path) -> io::Result<File> {
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder)?;
    // Whoever may write the database's folder has to be able to take the lock.
    create_shared(path, &fs::metadata(folder)?)?;
    // NFS locks only a file that is open for writing. Elsewhere the right to read it is enough.
    File::options().write(true).open(path).or_else(|_| File::open(path))
}

/// Whether a file is gzipped. The name decides for a file that has no contents yet.
fn is_gzipped(path: &Path) -> bool {
    let mut start = [0; 2];
    match File::open(path).and_then(|mut file| file.read_exact(&mut start)) {
        Ok(()) => start == GZIP_MAGIC,
        Err(_) => kernmark_text::has_extension(path, &["gz"]),
    }
}

fn gzip(contents: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(contents)?;
    encoder.finish()
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, chown};

    use rustix::process::{Gid, Uid, geteuid};
    use rustix::thread::{set_thread_gid, set_thread_groups, set_thread_uid};

    use super::*;

    const OWNER: u32 = 1001;
    const TEAMMATE: u32 = 1002;
    const TEAM: u32 = 2000;

    /// Only root can act as two users. For anyone else, both writers are the user who runs the test.
    fn add_as(user: u32, path: &Path, record: &str) {
        let add = || {
            if geteuid().is_root() {
                set_thread_groups(&[Gid::from_raw(TEAM)]).unwrap();
                set_thread_gid(Gid::from_raw(user)).unwrap();
                set_thread_uid(Uid::from_raw(user)).unwrap();
            }
            let locked = Locked::take(path, Duration::ZERO).unwrap();
            locked.update(|before| Ok([before, record.as_bytes()].concat())).unwrap();
        };
        std::thread::scope(|scope| scope.spawn(add).join().unwrap());
    }

    #[test]
    fn a_shared_database_keeps_its_owner_group_and_mode_when_a_teammate_writes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db.txt");
        fs::write(&path, "a=A:1,0,ALG\n").unwrap();
        for (path, mode) in [(folder.path(), 0o770), (&path, 0o660)] {
            fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
            if geteuid().is_root() {
                chown(path, Some(OWNER), Some(TEAM)).unwrap();
            }
        }
        let access = |path: &Path| fs::metadata(path).map(|file| (file.uid(), file.gid(), file.mode())).unwrap();
        let before = access(&path);

        add_as(TEAMMATE, &path, "b=B:1,0,ALG\n");
        assert_eq!(access(&path), before);
        add_as(OWNER, &path, "c=C:1,0,ALG\n");
        assert_eq!(access(&path), before);
        assert_eq!(fs::read_to_string(&path).unwrap(), "a=A:1,0,ALG\nb=B:1,0,ALG\nc=C:1,0,ALG\n");
        assert_eq!(fs::metadata(lock_of(&path)).unwrap().mode() & 0o777, 0o660);
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}
