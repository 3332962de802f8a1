//! Infers which strategy a recorded service had, from where its SQL ran.

use std::collections::{HashMap, HashSet};

use rosetta_protocol::Strategy;
use sqlite_record::ConnectionId;

use super::own_time::OwnTime;
use super::tally;
use super::trace::{Place, Trace};
use super::transaction::Transaction;

/// Fewer transactions than this cannot show that writes keep to one connection.
const MIN_EVIDENCE: usize = 10;
const MAX_POOL_SIZE: usize = 1024;

#[derive(Clone, Debug)]
pub struct RecordedStrategy {
    pub strategy: Strategy,
    /// The most connections that one database had. A pool that opens them on demand may be larger.
    pub pool_size: u32,
    /// What the recording shows, to complete "The recording shows ...".
    pub evidence: String,
    /// Whether the jobs had connections of their own, as the server's `--jobs-apart` gives them.
    pub has_jobs_apart: bool,
}

#[derive(Default)]
struct Usage {
    reads: usize,
    writes: usize,
    serves_requests: bool,
}

pub fn infer(
    trace: &Trace,
    transactions: &[Transaction],
    own_time: &OwnTime<'_>,
) -> Option<RecordedStrategy> {
    let of_requests: Vec<_> = transactions.iter().filter(|it| it.request.is_some()).collect();
    let (database, connections) = busiest_pool(transactions)?;
    let used = connections.values().filter(|usage| usage.serves_requests).count();
    // A pool under a light load never uses some of its connections. One unused connection beside
    // one that is used is more likely left from the start.
    let spare = count_spare(trace, database, &connections, of_requests.last()?.span().start_ns);
    let spare = if used + spare > 2 { spare } else { 0 };
    let serving = used + spare;
    let (usual_place, _) = *tally(of_requests.iter().map(|it| it.first().place)).first()?;
    let has_split = transactions.iter().any(|it| it.first().place == Place::Split);
    let place = if has_split { Place::Split } else { usual_place };
    let waits_async = || has_async_waits(trace, &of_requests, own_time);
    let distinct: HashSet<_> = of_requests.iter().map(|it| it.first().connection).collect();
    let is_per_call = distinct.len() >= MIN_EVIDENCE
        && serving > 1
        && 2 * distinct.len()
            > HashSet::<_>::from_iter(of_requests.iter().map(|it| it.request)).len();
    let strategy = match (place, serving) {
        (Place::Split, _) => Strategy::Split,
        (Place::Sqlx, _) => Strategy::Sqlx,
        (Place::Worker, 1) if waits_async() => Strategy::AsyncMutex,
        (Place::Worker, 1) => Strategy::Direct,
        (Place::Worker, _) => Strategy::R2d2Inline,
        _ if is_per_call => Strategy::PerCall,
        (Place::OwnThread, 1) => Strategy::TokioRusqlite,
        (Place::BlockingPool, 1) if waits_async() => Strategy::FairBlocking,
        (Place::BlockingPool, 1) => Strategy::SpawnBlocking,
        _ if has_one_writer(&connections) => Strategy::PoolWriter,
        (Place::OwnThread, _) => Strategy::AsyncSqlite,
        (Place::BlockingPool, _) if waits_async() => Strategy::Deadpool,
        (Place::BlockingPool, _) => Strategy::R2d2,
    };
    let place = match place {
        Place::Worker => "Tokio's workers",
        Place::BlockingPool => "Tokio's blocking pool",
        Place::Sqlx => "sqlx's threads",
        Place::Split => "sqlite-split's threads",
        Place::OwnThread => "threads of their own",
    };
    // The one writer of these strategies may have had only jobs to do.
    let has_jobs_apart =
        !matches!(strategy, Strategy::Split | Strategy::PoolWriter | Strategy::PerCall)
            && has_job_connections(transactions);
    let pool_size = match strategy {
        Strategy::PerCall => most_at_once(transactions),
        _ if has_jobs_apart => serving,
        _ => connections.len() + spare,
    };
    Some(RecordedStrategy {
        strategy,
        pool_size: pool_size.clamp(1, MAX_POOL_SIZE) as u32,
        evidence: format!("{serving} connection(s) for requests, used on {place}"),
        has_jobs_apart,
    })
}

/// Returns the database on which requests used the most connections, and those that it used.
fn busiest_pool(
    transactions: &[Transaction],
) -> Option<(Option<usize>, HashMap<ConnectionId, Usage>)> {
    let mut pools = HashMap::<_, HashMap<_, Usage>>::new();
    for transaction in transactions {
        let first = transaction.first();
        let usage = pools.entry(first.database).or_default().entry(first.connection).or_default();
        usage.serves_requests |= transaction.request.is_some();
        *(if transaction.is_write() { &mut usage.writes } else { &mut usage.reads }) += 1;
    }
    let serving = |pool: &HashMap<_, Usage>| pool.values().filter(|it| it.serves_requests).count();
    let pools = pools.into_iter().filter(|(_, pool)| serving(pool) > 0);
    pools.max_by_key(|(database, pool)| (serving(pool), *database))
}

/// Counts the database's connections that were open at the time, and that the load never used.
fn count_spare(
    trace: &Trace,
    database: Option<usize>,
    used: &HashMap<ConnectionId, Usage>,
    at_ns: u64,
) -> usize {
    let open = trace
        .connections
        .iter()
        .filter(|(_, it)| (it.span.start_ns..it.span.end_ns).contains(&at_ns));
    open.filter(|(id, it)| it.database == database && !used.contains_key(id)).count()
}

fn has_one_writer(connections: &HashMap<ConnectionId, Usage>) -> bool {
    let writers = Vec::from_iter(connections.values().filter(|usage| usage.writes > 0));
    let reads: usize = connections.values().map(|usage| usage.reads).sum();
    matches!(writers[..], [writer] if writer.writes >= MIN_EVIDENCE && 10 * writer.reads < reads)
}

/// An await that merely ends as a connection comes free looks the same, so one is not enough.
fn has_async_waits(trace: &Trace, of_requests: &[&Transaction], own_time: &OwnTime<'_>) -> bool {
    let mut last_ends = HashMap::new();
    let waited = of_requests.iter().filter(|transaction| {
        transaction.request.is_some_and(|request| {
            let last_end_ns = last_ends.insert(request, transaction.span().end_ns);
            let since_ns = last_end_ns.unwrap_or(trace.requests[&request].span.start_ns);
            own_time.before(request, since_ns, transaction.first()).has_async_wait
        })
    });
    waited.take(MIN_EVIDENCE).count() == MIN_EVIDENCE
}

fn most_at_once(transactions: &[Transaction]) -> usize {
    let edges = |it: &Transaction| [(it.span().start_ns, 1), (it.span().end_ns, -1)];
    let mut edges: Vec<(u64, isize)> = transactions.iter().flat_map(edges).collect();
    edges.sort_unstable();
    let mut running = 0;
    let mut most = 1;
    for (_, change) in edges {
        running += change;
        most = most.max(running);
    }
    most.unsigned_abs()
}

/// Whether the jobs spent most of their time on connections that served no request.
fn has_job_connections(transactions: &[Transaction]) -> bool {
    let of_requests = transactions.iter().filter(|it| it.request.is_some());
    let serving: HashSet<_> = of_requests.map(|it| it.first().connection).collect();
    let time_ns = |is_shared| {
        let of_jobs = transactions.iter().filter(|it| it.request.is_none());
        let jobs = of_jobs.filter(|it| serving.contains(&it.first().connection) == is_shared);
        jobs.map(|it| it.span().duration_ns()).sum::<u64>()
    };
    time_ns(false) > time_ns(true)
}
