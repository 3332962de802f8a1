use std::time::Duration;

use anyhow::Result;

use super::given::Given;
use super::scenario::Scenario;
use crate::plan::{Case, Load, Placement, Plan, Subject, Topology};

/// Cores of one thread each.
fn cores(cpus: &[usize]) -> Topology {
    Topology { cores: cpus.iter().map(|&cpu| vec![cpu]).collect(), usable: cpus.len() }
}

fn plan_of(Scenario { name, description, given, .. }: Scenario) -> Result<Plan> {
    Plan::new(name, description, Subject::Mock, &given.settings()?, &cores(&[0, 1, 2, 3]))
}

fn plan(text: &str) -> Result<Plan> {
    plan_of(Scenario::parse("test", text)?)
}

fn overridden(name: &str, text: &str, quick: bool) -> Plan {
    let flags = Scenario::parse("", text).unwrap().given;
    plan_of(Scenario::find(name).unwrap().with_flags(flags, quick).unwrap()).unwrap()
}

fn cases(text: &str) -> String {
    format!("{:?}", plan(text).unwrap().comparisons)
}

fn refusal(text: &str) -> String {
    format!("{:#}", plan(text).err().expect(text))
}

#[test]
fn every_built_in_scenario_plans_in_both_forms() {
    let counts = |quick| {
        let count = |scenario: Result<Scenario>| {
            let scenario = scenario.unwrap().with_flags(Given::default(), quick).unwrap();
            plan_of(scenario).unwrap().runs().count()
        };
        Scenario::built_in().map(count).collect::<Vec<_>>()
    };
    assert_eq!(counts(false), [5, 48, 48, 10, 5, 5, 15, 5]);
    assert_eq!(counts(true), [5, 16, 16, 10, 5, 5, 10, 5]);
}

/// The file is the first release's default scenario, which spelled the defaults out.
#[test]
fn a_format_1_scenario_means_what_it_did() {
    assert_eq!(cases(include_str!("../../tests/loadtest/data/format-1.toml")), cases(""));
    let aliases = "strategy = 'r2d2'\ndbs = 7\nwrite_delay = 0.5\nworker_threads = 2\n\
                   readers_per_db = 1_0\nrecovery = true\nserver_flags = '--offline'";
    let case = &plan(aliases).unwrap().comparisons[0][0];
    let options = &case.server.as_ref().unwrap().options;
    assert_eq!((options.dbs, options.workers, options.offline), (7, 2, true));
    assert_eq!((options.write_delay.as_micros(), case.load), (500, Load::ReadersPerDb(10)));
    let recovery_after = |text| plan(text).unwrap().comparisons[0][0].recovery_after;
    assert_eq!(case.recovery_after, Some(Duration::from_secs(1)));
    assert_eq!(recovery_after("recovery = false"), None);
    assert_eq!(recovery_after("recovery_after = 3"), Some(Duration::from_secs(3)));
}

#[test]
fn what_is_unambiguous_is_accepted() {
    for (typed, clean) in [
        ("strategies = 'r2d2, split'", "strategies = ['r2d2', 'split']"),
        ("server_flags = ['--pool-size 8']", "server_flags = ['--pool-size', '8']"),
        ("server_flags = '--seed=2 --offline'", "server_flags = ['--seed=2', '--offline']"),
        ("mix = { balance = 80, block = 20 }", "mix = 'balance=80,block=20'"),
        ("Write-Delays = '5,20'", "write_delays = [5, 20]"),
        ("disk = 'ssd,cloud'", "disk = ['ssd', 'cloud']"),
        ("disk = { iops = 100, fsync = '2ms' }", "disk = 'fsync=2ms,iops=100'"),
    ] {
        assert_eq!(cases(typed), cases(clean), "{typed}");
    }
}

#[test]
fn named_tokens_replace_the_default_number() {
    let plan = overridden("default", "server_flags = ['--multi-tokens', 'aaaaa-aa']", false);
    assert_eq!(plan.comparisons[0][0].server.as_ref().unwrap().options.tokens().len(), 1);
}

#[test]
fn a_description_is_dropped_when_flags_change_what_it_describes() {
    assert_ne!(overridden("default", "repeats = 3\nstrategies = 'all'", false).description, "");
    assert_eq!(overridden("default", "write_delays = 20", false).description, "");
}

#[test]
fn pool_sizes_are_swept() {
    let plan = plan("strategies = 'r2d2'\npool_sizes = [2, 8]").unwrap();
    let sizes = plan.cases().map(|case| case.server.as_ref().unwrap().options.pool_size);
    assert_eq!(sizes.collect::<Vec<_>>(), [2, 8]);
}

#[test]
fn a_swept_load_setting_makes_a_case_of_each_value_and_another_takes_no_list() {
    let floods = |text| {
        let plan = plan(&format!("strategies = 'r2d2'\nrate = [10, 20]\n{text}")).unwrap();
        plan.cases().map(|case| case.settings.flood).collect::<Vec<_>>()
    };
    assert_eq!(floods(""), [None; 2]);
    assert_eq!(floods("flood = [8, 'none', 0, 8]"), [Some(8), None, Some(0)].repeat(2));
    assert_eq!(floods("flood = '0,8'"), [Some(0), Some(8)].repeat(2));
    assert!(refusal("burst = [50, 60]").contains("not a list"));
    assert!(refusal("burst = '50,60'").contains("expected a whole number"));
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
    let plan = overridden("starvation", "rate = 50\nwrite_delays = 10000", true);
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
        ("num_databases = 0", &["line 1", "from 1 to "]),
        ("duration = [1, 2]", &["line 1", "one number or string"]),
        ("workers = []", &["line 1", "at least one"]),
        ("[quick]\nmix = 'balanse=1'", &["line 2", "balance, block"]),
        ("readers = 3\nmix = 'balance,block'", &["one endpoint"]),
        ("connections = 2", &["too few"]),
        ("rate = 1000000\nduration = 60", &["10 million"]),
        ("rate = 100000\nduration = 1\nwarmup = 100", &["10 million", "warm-up"]),
        ("rate = 5\nduration =\u{a0}3", &["line 2", "no-break space (U+00A0)"]),
        ("mix = “balance”", &["line 1", "curly quote"]),
        ("rate = '1,500'", &["line 1", "[1,500] or 1500"]),
        ("dbs = 1\nnum_databases = 2", &["given twice"]),
        ("[quick.quick]", &["line 1", "one [quick]"]),
        ("skew = -1", &["--skew", "0 (even) to 10"]),
        ("skew = 1\nreaders = 1", &["--skew cannot apply"]),
        ("disk = 'iops=0'", &["--disk", "iops"]),
        ("burst = 2", &["--burst 2", "10 ms"]),
        ("burst = 2000", &["--burst 2000", "transaction requests"]),
        ("burst = 50\nconnections = 9", &["--burst needs --rate"]),
        ("slo_lag = 'never'", &["--slo-lag", "or off"]),
        ("dbs = 1\nserver_flags = '--token-sizes 5,5'", &["--token-sizes"]),
        ("pool_sizes = 2\nserver_flags = '--pool-size 3'", &["--pool-sizes"]),
        ("server_flags = ['--dbs=3']", &["its own --dbs"]),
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

fn place(text: &str, topology: &Topology) -> String {
    let settings = Scenario::parse("", text).unwrap().given.settings().unwrap();
    let placements = Placement::sweep(&settings, topology, true).unwrap();
    let pairs = placements.into_iter().map(|placed| (placed.server, placed.load));
    format!("{:?}", pairs.collect::<Vec<_>>())
}

#[test]
fn cores_are_apart_from_four_up() {
    let (four, two) = (cores(&[0, 1, 2, 3]), cores(&[4, 6]));
    assert_eq!(place("", &four), "[([0, 1, 2], [3])]");
    assert_eq!(place("", &two), "[([4, 6], [4, 6])]");
    assert_eq!(place("server_cores = 'all'", &two), "[([4], [6]), ([4, 6], [4, 6])]");
    assert_eq!(place("load_cpus = '0,1'", &four), "[([2, 3], [0, 1])]");
    assert_eq!(place("server_cpus = 2", &four), "[([2], [0, 1, 3])]");
}

#[test]
fn sibling_threads_stay_together_and_a_quota_limits_the_cores() {
    let threaded = Topology { cores: vec![vec![0, 2], vec![1, 3]], usable: 4 };
    assert_eq!(place("", &threaded), "[([0, 2], [1, 3])]");
    assert_eq!(place("server_cores = 1", &threaded), "[([0], [1, 3])]");
    assert!(Placement { server: vec![0], load: vec![2] }.is_on_sibling_threads(&threaded));
    assert!(!Placement { server: vec![0], load: vec![1] }.is_on_sibling_threads(&threaded));
    let limited = Topology { usable: 2, ..cores(&[0, 1, 2, 3, 4, 5, 6, 7]) };
    assert_eq!(place("", &limited), "[([0, 1], [0, 1])]");
}

#[test]
fn a_remedy_knows_every_spelling_of_the_flags_that_it_changes() {
    let parser = <crate::plan::RunSettings as clap::CommandFactory>::command();
    for (long, others) in crate::analysis::tail::remedy::CHANGED_FLAGS {
        let flag = parser.get_arguments().find(|flag| flag.get_long() == Some(long)).unwrap();
        let aliases = flag.get_all_aliases().unwrap_or_default();
        let mut spellings: Vec<_> = aliases.iter().map(|alias| format!("--{alias}")).collect();
        spellings.extend(flag.get_short().map(|short| format!("-{short}")));
        assert_eq!(spellings, others, "{long}");
    }
}
