//! Holds the compiled calls and jobs of the SQL file that `--sql` names.

use std::collections::HashMap;
use std::path::Path;

use own_workload::database::{CompiledCall, CompiledFile, CompiledJob};

use super::plans::QueryPlans;

pub struct Calls {
    by_name: HashMap<&'static str, &'static CompiledCall>,
    pub jobs: &'static [CompiledJob],
    pub plans: QueryPlans,
}

impl Calls {
    /// The query plans are those of the database at `path`.
    pub fn new(CompiledFile { calls, jobs }: CompiledFile, path: &Path) -> rusqlite::Result<Self> {
        let plans = QueryPlans::new(path, &calls)?;
        let by_name = calls.leak().iter().map(|call| (call.name.as_str(), call)).collect();
        Ok(Self { by_name, jobs: jobs.leak(), plans })
    }

    pub fn named(&self, name: &str) -> Option<&'static CompiledCall> {
        self.by_name.get(name).copied()
    }

    pub fn has_writes(&self) -> bool {
        let of_jobs = self.jobs.iter().map(|job| &job.call);
        self.by_name.values().copied().chain(of_jobs).any(|call| call.is_write)
    }

    pub fn names(&self) -> String {
        let mut names: Vec<_> = self.by_name.keys().copied().collect();
        names.sort_unstable();
        names.join(", ")
    }
}
