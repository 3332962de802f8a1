//! A setting is applied or refused, and files are found where SQLite keeps them.

use clap::ValueEnum;
use sqlite_strategies::{ConnectionSettings, Location, Pragmas, Profile};
use tempfile::TempDir;

use crate::support::pragmas;

fn open(location: &Location, pragmas: Pragmas) -> Result<rusqlite::Connection, String> {
    ConnectionSettings::new(location.clone(), pragmas).open().map_err(|error| error.to_string())
}

#[test]
fn a_pragma_that_sqlite_does_not_take_is_refused_with_the_cause() {
    let folder = TempDir::new().unwrap();
    let file = Location::File(folder.path().join("a.db"));
    open(&file, pragmas(&[])).unwrap().execute_batch("CREATE TABLE t (x)").unwrap();
    for (location, pragma, ending) in [
        (&file, "cache_size=-4000000000", "0: the value is out of SQLite's range"),
        (&file, "wal_autocheckpoint=4000000000", "0: the value is out"),
        (&file, "busy_timeout=-1", "0: it must be from 0"),
        (&file, "mmap_size=30000000000", "2147418112: it must be from 0 to 2147418112"),
        (&file, "page_size=8192", "4096: a database keeps the page size"),
        (&file, "max_page_count=1", "2: it must be from the database's page count"),
        (&Location::Memory, "journal_mode=wal", "memory: it does not apply"),
        (&Location::Memory, "mmap_size=4096", "nothing: it does not apply"),
    ] {
        let error = open(location, pragmas(&[pragma])).unwrap_err();
        assert!(error.starts_with(&format!("SQLite took pragma {pragma} as {ending}")), "{error}");
    }
}

#[test]
fn every_profile_and_every_spelling_of_a_good_value_is_accepted() {
    let folder = TempDir::new().unwrap();
    let file = |name: &str| Location::File(folder.path().join(name));
    for &profile in Profile::value_variants() {
        for location in [file(&profile.to_string()), Location::Memory] {
            open(&location, Pragmas { profile, overrides: Vec::new() }).unwrap();
        }
    }
    for pragma in [
        "synchronous=extra",
        "synchronous=0",
        "temp_store=file",
        "foreign_keys=off",
        "cache_size=+0100",
        "page_size=512",
        "journal_mode=off",
        "mmap_size=2147418112",
        "wal_autocheckpoint=-1",
        "journal_size_limit=-2",
        "max_page_count=30",
    ] {
        open(&file(pragma), pragmas(&[pragma])).unwrap();
    }
}

#[test]
fn the_wal_is_found_behind_a_symbolic_link() {
    let folder = TempDir::new().unwrap();
    std::os::unix::fs::symlink("real.db", folder.path().join("link.db")).unwrap();
    let link = Location::File(folder.path().join("link.db"));
    let connection = open(&link, pragmas(&[])).unwrap();
    connection.execute_batch("CREATE TABLE t (x)").unwrap();
    let wal_bytes = folder.path().join("real.db-wal").metadata().unwrap().len();
    assert!(wal_bytes > 0);
    assert_eq!(link.wal_bytes(), wal_bytes);
}
