//! Replaces the queries and data files that calls name by their values.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, ensure};

use super::sample::{self, Sample};
use super::{CALL_TIME_LIMIT, CompiledCall, Sandbox};
use crate::csv_file::title_matches;
use crate::entry::RowSource;
use crate::rows::{DataFiles, Rows};
use crate::{Entry, Param, SqlFile};

/// The different `from` queries of a file share these bytes equally.
const MAX_SAMPLED_BYTES: usize = 128 << 20;
const MAX_QUERIES: usize = 1000;

/// A resolver runs each `from` query of a parameter once, however many calls share it.
pub struct Resolver {
    query_count: usize,
    params: HashMap<String, Param>,
    data_files: DataFiles,
    /// The fewest rows that were kept of a query that has more.
    pub partial_sample: Option<u64>,
}

impl Resolver {
    pub fn new(file: &SqlFile) -> Self {
        let entries = || file.calls_and_jobs().map(|call| &call.entry);
        let param_queries =
            entries().flat_map(|entry| entry.params.values()).filter_map(Param::query);
        let row_queries =
            entries().filter(|entry| matches!(entry.row_source, Some(RowSource::Query { .. })));
        Self {
            query_count: param_queries.collect::<HashSet<_>>().len() + row_queries.count(),
            params: HashMap::new(),
            data_files: DataFiles::for_calls(),
            partial_sample: None,
        }
    }

    /// Returns the entry with its rows, and with every `from` replaced by its values.
    pub fn resolve(
        &mut self,
        sandbox: &mut Sandbox,
        unresolved: &Entry,
        call: &CompiledCall,
    ) -> Result<Entry> {
        let mut entry = unresolved.clone();
        for (name, param) in &mut entry.params {
            let Some(query) = param.query().map(str::to_owned) else { continue };
            if !self.params.contains_key(&query) {
                let values = self.sample(sandbox, &query).and_then(only_column);
                self.params
                    .insert(query.clone(), values.with_context(|| unresolved.param_label(name))?);
            }
            *param = self.params[&query].clone();
        }
        let names = unresolved.check_used(&call.params())?;
        let rows = unresolved.row_source.as_ref().map(|source| match source {
            RowSource::File(path) => self.data_files.columns(path, &names),
            RowSource::Query { from } => columns(self.sample(sandbox, from)?, &names),
        });
        entry.rows = rows.transpose().with_context(|| format!("{}, rows", unresolved.label()))?;
        Ok(entry)
    }

    fn sample(&mut self, sandbox: &mut Sandbox, query: &str) -> Result<Sample> {
        ensure!(self.query_count <= MAX_QUERIES, "it has over {MAX_QUERIES} from queries");
        sandbox.limit_time(CALL_TIME_LIMIT)?;
        let max_bytes = MAX_SAMPLED_BYTES / self.query_count;
        let sample = sample::take(&sandbox.connection, query, max_bytes, sandbox.sampler)?;
        let kept = sample.is_partial.then_some(sample.rows.len() as u64);
        self.partial_sample = self.partial_sample.into_iter().chain(kept).min();
        Ok(sample)
    }
}

fn only_column(Sample { columns, rows, .. }: Sample) -> Result<Param> {
    ensure!(
        columns.len() == 1,
        "from takes a query of one column: for several, give the call rows = {{ from = \"...\" }}"
    );
    Ok(Param::one_of(rows.concat()))
}

/// A parameter that has only a number, as `?` does, takes the column in that place.
fn columns(Sample { columns, rows, .. }: Sample, names: &BTreeSet<&str>) -> Result<Rows> {
    let position = |name: &&str| {
        let by_number =
            || name.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < columns.len());
        let found = columns.iter().position(|title| title_matches(title, name)).or_else(by_number);
        found.with_context(|| {
            format!("it has no column {name}: name one with AS, or add it to params")
        })
    };
    let positions = names.iter().map(position).collect::<Result<Vec<_>>>()?;
    let values = rows.iter().flat_map(|row| positions.iter().map(|&at| row[at].clone()));
    Ok(Rows::new(names.iter().map(|&name| name.to_owned()).collect(), values.collect()))
}
