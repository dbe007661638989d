//! The files that NVRTC reads. It writes no list of them, so this binary exports an `fopen` that takes note.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{mem, ptr};

/// The library that is watched, and what it has opened so far.
static WATCHED: Mutex<Option<(PathBuf, Vec<PathBuf>)>> = Mutex::new(None);

/// Runs `work`, and gives the files that `library` has opened for reading meanwhile.
pub fn during<T>(library: &Path, work: impl FnOnce() -> T) -> (T, Vec<PathBuf>) {
    let watched = || WATCHED.lock().expect("nothing panics under this lock");
    *watched() = Some((library.into(), Vec::new()));
    let result = work();
    let mut files = watched().take().unwrap_or_default().1;
    files.retain(|file| !["/proc", "/sys", "/dev"].iter().any(|folder| file.starts_with(folder)));
    (result, files)
}

/// # Safety
/// As for the C library's function.
#[unsafe(no_mangle)]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut libc::FILE {
    // SAFETY: the caller gives two C strings. This is the C library's other name for the same function.
    let file = unsafe { libc::fopen64(path, mode) };
    if !file.is_null()
        && let Ok(mut watched) = WATCHED.try_lock()
        && let Some((library, files)) = &mut *watched
    {
        let mut frames = [ptr::null_mut(); 2];
        // SAFETY: the strings are those that have just opened the file, and the array has room for two frames.
        let (path, mode) = unsafe {
            libc::backtrace(frames.as_mut_ptr(), 2);
            (CStr::from_ptr(path), CStr::from_ptr(mode))
        };
        // The driver, which NVRTC may call, reads files of its own.
        if mode.to_bytes().starts_with(b"r") && is_in(library, frames[1]) {
            files.push(OsStr::from_bytes(path.to_bytes()).into());
        }
    }
    file
}

fn is_in(library: &Path, address: *const c_void) -> bool {
    // SAFETY: the record consists of pointers, which may be null. On success, its name is that of a loaded library.
    let name = unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        (libc::dladdr(address, &mut found) != 0).then(|| CStr::from_ptr(found.dli_fname))
    };
    name.is_some_and(|name| Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().is_ok_and(|it| it == library))
}
