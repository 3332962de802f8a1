//! The reader's memory does not grow with the recording.

use std::fs::File;
use std::io::{BufWriter, Write};

use sqlite_record::{Event, Reader};

use crate::files::{framed, unfinished_fixture};
use crate::support::{Stage, count_from, succeed};

fn record(tag: u8, fields: &[u64]) -> Vec<u8> {
    let mut bytes = vec![tag];
    for field in fields {
        let mut rest = *field;
        while rest >= 0x80 {
            bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bytes.push(rest as u8);
    }
    bytes
}

/// A request on a thread and a connection of its own, which never ends its transaction or closes.
fn request(id: u64) -> Vec<u8> {
    let at = id * 100;
    let statement = [&[id, id + 1, 0, 1, at + 20, 10, 0, 0, 0, 1][..], &[0; 12]].concat();
    [
        record(3, &[id, at, 1, 0, 1]),
        record(5, &[id, at, 1, 2]),
        record(6, &[id, 1, 1, at, 10, 0]),
        record(9, &statement),
        record(7, &[id, id + 1, at + 40, at]),
        record(8, &[id, 1, at, 50, 200, 0, 1, 10, 0]),
    ]
    .concat()
}

#[test]
#[ignore = "takes a while: run .ci/record-test scale"]
fn ten_times_the_recording_takes_no_more_memory() {
    let stage = Stage::new(|| {
        let started = std::time::Instant::now();
        let events = Reader::open("long.sqlrec").unwrap().map(Result::unwrap);
        let tied = events.filter(|it| matches!(it, Event::Statement(it) if it.request.is_some()));
        assert_eq!(tied.count() as u64, count_from("REQUESTS", 0));
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        eprint!("{} in {:.1?}", peak.trim(), started.elapsed());
    });
    let [short_kib, long_kib] = [100_000, 1_000_000].map(|requests: u64| {
        let mut file = BufWriter::new(File::create(stage.path("long.sqlrec")).unwrap());
        file.write_all(&[unfinished_fixture().0, framed(b"\x01\x05BEGIN")].concat()).unwrap();
        (1..=requests).for_each(|id| file.write_all(&framed(&request(id))).unwrap());
        file.flush().unwrap();
        let output = succeed(stage.command().env("REQUESTS", requests.to_string()));
        let figures = String::from_utf8(output.stderr).unwrap();
        println!("{requests} requests: {figures}");
        figures.split(' ').next().unwrap().parse::<u64>().unwrap()
    });
    assert!(long_kib < short_kib + short_kib / 10);
}
