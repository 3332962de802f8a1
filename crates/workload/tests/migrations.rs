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
    build_with(&format!("schema = ['start.sql', {list}]"), files)
}

fn build_with(keys: &str, files: &[(&str, &str)]) -> Result<Built, String> {
    let folder = tempfile::tempdir().unwrap();
    let toml = format!("{keys}\n[[call]]\nname = 'c'\nsql = 'SELECT 1'");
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
            left_out: file.left_out.into_iter().map(|left_out| left_out.sentence).collect(),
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
        ("1_a.sql 2_set_up.sql 3_undo_b.sql", "1_a_rollback.sql 2_set_up-undo.sql revert_1_a.sql"),
        ("1_a.sql", "rollback.sql"),
        ("01a.sql 02b.sql.sqlite", "02b.sql.postgres 03c.gotxt views.sql.tmpl"),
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
        format!("-- +goose Up\n{a}\n-- Down migration: none\n{b}"),
        format!("-- Up Migration\n{a}\n-- ROLLBACK;\n{b}\n-- Down Migration\n{back}"),
        format!("-- ==== UP ====\n{a}{b}\n-- ==== DOWN ====\n{back}"),
        format!("# --- !Ups\n{a}{b}\n# --- !Downs\n{back}"),
        format!("-- !Ups\n{a}{b}\n-- !Downs\n{back}"),
        format!("-- // First\n{a}{b}\n-- //@UNDO\n{back}"),
        format!("{a}{b}\n---- create above / drop below ----\n{back}"),
        format!("-- atlas:txtar\n-- down.sql --\n{back}\n-- migration.sql --\n{a}{b}"),
    ] {
        assert_eq!(build(&[("1_a.sql", &sql), ("dump.sql", &back)]).unwrap().ran, "a b", "{sql}");
    }
    assert_eq!(build(&[("1_a.sql", &format!("{a}\n-- down\n{b}"))]).unwrap().ran, "a b");
    let markdown = "\n# Up\n# Down\n";
    assert_eq!(build(&[("1_a.sql", &insert(markdown))]).unwrap().ran, markdown);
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

#[test]
fn what_may_undo_a_migration_is_refused() {
    let error = build(&[("1.sql", "CREATE TABLE t (a);\n-- Rollback\nDROP TABLE t;")]).unwrap_err();
    assert!(error.contains("line 2 may start a section"), "{error}");
    let error = build_named("2_add.sql 2_rollback.sql").unwrap_err();
    assert!(error.contains("2_rollback.sql may undo"), "{error}");
}

#[test]
fn flyways_settings_can_disable_a_file() {
    let [a, b] = ["a", "b"].map(insert);
    let build =
        |setting| build(&[("V1__a.sql", &a), ("V2__b.sql", &b), ("V2__b.sql.conf", setting)]);
    assert_eq!(build("shouldExecute=true").unwrap().ran, "a b");
    let built = build("encoding=UTF-8\nshouldExecute = false").unwrap();
    assert_eq!(built.ran, "a");
    assert!(built.left_out.contains("V2__b.sql"), "{built:?}");
    assert!(build("shouldExecute=${env}==test").unwrap_err().contains("is an expression"));
}

#[test]
fn text_that_a_tool_would_replace_is_not_stored_as_it_stands() {
    let goose = "-- +goose Up\n-- +goose ENVSUB ON\n";
    for (name, sql) in [
        ("1.sql", format!("{goose}{}", insert("${REGION:-eu}"))),
        ("1.sql", format!("{goose}{}", insert("$REGION"))),
        ("V1__a.sql", format!("-- ${{note}}\n\n{}", insert("${tenant}"))),
    ] {
        let error = build(&[(name, &sql)]).unwrap_err();
        assert!(error.contains("line 3: put its value"), "{error}");
    }
    let switched_off = format!("{goose}-- +goose ENVSUB OFF\n{}", insert("${a}"));
    assert_eq!(build(&[("1.sql", &switched_off)]).unwrap().ran, "${a}");
    assert_eq!(build(&[("1.sql", &format!("-- !Ups\n{}", insert("a;;b")))]).unwrap().ran, "a;b");
}

const FAMILY: &str = "CREATE TABLE parent (id INTEGER PRIMARY KEY);
    CREATE TABLE child (id REFERENCES parent ON DELETE CASCADE);
    INSERT INTO parent VALUES (1), (2);
    INSERT INTO child VALUES (1), (2);";
const REBUILD: &str = "CREATE TABLE new (id INTEGER PRIMARY KEY);
    INSERT INTO new SELECT id FROM parent;
    DROP TABLE parent;
    ALTER TABLE new RENAME TO parent;";
const DELETE: &str = "DELETE FROM parent WHERE id = 1;";

/// Returns how many rows of `child` are left after the files.
fn children_after(keys: &str, files: &[(&str, &str)]) -> Result<String, String> {
    let count = [("count.sql", "INSERT INTO ran SELECT count(id) FROM child")];
    let keys = format!("schema = ['start.sql', 'm', 'm/count.sql']\n{keys}");
    build_with(&keys, &[files, &count].concat()).map(|built| built.ran)
}

#[test]
fn foreign_keys_follow_the_rule_of_the_tool() {
    let on = "PRAGMA foreign_keys = ON;";
    let off = "PRAGMA foreign_keys = OFF;";
    let dbmate = ["1.sql", "2.sql"];
    let prisma = ["1_a/migration.sql", "2_b/migration.sql"];
    for (names, second, expected) in [
        (dbmate, format!("-- migrate:up\n{REBUILD}"), "2"),
        (dbmate, format!("-- migrate:up\n{on}{DELETE}"), "2"),
        (dbmate, format!("-- migrate:up transaction:false\n{on}{DELETE}"), "1"),
        (dbmate, format!("-- +goose NO TRANSACTION\n-- +goose Up\n{on}{DELETE}"), "1"),
        (prisma, DELETE.into(), "1"),
        (prisma, format!("{off}{REBUILD}{on}"), "2"),
        (["V1__a.sql", "V2__b.sql"], format!("{off}{REBUILD}{on}"), "2"),
        (["1.up.sql", "2.up.sql"], format!("{off}BEGIN;{REBUILD}COMMIT;{on}"), "2"),
        (["1.sql", "2.sql"], format!("{on}{DELETE}"), "1"),
        // Only a tool without foreign keys can insert the orphan.
        (["1.sql", "2.sql"], format!("{DELETE}INSERT INTO child VALUES (9);"), "3"),
    ] {
        let marker = if second.starts_with("--") { "-- migrate:up\n" } else { "" };
        let first = format!("{marker}{on}{FAMILY}");
        let files = [(names[0], &*first), (names[1], &second), ("migration_lock.toml", "")];
        assert_eq!(children_after("", &files).as_deref(), Ok(expected), "{second}");
    }
}

#[test]
fn rows_that_depend_on_an_unknown_setting_of_foreign_keys_need_the_users_word() {
    let set_null = FAMILY.replace("CASCADE", "SET NULL");
    let ignored_pragma = format!("PRAGMA foreign_keys = OFF; {REBUILD}");
    for (first, second, with_keys) in
        [(FAMILY, DELETE, "1"), (FAMILY, &ignored_pragma, "0"), (&set_null, REBUILD, "0")]
    {
        let files = [("1_a.sql", first), ("2_b.sql", second)];
        let error = children_after("", &files).unwrap_err();
        assert!(error.contains("child.id depend on whether"), "{error}");
        let stated =
            |value| children_after(&format!("migrate_with_foreign_keys = {value}"), &files);
        assert_eq!(stated(true).unwrap(), with_keys);
        assert_eq!(stated(false).unwrap(), "2");
    }
}
