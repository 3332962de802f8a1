//! A process with few rights: a filter on its system calls, and files that it may only read.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use sqlite_split::Split;
use sqlite_split::rusqlite::{Connection, ErrorCode};

use crate::support::*;

/// Ends the process at any of these calls, as systemd's `SystemCallFilter=~@resources` does.
fn forbid_resource_calls() {
    use libc::*;
    let forbidden = [
        SYS_setpriority,
        SYS_ioprio_set,
        SYS_sched_setaffinity,
        SYS_sched_setattr,
        SYS_sched_setparam,
        SYS_sched_setscheduler,
        SYS_mbind,
        SYS_set_mempolicy,
    ];
    let step = |code: u32, skip_if_false, k| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    let mut filter = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for call in forbidden {
        filter.push(step(BPF_JMP | BPF_JEQ, 1, call as u32));
        filter.push(step(BPF_RET, 0, SECCOMP_RET_KILL_PROCESS));
    }
    filter.push(step(BPF_RET, 0, SECCOMP_RET_ALLOW));
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the program outlives the call, which copies it. New threads inherit the filter.
    unsafe {
        assert_eq!(prctl(PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64), 0);
        assert_eq!(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER as c_ulong, &raw const program), 0);
    }
}

#[tokio::test]
async fn no_call_needs_what_a_hardened_service_is_denied() {
    if has_own_process() {
        forbid_resource_calls();
        let fixture = Fixture::plain(Split::builder().migrate(|c| c.execute_batch("")));
        let db = fixture.open("a").await;
        insert(&db, 1).await.unwrap();
        assert_eq!(db.read_inline(|c| number(c, SLOW)).await.unwrap(), 5000);
        db.backup(fixture.path("b")).await.unwrap();
        fixture.split.close().await.unwrap();
    }
}

/// Permissions do not bind root.
fn give_up_root() {
    // SAFETY: neither call takes a pointer.
    assert!(unsafe { libc::geteuid() != 0 || libc::setuid(65534) == 0 });
}

fn set_mode(fixture: &Fixture, name: &str, mode: u32) {
    fs::set_permissions(fixture.path(name), Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
async fn a_read_only_file_or_folder_is_read_wherever_plain_sqlite_reads_it() {
    if !has_own_process() {
        return;
    }
    give_up_root();
    for (journal, file_mode, folder_mode) in [
        ("DELETE", 0o444, 0o755),
        ("DELETE", 0o644, 0o555),
        ("DELETE", 0o444, 0o555),
        ("WAL", 0o444, 0o755),
    ] {
        let fixture = Fixture::plain(Split::builder().migrate(|c| column(c).map(drop)));
        let sql = format!("PRAGMA journal_mode = {journal}; CREATE TABLE t AS SELECT 1 AS x");
        Connection::open(fixture.path("a")).unwrap().execute_batch(&sql).unwrap();
        set_mode(&fixture, "a", file_mode);
        set_mode(&fixture, "", folder_mode);
        let db = fixture.split.open(fixture.path("a")).await.unwrap();
        assert_eq!(rows(&db).await, [1]);
        let Err(sqlite_split::Error::Sqlite(error)) = insert(&db, 2).await else {
            panic!("{journal}")
        };
        assert_eq!(error.sqlite_error_code(), Some(ErrorCode::ReadOnly));
        db.close().await.unwrap();
        set_mode(&fixture, "", 0o755);
    }
}

#[tokio::test]
async fn a_backup_is_restored_from_a_read_only_folder() {
    if has_own_process() {
        give_up_root();
        let (live, archive) = (Fixture::new(), Fixture::new());
        let db = live.open("a").await;
        insert(&db, 1).await.unwrap();
        db.backup(archive.path("50% of #1?")).await.unwrap();
        set_mode(&archive, "50% of #1?", 0o444);
        set_mode(&archive, "", 0o555);
        live.split.restore(archive.path("50% of #1?"), live.path("b")).await.unwrap();
        set_mode(&archive, "", 0o755);
        let restored = live.open("b").await;
        insert(&restored, 2).await.unwrap();
        assert_eq!(rows(&restored).await, [1, 2]);
    }
}
