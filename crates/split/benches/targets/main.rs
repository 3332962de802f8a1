//! The speed targets of the library alone, as ratios within one run. `make bench-split` runs it.
//!
//! `cargo bench -p sqlite-split -- bulk` runs one case. `many` needs 1 GB in the temporary folder.

mod bulk;
mod many;

const REPEATS: usize = 3;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let cases: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let is_wanted = |case: &str| cases.is_empty() || cases.iter().any(|it| it == case);
    anyhow::ensure!(is_wanted("bulk") || is_wanted("many"), "the cases are bulk and many");
    if is_wanted("bulk") {
        bulk::run().await?;
    }
    if is_wanted("many") {
        many::run().await?;
    }
    Ok(())
}

/// Prints a target with the figure of each repeat. It is met only if all of them are within it.
fn judge(target: &str, figures: impl IntoIterator<Item = f64>, at_most: f64) {
    let mut figures: Vec<_> = figures.into_iter().collect();
    figures.sort_by(f64::total_cmp);
    let verdict = match (figures[0] <= at_most, figures[figures.len() - 1] <= at_most) {
        (_, true) => "met",
        (false, _) => "MISSED",
        _ => "undecided",
    };
    println!("{target}: at most {at_most}, measured {figures:.3?}: {verdict}");
}
