//! Takes an even sample of the rows of a `from` query, within a number of bytes.

use anyhow::{Result, ensure};
use rusqlite::Connection;
use rusqlite::types::{Value, ValueRef};

use super::compile::compile_statement;
use super::explain_error;
use crate::Sampler;
use crate::value::to_json;

const MAX_ROWS: usize = 100_000;
const MAX_VALUE_BYTES: usize = 4096;
/// A value takes this much memory besides its text. A BLOB becomes a JSON object, which is a tree.
const VALUE_OVERHEAD_BYTES: usize = 64;
const BLOB_OVERHEAD_BYTES: usize = 768;

pub struct Sample {
    pub columns: Vec<String>,
    /// The rows keep the order of the query.
    pub rows: Vec<Vec<serde_json::Value>>,
    pub is_partial: bool,
}

/// Samples with a reservoir, which shrinks for good whenever it outgrows `max_bytes`.
pub fn take(
    connection: &Connection,
    query: &str,
    max_bytes: usize,
    sampler: &mut Sampler,
) -> Result<Sample> {
    let query = compile_statement(connection, query)?;
    ensure!(!query.is_write && query.params.is_empty(), "from takes a query without parameters");
    let mut statement = connection.prepare(&query.sql)?;
    let mut rows = statement.raw_query();
    let mut count = 0;
    let mut kept = Vec::<(usize, Vec<Value>)>::new();
    let mut capacity = MAX_ROWS;
    let mut bytes = 0;
    let row_bytes =
        |row: &[Value]| row.iter().map(|value| value_bytes(value.into())).sum::<usize>();
    while let Some(row) = rows.next().map_err(explain_error)? {
        let slot = if count < capacity { count } else { sampler.up_to(count as u64) as usize };
        count += 1;
        if slot >= capacity {
            continue;
        }
        let value = |column| {
            ensure!(
                row.get_ref(column)?.as_bytes().map_or(0, <[u8]>::len) <= MAX_VALUE_BYTES,
                "from gives a value of more than {MAX_VALUE_BYTES} bytes"
            );
            Ok(row.get(column)?)
        };
        let values = (0..query.columns.len()).map(value).collect::<Result<Vec<_>>>()?;
        bytes += row_bytes(&values);
        kept.push((count, values));
        if kept.len() > capacity {
            bytes -= row_bytes(&kept.swap_remove(slot).1);
        }
        while bytes > max_bytes && kept.len() > 1 {
            let any = sampler.up_to(kept.len() as u64 - 1) as usize;
            bytes -= row_bytes(&kept.swap_remove(any).1);
            capacity = kept.len();
        }
    }
    ensure!(count > 0, "from gives no rows: insert some in the schema, or use int or one_of");
    kept.sort_unstable_by_key(|&(number, _)| number);
    let is_partial = kept.len() < count;
    let rows = kept.into_iter().map(|(_, row)| row.into_iter().map(to_json).collect()).collect();
    Ok(Sample { columns: query.columns, rows, is_partial })
}

fn value_bytes(value: ValueRef<'_>) -> usize {
    match value {
        ValueRef::Blob(bytes) => BLOB_OVERHEAD_BYTES + 2 * bytes.len(),
        ValueRef::Text(bytes) => VALUE_OVERHEAD_BYTES + bytes.len(),
        _ => VALUE_OVERHEAD_BYTES,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_that_must_shrink_fits_its_bytes_and_stays_even() {
        let query = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)
                     SELECT i FROM n";
        let connection = Connection::open_in_memory().unwrap();
        let sampler = &mut Sampler::new(1, 0, None);
        let sample = take(&connection, query, 1000 * VALUE_OVERHEAD_BYTES, sampler).unwrap();
        assert!(sample.is_partial);
        assert_eq!(sample.rows.len(), 1000);
        assert!(sample.rows.is_sorted_by_key(|row| row[0].as_u64()));
        let mut fifths = [0; 5];
        sample.rows.iter().for_each(|row| fifths[row[0].as_u64().unwrap() as usize / 2000] += 1);
        assert!(fifths.iter().all(|count| (160..240).contains(count)), "{fifths:?}");
    }
}
