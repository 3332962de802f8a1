//! Query plans for the values that calls were given.
//!
//! SQLite plans a `LIKE`, or a query on a partial index, by its bound values. A plan that is made
//! without them shows a scan that never runs.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use own_workload::Values;
use own_workload::database::{CompiledCall, query_plan};
use parking_lot::Mutex;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags};

pub struct QueryPlans {
    /// Only the admin port uses this connection.
    planner: Mutex<Connection>,
    /// Each call's longest time in SQL, and its values in that run. A lock is held only to compare
    /// or copy.
    slowest: HashMap<String, Mutex<(Duration, Values)>>,
}

impl QueryPlans {
    pub fn new(database: &Path, calls: &[CompiledCall]) -> rusqlite::Result<Self> {
        // An immutable connection takes no lock and leaves the WAL alone, so it changes nothing for
        // a strategy. The planner reads only the schema and the statistics, which no call can
        // change.
        let bytes = database.as_os_str().as_bytes().iter();
        let escaped: String = bytes.map(|byte| format!("%{byte:02x}")).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let planner = Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)?;
        // This loads the schema while nothing writes. A failure only costs the report its plans.
        let _ = planner.prepare("SELECT * FROM sqlite_schema");
        let slowest = calls.iter().map(|call| (call.name.clone(), Mutex::default())).collect();
        Ok(Self { planner: planner.into(), slowest })
    }

    /// Keeps the values of a call's run if it is the slowest so far.
    pub fn note(&self, call: &CompiledCall, in_sql: Duration, values: Values) {
        let Some(mut slowest) = self.slowest.get(&call.name).map(Mutex::lock) else { return };
        if in_sql >= slowest.0 {
            *slowest = (in_sql, values);
        }
    }

    /// The plan of each of the call's statements, as of its slowest run.
    pub fn of(&self, call: &CompiledCall) -> Option<String> {
        let values = self.slowest.get(&call.name)?.lock().1.clone();
        let planner = self.planner.lock();
        let statements = call.statements.iter().zip(call.bind(&values).ok()?);
        let plans = statements.map(|(each, params)| plan_with(&planner, &each.sql, &params));
        Some(plans.collect::<Option<Vec<_>>>()?.join("\n"))
    }
}

fn plan_with(planner: &Connection, sql: &str, params: &[Value]) -> Option<String> {
    let mut statement = planner.prepare(sql).ok()?;
    for (number, value) in (1..).zip(params) {
        statement.raw_bind_parameter::<usize, _>(number, value).ok()?;
    }
    query_plan(planner, &statement.expanded_sql()?).ok()
}
