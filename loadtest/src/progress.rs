//! Progress with time left, on standard error: a live line on a terminal, plain lines elsewhere.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use rosetta_generator::SecondTally;

use crate::live::LiveLine;

pub struct Progress {
    bar: ProgressBar,
    total_runs: usize,
    started_runs: usize,
    planned: Duration,
    /// The planned time of the runs that have started.
    spent_plan: Duration,
    started: Instant,
    ends_after_secs: Arc<AtomicU64>,
    live: RefCell<LiveLine>,
}

pub fn whole_seconds(duration: Duration) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(duration.as_secs()))
}

impl Progress {
    /// Announces the plan. `planned` is a first guess, corrected as runs finish.
    pub fn new(total_runs: usize, planned: Duration) -> Self {
        eprintln!("{total_runs} run(s), about {}", whole_seconds(planned));
        let started = Instant::now();
        let ends_after_secs = Arc::new(AtomicU64::new(planned.as_secs()));
        let end = ends_after_secs.clone();
        let left = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let secs = end.load(Relaxed).saturating_sub(started.elapsed().as_secs());
            let _ = write!(out, "{}", whole_seconds(Duration::from_secs(secs.max(1))));
        };
        let style =
            ProgressStyle::with_template("{spinner} about {left} left  {wide_msg}\n{prefix}");
        let style = style.expect("the template is valid").with_key("left", left);
        let bar = ProgressBar::new_spinner().with_style(style);
        bar.enable_steady_tick(Duration::from_millis(500));
        Self {
            bar,
            total_runs,
            started_runs: 0,
            planned,
            spent_plan: Duration::ZERO,
            started,
            ends_after_secs,
            live: RefCell::default(),
        }
    }

    /// Corrects the plan of a search, whose length becomes known as it goes.
    pub fn replan(&mut self, runs_left: usize, planned_left: Duration) {
        self.total_runs = self.started_runs + runs_left;
        self.planned = self.spent_plan + planned_left;
    }

    pub fn start_run(&mut self, label: &str, planned: Duration) {
        let elapsed = self.started.elapsed();
        let pace =
            if self.spent_plan.is_zero() { 1.0 } else { elapsed.div_duration_f64(self.spent_plan) };
        let left = self.planned.saturating_sub(self.spent_plan).max(planned).mul_f64(pace);
        self.ends_after_secs.store((elapsed + left).as_secs(), Relaxed);
        self.spent_plan += planned;
        self.started_runs += 1;
        self.total_runs = self.total_runs.max(self.started_runs);
        let line = format!("[{}/{}] {label}", self.started_runs, self.total_runs);
        if self.bar.is_hidden() {
            eprintln!("{line} (about {} left)", whole_seconds(left));
        }
        self.bar.set_message(line);
        self.bar.set_prefix("");
        self.live.take();
    }

    pub fn show_second(&self, second: &SecondTally, elapsed: Duration) {
        self.bar.set_prefix(self.live.borrow_mut().next(second, elapsed));
    }

    /// Prints a line about the run that is under way.
    pub fn note(&self, line: &str) {
        self.bar.suspend(|| eprintln!("    {line}"));
    }

    pub fn finish_run(&self, outcome: &str) {
        if self.bar.is_hidden() {
            eprintln!("    {outcome}");
        } else {
            self.bar.println(format!("{}\n    {outcome}", self.bar.message()));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// The building of a data set, by the size of its files. A quick one shows nothing.
pub struct FillProgress {
    bar: Option<ProgressBar>,
    announcement: String,
    expected_bytes: u64,
    next_update: Instant,
    printed_tenths: u64,
}

impl FillProgress {
    const QUIET_START: Duration = Duration::from_secs(3);
    const PERIOD: Duration = Duration::from_millis(500);

    pub fn new(folder: &Path, expected_bytes: u64) -> Self {
        let megabytes = expected_bytes / 1_000_000;
        let folder = folder.display();
        Self {
            bar: None,
            announcement: format!("Building a data set of about {megabytes} MB in {folder}"),
            expected_bytes: expected_bytes.max(1),
            next_update: Instant::now() + Self::QUIET_START,
            printed_tenths: 0,
        }
    }

    pub fn update(&mut self, stored_bytes: impl FnOnce() -> u64) {
        if Instant::now() < self.next_update {
            return;
        }
        self.next_update = Instant::now() + Self::PERIOD;
        let bar = self.bar.get_or_insert_with(|| {
            eprintln!("{}", self.announcement);
            let style = ProgressStyle::with_template("{bar:40} {percent}%, {elapsed}");
            ProgressBar::new(100).with_style(style.expect("the template is valid"))
        });
        // The size is an estimate, and only the server knows when it is done.
        let percent = (100 * stored_bytes() / self.expected_bytes).min(99);
        bar.set_position(percent);
        if bar.is_hidden() && percent / 10 > self.printed_tenths {
            self.printed_tenths = percent / 10;
            eprintln!("    {percent}%");
        }
    }
}

impl Drop for FillProgress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
