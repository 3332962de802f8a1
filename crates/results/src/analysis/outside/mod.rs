//! Finds stalls, slow routes and drift in the latencies that the client measured. That is all the
//! evidence there is on a service that does not record itself.

mod route;
mod stalls;
mod timing;
mod trend;

use route::Route;
use stalls::Stall;
use timing::Timing;
use trend::Trend;

use super::disturbance::{MAX_GENERATOR_LATE_MS, other_programs, timeout_ms};
use super::{format, median};
use crate::record::{Run, Slices};

/// A route is slow by itself from this latency, and this many times that of the typical route.
const MIN_SLOW_ROUTE_MS: f64 = 10.0;
const SLOW_ROUTE_FACTOR: f64 = 10.0;
/// Reports call the probe by this name, whatever its path.
const PROBE: &str = "/health";
const MAX_NAMED: usize = 4;
const MAX_SLOW_ROUTES: usize = 2;

const SHARED_WAIT: &str = "The process goes on answering, so these routes wait for something that \
    they share, such as a lock or a pool of connections.";
const STANDSTILL: &str = "The generator kept time. So the whole process stands still, as with blocked \
    workers or a garbage collector, unless every route needs one lock.";
const UNCLEAR_EXTENT: &str = "The other routes do not show whether the whole process stands still. A \
    longer --duration may tell.";
const GROWTH: &str = "Something grows, such as a table or a queue. A longer --duration shows where it \
    ends.";
const WARM_UP: &str = "The service may still be warming up. Raise --warmup.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Several routes stall together, while another goes on.
    SharedStall,
    /// No route is seen to go on.
    ProcessStall,
    /// The generator was late by as much.
    MachineStall,
    SlowRoute,
    Drift,
}

pub struct Finding {
    pub pattern: Pattern,
    /// What was seen, and then what that suggests.
    pub text: String,
}

/// The slices of each route, and then those of the probe, if the run had one.
pub fn slices_by_route(run: &Run) -> impl Iterator<Item = (&str, &Slices)> {
    let name = if run.endpoint(PROBE).is_some() { "the probe" } else { PROBE };
    let probe = Some((name, &run.health)).filter(|(_, slices)| !slices.is_empty());
    run.endpoints.iter().map(|own| (own.endpoint.as_str(), &own.slices)).chain(probe)
}

/// Finds the patterns in a run. The list is empty for a calm run, and for one that has no slices.
pub fn findings(run: &Run) -> Vec<Finding> {
    let routes =
        slices_by_route(run).filter_map(|(name, slices)| Route::of(name, slices, timeout_ms(run)));
    let routes: Vec<_> = routes.collect();
    let Some(run_ms) = routes.iter().map(Route::length_ms).reduce(f64::max) else {
        return Vec::new();
    };
    let generator = Route::of("", &run.generator_late, timeout_ms(run));
    let is_crowded = other_programs(run).is_some()
        || generator.as_ref().is_some_and(|late| late.usual_ms > MAX_GENERATOR_LATE_MS);
    let trends = trend::find(&routes, generator.as_ref(), is_crowded);
    // The slow end of a drift would pass for a stall.
    let is_steady = |route: &&Route<'_>| trends.iter().all(|trend| trend.route != route.name);
    let steady: Vec<_> = routes.iter().filter(is_steady).collect();
    let (of_machine, mut shared): (Vec<_>, Vec<_>) = stalls::find(&steady)
        .into_iter()
        .partition(|stall| generator.as_ref().is_some_and(|late| stall.is_explained_by(late)));
    shared.retain(|stall| stall.routes.len() > 1 || routes.len() == 1);
    if stalls::are_coincidence(&stalls::longest(&shared), &steady) {
        shared.clear();
    }

    let mut found = Vec::from_iter(drift(&trends, routes.len()));
    let route_count = slices_by_route(run).count();
    found.extend(shared_stall(&shared, &steady, route_count, run_ms, is_crowded));
    if routes.len() > 1 {
        let explained: Vec<_> = shared.iter().chain(&of_machine).collect();
        let slow = steady.iter().filter_map(|route| slow_route(route, &routes, &explained, run_ms));
        found.extend(slow.take(MAX_SLOW_ROUTES));
    }
    found.extend(machine_stall(&of_machine, run_ms));
    found
}

fn shared_stall(
    all: &[Stall<'_>],
    routes: &[&Route<'_>],
    route_count: usize,
    run_ms: f64,
    is_crowded: bool,
) -> Option<Finding> {
    let stalls = stalls::longest(all);
    let Timing { when, length, has_period } = Timing::of(&stalls, run_ms)?;
    let [stalled, spared] = stalls::hit_and_spared(&stalls, routes);
    let is_known = stalled.len() + spared.len() == route_count;
    let [stalled_names, spared_names] = [&stalled, &spared].map(|it| names(it));
    let seen = match (stalled.len(), spared.len()) {
        (1, 0) if is_known => format!("{stalled_names} stalls for {length}"),
        (0 | 1, _) => return None,
        (_, 0) if is_known => format!("all routes stall together for {length}"),
        (_, 0) => format!("{stalled_names} stall together for {length}"),
        (more, fewer) if is_known && more > fewer => {
            format!("all routes but {spared_names} stall together for {length}")
        }
        _ => format!("{stalled_names} stall together for {length}, unlike {spared_names}"),
    };
    let (pattern, meaning) = match spared[..] {
        [_, ..] => (Pattern::SharedStall, SHARED_WAIT),
        // Other programs can keep a whole process from its core, but hardly by the clock.
        [] if is_crowded && !has_period => return None,
        [] if is_known => (Pattern::ProcessStall, STANDSTILL),
        [] => (Pattern::ProcessStall, UNCLEAR_EXTENT),
    };
    Some(Finding { pattern, text: format!("{when}, {seen}. {meaning}") })
}

fn machine_stall(all: &[Stall<'_>], run_ms: f64) -> Option<Finding> {
    let Timing { when, length, .. } = Timing::of(&stalls::longest(all), run_ms)?;
    let text = format!(
        "{when}, the generator itself is held up, and requests with it for {length}. That is a \
         stall of this machine or a lack of free cores, and no evidence of a wait in the service."
    );
    Some(Finding { pattern: Pattern::MachineStall, text })
}

/// A route that is always far slower than the others, or slow at times when they are not.
fn slow_route(
    route: &Route<'_>,
    routes: &[Route<'_>],
    explained: &[&Stall<'_>],
    run_ms: f64,
) -> Option<Finding> {
    let name = route.name;
    let others: Vec<_> = routes.iter().filter(|other| other.name != name).collect();
    let others_ms = median(others.iter().map(|other| other.typical_ms))?;
    let seen = if route.typical_ms >= MIN_SLOW_ROUTE_MS.max(SLOW_ROUTE_FACTOR * others_ms) {
        let [own, others] = [route.typical_ms, others_ms].map(about);
        format!("{name} is slow throughout: it takes {own}, and the typical other route {others}")
    } else {
        let alone = stalls::of_one_route(route, explained);
        let alone = stalls::longest(&alone);
        let Timing { when, length, .. } = Timing::of(&alone, run_ms)?;
        let [_, spared] = stalls::hit_and_spared(&alone, &others);
        spared.first()?;
        format!("{when}, {name} takes {length}, unlike {}", names(&spared))
    };
    let text = format!("{seen}. Look at that route's own work, or at a lock that only it needs.");
    Some(Finding { pattern: Pattern::SlowRoute, text })
}

fn drift(trends: &[Trend<'_>], route_count: usize) -> Option<Finding> {
    let largest = trends.iter().max_by(|a, b| a.change_ms().total_cmp(&b.change_ms()))?;
    let alike = trends.iter().filter(|trend| trend.rises() == largest.rises());
    let alike: Vec<_> = alike.map(|trend| trend.route).collect();
    let (direction, meaning) =
        if largest.rises() { ("slower", GROWTH) } else { ("faster", WARM_UP) };
    let name = largest.route;
    let subject = match alike.len() {
        1 => format!("{name} gets {direction} as the run goes on:"),
        count if count == route_count => {
            format!("All routes get {direction} as the run goes on: {name}")
        }
        _ => format!("{} get {direction} as the run goes on: {name}", names(&alike)),
    };
    let [first, last] = [largest.first_ms, largest.last_ms].map(about);
    let text =
        format!("{subject} from {first} in the first third to {last} in the last. {meaning}");
    Some(Finding { pattern: Pattern::Drift, text })
}

fn names(routes: &[&str]) -> String {
    if routes.len() > MAX_NAMED {
        return format::first_few(routes, MAX_NAMED, ", ");
    }
    format::list(routes, "and")
}

/// Writes a time with two significant digits, as in "about 200 ms".
fn about(ms: f64) -> String {
    let step = 10_f64.powf(ms.max(0.01).log10().floor() - 1.0);
    let ms = (ms / step).round() * step;
    if ms < 1e3 {
        format!("about {} ms", format::setting(ms))
    } else {
        format!("about {} s", format::setting(ms / 1e3))
    }
}

#[cfg(test)]
pub mod tests;
