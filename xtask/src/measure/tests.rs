//! These tests run the real `rosetta-loadtest`, which `cargo test --workspace` builds.

use tempfile::TempDir;

use super::*;
use crate::measurement::{Probe, measurement};

const QUICK: Measurement =
    measurement("quick", "sql inserts -c 1 -i 20 --strategies direct,r2d2 --repeats 2");

fn session(folder: &TempDir) -> Session {
    let this_test = std::env::current_exe().unwrap();
    Session {
        program: this_test.parent().unwrap().with_file_name("rosetta-loadtest"),
        folder: folder.path().to_owned(),
        max_repeats: None,
        reuses_other_builds: false,
    }
}

fn due(session: &Session, selected: &[&Measurement]) -> Vec<&'static str> {
    session.plan(selected).unwrap().iter().map(|measurement| measurement.name).collect()
}

#[test]
fn a_second_invocation_makes_only_what_the_first_did_not_finish() {
    let folder = TempDir::new().unwrap();
    let session = session(&folder);
    let broken = Measurement { name: "broken", under: &["false"], ..QUICK };
    let error = session.measure_all(&[&broken, &QUICK]).unwrap_err().to_string();
    assert!(error.starts_with("broken: it saved nothing"), "{error}");
    assert_eq!(due(&session, &[&broken, &QUICK]), ["broken"]);

    let shorter = Session { max_repeats: Some(1), ..session };
    assert_eq!(due(&shorter, &[&QUICK]), ["quick"]);
    shorter.measure_all(&[&QUICK]).unwrap();
    assert_eq!(results::load(folder.path(), &QUICK).unwrap().unwrap().body.len(), 2);
}

#[test]
fn a_result_of_another_build_is_reused_only_on_request() {
    let folder = TempDir::new().unwrap();
    let session = session(&folder);
    session.measure_all(&[&Measurement { under: &["env"], ..QUICK }]).unwrap();
    let mut record = results::load(folder.path(), &QUICK).unwrap().unwrap();
    record.machine.as_mut().unwrap().commit = Some("older".to_owned());
    fs::write(results::path(folder.path(), &QUICK), serde_json::to_vec(&record).unwrap()).unwrap();
    assert_eq!(due(&session, &[&QUICK]), ["quick"]);
    assert!(due(&Session { reuses_other_builds: true, ..session }, &[&QUICK]).is_empty());
}

#[test]
fn a_probe_sets_the_rate_and_the_published_record_opens() {
    let folder = TempDir::new().unwrap();
    let probe = "run --generator builtin --strategies r2d2 --dbs 1 --mix block --rate 20 -d 1 \
                 --warmup 0.5 --timeout 60 -- --initial-blocks 50 --accounts 10";
    // The smallest rate that a probe gives is 100.
    let probed = Measurement {
        probe: Some(Probe { times: 0.1, args: probe }),
        ..measurement("probed", probe.replace("20", PROBED_RATE).leak())
    };
    session(&folder).measure_all(&[&probed]).unwrap();
    let record = results::load(folder.path(), &probed).unwrap().unwrap();
    assert_eq!(record.body.runs()[0].row.conditions.rate_per_sec, Some(100));

    let docs = TempDir::new().unwrap();
    fs::create_dir(docs.path().join("results")).unwrap();
    fs::write(docs.path().join("results.md"), "").unwrap();
    crate::publish::save(&[&probed], &results::Results([("probed", record)].into()), docs.path())
        .unwrap();
    let published = results::load(&docs.path().join("results"), &probed).unwrap().unwrap();
    let run = &published.body.runs()[0];
    assert!(run.series.is_empty() && (metric::P99.of)(run).is_some());
}

#[test]
fn a_bad_argument_stops_the_plan() {
    let folder = TempDir::new().unwrap();
    let error = session(&folder).plan(&[&measurement("second", "run --dbz 3")]).err().unwrap();
    let message = format!("{error:#}");
    assert!(message.contains("second") && message.contains("--dbz"), "{message}");
}

#[test]
fn the_arguments_of_every_measurement_parse_and_plan() {
    let folder = TempDir::new().unwrap();
    for measurement in crate::experiment::measurements() {
        // Measurements run at the top of the checkout, and these tests one folder below.
        let args = measurement.args.replace("examples/", "../examples/").leak();
        assert_eq!(due(&session(&folder), &[&Measurement { args, ..*measurement }]).len(), 1);
        assert_eq!(args.contains(PROBED_RATE), measurement.probe.is_some(), "{args}");
    }
}
