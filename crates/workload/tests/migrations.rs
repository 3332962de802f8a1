//! Folders of migrations, as each tool lays them out.
#![allow(clippy::unwrap_used)]

use std::fs;

use own_workload::{SqlFile, database};
use rusqlite::Connection;

#[derive(Debug)]
struct Built {
    /// What the files wrote to the table `ran`, in order.
    ran: String,
    left_out: String,
}

fn build(files: &[(&str, &str)]) -> Result<Built, String> {
    build_listed("'m'", files)
}

/// The files are in the folder `m`.
fn build_listed(list: &str, files: &[(&str, &str)]) -> Result<Built, String> {
    let folder = tempfile::tempdir().unwrap();
    let toml = format!("schema = ['start.sql', {list}]\n[[call]]\nname = 'c'\nsql = 'SELECT 1'");
    fs::write(folder.path().join("calls.toml"), toml).unwrap();
    fs::write(folder.path().join("start.sql"), "CREATE TABLE ran (name)").unwrap();
    for (name, text) in files {
        let path = folder.path().join("m").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let build = || {
        let file = SqlFile::load(&folder.path().join("calls.toml"))?;
        let copy = folder.path().join("copy.db");
        database::create(&file.data, &copy, || false)?;
        let all = "SELECT group_concat(name, ' ') FROM ran";
        let ran = Connection::open(copy)?.query_row(all, [], |row| row.get(0))?;
        anyhow::Ok(Built {
            ran,
            left_out: file.left_out.into_iter().map(|it| it.sentence).collect(),
        })
    };
    build().map_err(|error| format!("{error:#}"))
}

fn insert(name: &str) -> String {
    format!("INSERT INTO ran VALUES ('{name}');")
}

/// Each file writes its own name.
fn build_named(names: &str) -> Result<Built, String> {
    let files = Vec::from_iter(names.split_whitespace().map(|name| (name, insert(name))));
    build(&Vec::from_iter(files.iter().map(|(name, sql)| (*name, sql.as_str()))))
}

#[test]
fn each_tools_files_run_in_its_order_and_all_others_are_named() {
    for (in_order, left_out) in [
        // No tool, or sqlx.
        ("9_a.sql 10_b.SQL seed.sql", "._9_a.sql old/1_a.sql 11_c.go"),
        ("1_a_up.sql 2_scale_down.sql 3_c.sql", "1_a_down.sql 3_c_down.sql 3_c.rollback.sql"),
        ("schema.sql", "old/V1__a.sql"),
        // golang-migrate.
        ("1_a.up.sql 2_b.up.sql", "1_a.down.sql reset.sql"),
        // Diesel, rusqlite_migration and Prisma.
        (
            "20170301090000_a/up.sql 2018-02-10-140000_b/up.sql 2018-03-01_120000_c/up.sql \
             2018-04-01-120000-0000_d/up.sql 20190101000000_e/up.sql",
            "20170301090000_a/down.sql 20170301090000_a/notes.sql schema.sql",
        ),
        ("9-a/up.sql 10-b/up.sql", "9-a/down.sql"),
        ("0_init/migration.sql 20240101120000_a/migration.sql 20240202_b/migration.sql", ""),
        // refinery and TrailBase.
        ("z/V1__a.sql U2__b.sql a/b/V10__c.sql U1760000000__d.sql", "V3__e.rs notes.sql"),
        ("main/U1700000000__a.sql U1700000001__b.sql", "other/U1700000000__a.sql"),
        // Flyway.
        ("V1__a.sql V1_1__b.sql V1.10__c.sql V2.sql", "U1.0__a.sql U3__gone.sql V4_typo.sql"),
        ("B2__all.sql V3__c.sql R__a_z.sql views/R__aB.sql", "B1__all.sql V1__a.sql V2__b.sql"),
        ("beforeMigrate.sql 2026/V1__a.sql R__v.sql afterMigrate__seed.sql", "afterClean.sql"),
    ] {
        let built = build_named(&format!("{in_order} {left_out}")).unwrap();
        assert_eq!(built.ran, in_order);
        for name in left_out.split_whitespace() {
            assert!(built.left_out.contains(&format!(" {name}")), "{name}: {built:?}");
        }
    }
    let built = build_named("V1__a.sql V2__b.sql afterEachMigrate.sql").unwrap();
    assert_eq!(built.ran, "V1__a.sql afterEachMigrate.sql V2__b.sql afterEachMigrate.sql");
}

#[test]
fn what_is_also_listed_by_itself_runs_once_and_in_that_place() {
    let [a, b, c] = ["a", "b", "c"].map(insert);
    let files = [("V2__a.sql", &*a), ("seed.sql", &b), ("more/V1__c.sql", &c)];
    let built = build_listed("'./m', 'm/seed.sql', 'm/more/'", &files).unwrap();
    assert_eq!([built.ran, built.left_out], ["a b c", ""]);
}

#[test]
fn drizzles_journal_chooses_the_files() {
    let journal = ("meta/_journal.json", r#"{"entries": [{"tag": "1_z"}, {"tag": "1_a"}]}"#);
    let [a, z] = ["a", "z"].map(insert);
    let built = build(&[journal, ("1_a.sql", &a), ("1_z.sql", &z), ("2_old.sql", &a)]).unwrap();
    assert_eq!(built.ran, "z a");
    assert!(built.left_out.ends_with("does not list: 2_old.sql."), "{built:?}");
    assert!(build(&[journal, ("1_a.sql", &a)]).unwrap_err().contains("\"1_z.sql\", which is"));
}

#[test]
fn the_folders_of_several_databases_are_refused() {
    for (names, cause) in [
        ("mysql/V1__a.sql sqlite/V1__a.sql", "mysql/V1__a.sql and sqlite/V1__a.sql have the same"),
        ("mysql/1_a/up.sql sqlite/1_a/up.sql", "only in subfolders, such as mysql, sqlite"),
    ] {
        let error = build_named(names).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn only_the_forward_parts_of_a_file_run() {
    let [a, b, back] = ["a", "b", "back"].map(insert);
    for sql in [
        format!(
            "-- migrate:up\n{a}\n-- migrate:down\n{back}\n-- migrate:up transaction:false\n{b}"
        ),
        format!("-- +goose Up\n{a}\n-- +goose downloads\n{b}\n--  +goose  Down\n{back}"),
        format!("-- +migrate Down\n{back}\n-- +migrate Up\n{a}{b}"),
        format!("-- Up\n{a}{b}\n-- Down\n{back}"),
    ] {
        assert_eq!(build(&[("1_a.sql", &sql), ("dump.sql", &back)]).unwrap().ran, "a b", "{sql}");
    }
    assert_eq!(build(&[("1_a.sql", &format!("{a}\n-- down\n{b}"))]).unwrap().ran, "a b");
}

#[test]
fn a_file_may_vacuum_and_may_leave_its_tools_transaction() {
    let [a, b] = ["a", "b"].map(insert);
    let mode = "INSERT INTO ran SELECT * FROM pragma_auto_vacuum";
    let built = build(&[
        ("1.sql", &format!("COMMIT; PRAGMA foreign_keys = off; BEGIN; {a} COMMIT; BEGIN;")),
        ("2.sql", "PRAGMA auto_vacuum = 2; vacuum /* all */ main; VACUUM"),
        ("3.sql", &format!("END TRANSACTION; VACUUM; BEGIN TRANSACTION; {b} {mode}")),
    ]);
    assert_eq!(built.unwrap().ran, "a b 2");
    for (sql, cause) in [("BEGIN;", "is it cut short?"), ("SELECT ${limit}", "${placeholder}")] {
        assert!(build(&[("1.sql", sql)]).unwrap_err().contains(cause));
    }
}
