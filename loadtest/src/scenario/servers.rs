//! The servers that a sweep starts, as flags that `rosetta-mock` has been seen to accept.

use anyhow::{Result, anyhow, bail, ensure};
use rosetta_mock::config::Options;

use super::plan::cross;
use super::values::{self, clap_cause};
use super::{Given, ServerPlan, Settings};

/// Server flags that the load test sets apart from its sweeps, each with what to do instead.
const RESERVED_FLAGS: [(&[&str], &str); 5] = [
    (&["--sql"], "use its own --sql"),
    (&["--strategy"], "use its own --strategies"),
    (&["--store-dir", "--multi-tokens-store-dir", "--rewind"], "choose the disk with TMPDIR"),
    (&["--host", "--port", "-p", "--port-file", "-P"], "drop it, or use --url"),
    (&["--admin-port", "--admin-port-file"], "drop it, or use --url"),
];

/// For each shape of server, one plan per strategy that can run it. `skipped` gets the reasons why
/// the others cannot.
pub fn sweep(
    settings: &Settings,
    given: &Given,
    skipped: &mut Vec<String>,
) -> Result<Vec<Vec<ServerPlan>>> {
    let mut all = Vec::new();
    for flags in shapes(settings, given)? {
        // `direct` pairs with every store, so what it is refused for is wrong for all.
        let tokens = server("direct", &flags)?.options.tokens().len();
        ensure!(tokens > 1 || settings.flood.is_empty(), "--flood needs a second token to measure");
        let plans = values::strategies(&settings.strategies).into_iter().filter_map(|strategy| {
            let plan = server(strategy.name(), &flags);
            plan.inspect_err(|error| skipped.push(error.to_string())).ok()
        });
        all.push(plans.collect::<Vec<_>>());
    }
    all.retain(|plans| !plans.is_empty());
    ensure!(!all.is_empty(), skipped.swap_remove(0));
    Ok(all)
}

/// The flags of each combination of the swept settings, but for the strategy.
fn shapes(settings: &Settings, given: &Given) -> Result<Vec<Vec<String>>> {
    let is_passed =
        |flag: &str| settings.server_flags.iter().any(|word| word.split('=').next() == Some(flag));
    for (flags, remedy) in RESERVED_FLAGS {
        if let Some(flag) = flags.iter().find(|flag| is_passed(flag)) {
            bail!("the load test sets the server's {flag}: {remedy}");
        }
    }
    // Named tokens take the place of the default number.
    let has_named_tokens = is_passed("--multi-tokens") && !given.has("num_databases");
    let mut shapes = vec![Vec::new()];
    for sweep in settings.server_sweeps() {
        let (flag, own_flag) = (sweep.server_flag, sweep.own_flag);
        if sweep.values.is_empty() || (flag == "--dbs" && has_named_tokens) {
            continue;
        }
        ensure!(!is_passed(flag), "the load test sets the server's {flag}: use its own {own_flag}");
        let add = |(earlier, value)| [earlier, vec![format!("{flag}={value}")]].concat();
        shapes = cross(shapes, sweep.values)?.into_iter().map(add).collect();
    }
    Ok(shapes.into_iter().map(|shape| [shape, settings.server_flags.clone()].concat()).collect())
}

fn server(strategy: &str, flags: &[String]) -> Result<ServerPlan> {
    let flags = [&[format!("--strategy={strategy}")], flags].concat();
    let options = Options::from_flags(&flags)
        .map_err(|error| anyhow!("rosetta-mock would refuse: {}", clap_cause(&error)))?;
    Ok(ServerPlan { flags, options })
}
