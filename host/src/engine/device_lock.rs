//! Runs that share a device take turns, a problem at a time, so that neither disturbs the other's timings.
//!
//! The lock is a name among Linux's abstract sockets. Unlike a file, it has no folder, owner or mode that could keep
//! two runs from meeting, it vanishes with its holder, and the system tells who that is even while the holder is
//! suspended.

use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use kernmark_plugin_api::{DeviceInfo, Level};

use super::Engine;
use crate::device::Choice;
use crate::error::At;
use crate::interpreter;
use crate::plugins::Note;
use crate::worker::client::CallResult;

/// How often a waiting run checks for cancellation, and looks at the holder's state.
const POLL: Duration = Duration::from_millis(50);
/// The time that a waiting run gets to take the lock, before its last holder may take it again.
const HANDOVER: Duration = Duration::from_millis(5);

/// The lock is held until this is dropped.
pub struct DeviceLock(Option<UnixListener>);

impl Drop for DeviceLock {
    fn drop(&mut self) {
        let is_awaited = |lock: UnixListener| lock.set_nonblocking(true).and_then(|()| lock.accept()).is_ok();
        if self.0.take().is_some_and(is_awaited) {
            std::thread::sleep(HANDOVER);
        }
    }
}

impl Engine {
    /// Waits until no other run is using the device.
    pub(super) fn lock_device(&mut self) -> CallResult<DeviceLock> {
        let name = lock_name(&self.context.settings.device, &self.context.device);
        loop {
            self.check_cancellation()?;
            if let Some(lock) = self.lock_or_wait(&name).at("the device's lock")? {
                return Ok(lock);
            }
        }
    }

    /// Takes the lock if it is free. Otherwise it waits for its release, and returns `None`.
    fn lock_or_wait(&mut self, name: &str) -> io::Result<Option<DeviceLock>> {
        let address = SocketAddr::from_abstract_name(name)?;
        match UnixListener::bind_addr(&address) {
            Ok(lock) => return Ok(Some(DeviceLock(Some(lock)))),
            Err(error) if error.kind() != ErrorKind::AddrInUse => return Err(error),
            Err(_) => {}
        }
        match UnixStream::connect_addr(&address) {
            Ok(holder) => self.await_release(holder)?,
            // The lock is passing from one run to another.
            Err(_) => std::thread::sleep(HANDOVER),
        }
        Ok(None)
    }

    /// The holder never writes, so a read lasts until it releases the lock.
    fn await_release(&mut self, mut holder: UnixStream) -> io::Result<()> {
        holder.set_read_timeout(Some(POLL))?;
        let process = peer(&holder);
        let is_timeout = |error: io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
        loop {
            self.announce_holder(process.map_or("a run that can't be seen from here".into(), describe));
            if let Some(interpreter) = interpreter::get().filter(|_| self.context.options.in_process) {
                interpreter.run_pending();
            }
            if self.cancellation.is_cancelled() || !holder.read(&mut [0]).is_err_and(is_timeout) {
                return Ok(());
            }
        }
    }

    fn announce_holder(&mut self, holder: String) {
        let message = format!("runs on one device take turns: waiting for {holder}");
        if self.announced_holders.insert(holder) {
            self.reporters.note(&Note::Log(Level::Terse, message));
        }
    }
}

fn lock_name(choice: &Choice, device: &DeviceInfo) -> String {
    // Ordinals differ from process to process, and a bus id doesn't.
    let identity = match (device.values.text("bus_id"), choice) {
        (Some(bus_id), _) => bus_id.to_lowercase().into(),
        (None, Choice::Scripted(script)) => script.canonicalize().unwrap_or_else(|_| script.clone()).into_os_string(),
        (None, _) => device.id.as_str().into(),
    };
    let group = std::env::var_os("KERNMARK_LOCK_GROUP").unwrap_or_default();
    // A socket's name has 107 bytes at most.
    let hash = blake3::hash([identity, group].join("\0".as_ref()).as_encoded_bytes());
    format!("kernmark-device-{}", &hash.to_hex()[..32])
}

/// Gives the process at a socket's other end. Returns `None` if it is in another container, or is hidden.
fn peer(socket: &UnixStream) -> Option<libc::ucred> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the socket is open, and the call writes at most `size` bytes to `peer`.
    let status = unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    (status == 0 && peer.pid > 0 && peer.pid as u32 != std::process::id()).then_some(peer)
}

fn describe(process: libc::ucred) -> String {
    let libc::ucred { pid, uid, .. } = process;
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    if status.lines().any(|line| line.starts_with("State:\tT")) {
        format!("process {pid} of user {uid}, which is suspended; `kill -CONT {pid}` lets it go on")
    } else {
        format!("process {pid} of user {uid}")
    }
}
