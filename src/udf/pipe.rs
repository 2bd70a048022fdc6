//! The pipes to ClickHouse, and what a process does while they are quiet.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

/// Four times the default. Linux gives a user 64 MiB of pipes in all and then only tiny ones,
/// so a larger size would slow down a server with a full pool.
const PIPE_BYTES: usize = 256 << 10;

/// After this long without a block, a process gives its memory back. Getting it again costs
/// a few milliseconds.
pub(super) const IDLE_AFTER: Duration = Duration::from_secs(5);

pub trait Input: Read {
    /// Waits for something to read, or for the end. Returns whether the time ran out first.
    fn stays_silent(&mut self, time: Duration) -> bool;
}

impl Input for File {
    fn stays_silent(&mut self, time: Duration) -> bool {
        let time = time.try_into().expect("a short time");
        // After an error, such as a signal, the caller must not count on a read returning.
        poll(&mut [PollFd::new(self, PollFlags::IN)], Some(&time)) != Ok(1)
    }
}

impl Input for &[u8] {
    fn stays_silent(&mut self, _: Duration) -> bool {
        false
    }
}

/// Standard input and output without the standard library's buffers, on enlarged pipes.
pub fn pipes() -> io::Result<(File, File)> {
    let open = |stream: &dyn AsFd| {
        // A refusal costs only speed.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(stream, PIPE_BYTES);
        stream.as_fd().try_clone_to_owned().map(File::from)
    };
    Ok((open(&io::stdin())?, open(&io::stdout())?))
}

/// glibc keeps freed memory for itself, most of all that of many small compiled ABIs.
pub(super) fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        #[allow(unsafe_code, reason = "this is glibc's prototype, and the call takes no pointer")]
        unsafe extern "C" {
            safe fn malloc_trim(bytes_to_keep: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
