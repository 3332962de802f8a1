//! The first release's Rust interface, used as an outside program would use it. Struct literals
//! and matches without a wildcard stop compiling if a type grows.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use clap::{CommandFactory, Parser};
use rosetta_mock::config::{Config, LogFormat, MAX_DBS, MAX_WORKERS, Options, StoreType, duration};
use rosetta_mock::db::{ConnectionSettings, Location, Opener, Pragmas, Profile, Strategy};
use rosetta_mock::ledger::{
    Account, AccountId, Balances, Block, Hash, Kind, Ledger, MAX_BLOCKS, Overdraft, Subaccount,
    Tip, Token, Transaction,
};
use rosetta_mock::os::{self, Usage};
use rosetta_mock::store::{
    self, BlockId, BlockSelector, Cursor, Folder, Page, Search, Status, Store, StoreError,
    StoredAccount, StoredBlock, sql,
};
use rosetta_mock::telemetry::{
    Buckets, CanaryStats, Settings, Snapshot, Stats, SyncStats, buckets, new_histogram,
};

fn default_config() -> Config {
    Config {
        strategy: Strategy::Split,
        dbs: 10,
        multi_tokens: Vec::new(),
        workers: 4,
        max_blocking_threads: 512,
        pool_size: 4,
        write_delay: Duration::ZERO,
        sync_interval: Duration::from_secs(1),
        block_rate: 10.0,
        initial_blocks: 1000,
        backlog: 0,
        batch_size: 2000,
        accounts: 200,
        seed: 1,
        offline: false,
        profile: Profile::Wal,
        pragma_overrides: Vec::new(),
        no_account_index: false,
        store_type: StoreType::File,
        store_dir: None,
        host: Ipv4Addr::LOCALHOST.into(),
        port: 8080,
        port_file: None,
        admin_port: None,
        admin_port_file: None,
        client_timeout: Duration::from_secs(30),
        log_format: LogFormat::Text,
    }
}

#[test]
fn config_keeps_its_defaults_methods_and_checks() {
    let parsed = Config::from_flags([""; 0]).unwrap();
    assert_eq!(format!("{parsed:?}"), format!("{:?}", default_config()));
    let flags = "--strategy R2D2 --multi-tokens aaaaa-aa --pragma cache_size=9 --write-delay 2s";
    let config = Config::from_flags(flags.split(' ')).unwrap();
    assert_eq!((config.tokens().len(), config.pragmas().get("cache_size")), (1, Some("9")));
    assert_eq!((config.strategy, config.sync_period()), (Strategy::R2d2, Duration::from_secs(3)));
    let options = Options::from_flags(flags.split(' ')).unwrap();
    assert_eq!(format!("{:?}", Options::from(config)), format!("{options:?}"));
    assert!(Config::from_flags(["--store-type", "in-memory"]).is_err());
    let _: fn() -> Result<Config, clap::Error> = Config::from_process;

    assert_eq!((MAX_DBS, MAX_WORKERS, MAX_BLOCKS), (10_000, 1024, 500_000_000));
    assert_eq!(duration::parse_secs("2").map(duration::millis), Ok(2000.0));
    assert_eq!(duration::parse_millis("2").map(duration::millis), Ok(2.0));
}

#[test]
fn config_flattens_into_a_program_that_has_taken_a_later_flag() {
    #[derive(Parser)]
    struct Mine {
        #[command(flatten)]
        config: Config,
        #[arg(long)]
        disk: u8,
    }
    Config::command().debug_assert();
    let mut mine = Mine::parse_from(["mine", "--disk", "7", "--dbs", "3", "--admin-port", "1"]);
    assert_eq!((mine.disk, mine.config.dbs), (7, 3));
    mine.config.update_from(["mine", "--seed", "5"]);
    assert_eq!((mine.config.seed, mine.config.admin_port), (5, Some(1)));
}

#[test]
fn run_takes_a_config() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = Config { port: taken.local_addr().unwrap().port(), ..default_config() };
    let error = rosetta_mock::server::run(config).unwrap_err();
    assert!(error.to_string().contains("another --port"), "{error}");
}

#[test]
fn enums_have_not_grown() {
    use Strategy::*;
    let is_pool = |strategy: &Strategy| match strategy {
        Direct | AsyncMutex | SpawnBlocking | FairBlocking | TokioRusqlite => false,
        R2d2Inline | R2d2 | Sqlx | Split => true,
    };
    assert!(Strategy::ALL.iter().all(|each| is_pool(each) == (each.max_connections(4) == 4)));
    let config = default_config();
    let (StoreType::File | StoreType::InMemory) = config.store_type;
    let (LogFormat::Text | LogFormat::Json) = config.log_format;
    let (Profile::Wal | Profile::Durable | Profile::Icrc | Profile::Canister) = config.profile;
    let [Kind::Mint | Kind::Burn | Kind::Transfer | Kind::Approve, _, _, _] = Kind::ALL;
    let (StoreError::Db(_) | StoreError::Damaged(_) | StoreError::Overdraft(_)) =
        StoreError::Damaged("");
}

#[test]
fn an_old_servers_stats_parse_as_a_snapshot_and_back() {
    let settings = Settings {
        strategy: "split".to_owned(),
        dbs: 10,
        workers: 4,
        max_blocking_threads: 512,
        pool_size: 4,
        write_delay_ms: 0.0,
        sync_interval_ms: 1000.0,
        sync_period_ms: 1000.0,
        block_rate_per_sec: 10.0,
        initial_blocks: 1000,
        backlog: 0,
        batch_size: 2000,
        accounts: 200,
        seed: 1,
        offline: false,
        account_index: true,
        profile: "wal".to_owned(),
        pragmas: BTreeMap::new(),
        file_system: None,
        cores: 0,
        debug_build: false,
        version: String::new(),
        sqlite_version: String::new(),
    };
    assert_eq!(settings, Settings::from(&default_config()));
    let write_us: Buckets = buckets(&new_histogram(3));
    let stats = Stats {
        uptime_secs: 1.5,
        settings,
        sync: SyncStats {
            rounds: vec![2],
            blocks_written: 3,
            errors: 0,
            lag_blocks_max: 4,
            write_us,
        },
        canary: CanaryStats { period_us: 10, overdue_us: 0, late_us: vec![(5, 6)] },
        process: Some(Usage { cpu_secs: 0.5, rss_bytes: 7, threads: 8, fds: 9 }),
        wal_bytes: 10,
    };
    let snapshot: Snapshot = serde_json::from_str(&serde_json::to_string(&stats).unwrap()).unwrap();
    assert_eq!((snapshot.checkpoints, snapshot.lag_secs_max), (None, None));
    let back: Stats = serde_json::from_str(&serde_json::to_string(&snapshot).unwrap()).unwrap();
    assert_eq!(format!("{back:?}"), format!("{stats:?}"));

    assert!(os::cores() >= 1 && os::raise_descriptor_limit() >= 256);
    assert_eq!(Usage::of(std::process::id()).is_some(), os::file_system(Path::new(".")).is_some());
}

fn ledger() -> Ledger {
    let token @ Token { canister_id, symbol: _, decimals: _ } = Token::numbered(0);
    assert_eq!(token.display_name(), "ckBTC-mxzaz");
    assert_eq!(canister_id.to_text().parse(), Ok(token));
    Ledger::new(1, canister_id, Account::population(1, 6))
}

#[test]
fn the_ledger_generates_blocks() {
    let ledger = ledger();
    let block: Block<AccountId> = ledger.next_block(Tip { block_count: 0, hash: None });
    let Block {
        index: _,
        hash,
        parent_hash: _,
        timestamp_ns: _,
        effective_fee: _,
        transaction_hash: _,
        transaction,
    } = block.clone();
    let Transaction {
        kind,
        from: _,
        to,
        spender: _,
        amount,
        fee: _,
        memo: _,
        created_at_ns: _,
        expected_allowance: _,
        expires_at_ns: _,
    } = transaction;
    assert_eq!(transaction, Transaction { to, ..Transaction::new(kind, amount) });
    assert_eq!((Tip::from(&block).hash, block.fee_payer()), (Some::<Hash>(hash), Some(&0)));
    let applied: Result<_, Overdraft> = Balances::new(Vec::new(), 6).apply(&block);
    assert_eq!(applied.unwrap(), [(0, amount - block.fee_paid().unwrap_or(0))]);
    let Account { owner, subaccount } = *ledger.funded_by(0).unwrap();
    assert_eq!((owner, subaccount), (ledger.accounts()[0].owner, None::<Subaccount>));
    assert_eq!((ledger.seed(), ledger.canister_id()), (1, Token::numbered(0).canister_id));
}

#[tokio::test]
async fn the_store_is_filled_read_and_extended() -> anyhow::Result<()> {
    let (ledger, folder) = (ledger(), Folder::claim(None)?);
    let path = folder.path().join("mine.db");
    store::inspect(&path, &ledger)?;
    let settings = ConnectionSettings::new(Location::File(path), Pragmas::default());
    let mut connection = settings.open()?;
    let mut cursor: Cursor = store::prepare(&mut connection, &ledger, 20)?;
    let version: i32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    assert_eq!(version, store::FORMAT_VERSION);
    use sql::*;
    let reads = [STATUS, BLOCK, BLOCK_RANGE, BALANCE, LATEST_BALANCE, CURSOR];
    let searches = [SEARCH_BY_HASH, SEARCH_BY_ACCOUNT, SEARCH_BY_KIND, SEARCH_BY_SCAN];
    let writes = [CHECK_LINK, INSERT_ACCOUNT, INSERT_BALANCE, INSERT_BLOCK];
    for statement in reads.iter().chain(&searches).chain(&writes) {
        connection.prepare(statement)?;
    }

    let store =
        Store::new(Opener::new(Strategy::Direct, 1)?.open(connection, settings).await?, true);
    store.append(cursor.advance(&ledger, 5)?).await?;
    assert_eq!(store.cursor(&ledger).await?.block_count(), 25);
    let Status { tip: BlockId { index, hash }, timestamp_ns: _, genesis_hash } =
        store.status().await?.unwrap();
    let at = BlockSelector { index: None, hash: Some(genesis_hash) };
    let genesis: StoredBlock = store.block(at).await?.unwrap();
    let StoredAccount { principal, subaccount } = genesis.transaction.to.clone().unwrap();
    let (block, _) =
        store.balance(BlockSelector::default(), principal, Some(subaccount)).await?.unwrap();
    assert_eq!((block.index, block.hash), (index, hash));
    let search = Search {
        max_block: Some(0),
        offset: 0,
        limit: 9,
        transaction_hash: None,
        kind: Some(Kind::Mint),
        account: None,
    };
    assert_eq!(store.search(search).await?.collect::<Result<Vec<_>, _>>()?, [genesis]);
    let page: Page = store.block_range(24, 3).await?;
    assert_eq!((page.remaining(), page.bounds), (3, Some((24, 24))));
    Ok(())
}
