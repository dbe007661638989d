//! kernmark's own child processes, and the messages that they exchange with their parent.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{At, Result};

/// How often a parent that waits for a reply looks at the clock.
const POLL: Duration = Duration::from_millis(25);
/// A poll that takes longer than this has been suspended.
const LONGEST_POLL: Duration = Duration::from_millis(250);
const USUAL_FRAME_BYTES: usize = 4096;
/// Each message starts with its length, as a little-endian `u64`.
const LENGTH_BYTES: usize = 8;
/// How long to spin before a blocking read. Many messages come sooner than a core would wake up. On a single core,
/// spinning would keep the sender from running.
static SPIN: LazyLock<Duration> = LazyLock::new(|| match std::thread::available_parallelism().map_or(1, usize::from) {
    1 => Duration::ZERO,
    _ => Duration::from_micros(150),
});

/// What a copy of this program is started for.
#[derive(Clone, Copy)]
pub enum Role {
    Worker,
    Compiler,
}

impl Role {
    /// The only argument of such a child. No program that embeds the host would use it for anything else.
    pub fn argument(self) -> &'static str {
        match self {
            Self::Worker => "--kernmark-child=worker",
            Self::Compiler => "--kernmark-child=compiler",
        }
    }

    /// Returns `None` unless the host has started this process as its child.
    pub fn of_this_process() -> Option<Self> {
        let argument = std::env::args_os().nth(1)?;
        [Self::Worker, Self::Compiler].into_iter().find(|role| argument == role.argument())
    }
}

/// The time that a parent has waited. It stands still while the parent is suspended, since its child may be too.
#[derive(Default)]
pub struct Waited {
    total: Duration,
    asked_at: Option<Instant>,
}

impl Waited {
    /// The caller must call this at every poll, since a longer gap counts as a suspension.
    pub fn so_far(&mut self) -> Duration {
        let step = self.asked_at.replace(Instant::now()).map_or(Duration::ZERO, |then| then.elapsed());
        self.total += step.min(LONGEST_POLL);
        self.total
    }
}

/// One end of a socket that carries MessagePack.
pub struct Channel(BufReader<UnixStream>);

impl Channel {
    /// Makes another handle on the same end, for sending only.
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(BufReader::new(self.0.get_ref().try_clone()?)))
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let mut frame = Vec::with_capacity(USUAL_FRAME_BYTES);
        frame.extend([0; LENGTH_BYTES]);
        rmp_serde::encode::write_named(&mut frame, message).map_err(io::Error::other)?;
        let length = (frame.len() - LENGTH_BYTES) as u64;
        frame[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
        self.0.get_ref().write_all(&frame)
    }

    /// Receives the next message. While none comes, `keep_waiting` is called at every poll.
    pub fn receive<T: DeserializeOwned>(&mut self, mut keep_waiting: impl FnMut() -> bool) -> io::Result<T> {
        self.spin_until_readable();
        let mut length = [0; LENGTH_BYTES];
        self.read(&mut length, &mut keep_waiting)?;
        let mut frame = vec![0; u64::from_le_bytes(length) as usize];
        self.read(&mut frame, &mut keep_waiting)?;
        rmp_serde::from_slice(&frame).map_err(io::Error::other)
    }

    /// Receives the parent's next message in a child. Returns `None` once the parent has hung up.
    pub fn next_request<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        match self.receive(|| true) {
            Err(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) => Ok(None),
            received => received.map(Some).at("a message from the parent process"),
        }
    }

    fn spin_until_readable(&self) {
        let start = Instant::now();
        while start.elapsed() < *SPIN
            && self.0.buffer().is_empty()
            && rustix::io::ioctl_fionread(self.0.get_ref()) == Ok(0)
        {
            std::hint::spin_loop();
        }
    }

    fn read(&mut self, mut rest: &mut [u8], keep_waiting: &mut impl FnMut() -> bool) -> io::Result<()> {
        while !rest.is_empty() {
            match self.0.read(rest) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => rest = &mut rest[count..],
                Err(error) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    return Err(error);
                }
                Err(_) if !keep_waiting() => return Err(ErrorKind::TimedOut.into()),
                Err(_) => {}
            }
        }
        Ok(())
    }
}

/// A copy of this program. The process is killed when this value is dropped, and when its parent's thread ends.
pub struct Child {
    process: std::process::Child,
    /// This is `None` until the process has been waited for.
    ending: Option<Ending>,
    pub channel: Channel,
}

impl Child {
    pub fn spawn(first_argument: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL))?;
        // This path stays valid even if the binary is replaced during a long run.
        let mut command = Command::new("/proc/self/exe");
        // In its own process group, the child doesn't get the terminal's Ctrl-C.
        command.arg0("kernmark").arg(first_argument).stdin(Stdio::from(OwnedFd::from(theirs))).process_group(0);
        // SAFETY: between fork and exec, the closure makes one system call, and allocates nothing.
        unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
        let process = adjust(&mut command).spawn().at(format_args!("starting `kernmark {first_argument}`"))?;
        Ok(Self { process, ending: None, channel: Channel(BufReader::new(ours)) })
    }

    /// Tells the child that no more messages will come.
    pub fn hang_up(&self) {
        let _ = self.channel.0.get_ref().shutdown(std::net::Shutdown::Write);
    }

    pub fn is_running(&self) -> bool {
        self.ending.is_none() && is_running(&self.process)
    }

    /// Receives the child's next message.
    /// The child's death ends the wait, even if its own children keep the socket open.
    pub fn receive<T: DeserializeOwned>(&mut self, mut keep_waiting: impl FnMut() -> bool) -> io::Result<T> {
        let mut has_died = false;
        let received = self.channel.receive(|| {
            // After the child's death, one more read gets whatever it sent just before.
            let was_dead = has_died;
            has_died = !is_running(&self.process);
            !was_dead && keep_waiting()
        });
        received.map_err(|error| if has_died { ErrorKind::UnexpectedEof.into() } else { error })
    }

    /// Asks the child to stop. After [`Self::end`] this must not be called, since another process may then have the id.
    pub fn interrupt(&self) {
        let _ = rustix::process::kill_process(Pid::from_child(&self.process), Signal::TERM);
    }

    /// Waits up to `grace` for the child to exit, and then kills the child and the processes that it has started.
    pub fn end(&mut self, grace: Duration) -> Ending {
        let start = Instant::now();
        while start.elapsed() < grace && self.is_running() {
            std::thread::sleep(Duration::from_millis(1));
        }
        *self.ending.get_or_insert_with(|| {
            let _ = rustix::process::kill_process_group(Pid::from_child(&self.process), Signal::KILL);
            Ending(self.process.wait().ok())
        })
    }
}

/// This doesn't reap a dead process, so that no other process can get the id of its group.
fn is_running(process: &std::process::Child) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    matches!(rustix::process::waitid(WaitId::Pid(Pid::from_child(process)), options), Ok(None))
}

/// How a process has ended, if that is known.
#[derive(Clone, Copy)]
pub struct Ending(Option<ExitStatus>);

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        Self(Some(status))
    }
}

impl Ending {
    /// Whether a user, a scheduler or a lack of memory has killed the process.
    /// A shell reports its child's signal plus 128.
    pub fn is_from_outside(self) -> bool {
        let signal = self.0.and_then(|status| status.signal().or(status.code().map(|code| code - 128)));
        matches!(signal, Some(libc::SIGKILL | libc::SIGTERM | libc::SIGHUP | libc::SIGINT | libc::SIGXCPU))
    }
}

impl Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(status) = self.0 else { return f.pad("an unknown end") };
        match status.signal() {
            Some(libc::SIGSEGV | libc::SIGBUS) => f.pad("an illegal memory access"),
            Some(libc::SIGILL | libc::SIGTRAP) => f.pad("a trap or illegal instruction"),
            _ => status.fmt(f),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end(Duration::ZERO);
    }
}

/// Returns a child's channel to its parent, and the file that the parent gave it as standard output.
/// Whatever kernels and plugins print goes to standard error from here on.
pub fn join_parent() -> Result<(Channel, File)> {
    // A scheduler sends SIGTERM to every process of a job. If a child died first, a solution would get the blame.
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok((Channel(BufReader::new(socket)), output))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_cannot_be_decoded_is_an_error_and_a_hang_up_is_none() {
        let (parent, child) = UnixStream::pair().unwrap();
        let parent = Channel(BufReader::new(parent));
        let mut child = Channel(BufReader::new(child));
        parent.send(&7).unwrap();
        parent.send(&"no number").unwrap();
        drop(parent);
        assert_eq!(child.next_request::<u32>().unwrap(), Some(7));
        assert!(child.next_request::<u32>().is_err());
        assert_eq!(child.next_request::<u32>().unwrap(), None);
    }
}
