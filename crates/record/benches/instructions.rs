//! Runs point reads, for `.ci/record-test instructions` to count their instructions with Valgrind.
//!
//! The arguments are a mode, the number of reads and a folder. The recorder's thread is counted too.

use std::error::Error;
use std::pin::pin;
use std::task::{Context, Waker};

use rusqlite::Connection;
use sqlite_record::{Event, Reader};

const ROWS: u32 = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [mode, reads, folder] = arguments.as_slice() else {
        return Err(
            "usage: instructions plain|unset|stopped|recording|request|count READS FOLDER".into()
        );
    };
    let reads: u32 = reads.parse()?;
    let recording = match mode.as_str() {
        "plain" => None,
        "unset" => Some(sqlite_record::start()),
        "count" => return check_recording(folder, reads),
        _ => Some(sqlite_record::start_in(folder, false)?),
    };
    let data = tempfile::tempdir()?;
    let connection = Connection::open(data.path().join("bench.db"))?;
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = WAL;
        CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT);
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS})
        INSERT INTO notes SELECT i, printf('%100d', i) FROM n"
    ))?;
    let _recording = recording.filter(|_| mode != "stopped");
    let mut select = connection.prepare("SELECT id, body FROM notes WHERE id = ?1")?;
    let is_request = mode == "request";
    for index in 0..reads {
        let mut read = || select.query_row([index % ROWS], |row| row.get::<_, String>(1));
        if is_request {
            let request = pin!(sqlite_record::request("GET /notes/{id}", async { read() }));
            assert!(request.poll(&mut Context::from_waker(Waker::noop())).is_ready());
        } else {
            read()?;
        }
    }
    Ok(())
}

/// A dropped record costs less than a kept one, so a count is valid only if every read is there.
fn check_recording(folder: &str, reads: u32) -> Result<(), Box<dyn Error>> {
    let mut found = 0;
    for event in Reader::open(&sqlite_record::files(folder)?[0])? {
        found += u32::from(matches!(event?, Event::Statement(it) if it.sql.starts_with("SELECT")));
    }
    if found == reads {
        Ok(())
    } else {
        Err(format!("{found} of {reads} reads were recorded").into())
    }
}
