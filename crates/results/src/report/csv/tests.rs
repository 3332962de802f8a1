//! `format-1.csv` is one real sweep, as the first release saved it.

use super::import::parse;
use super::*;
use crate::record::{Figures, InsertRow, MAX_RUNS, Ms, Row, Run, StepRow};
use crate::report::tests::record;
use crate::report::{document, terminal};

const CSV: &str = include_str!("../../../../../loadtest/tests/loadtest/data/format-1.csv");
const HEADER: &str = "approach,num_databases,read_throughput_per_sec,p99_read_latency_ms";

fn runs(file: impl AsRef<[u8]>) -> Result<Vec<Row>> {
    Ok(parse(file.as_ref())?.body.runs().iter().map(|run| run.row.clone()).collect())
}

fn fault(text: &str) -> String {
    format!("{:#}", runs(text).unwrap_err())
}

#[test]
fn the_columns_of_the_first_release_keep_their_places_and_values() {
    let written = String::from_utf8(render(&record()).unwrap()).unwrap();
    assert_eq!(written.lines().count(), CSV.lines().count());
    assert!(written.lines().zip(CSV.lines()).all(|(now, then)| now.starts_with(then)), "{written}");
    assert!(written.starts_with(
        "approach,num_databases,write_delay_ms,test_duration_secs,worker_threads,readers_per_db,\
         read_requests_completed,read_throughput_per_sec,avg_read_latency_ms,p50_read_latency_ms,\
         p99_read_latency_ms,max_read_latency_ms,write_ops_completed,write_throughput_per_sec,\
         avg_write_latency_ms,p99_write_latency_ms,write_completion_ratio,scenario,repeat,"
    ));
}

#[test]
fn every_placed_column_is_a_field() {
    fn check<R: CsvRow>() {
        assert_eq!(R::columns().len(), serde_json::json!(R::default()).as_object().unwrap().len());
    }
    check::<Row>();
    check::<InsertRow>();
    check::<StepRow>();
}

#[test]
fn a_csv_reads_the_same_after_a_spreadsheet_has_saved_it() {
    let expected = runs(CSV).unwrap();
    assert!(expected.iter().any(|row| row.figures.p99_read_latency_ms == Some(Ms(f64::INFINITY))));
    let each_line =
        |change: fn(&str) -> String| CSV.lines().map(change).collect::<Vec<_>>().join("\n");
    let german = CSV.replace(',', ";").replace('.', ",");
    let utf16: Vec<_> = format!("\u{feff}{}", CSV.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [
        format!("\u{feff}{}", CSV.replace('\n', "\r\n")).into_bytes(),
        format!("sep=;\nOur results, March;;\n\n{}", german.replace('\n', "\n;;;\n")).into_bytes(),
        each_line(|line| line.split(',').rev().collect::<Vec<_>>().join(",")).into_bytes(),
        each_line(|line| {
            format!("\"{}\",,", line.replace('.', "·").replace(',', "\",\"").replace('·', ","))
        })
        .into_bytes(),
        CSV.replacen("num_databases", " Num Databases ", 1).into_bytes(),
        utf16,
    ] {
        assert_eq!(runs(saved).unwrap(), expected);
    }
}

#[test]
fn the_original_benchmarks_rows_are_read_and_flagged() {
    let rows = runs(format!("{HEADER}\ndirect_blocking,100,\"1,234.5\",0.5\n")).unwrap();
    assert_eq!(
        (&*rows[0].conditions.approach, rows[0].figures.read_throughput_per_sec),
        ("direct", Some(1234.5))
    );
    let text = terminal::render(&document(&Record::of(rows.into_iter().map(Run::from))));
    assert!(text.contains("does not count unanswered") && !text.contains("100%"), "{text}");
}

#[test]
fn every_unreadable_row_is_named() {
    let message = fault(&format!(
        "title\n{HEADER}\na,1,2,3\n\nb,1,fast,3\nc,1.5,2,3\nd,1\n,1,2,3\ne,1,2,-3\n"
    ));
    for part in [
        "5 row",
        "line 5: read_throughput_per_sec \"fast\"",
        "line 6: num_databases",
        "line 7",
        "line 8",
        "line 9",
    ] {
        assert!(message.contains(part), "{part} is not in {message}");
    }
    assert!(fault(&format!("{}\na;1;1,234;3\n", HEADER.replace(',', ";"))).contains("two ways"));
    assert!(fault(&format!("{HEADER}\na,1,2,3\nTotal,1,2,3\n")).contains("line 3: it sums up"));
    assert!(fault("approach,num_databases\na,1\n").contains("read_throughput_per_sec is missing"));
}

#[test]
fn line_numbers_hold_across_line_endings_and_quoted_breaks() {
    let file = format!("{HEADER},note\n\na,1,2,3,\"x\ny\"\n\n\nb,x,2,3,\"x\ny\"\nc,x,2,3,");
    for ending in ["\n", "\r\n", "\r"] {
        let message = fault(&file.replace('\n', ending));
        assert!(message.contains("line 7: num") && message.contains("line 9: num"), "{message}");
    }
}

#[test]
fn limits_apply_and_errors_stay_short() {
    for (repeated, cause) in [("a,1,2,3\n", "more than 10000 rows"), ("a,", "16384 columns")] {
        let message = fault(&format!("{HEADER}\n{}", repeated.repeat(20_000)));
        assert!(message.contains(cause), "{message}");
    }
    let long = fault(&format!("{HEADER}\na,1,{},3\n", "x".repeat(100_000)));
    assert!(long.len() < 200 && long.contains("xx…"), "{long}");
    let many = fault(&format!("{HEADER}\n{}", "a,x,2,3\n".repeat(MAX_RUNS)));
    assert!(many.starts_with("10000 row(s)") && many.lines().count() == 21);
}

#[test]
fn every_text_column_comes_back_as_it_was_written() {
    for text in ["1.10", "1e3", "007", "inf", "=1+1", "'=a", "'a", "a, \"b\"", "mean fork", "#é"] {
        let mut row = serde_json::json!(Row {
            figures: Figures { read_throughput_per_sec: Some(1.0), ..Figures::default() },
            ..Row::default()
        });
        let cells = row.as_object_mut().unwrap().values_mut();
        cells.filter(|cell| cell.is_string()).for_each(|cell| *cell = text.into());
        let row: Row = serde_json::from_value(row).unwrap();
        assert_eq!(
            [row.conditions.disk.as_str(), row.conditions.load.working_set.as_str()],
            [text; 2]
        );
        let record = Record::of([row.clone().into()]);
        assert_eq!(runs(render(&record).unwrap()).unwrap(), [row]);
    }
}

#[test]
fn the_tables_of_the_sql_experiments_are_read_too() {
    let done = InsertRow {
        approach: "r2d2".into(),
        concurrency: 3,
        inserts_per_sec: Some(1234.5),
        p99_ms: Some(Ms(0.081)),
        ..InsertRow::default()
    };
    let failed = InsertRow { inserts_per_sec: None, error: "locked".into(), ..done.clone() };
    let mut step = StepRow { pragmas: "wal".into(), ..StepRow::default() };
    step.figures.step = "join".into();
    step.figures.wall_ms = 2.5;
    for record in [
        Record { body: Body::Inserts(vec![done, failed]), ..Record::default() },
        Record { body: Body::Steps(vec![step]), ..Record::default() },
    ] {
        let read = parse(&render(&record).unwrap()[..]).unwrap();
        let rows = |record: &Record| serde_json::json!(record.body);
        assert_eq!(rows(&read), rows(&record));
    }
}
