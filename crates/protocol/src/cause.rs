//! The causes of a slow request. An entry declares a cause, and `strategies` charges time to it.

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// What the reports say about a cause.
pub struct Wording {
    /// The phrase that completes "90% of that time is ...".
    pub activity: &'static str,
    /// What the request waited for, as a report's list of terms gives it.
    pub awaited: &'static str,
    /// The key of a chart, of up to 18 characters.
    pub legend: &'static str,
    /// The character that draws the cause's part of a bar in the terminal.
    pub letter: char,
    /// The advice that goes with a command for half the load. A report gives it unless
    /// `analysis/tail/remedy.rs` has a better remedy. `None` means that less load is no remedy.
    pub less_load_advice: Option<&'static str>,
}

macro_rules! causes {
    ($($cause:ident { $($wording:tt)+ })+) => {
        /// What a request waited for. Every format uses the name in lower case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[derive(Display, EnumString, IntoStaticStr, VariantArray)]
        #[strum(serialize_all = "lowercase")]
        pub enum Cause {
            $($cause,)+
        }

        impl Cause {
            pub fn wording(self) -> Wording {
                match self {
                    $(Self::$cause => Wording { $($wording)+ },)+
                }
            }
        }
    };
}

// Reports list the causes in this order.
causes! {
    Workers {
        activity: "waiting for a Tokio worker that SQL has blocked",
        awaited: "a Tokio worker that SQL had blocked",
        legend: "workers blocked",
        letter: 'K',
        less_load_advice: None,
    }
    Write {
        activity: "waiting for a connection or a lock while a write holds it",
        awaited: "a connection or lock that a write held",
        legend: "write in the way",
        letter: 'W',
        less_load_advice: None,
    }
    Reads {
        activity: "waiting for a connection or a thread while other reads hold it",
        awaited: "a connection or thread that other reads held",
        legend: "reads in the way",
        letter: 'R',
        less_load_advice: Some("Lower the load"),
    }
    Disk {
        activity: "waiting inside SQLite for the disk",
        awaited: "the device",
        legend: "disk",
        letter: 'D',
        less_load_advice: Some("Use a faster disk or more memory, or lower the load"),
    }
    Sql {
        activity: "running the request's own SQL",
        awaited: "their own statements",
        legend: "sql of its own",
        letter: 'S',
        less_load_advice: None,
    }
    Cpu {
        activity: "waiting for a core",
        awaited: "a core",
        legend: "cpu: no core free",
        letter: 'C',
        less_load_advice: Some("Use more cores, or a quieter machine, or lower the load"),
    }
    // The server charges to this entry whatever time it cannot explain.
    Other {
        activity: "unattributed",
        awaited: "nothing that is known",
        legend: "other",
        letter: 'O',
        less_load_advice: None,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_two_causes_have_the_same_letter() {
        let letters: HashSet<_> = Cause::VARIANTS.iter().map(|it| it.wording().letter).collect();
        assert_eq!(letters.len(), Cause::VARIANTS.len());
    }
}
