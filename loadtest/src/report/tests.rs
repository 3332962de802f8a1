//! `format-1.json` and `format-1.csv` are one real sweep, as the first release saved it.

use super::csv_import::parse;
use super::*;
use crate::record::{Ms, Row};

const CSV: &str = include_str!("../../tests/loadtest/data/format-1.csv");
const HEADER: &str = "approach,num_databases,read_throughput_per_sec,p99_read_latency_ms";

fn record() -> Record {
    serde_json::from_str(include_str!("../../tests/loadtest/data/format-1.json")).unwrap()
}

fn file(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn fault(text: &str) -> String {
    format!("{:#}", parse(text).unwrap_err())
}

#[test]
fn the_columns_of_the_first_release_keep_their_places_and_values() {
    let written = String::from_utf8(csv::render(&record()).unwrap()).unwrap();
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
fn a_csv_reads_the_same_after_a_spreadsheet_has_saved_it() {
    let expected = parse(CSV).unwrap();
    assert!(expected.iter().any(|row| row.p99_read_latency_ms == Some(Ms(f64::INFINITY))));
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
        assert_eq!(parse(&crate::text::read(file(&saved).path()).unwrap()).unwrap(), expected);
    }
}

#[test]
fn the_original_benchmarks_rows_are_read_and_flagged() {
    let rows = parse(&format!("{HEADER}\ndirect_blocking,100,\"1,234.5\",0.5\n")).unwrap();
    assert_eq!((&*rows[0].approach, rows[0].read_throughput_per_sec), ("direct", Some(1234.5)));
    let runs = rows.into_iter().map(|figures| crate::record::Run { figures, ..Default::default() });
    let text = terminal::render(&document(&Record { runs: runs.collect(), ..Record::default() }));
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
fn text_from_outside_stays_text() {
    let hostile = "=cmd|</script><img src=x>[a](b)\u{1b}[2J";
    let mut record = record();
    (record.scenario, record.description) = (hostile.into(), hostile.into());
    record.runs[0].figures =
        Row { approach: hostile.into(), error: hostile.into(), ..record.runs[0].figures.clone() };
    let document = document(&record);

    let page = html::render(&document);
    assert!(!page.contains("<img src=x>") && page.contains("&lt;img src=x&gt;"));
    assert_eq!(page.matches("</script>").count(), 1);
    let summary = markdown::render(&document);
    assert!(
        summary.contains(r"=cmd\|\</script\>\<img src=x\>\[a\](b)") && !summary.contains("cmd|")
    );
    assert!(
        [summary, terminal::render(&document), ascii::render(&document)]
            .iter()
            .all(|text| !text.contains('\u{1b}'))
    );
    let table = String::from_utf8(csv::render(&record).unwrap()).unwrap();
    assert_eq!((table.matches("'=cmd").count(), table.matches("=cmd").count()), (2, 2));
    assert!(parse(&table).unwrap()[0].approach.starts_with("=cmd"));
}

#[test]
fn a_miss_shows_as_one_in_every_format_and_the_terminal_is_not_overrun() {
    let document = document(&record());
    let text = terminal::render(&document);
    let fits = |line: &str| line.chars().count() <= 100 || line.starts_with("Command");
    assert!(text.contains("missed") && text.lines().all(fits), "{text}");
    assert!(
        text.contains("completion\n") && text.contains("  highest"),
        "a cell was broken: {text}"
    );
    assert!(markdown::render(&document).contains("| missed |"));
    assert!(ascii::render(&document).contains("xxx> missed"));
    assert!(html::render(&document).contains(">missed</text>"));
}

#[test]
fn compare_shows_changes_beyond_the_noise_and_warns_of_other_differences() {
    let (old, mut new) = (record(), record());
    let text = |new: &Record| terminal::render(&comparison_document(&old, new).unwrap());
    assert!(text(&new).starts_with("No change") && !text(&new).contains("differ"));

    for run in new.runs.iter_mut().filter(|run| run.figures.approach == "split") {
        run.figures.p99_read_latency_ms = Some(Ms(900.0));
    }
    new.machine.as_mut().unwrap().cores = 64;
    new.runs[0].server.as_mut().unwrap().pool_size = 9;
    let changed = text(&new);
    for part in ["0 figure(s) better, 2 worse", "machines differ", "pool_size differ"] {
        assert!(changed.contains(part), "{part} is not in {changed}");
    }
}

#[test]
fn an_earlier_result_is_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..3 {
        Output::create(folder.path(), record()).unwrap().save().unwrap();
    }
    drop(Output::create(folder.path(), record()).unwrap());
    assert_eq!(folder.path().read_dir().unwrap().count(), 3 * 6);
}
