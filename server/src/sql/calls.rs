//! Holds the compiled calls and jobs of the SQL file that `--sql` names, and finds their plans.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use own_workload::Values;
use own_workload::database::{CompiledCall, CompiledFile, CompiledJob, query_plan};
use parking_lot::Mutex;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags};

pub struct Calls {
    pub by_name: BTreeMap<&'static str, ServedCall>,
    pub jobs: &'static [CompiledJob],
    /// Only the admin port uses this connection.
    planner: Mutex<Connection>,
}

pub struct ServedCall {
    pub compiled: &'static CompiledCall,
    /// The call's longest time in SQL, and its values in that run. The lock is held only to compare
    /// or copy.
    slowest: Mutex<(Duration, Values)>,
}

impl ServedCall {
    pub fn note_run(&self, in_sql: Duration, values: Values) {
        let mut slowest = self.slowest.lock();
        if in_sql >= slowest.0 {
            *slowest = (in_sql, values);
        }
    }
}

impl Calls {
    /// The query plans are those of `database`.
    pub fn new(file: CompiledFile, database: &Path) -> rusqlite::Result<Self> {
        // An immutable connection takes no lock and leaves the WAL alone, so it changes nothing for
        // a strategy. The planner reads only the schema and the statistics, which no call can
        // change.
        let bytes = database.as_os_str().as_bytes().iter();
        let escaped: String = bytes.map(|byte| format!("%{byte:02x}")).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let planner = Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)?;
        // This loads the schema while nothing writes. A failure only costs the report its plans.
        let _ = planner.prepare("SELECT * FROM sqlite_schema");
        let served = |compiled: &'static CompiledCall| {
            (compiled.name.as_str(), ServedCall { compiled, slowest: Mutex::default() })
        };
        let by_name = file.calls.leak().iter().map(served).collect();
        Ok(Self { by_name, jobs: file.jobs.leak(), planner: planner.into() })
    }

    pub fn has_writes(&self) -> bool {
        self.by_name.values().any(|call| call.compiled.is_write)
            || self.jobs.iter().any(|job| job.call.is_write)
    }

    pub fn names(&self) -> String {
        Vec::from_iter(self.by_name.keys().copied()).join(", ")
    }

    /// Returns the plan of each of a call's statements, with the values of its slowest run. SQLite
    /// plans a `LIKE`, or a query on a partial index, by its bound values. A plan that is made
    /// without them shows a scan that never runs.
    pub fn query_plan(&self, name: &str) -> Option<String> {
        let ServedCall { compiled, slowest } = self.by_name.get(name)?;
        let values = slowest.lock().1.clone();
        let planner = self.planner.lock();
        let statements = compiled.statements.iter().zip(compiled.bind(&values).ok()?);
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
