//! One invocation of `rosetta-loadtest`, whose record is saved as `NAME.json`.

/// Stands in the arguments for the rate that a probe finds.
pub const PROBED_RATE: &str = "{rate}";

#[derive(Clone, Copy)]
pub struct Measurement {
    pub name: &'static str,
    /// The arguments are separated by spaces, and have no quotes.
    pub args: &'static str,
    pub probe: Option<Probe>,
    /// A command that is given the program and its arguments, and runs it.
    pub under: &'static [&'static str],
    /// Whether a table reads the histograms or series, which the published copies otherwise lack.
    pub needs_bulk: bool,
}

/// Finds a rate: a multiple of the best throughput of another invocation.
#[derive(Clone, Copy)]
pub struct Probe {
    pub times: f64,
    pub args: &'static str,
}

pub const fn measurement(name: &'static str, args: &'static str) -> Measurement {
    Measurement { name, args, probe: None, under: &[], needs_bulk: false }
}

pub fn words(args: &str) -> Vec<String> {
    args.split_whitespace().map(String::from).collect()
}

impl Measurement {
    /// The arguments, with no more than `max_repeats` repeats.
    pub fn words(&self, max_repeats: Option<u32>) -> Vec<String> {
        let mut words = words(self.args);
        if let Some(flag) = words.iter().position(|word| word == "--repeats")
            && let Some(max_repeats) = max_repeats
            && words[flag + 1].parse().is_ok_and(|repeats: u32| repeats > max_repeats)
        {
            words[flag + 1] = max_repeats.to_string();
        }
        words
    }

    /// Whether a saved command measured this, with any number of repeats.
    pub fn was_made_by(&self, command: &str) -> bool {
        let repeats = command.split_whitespace().skip_while(|word| *word != "--repeats").nth(1);
        is_command_of(command, &self.words(repeats.and_then(|count| count.parse().ok())))
    }
}

/// Whether a saved command has these arguments, with any rate in place of a probed one.
pub fn is_command_of(command: &str, args: &[String]) -> bool {
    let saved: Vec<_> = command.split_whitespace().skip(1).collect();
    saved.len() == args.len()
        && args.iter().zip(saved).all(|(own, saved)| own == saved || own == PROBED_RATE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_counts_only_for_the_arguments_that_made_it() {
        let probed = measurement("a", "run --rate {rate} --repeats 3 -d 5");
        let counts = |args| probed.was_made_by(&format!("rosetta-loadtest run {args}"));
        let saved = ["--rate 9 --repeats 1 -d 5", "-d 4", "--rate 9 --repeats 3 -d 6", "--rate 9"];
        assert_eq!(saved.map(counts), [true, false, false, false]);
        assert_eq!([2, 9].map(|most| probed.words(Some(most)).remove(4)), ["2", "3"]);
    }
}
