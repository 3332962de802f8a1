//! Kills and a full disk lose nothing that was acknowledged. `make soak` runs the long forms.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use rand_pcg::Pcg32;
use rand_pcg::rand_core::{Rng, SeedableRng};
use rustix::process::Signal;
use serde_json::{Value, json};
use sqlite_strategies::Strategy;
use tempfile::TempDir;

use crate::chain::{check_hashes, reconcile};
use crate::support::{Server, db_file, wait_for};
use crate::wallet::{ALICE, BOB, Wallet, balance, matches, submit, synced, transfer};

const MAX_LIFE_MS: u32 = 120;
/// This many transactions are more than a server accepts in its longest life.
const SIGNED_AHEAD: usize = 60;

/// A store, and all that its servers have told a client.
struct Client<'a> {
    folder: &'a Path,
    strategy: Strategy,
    /// Each transaction pays Bob 1. The first may have reached a server that never answered.
    unanswered: Vec<Value>,
    acknowledged: Vec<Value>,
    /// How many transactions have been found in the chain.
    checked: usize,
    served_tip: Option<Value>,
}

impl<'a> Client<'a> {
    fn new(folder: &'a Path, strategy: Strategy) -> Self {
        let (unanswered, acknowledged) = Default::default();
        Self { folder, strategy, unanswered, acknowledged, checked: 0, served_tip: None }
    }

    /// The checkpoint cycle is short, so that kills also land inside checkpoints.
    fn spawn(&self) -> Server {
        let flags = format!(
            "--strategy {} --dbs 1 --accounts 6 --initial-blocks 20 --block-rate 50 \
             --sync-interval 5 --pragma wal_autocheckpoint=30 --fund {ALICE}=1000000000 \
             --store-dir {}",
            self.strategy,
            self.folder.display()
        );
        Server::spawn(&flags, &[])
    }

    fn sign_ahead(&mut self, server: &Server) {
        while self.unanswered.len() < SIGNED_AHEAD {
            let memo = (self.acknowledged.len() + self.unanswered.len()).to_be_bytes();
            let pay = transfer(ALICE, BOB, 1);
            self.unanswered.push(Wallet::alice().sign(server, &pay, json!({ "memo": memo })));
        }
    }

    /// Submits transactions until the server fails to acknowledge one, or none is left.
    fn submit_all(&mut self, server: &Server) {
        while let Some(signed) = self.unanswered.first()
            && let Some(mut answer) = server.try_ok("/construction/submit", signed.clone())
        {
            self.unanswered.remove(0);
            self.acknowledged.push(answer["transaction_identifier"].take());
            if let Some(mut status) = server.try_ok("/network/status", json!({})) {
                self.served_tip = Some(status["current_block_identifier"].take());
            }
        }
    }

    fn check_acknowledged(&mut self, server: &Server) {
        if let Some(tip) = &self.served_tip {
            let stored = server.block(tip["index"].as_u64().unwrap());
            assert_eq!(&stored["block_identifier"], tip, "{}", self.strategy);
        }
        for id in &self.acknowledged[self.checked..] {
            synced(server, id);
            assert_eq!(matches(server, id).len(), 1, "{}: {id}", self.strategy);
        }
        self.checked = self.acknowledged.len();
    }

    /// Checks the whole store on a new server, and gives the count of acknowledged transactions.
    fn finish(mut self) -> usize {
        let mut server = self.spawn().ready();
        self.sign_ahead(&server);
        // A transaction that is sent again must count once, whether or not it had been accepted.
        self.acknowledged.push(submit(&server, &self.unanswered[0]));
        self.check_acknowledged(&server);
        assert_eq!(balance(&server, BOB), self.acknowledged.len() as u128, "{}", self.strategy);
        let tip = server.tip();
        reconcile(&server, tip, 100);
        check_hashes(&server, tip);
        assert!(server.stop(Signal::TERM).success());
        let connection = rusqlite::Connection::open(db_file(self.folder)).unwrap();
        let verdict = connection.query_row("PRAGMA integrity_check", [], |row| row.get(0));
        assert_eq!(verdict, Ok("ok".to_owned()), "{}", self.strategy);
        self.acknowledged.len()
    }
}

/// Every tenth kill comes while the server starts, and the others while it takes transactions.
fn kill_repeatedly(strategies: &[Strategy], kills_each: usize) {
    let mut random = Pcg32::seed_from_u64(1);
    let mut acknowledged = 0;
    for &strategy in strategies {
        let folder = TempDir::new().unwrap();
        let mut client = Client::new(folder.path(), strategy);
        for kill in 0..kills_each {
            let life = Duration::from_micros((random.next_u32() % (MAX_LIFE_MS * 1000)).into());
            let server = client.spawn();
            if kill % 10 == 0 {
                std::thread::sleep(life / 4);
                continue;
            }
            let server = server.ready();
            client.check_acknowledged(&server);
            client.sign_ahead(&server);
            std::thread::scope(|scope| {
                scope.spawn(|| client.submit_all(&server));
                std::thread::sleep(life);
                server.signal(Signal::KILL);
            });
        }
        acknowledged += client.finish();
    }
    let strategies = strategies.len();
    let kills = strategies * kills_each;
    println!("{kills} kills, {strategies} strategies: all {acknowledged} transactions stored once");
}

#[test]
fn a_few_kills_lose_nothing() {
    kill_repeatedly(&["split".parse().unwrap()], 4);
}

#[test]
#[ignore = "takes minutes: make soak"]
fn a_thousand_kills_lose_nothing() {
    let strategies: Vec<_> = Strategy::all().collect();
    kill_repeatedly(&strategies, 1000_usize.div_ceil(strategies.len()));
}

#[test]
#[ignore = "needs a small file system of its own: make soak"]
fn a_full_disk_loses_nothing() {
    let disk = std::env::var("SOAK_DISK").expect("SOAK_DISK names a folder that may be filled");
    let size = rustix::fs::statvfs(disk.as_str()).unwrap();
    assert!(size.f_blocks * size.f_frsize <= 64 << 20, "{disk} is larger than 64 MiB");
    let mut acknowledged = 0;
    for strategy in Strategy::all() {
        let folder = TempDir::new_in(&disk).unwrap();
        let mut client = Client::new(folder.path(), strategy);
        let mut server = client.spawn().ready();
        let filler = folder.path().join("filler");
        let filled = io::copy(&mut io::repeat(0), &mut File::create(&filler).unwrap());
        assert_eq!(filled.unwrap_err().kind(), ErrorKind::StorageFull);
        wait_for("a submission and a sync write to fail", || {
            client.sign_ahead(&server);
            client.submit_all(&server);
            (!client.unanswered.is_empty() && server.stats().sync.errors > 0).then_some(())
        });

        // With room again, sync goes on, without a restart.
        fs::remove_file(filler).unwrap();
        client.submit_all(&server);
        assert!(client.unanswered.is_empty(), "{strategy}: {}", server.file("stderr"));
        client.check_acknowledged(&server);
        server.stop(Signal::KILL);
        acknowledged += client.finish();
    }
    println!("A full disk under each strategy: all {acknowledged} transactions stored once");
}
