//! The values of a `from` query: an even sample that fits a number of bytes.

use anyhow::{Result, ensure};
use rand_pcg::Pcg64;
use rusqlite::Connection;
use rusqlite::types::{Value, ValueRef};

use super::cause;
use super::compile::compile_statement;
use crate::param::up_to;
use crate::value::to_json;

const MAX_VALUES: usize = 100_000;
const MAX_VALUE_BYTES: usize = 4096;
/// What a value takes in memory besides its text. A BLOB becomes a JSON object, which is a tree.
const VALUE_OVERHEAD_BYTES: usize = 64;
const BLOB_OVERHEAD_BYTES: usize = 768;

pub struct Sample {
    pub values: Vec<serde_json::Value>,
    pub is_partial: bool,
}

/// A reservoir, which shrinks for good whenever it outgrows `max_bytes`.
pub fn take(
    connection: &Connection,
    query: &str,
    max_bytes: usize,
    random: &mut Pcg64,
) -> Result<Sample> {
    let (query, is_write) = compile_statement(connection, query)?;
    ensure!(
        !is_write && query.params.is_empty() && query.columns.len() == 1,
        "from takes a query of one column, without parameters"
    );
    let mut statement = connection.prepare(&query.sql)?;
    let (mut rows, mut count) = (statement.raw_query(), 0);
    let (mut kept, mut room, mut bytes) = (Vec::<Value>::new(), MAX_VALUES, 0);
    while let Some(row) = rows.next().map_err(cause)? {
        let slot = if count < room { count } else { up_to(count as u64, random) as usize };
        count += 1;
        if slot >= room {
            continue;
        }
        let value = row.get_ref(0)?;
        ensure!(
            value.as_bytes().map_or(0, <[u8]>::len) <= MAX_VALUE_BYTES,
            "from gives a value of more than {MAX_VALUE_BYTES} bytes"
        );
        bytes += weight(value);
        kept.push(row.get(0)?);
        if kept.len() > room {
            bytes -= weight((&kept.swap_remove(slot)).into());
        }
        while bytes > max_bytes && kept.len() > 1 {
            let any = up_to(kept.len() as u64 - 1, random) as usize;
            bytes -= weight((&kept.swap_remove(any)).into());
            room = kept.len();
        }
    }
    ensure!(count > 0, "from gives no rows: insert some in the schema, or use int or one_of");
    Ok(Sample { is_partial: kept.len() < count, values: kept.into_iter().map(to_json).collect() })
}

fn weight(value: ValueRef<'_>) -> usize {
    match value {
        ValueRef::Blob(bytes) => BLOB_OVERHEAD_BYTES + 2 * bytes.len(),
        ValueRef::Text(bytes) => VALUE_OVERHEAD_BYTES + bytes.len(),
        _ => VALUE_OVERHEAD_BYTES,
    }
}

#[cfg(test)]
mod tests {
    use rand_pcg::rand_core::SeedableRng;

    use super::*;

    #[test]
    fn a_sample_that_must_shrink_fits_its_bytes_and_stays_even() {
        let query = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)
                     SELECT i FROM n";
        let (connection, random) = (Connection::open_in_memory(), &mut Pcg64::seed_from_u64(1));
        let sample =
            take(&connection.unwrap(), query, 1000 * VALUE_OVERHEAD_BYTES, random).unwrap();
        assert!(sample.is_partial && sample.values.len() == 1000);
        let mut fifths = [0; 5];
        sample.values.iter().for_each(|value| fifths[value.as_u64().unwrap() as usize / 2000] += 1);
        assert!(fifths.iter().all(|count| (160..240).contains(count)), "{fifths:?}");
    }
}
