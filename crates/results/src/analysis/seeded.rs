//! Seeded runs of a made-up service, for the tests of the gate and of the causes.

use serde_json::json;

use crate::record::{EndpointFigures, Latencies, P50, P99, Run, Slices};

pub const ROUTES: [&str; 4] = ["list", "get", "create", "/health"];
const WIDTH_MS: u32 = 50;

/// SplitMix64.
pub struct Dice(pub u64);

impl Dice {
    /// From 0 to 1.
    pub fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// A factor around 1, whose logarithm is about normal with this deviation.
    pub fn factor(&mut self, deviation: f64) -> f64 {
        let sum: f64 = (0..3).map(|_| self.uniform()).sum();
        (2.0 * (sum - 1.5) * deviation).exp()
    }
}

/// One request, for which a test chooses the latency.
pub struct Request {
    pub route: &'static str,
    pub due_ms: f64,
    /// From 0 to 1.
    pub draw: f64,
}

/// The slices of `(due, latency)`, both in milliseconds.
pub fn slices(requests: impl IntoIterator<Item = (f64, f64)>, secs: u32) -> Slices {
    let empty = vec![0; (secs * 1000 / WIDTH_MS) as usize];
    let mut all = Slices { width_ms: WIDTH_MS, slowest_us: empty.clone(), quickest_us: empty };
    for (due_ms, latency_ms) in requests {
        let position = due_ms as usize / WIDTH_MS as usize;
        let us = ((latency_ms * 1e3) as u32).max(1);
        let quickest = &mut all.quickest_us[position];
        *quickest = if *quickest == 0 { us } else { us.min(*quickest) };
        all.slowest_us[position] = us.max(all.slowest_us[position]);
    }
    all
}

/// 200 requests a second, each to a random route, whose latency in milliseconds varies a little.
pub fn run(name: &str, secs: u32, dice: &mut Dice, latency_ms: impl Fn(&Request) -> f64) -> Run {
    let mut answers = ROUTES.map(|_| Vec::new());
    for number in 0..200 * secs {
        let position = (dice.uniform() * ROUTES.len() as f64) as usize;
        let due_ms = 5.0 * f64::from(number);
        let ms = latency_ms(&Request { route: ROUTES[position], due_ms, draw: dice.uniform() });
        answers[position].push((due_ms, ms + ms.min(2.0) * (dice.factor(0.2) - 1.0)));
    }
    let endpoint = |(route, answers): (&&str, &Vec<(f64, f64)>)| {
        let latency_us: Vec<_> = answers.iter().map(|(_, ms)| ((ms * 1e3) as u64, 1)).collect();
        let latencies = Latencies::new(latency_us.clone(), 0);
        EndpointFigures {
            endpoint: route.to_string(),
            scheduled: latencies.count(),
            completed: latencies.count(),
            p50_ms: latencies.percentile(P50),
            p99_ms: latencies.percentile(P99),
            latency_us,
            slices: slices(answers.iter().copied(), secs),
            ..EndpointFigures::default()
        }
    };
    let endpoints: Vec<_> = ROUTES.iter().zip(&answers).map(endpoint).collect();
    let latency_us: Vec<_> = endpoints.iter().flat_map(|own| own.latency_us.clone()).collect();
    let all = Latencies::new(latency_us.clone(), 0);
    let row = Run::of(json!({
        "approach": name, "rate_per_sec": 200, "test_duration_secs": secs, "repeat": 1,
        "requests_scheduled": all.count(), "read_requests_completed": all.count(),
        "p50_read_latency_ms": all.percentile(P50), "p99_read_latency_ms": all.percentile(P99),
    }));
    Run { is_service: true, is_own_workload: true, endpoints, latency_us, ..row }
}
