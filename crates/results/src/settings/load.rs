//! The table of load settings. An entry declares a setting, and `docs/architecture.md` says how
//! to pass it to the generators.
//!
//! | Part of an entry | Gives |
//! |---|---|
//! | The doc comment | the help of the flag |
//! | The name | the scenario key, the field of [`LoadSettings`], and with dashes the flag |
//! | `swept` | whether the flag takes a list, and makes a case of each value |
//! | `default` | the default, written as the value prints: "0", not "0.0" |
//! | `column` | the field of the JSON and the CSV: an `Option` for a number, or else a `TextColumn` |
//! | `label` | the words for a value in a report, which leaves the default out |
//!
//! Pods are given every setting, and `merge` refuses shards that differ in one.

use anyhow::Result;
use clap::{ArgAction, Args};
use serde::{Deserialize, Serialize};

use super::column::{Column, TextColumn};
use super::values::{WorkingSet, parse_count, parse_flood, parse_skew};
use super::{MAX_CONNECTIONS, cross};

/// One entry of the table, for the code that treats all settings alike.
pub struct LoadSetting {
    pub key: &'static str,
    /// Reads the value of a run. `None` means that the setting did not apply.
    pub value: fn(&LoadColumns) -> Option<String>,
    default: &'static str,
    label: fn(&str) -> String,
}

impl LoadSetting {
    pub fn flag(&self) -> String {
        format!("--{}", self.key.replace('_', "-"))
    }

    /// Returns `None` if the run had the default, or the setting did not apply.
    pub fn label(&self, columns: &LoadColumns) -> Option<String> {
        (self.value)(columns).filter(|text| text != self.default).map(|text| (self.label)(&text))
    }
}

/// Returns a copy of each case for each value, without duplicates.
fn vary<T: Clone>(
    cases: Vec<LoadSettings>,
    values: &[T],
    set: fn(&mut LoadSettings, T),
) -> Result<Vec<LoadSettings>> {
    let mut varied = Vec::new();
    for (mut case, value) in cross(cases, values.to_vec())? {
        set(&mut case, value);
        if !varied.contains(&case) {
            varied.push(case);
        }
    }
    Ok(varied)
}

macro_rules! load_settings {
    ($(
        $(#[$($attribute:tt)+])+
        $key:ident: $value:ty {
            swept: $swept:literal,
            default: $default:literal,
            column: $column:ident as $stored:ty,
            label: $label:expr,
        }
    )+) => {
        // The values that the user gave. Clap would show a doc comment as the command's help.
        #[derive(Args)]
        pub struct LoadFlags {
            $(
                $(#[$($attribute)+])+
                #[arg(long, default_value = $default, help_heading = "Load")]
                #[arg(action = if $swept { ArgAction::Append } else { ArgAction::Set })]
                #[arg(value_delimiter = $swept.then_some(','))]
                pub $key: Vec<$value>,
            )+
        }

        /// The values of one case.
        #[derive(Clone, Debug, PartialEq)]
        pub struct LoadSettings {
            $(pub $key: $value,)+
        }

        /// The values as a result stores them. A column is empty if its setting did not apply.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct LoadColumns {
            $(pub $column: $stored,)+
        }

        impl LoadFlags {
            /// Lists every combination of the values. The last setting varies fastest.
            pub fn combinations(&self) -> Result<Vec<LoadSettings>> {
                // Every flag has a default, so no list is empty.
                let mut cases = vec![LoadSettings { $($key: self.$key[0].to_owned(),)+ }];
                $(cases = vary(cases, &self.$key, |case, value| case.$key = value)?;)+
                Ok(cases)
            }
        }

        impl From<LoadSettings> for LoadColumns {
            fn from(settings: LoadSettings) -> Self {
                Self { $($column: settings.$key.into(),)+ }
            }
        }

        pub const LOAD_SETTINGS: &[LoadSetting] = &[$(LoadSetting {
            key: stringify!($key),
            value: |columns| columns.$column.text(),
            default: $default,
            label: $label,
        }),+];
    };
}

load_settings! {
    /// Connections that flood the first token with scans; the mix then goes to the others
    #[arg(value_name = "N,N", value_parser = parse_flood)]
    flood: Option<u32> {
        swept: true,
        default: "none",
        column: flood_connections as Option<u32>,
        label: |count| match count {
            "1" => "1 flooding connection".to_owned(),
            _ => format!("{count} flooding connections"),
        },
    }
    /// Zipf exponent of the requests over tokens, the longest chain first, or over rows; 0 is even
    #[arg(value_name = "S", value_parser = parse_skew, allow_negative_numbers = true)]
    skew: f64 {
        swept: false,
        default: "0",
        column: skew as Option<f64>,
        label: |skew| format!("skew {skew}"),
    }
    /// Open loop: the same rate, arriving this many at a time
    #[arg(value_name = "N", value_parser = parse_count::<1, MAX_CONNECTIONS>)]
    burst: u32 {
        swept: false,
        default: "1",
        column: burst as Option<u32>,
        label: |size| format!("bursts of {size}"),
    }
    /// How many blocks, and their accounts, the requests touch, or all
    #[arg(value_name = "N|all")]
    working_set: WorkingSet {
        swept: false,
        default: "5000",
        column: working_set as TextColumn<WorkingSet>,
        label: |blocks| format!("working set of {blocks} blocks"),
    }
}
