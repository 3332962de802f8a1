//! Writes numbers and lists as people read them.

pub const NOT_MEASURED: &str = "-";
pub const MISSED: &str = "missed";

/// Writes three significant digits, and all digits before the point.
pub fn number(value: f64) -> String {
    match value {
        f64::INFINITY => MISSED.to_owned(),
        0.0 => "0".to_owned(),
        ..0.9995 => format!("{value:.3}"),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => count(value),
    }
}

/// A value over a limit, with enough digits to show that it is.
pub fn above(value: f64, limit: f64) -> String {
    let short = number(value);
    if short == number(limit) { setting(value) } else { short }
}

/// A number that the user chose, without padding or the noise of binary fractions.
pub fn setting(value: f64) -> String {
    ((value * 1e6).round() / 1e6).to_string()
}

pub fn count(value: f64) -> String {
    let mut digits = format!("{value:.0}");
    for position in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(position, ',');
    }
    digits
}

/// Rounds down, so that 100% means all.
pub fn percent(percent: f64) -> String {
    format!("{}%", (percent * 10.0 + 1e-9).floor() / 10.0)
}

pub fn ratio(ratio: f64) -> String {
    if ratio.is_finite() { format!("{}x", number(ratio)) } else { number(ratio) }
}

/// Moves the range of a figure from its second line into brackets.
pub fn flatten(cell: &str) -> String {
    cell.split_once('\n').map_or(cell.to_owned(), |(value, range)| format!("{value} ({range})"))
}

/// Names the first few items and counts the others, as in "a; b and 7 more".
pub fn first_few(items: &[impl AsRef<str>], most: usize, separator: &str) -> String {
    let named = items.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(separator);
    if items.len() > most { format!("{named} and {} more", items.len() - most) } else { named }
}

/// Joins items as in "a, b and c", with `last` as the final word between them.
pub fn list(items: &[impl AsRef<str>], last: &str) -> String {
    let items: Vec<_> = items.iter().map(AsRef::as_ref).collect();
    match &items[..] {
        [rest @ .., end] if !rest.is_empty() => format!("{} {last} {end}", rest.join(", ")),
        _ => items.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_meaning() {
        let numbers = [0.0, 0.0412, 0.99999, 12.34, 999.6, 1234567.0, f64::INFINITY].map(number);
        assert_eq!(numbers, ["0", "0.041", "1.00", "12.3", "1,000", "1,234,567", "missed"]);
        assert_eq!([99.99, 100.0, 0.29 * 100.0].map(percent), ["99.9%", "100%", "29%"]);
    }
}
