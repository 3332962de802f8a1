//! kubectl, in the user's current context.

use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::text::excerpt;

const DEADLINE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(10);
const MAX_ERROR_CHARS: usize = 500;

pub struct Kubectl(PathBuf);

impl Kubectl {
    pub fn find() -> Result<Self> {
        which::which("kubectl").map(Self).context("--kubernetes needs kubectl on PATH")
    }

    pub fn json(&self, arguments: &[&str], input: Option<&Value>) -> Result<Value> {
        let text = self.run(&[arguments, &["--output=json"]].concat(), input)?;
        serde_json::from_str(&text)
            .with_context(|| format!("kubectl {} gave no JSON", arguments[0]))
    }

    /// Returns its output. Ctrl-C does not cut it short, so that we know what it has created, and
    /// can still delete that.
    pub fn run(&self, arguments: &[&str], input: Option<&Value>) -> Result<String> {
        // These files have no names, so a Secret is never left on disk.
        let [mut stdin, mut stdout, mut stderr] =
            [tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?];
        stdin.write_all(input.map(Value::to_string).unwrap_or_default().as_bytes())?;
        stdin.rewind()?;
        let mut command = Command::new(&self.0);
        command.args(arguments).process_group(0);
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let mut child = command.spawn().context("cannot start kubectl")?;
        let deadline = Instant::now() + DEADLINE;
        let verb = arguments[0];
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if Instant::now() > deadline {
                child.kill()?;
                child.wait()?;
                bail!("kubectl {verb} did not end within {} s", DEADLINE.as_secs());
            }
            std::thread::sleep(POLL);
        };
        stdout.rewind()?;
        stderr.rewind()?;
        let errors = io::read_to_string(crate::text::decoded(stderr))?;
        // The last line from kubectl is the cause. The earlier lines are retries and warnings.
        let cause = errors.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        ensure!(status.success(), "kubectl {verb}: {}", excerpt(cause, MAX_ERROR_CHARS));
        Ok(io::read_to_string(crate::text::decoded(stdout))?)
    }
}
