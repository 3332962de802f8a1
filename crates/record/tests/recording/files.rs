//! The stored format: its fixture, and files that are cut short or damaged.

use std::fs;
use std::path::Path;

use sqlite_record::{Event, ReadError, ReadErrorCause, Reader, Value};

use crate::support::{Recorded, all, count_from, seeded};

/// Never change this file. A new version of the format gets a fixture of its own.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1.sqlrec");

pub const FIRST_FRAME: usize = 64;

fn read(folder: &Path, bytes: &[u8]) -> Result<Vec<Event>, ReadError> {
    let path = folder.join("changed.sqlrec");
    fs::write(&path, bytes).unwrap();
    Reader::open(&path)?.collect()
}

/// The fixture as a kill would have left it, and its frames' payloads.
pub fn unfinished_fixture() -> (Vec<u8>, Vec<Vec<u8>>) {
    let bytes = fs::read(FIXTURE).unwrap();
    let mut header = bytes[..32].to_vec();
    header.extend([0; 28]);
    header.extend(crc32fast::hash(&[0; 28]).to_le_bytes());
    let mut frames = Vec::new();
    let mut rest = &bytes[FIRST_FRAME..];
    while let Some(head) = rest.split_off(..12) {
        let length = u32::from_le_bytes(head[..4].try_into().unwrap());
        frames.push(rest.split_off(..length as usize).unwrap().to_vec());
    }
    (header, frames)
}

pub fn framed(payload: &[u8]) -> Vec<u8> {
    let length = payload.len() as u32;
    let head = [length, !length, crc32fast::hash(payload)].map(u32::to_le_bytes);
    [head.as_flattened(), payload].concat()
}

#[test]
fn version_1_still_reads_as_it_did() {
    let recorded = Recorded::read(Path::new(FIXTURE));
    let insert = recorded.statement("INSERT");
    assert_eq!((&*insert.sql, insert.request), ("INSERT INTO notes VALUES (?, ?1)", Some(1)));
    assert_eq!(insert.values.as_ref().unwrap().parameters, [Value::Text("text".into())]);
    // Every field of every event counts.
    let events = recorded.events.iter().filter(|event| !matches!(event, Event::Snapshot(_)));
    let lines: Vec<_> = events.map(|event| format!("{event:?}")).collect();
    // The fixture also has an event that was never stored: its reader derived it from statements.
    let expected = include_str!("../fixtures/format-1.txt").lines();
    assert_eq!(lines, Vec::from_iter(expected.filter(|line| !line.starts_with("Transaction("))));
    assert_eq!(all!(recorded, Snapshot).count(), 1);
    assert_eq!(recorded.gaps.sentences(), [""; 0]);
}

#[test]
fn a_killed_process_s_file_reads_wherever_it_was_cut() {
    let folder = tempfile::tempdir().unwrap();
    let (mut bytes, frames) = unfinished_fixture();
    bytes.extend(frames.iter().flat_map(|frame| framed(frame)));
    let lengths = (FIRST_FRAME..bytes.len()).step_by(5).chain([bytes.len()]);
    let mut counts: Vec<_> =
        lengths.map(|end| read(folder.path(), &bytes[..end]).unwrap().len()).collect();
    counts.dedup();
    assert!(counts.is_sorted() && counts.len() == frames.len() + 1, "{counts:?}");
}

#[test]
fn any_changed_byte_and_any_cut_of_a_finished_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = fs::read(FIXTURE).unwrap();
    for offset in (0..100).chain((100..bytes.len()).step_by(7)) {
        let mut changed = bytes.clone();
        changed[offset] ^= 1 << (offset % 8);
        let cause = read(folder.path(), &changed).unwrap_err().cause;
        match offset {
            0..8 => assert!(matches!(cause, ReadErrorCause::NotARecording)),
            8..12 => assert!(matches!(cause, ReadErrorCause::Version(_))),
            _ => assert!(
                matches!(cause, ReadErrorCause::Damaged { offset: at, .. } if at <= offset as u64)
            ),
        }
        assert!(read(folder.path(), &bytes[..offset]).is_err());
    }
}

#[test]
fn a_folder_without_a_recording_says_how_to_get_one() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("._copied.sqlrec"), "from macOS").unwrap();
    let message = sqlite_record::files(folder.path()).unwrap_err().to_string();
    assert!(message.contains("holds no recording: call sqlite_record::start()"), "{message}");

    fs::write(folder.path().join("on-a-full-disk.sqlrec"), "").unwrap();
    let message = sqlite_record::files(folder.path()).unwrap_err().to_string();
    assert!(message.contains("the disk was full") && !message.contains("start()"), "{message}");
}

/// The checksums are made right again, so that the mutations reach the decoder and the ties.
#[test]
fn mutated_files_never_panic_the_reader() {
    let folder = tempfile::tempdir().unwrap();
    let (header, frames) = unfinished_fixture();
    let original = frames.concat();
    let mut random = seeded();
    let mut accepted = 0;
    let mutations = count_from("RECORD_MUTATIONS", 1000);
    for _ in 0..mutations {
        let mut payload = original.clone();
        for _ in 0..=random(3) {
            let at = random(payload.len());
            let from = random(original.len());
            match random(6) {
                0 => payload[at] = random(256) as u8,
                1 | 2 => payload[at] = payload[at] & 0x80 | random(4) as u8,
                3 => _ = payload.splice(at..at, [0xff; 9].into_iter().take(random(10))),
                4 => _ = payload.splice(at..at, original[from..].iter().copied().take(random(200))),
                _ => _ = payload.drain(at..payload.len().min(at + random(40))),
            }
        }
        match read(folder.path(), &[header.clone(), framed(&payload)].concat()) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(matches!(error.cause, ReadErrorCause::Damaged { .. }), "{error}"),
        }
    }
    println!("{accepted} of {mutations} mutated files were still recordings");
    assert!(accepted > mutations / 20 && accepted < mutations);
}
