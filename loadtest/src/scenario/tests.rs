use std::time::Duration;

use super::*;

const CPUS: [usize; 4] = [0, 1, 2, 3];

fn plan(text: &str) -> Result<Plan> {
    Plan::new(Scenario::parse("test", text)?, &CPUS, true)
}

fn refusal(text: &str) -> String {
    format!("{:#}", plan(text).err().expect(text))
}

#[test]
fn every_built_in_scenario_plans_in_both_forms() {
    let counts = |quick| {
        let count = |scenario: Result<Scenario>| {
            let scenario = scenario.unwrap().with_flags(Settings::default(), quick);
            Plan::new(scenario, &CPUS, true).unwrap().runs().count()
        };
        Scenario::built_in().map(count).collect::<Vec<_>>()
    };
    assert_eq!(counts(false), [5, 48, 48, 10, 5, 5, 15]);
    assert_eq!(counts(true), [5, 16, 16, 10, 5, 5, 10]);
}

#[test]
fn the_default_scenario_spells_out_the_defaults() {
    let cases = |plan: Plan| format!("{:?}", plan.comparisons);
    let spelled = Plan::new(Scenario::find("default").unwrap(), &CPUS, true).unwrap();
    assert_eq!(cases(spelled), cases(plan("").unwrap()));
}

#[test]
fn named_tokens_replace_the_default_number() {
    let flags =
        Scenario::parse("", "server_flags = ['--multi-tokens', 'aaaaa-aa']").unwrap().settings;
    let plan = Plan::new(Scenario::find("default").unwrap().with_flags(flags, false), &CPUS, true);
    assert_eq!(plan.unwrap().comparisons[0][0].server.as_ref().unwrap().config.tokens().len(), 1);
}

#[test]
fn repeats_are_interleaved() {
    let plan = plan("strategies = ['R2D2', 'split', 'r2d2']\nrepeats = 2").unwrap();
    let name = |(case, repeat): (&Case, u32)| {
        format!("{}{repeat}", &case.server.as_ref().unwrap().flags[0][11..])
    };
    assert_eq!(plan.runs().map(name).collect::<Vec<_>>(), ["r2d21", "split1", "r2d22", "split2"]);
}

#[test]
fn a_load_given_by_flag_replaces_the_scenarios() {
    let flags = Scenario::parse("flags", "rate = 50\nwrite_delays = 10000").unwrap().settings;
    let scenario = Scenario::find("starvation").unwrap().with_flags(flags, true);
    let plan = Plan::new(scenario, &CPUS, true).unwrap();
    assert!(plan.cases().all(|case| case.load == Load::RatePerSec(50)));
    let (timing, delay) = (plan.comparisons[0][0].timing, Duration::from_secs(10));
    assert!(
        timing.duration == delay
            && timing.warmup(delay) > delay
            && timing.timeout(delay) == 5 * delay
    );
}

#[test]
fn mistakes_are_refused_with_their_line_and_the_choices() {
    for (text, expected) in [
        ("rate = 5\nstratgies = 'all'", &["line 2", "`strategies`"][..]),
        ("\n\nstrategies = ['split', 'fast']", &["line 3", "tokio_rusqlite"]),
        ("num_databases = 0", &["line 1", "from 1 to 2000"]),
        ("duration = [1, 2]", &["line 1", "one number or string"]),
        ("workers = []", &["line 1", "at least one"]),
        ("[quick]\nmix = 'balanse=1'", &["line 2", "balance, block"]),
        ("readers = 3\nmix = 'balance,block'", &["one endpoint"]),
        ("connections = 2", &["too few"]),
        ("rate = 1000000\nduration = 60", &["10 million"]),
        ("server_flags = ['--dbs=3']", &["--num-databases"]),
        ("server_flags = ['--pool-sise', '3']", &["--pool-sise"]),
        ("strategies = 'split'\npragmas = 'canister'", &["exclusive locking"]),
        ("server_cpus = '3-4'", &["no core 4"]),
        ("flood = 1\nnum_databases = 1", &["second token"]),
    ] {
        let message = refusal(text);
        assert!(expected.iter().all(|part| message.contains(part)), "{text}: {message}");
    }
}

#[test]
fn an_impossible_pairing_is_left_out_and_named() {
    let plan = plan("strategies = ['direct', 'split']\npragmas = ['wal', 'canister']").unwrap();
    assert_eq!((plan.runs().count(), plan.skipped.len()), (3, 1));
}

#[test]
fn cores_are_apart_from_four_up() {
    let place = |text, cpus: &[usize]| {
        let placements = Placement::sweep(&Scenario::parse("", text).unwrap().settings, cpus, true);
        let pairs = placements.unwrap().into_iter().map(|placed| (placed.server, placed.load));
        format!("{:?}", pairs.collect::<Vec<_>>())
    };
    assert_eq!(place("", &CPUS), "[([0, 1, 2], [3])]");
    assert_eq!(place("", &[4, 6]), "[([4, 6], [4, 6])]");
    assert_eq!(place("server_cores = 'all'", &[4, 6]), "[([4], [6]), ([4, 6], [4, 6])]");
    assert_eq!(place("load_cpus = '0,1'", &CPUS), "[([2, 3], [0, 1])]");
    assert_eq!(place("server_cpus = 2", &CPUS), "[([2], [0, 1, 3])]");
}
