//! Numbers as spreadsheets write them, in any locale.

/// The decimal mark of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Point,
    Comma,
    Unknown,
}

impl Mark {
    /// Judges by the cells that can be read in one way only, such as `0,5` or `1,234.5`.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>, delimiter: u8) -> Self {
        let mut points = 0;
        let mut commas = 0;
        for cell in cells {
            match (read(cell, '.', ','), read(cell, ',', '.')) {
                (Some(_), None) => points += 1,
                (None, Some(_)) => commas += 1,
                _ => {}
            }
        }
        match (points, commas) {
            (1.., 0) => Self::Point,
            (0, 1..) => Self::Comma,
            (0, 0) if delimiter == b',' => Self::Point,
            _ => Self::Unknown,
        }
    }

    /// Reads a number of 0 or more, or infinity. The error says what was expected.
    pub fn read(self, cell: &str) -> Result<f64, &'static str> {
        let number = match (self, read(cell, '.', ','), read(cell, ',', '.')) {
            (Self::Point, number, _) | (Self::Comma, _, number) => number,
            (Self::Unknown, Some(a), Some(b)) if a != b => {
                return Err(
                    "can be read in two ways: save the file without thousands separators, with \
                     one decimal mark",
                );
            }
            (Self::Unknown, a, b) => a.or(b),
        };
        number.ok_or("is not a number of 0 or more")
    }
}

fn read(cell: &str, decimal: char, thousands: char) -> Option<f64> {
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, ""));
    let groups: Vec<_> = whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    if let [first, rest @ ..] = &groups[..]
        && !rest.is_empty()
        && (!(1..=3).contains(&first.len())
            || first.starts_with('0')
            || rest.iter().any(|group| group.len() != 3))
    {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{}{point}{fraction}", groups.concat()).parse().ok().filter(|number| *number >= 0.0)
}
