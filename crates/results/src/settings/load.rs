//! The table of load settings. A new setting is one more entry.
//!
//! The name of an entry is its scenario key and its CSV column, and with dashes its flag. The doc
//! comment is its help. Pods are given the setting, and `merge` refuses shards that differ in it.

use clap::Args;
use serde::{Deserialize, Serialize};

use super::MAX_CONNECTIONS;
use super::column::{Column, TextColumn};
use super::values::{WorkingSet, parse_count, parse_skew};

/// One entry of the table, for the code that treats all settings alike.
pub struct LoadSetting {
    pub key: &'static str,
    /// Reads the value of a run. `None` means that the setting did not apply.
    pub value: fn(&LoadColumns) -> Option<String>,
    /// Describes the value in a report. `None` means that it is the default, or did not apply.
    pub label: fn(&LoadColumns) -> Option<String>,
}

impl LoadSetting {
    pub fn flag(&self) -> String {
        format!("--{}", self.key.replace('_', "-"))
    }
}

macro_rules! load_settings {
    ($(
        $(#[$($attribute:tt)+])+
        $key:ident: $value:ty { default: $default:literal, column: $column:ty, label: $label:literal }
    )+) => {
        // The values that the user gave. Clap would show a doc comment as the command's help.
        #[derive(Clone, Debug, Args)]
        pub struct LoadSettings {
            $(
                $(#[$($attribute)+])+
                #[arg(long, default_value = $default, help_heading = "Load")]
                pub $key: $value,
            )+
        }

        /// The values as a result stores them. A column is empty if its setting did not apply.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct LoadColumns {
            $(pub $key: $column,)+
        }

        impl From<LoadSettings> for LoadColumns {
            fn from(settings: LoadSettings) -> Self {
                Self { $($key: settings.$key.into(),)+ }
            }
        }

        pub const LOAD_SETTINGS: &[LoadSetting] = &[$(LoadSetting {
            key: stringify!($key),
            value: |columns| columns.$key.text(),
            label: |columns| {
                let text = columns.$key.text().filter(|text| text != $default)?;
                Some(format!($label, text))
            },
        }),+];
    };
}

// A number's column is an `Option`, and any other value's is a `TextColumn`. Write the default as
// the value prints: "0", not "0.0".
load_settings! {
    /// Zipf exponent of the requests over tokens, the longest chain first, or over rows; 0 is even
    #[arg(value_name = "S", value_parser = parse_skew, allow_negative_numbers = true)]
    skew: f64 {
        default: "0",
        column: Option<f64>,
        label: "skew {}"
    }
    /// Open loop: the same rate, arriving this many at a time
    #[arg(value_name = "N", value_parser = parse_count::<1, MAX_CONNECTIONS>)]
    burst: u32 {
        default: "1",
        column: Option<u32>,
        label: "bursts of {}"
    }
    /// How many blocks, and their accounts, the requests touch, or all
    #[arg(value_name = "N|all")]
    working_set: WorkingSet {
        default: "5000",
        column: TextColumn<WorkingSet>,
        label: "working set of {} blocks"
    }
}
