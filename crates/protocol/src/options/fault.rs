//! `--fault`: failures on request, for testing a client.

use std::str::FromStr;
use std::time::Duration;

use super::Options;
use crate::duration::parse_millis;
use crate::ledger::Token;

const DEFAULT_ERROR_SHARE: f64 = 0.1;
const DEFAULT_LATENCY: Duration = Duration::from_secs(1);

/// One value of `--fault`, written as `KIND[:TOKEN][=VALUE]`.
#[derive(Clone, Debug)]
pub struct Fault {
    kind: Kind,
    /// A canister id, a symbol or a number from 0. Without it, the fault applies to every token.
    token: Option<String>,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Stall(Duration),
    Error(f64),
    Latency(Duration),
}

/// All faults of one token. The default is none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// Sync hangs for this long after the start.
    pub stall: Duration,
    pub error_share: f64,
    pub latency: Duration,
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (head, value) = split(text, '=');
        let (name, token) = split(head, ':');
        let kind = match name.trim().to_ascii_lowercase().as_str() {
            "stall" => Kind::Stall(value.map_or(Ok(Duration::MAX), parse_millis)?),
            "error" => Kind::Error(value.map_or(Ok(DEFAULT_ERROR_SHARE), parse_share)?),
            "latency" => Kind::Latency(value.map_or(Ok(DEFAULT_LATENCY), parse_millis)?),
            _ => return Err(format!("unknown fault {name:?}: choose stall, error or latency")),
        };
        Ok(Self { kind, token: token.map(|token| token.trim().to_owned()) })
    }
}

fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

fn parse_share(text: &str) -> Result<f64, String> {
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.trim().parse(),
    };
    let share = share.ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| format!("expected a share from 0 to 1, or 0% to 100%, not {text:?}"))
}

impl Fault {
    fn applies_to(&self, number: usize, token: &Token) -> bool {
        self.token.as_ref().is_none_or(|name| {
            name.parse() == Ok(number)
                || name.eq_ignore_ascii_case(&token.symbol)
                || name.eq_ignore_ascii_case(&token.canister_id.to_text())
        })
    }
}

impl Options {
    /// Returns a token's faults. When two are of one kind, the later wins.
    pub fn faults_of(&self, number: usize, token: &Token) -> Faults {
        let mut faults = Faults::default();
        for fault in self.faults.iter().filter(|fault| fault.applies_to(number, token)) {
            match fault.kind {
                Kind::Stall(time) => faults.stall = time,
                Kind::Error(share) => faults.error_share = share,
                Kind::Latency(time) => faults.latency = time,
            }
        }
        faults
    }

    pub(super) fn check_faults(&self) -> Result<(), String> {
        let tokens = self.tokens();
        for fault in &self.faults {
            if !tokens.iter().enumerate().any(|(number, token)| fault.applies_to(number, token)) {
                return Err(format!(
                    "--fault names no token with {:?}: give a canister id, a symbol or a number \
                     from 0 to {}",
                    fault.token.as_deref().unwrap_or_default(),
                    tokens.len() - 1
                ));
            }
            if self.offline && matches!(fault.kind, Kind::Stall(_)) {
                return Err("--offline has no sync for --fault stall to stop: drop one".to_owned());
            }
        }
        Ok(())
    }
}
