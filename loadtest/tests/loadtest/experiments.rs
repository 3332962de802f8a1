//! `experiment`: the published results, and measuring, resuming and publishing in a small checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::{BINARY, LIGHT, wait_for};

const QUICK: &str = "sql inserts -c 1 -i 20 --strategies direct,r2d2 --repeats 2";

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.current_dir(folder).args(arguments.split(' '));
    command
}

/// All that it printed.
#[track_caller]
fn run(folder: &Path, arguments: &str, status: i32) -> String {
    let output = command(folder, arguments).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    text
}

struct Checkout(TempDir);

impl Checkout {
    fn new() -> Self {
        let checkout = Self(TempDir::new().unwrap());
        for folder in ["loadtest/experiments", "docs", "tmp"] {
            fs::create_dir_all(checkout.path(folder)).unwrap();
        }
        fs::write(checkout.path("docs/results.md"), "# Results\n").unwrap();
        checkout
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn define(&self, name: &str, args: &str, more: &str) {
        let text = format!(
            "[[measure]]\nname = '{name}'\nargs = '{args}'\n{more}\n\
             [[table]]\nfrom = ['{name}']\nfigures = ['inserts', 'rate', 'block_p50']\n"
        );
        fs::write(self.path(&format!("loadtest/experiments/{name}.toml")), text).unwrap();
    }

    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> String {
        run(self.0.path(), &format!("experiment {arguments}"), status)
    }

    /// Ends it once `first` is saved and the endless `second` has begun.
    fn interrupt(&self, arguments: &str, first: &str) {
        self.define("second", "sql inserts -c 1 -i 100000000 --strategies direct", "");
        let mut command = command(self.0.path(), &format!("experiment {arguments}"));
        command.env("TMPDIR", self.path("tmp")).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let journal = self.path(first).with_file_name("unfinished.journal");
        let scratch_folders = || self.path("tmp").read_dir().unwrap().count();
        wait_for("the second", || (journal.exists() && scratch_folders() == 2).then_some(()));
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_eq!(scratch_folders(), 0);
        self.define("second", QUICK, "");
    }
}

#[test]
fn the_docs_match_the_published_results() {
    run(&project(), "experiment --check", 0);
}

#[test]
fn published_results_open_in_report_and_compare() {
    let (folder, scratch) = (project().join("docs/results"), TempDir::new().unwrap());
    for name in ["default", "inserts", "pragmas"] {
        fs::copy(folder.join(format!("{name}.json")), scratch.path().join("saved.json")).unwrap();
        let report = run(scratch.path(), "report saved.json", 0);
        assert!(report.contains("commit") && report.contains("Command: rosetta-load"), "{report}");
    }
    run(&folder, "compare default.json default.json --fail-on-regression", 0);
}

#[test]
fn an_interrupted_run_resumes_and_a_finished_one_starts_afresh() {
    let checkout = Checkout::new();
    checkout.define("first", QUICK, "");
    checkout.interrupt("--publish all", "docs/results/first.json");
    let first = checkout.text("docs/results/first.json");
    assert!(!checkout.path("docs/results/second.json").exists());
    assert!(
        checkout.text("docs/results.md").contains("*not measured*: `make results ONLY=second`")
    );

    let journal = checkout.text("docs/results/unfinished.journal");
    let plan = checkout.run("--publish all --dry-run --repeats 1", 0);
    assert!(plan.contains("again, since its arguments have changed"), "{plan}");
    let older = journal.replace("bytes", "bytes, older");
    fs::write(checkout.path("docs/results/unfinished.journal"), older).unwrap();
    assert!(checkout.run("--publish all --dry-run", 0).contains("since the build has changed"));
    fs::write(checkout.path("docs/results/unfinished.journal"), journal).unwrap();

    assert!(checkout.run("--publish all", 0).contains("kept from the unfinished run"));
    assert_eq!(checkout.text("docs/results/first.json"), first);
    assert!(!checkout.text("docs/results.md").contains("not measured"));
    checkout.run("--check", 0);

    assert!(!checkout.run("--publish all", 0).contains("kept"));
    assert_ne!(checkout.text("docs/results/first.json"), first);
}

#[test]
fn the_docs_leave_out_an_internal_experiment() {
    let checkout = Checkout::new();
    checkout.define("first", QUICK, "");
    checkout.define("second", QUICK, "");
    let second = "loadtest/experiments/second.toml";
    fs::write(checkout.path(second), format!("internal = true\n{}", checkout.text(second)))
        .unwrap();
    checkout.run("--publish all", 0);
    assert!(!checkout.text("docs/results.md").contains("second"));
    assert!(!checkout.path("docs/results/second.json").exists());
}

#[test]
fn a_measurement_runs_under_its_command() {
    let checkout = Checkout::new();
    checkout.define("first", QUICK, r#"under = ['sh', '-c', 'touch ran && exec "$@"', 'sh']"#);
    assert!(checkout.run("first", 0).contains("| r2d2 |") && checkout.path("ran").exists());
}

#[test]
fn results_outside_the_docs_resume_too() {
    let checkout = Checkout::new();
    checkout.define("first", QUICK, "");
    checkout.interrupt("first,second -o out", "out/first_unfinished/first.json");
    let first = checkout.text("out/first_unfinished/first.json");
    assert!(checkout.run("first,second -o out", 0).contains("| r2d2 |"));

    let folders: Vec<_> = checkout.path("out").read_dir().unwrap().flatten().collect();
    let [folder] = &folders[..] else { panic!("{folders:?}") };
    assert_eq!(fs::read_to_string(folder.path().join("first.json")).unwrap(), first);
    assert_eq!(folder.path().read_dir().unwrap().count(), 4);
    assert_eq!(checkout.text("docs/results.md"), "# Results\n");
}

#[test]
fn a_probed_http_run_is_published_and_goes_stale_with_its_arguments() {
    let checkout = Checkout::new();
    let args =
        |rate| format!("run --strategies r2d2 --dbs 1 --mix block --rate {rate} -d 1 {LIGHT}");
    // The smallest rate that a probe gives is 100.
    let probe = format!("rate = {{ times = 0.1, probe = '{}' }}", args("20"));
    checkout.define("http", &args("{rate}"), &probe);
    checkout.run("--publish http", 0);
    let page = checkout.text("docs/results.md");
    assert!(page.contains("block p50, ms |") && page.contains("| r2d2 | 100 |"), "{page}");
    assert!(page.contains(&format!("`rosetta-loadtest {}`", args("100"))), "{page}");
    run(checkout.0.path(), "report docs/results/http.json", 0);

    fs::write(checkout.path("docs/results.md"), page.replace("| 100 |", "| 900 |")).unwrap();
    assert!(checkout.run("--check", 1).contains("docs/results.md"));
    checkout.define("http", &args("50"), "");
    checkout.run("--publish tables", 0);
    let page = checkout.text("docs/results.md");
    assert!(page.contains("not measured") && !page.contains("r2d2"), "{page}");
}

#[test]
fn a_bad_name_or_argument_stops_it_before_anything_is_measured() {
    let checkout = Checkout::new();
    checkout.define("first", QUICK, "");
    checkout.define("second", "run --dbz 3", "");
    assert!(checkout.run("--publish frist", 1).contains("choose from all, tables, first, second"));
    let message = checkout.run("--publish all", 1);
    assert!(message.contains("second") && message.contains("--dbz"), "{message}");
    assert!(!checkout.path("docs/results").exists());
}
