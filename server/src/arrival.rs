//! Learns when a request reached the machine, from the kernel's timestamp on the socket. On a
//! starved runtime that is long before any task reads the request.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rosetta_protocol::os::wall_clock_ns;
use tokio::io::{AsyncRead, Interest, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;

/// When the bytes that a connection read last had arrived, in nanoseconds since 1970.
#[derive(Clone, Default)]
pub struct Arrival(Arc<AtomicU64>);

impl Arrival {
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(wall_clock_ns().saturating_sub(self.0.load(Relaxed)))
    }
}

/// A reader that notes each arrival. Its listener must have had [`enable_timestamps`].
pub struct TimestampedReader(pub OwnedReadHalf, pub Arrival);

impl AsyncRead for TimestampedReader {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self(reader, arrival) = &*self;
        let stream: &TcpStream = reader.as_ref();
        loop {
            ready!(stream.poll_read_ready(context))?;
            let before = buffer.filled().len();
            let result = stream.try_io(Interest::READABLE, || {
                let timestamp_ns = receive(stream.as_raw_fd(), buffer)?;
                arrival.0.store(timestamp_ns.unwrap_or_else(wall_clock_ns), Relaxed);
                // A short read has drained the socket. Saying so here saves the system call that
                // would find it empty, as in Tokio's own read.
                let is_drained = buffer.filled().len() > before && buffer.remaining() > 0;
                if is_drained { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(()) }
            });
            match result {
                _ if buffer.filled().len() > before => return Poll::Ready(Ok(())),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return Poll::Ready(result),
            }
        }
    }
}

/// Asks the kernel for timestamps on each socket that the listener accepts. Linux stamps TCP data;
/// macOS takes the option and stamps none.
#[allow(unsafe_code)]
pub fn enable_timestamps(listener: &impl AsRawFd) -> io::Result<()> {
    let socket = listener.as_raw_fd();
    let on: libc::c_int = 1;
    let value = (&raw const on).cast();
    let size = size_of_val(&on) as libc::socklen_t;
    // SAFETY: the socket is open, and the option takes one int.
    match unsafe { libc::setsockopt(socket, libc::SOL_SOCKET, libc::SO_TIMESTAMP, value, size) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Reads once, and returns the kernel's timestamp, if there is one.
#[allow(unsafe_code)]
fn receive(socket: RawFd, buffer: &mut ReadBuf<'_>) -> io::Result<Option<u64>> {
    // The control buffer is aligned for a header, and large enough for one with its time.
    let mut control = [0_u64; 8];
    // SAFETY: the message points only to `control` and to the unfilled part of `buffer`, with their
    // true sizes. The kernel initialises as many bytes as it reports, and the header that it leaves
    // says what follows it.
    unsafe {
        let space = buffer.unfilled_mut();
        let mut space = libc::iovec { iov_base: space.as_mut_ptr().cast(), iov_len: space.len() };
        let mut message: libc::msghdr = std::mem::zeroed();
        message.msg_iov = &raw mut space;
        message.msg_iovlen = 1;
        message.msg_control = control.as_mut_ptr().cast();
        message.msg_controllen = size_of_val(&control) as _;
        let bytes = usize::try_from(libc::recvmsg(socket, &mut message, 0));
        let bytes = bytes.map_err(|_| io::Error::last_os_error())?;
        buffer.assume_init(bytes);
        buffer.advance(bytes);
        let header = libc::CMSG_FIRSTHDR(&message);
        if header.is_null() || (*header).cmsg_type != libc::SCM_TIMESTAMP {
            return Ok(None);
        }
        let time = libc::CMSG_DATA(header).cast::<libc::timeval>().read_unaligned();
        Ok(Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000))
    }
}
