//! Starts and ends the recording of this process.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant, SystemTime};

use crate::capture::{self, recorder::Recorder, snapshot};
use crate::format::header::Header;
use crate::write::{Sink, Writer, warn};

/// The longest that dropping a [`Recording`] waits for a slow disk.
const DROP_TIMEOUT: Duration = Duration::from_secs(5);

/// Records until it is dropped. Dropping it writes the last records, and waits up to 5 s for that.
#[derive(Debug)]
#[must_use = "the recording ends when this is dropped: write `let _recording = ...`"]
pub struct Recording {
    /// The sender is dropped when the writer has ended. The mutex makes the guard `Sync`.
    writer: Option<Mutex<mpsc::Receiver<()>>>,
}

/// Starts recording if `SQLITE_RECORD` names a folder. Call it first in `main`.
///
/// With `SQLITE_RECORD_VALUES=1`, bound values and snapshots are kept too. If recording cannot
/// start, a line on standard error says why, and the program runs unrecorded.
pub fn start() -> Recording {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let Some(folder) = variable("SQLITE_RECORD") else { return Recording { writer: None } };
    let values = variable("SQLITE_RECORD_VALUES").unwrap_or("0".into());
    if values != "0" && values != "1" {
        warn(format_args!("keeping no values: SQLITE_RECORD_VALUES is {values:?}, and not 1"));
    }
    start_in(&folder, values == "1").unwrap_or_else(|error| {
        warn(format_args!("cannot record in {}: {error}", folder.display()));
        Recording { writer: None }
    })
}

/// Starts recording into a new file in `folder`, whatever the environment says.
///
/// # Errors
/// If the file or the recorder's thread cannot be made, or this process has recorded before.
pub fn start_in(folder: impl AsRef<Path>, keeps_values: bool) -> io::Result<Recording> {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if HAS_STARTED.swap(true, Ordering::AcqRel) {
        return Err(io::Error::new(ErrorKind::AlreadyExists, "a process can record only once"));
    }
    begin(folder.as_ref(), keeps_values)
        .inspect_err(|_| HAS_STARTED.store(false, Ordering::Release))
}

fn begin(folder: &Path, keeps_values: bool) -> io::Result<Recording> {
    let started = Instant::now();
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let header = Header {
        started_unix_ns: since_1970.as_nanos() as u64,
        process_id: std::process::id(),
        has_values: keeps_values,
        has_earlier_connections: capture::is_sqlite_in_use(),
    };
    let sink = Sink::create(folder, header)?;
    let (recorder, queue) = Recorder::new(started, sink.path.clone(), keeps_values);
    let recorder: &'static Recorder = Box::leak(Box::new(recorder));
    let (is_running, writer) = mpsc::channel();
    std::thread::Builder::new().name("sqlite-record".to_owned()).spawn(move || {
        Writer::new(recorder, sink).run(&queue);
        drop(is_running);
    })?;
    capture::install(recorder);
    if keeps_values {
        warn(format_args!(
            "keeping bound values and a copy of each database: {} holds your users' data",
            folder.display()
        ));
    }
    Ok(Recording { writer: Some(Mutex::new(writer)) })
}

impl Drop for Recording {
    fn drop(&mut self) {
        let Some(Ok(writer)) = self.writer.take().map(Mutex::into_inner) else { return };
        let deadline = Instant::now() + DROP_TIMEOUT;
        capture::recorder::active().inspect(|recorder| recorder.stop());
        // Nothing is ever sent, so this returns when the writer has ended or the time is up.
        let _ = writer.recv_timeout(DROP_TIMEOUT);
        snapshot::wait_until(deadline);
    }
}
