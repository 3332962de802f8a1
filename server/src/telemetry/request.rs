//! Times a sampled request from its arrival to its answer.

use std::cell::RefCell;
use std::fmt::Write;
use std::time::Instant;

use axum::http::HeaderValue;
use axum::response::Response;
use futures_util::FutureExt;
use sqlite_strategies::{Cause, Stages, Timing, wait_for_worker};

use crate::arrival::Arrival;

tokio::task_local! {
    static REQUEST: RefCell<RequestTiming>;
}

#[derive(Default)]
pub struct RequestTiming {
    pub stages: Stages,
    /// The number of the database of its last call, and that call's first statement.
    pub call: Option<(u32, &'static str)>,
}

/// Whether the current task serves a sampled request. Sync's calls belong to no request.
pub fn is_sampled() -> bool {
    REQUEST.try_with(|_| ()).is_ok()
}

pub fn note_call(database: u32, timing: &Timing) {
    let Some(stages) = timing.stages else { return };
    REQUEST.with(|request| {
        let request = &mut *request.borrow_mut();
        request.stages += stages;
        request.call = Some((database, timing.sql));
    });
}

/// Times a request's handler. This is not an `async fn`, which would hold and copy the handler's
/// large future several times over.
pub fn time_request<T, F>(
    arrival: &Arrival,
    handler: F,
) -> impl Future<Output = (T, RequestTiming)> + use<T, F>
where
    F: Future<Output = T>,
{
    let waited = arrival.elapsed();
    let started = Instant::now();
    let arrived = started.checked_sub(waited).unwrap_or(started);
    let before = RequestTiming { stages: wait_for_worker(arrived..started), call: None };
    let finish = move |answer| {
        let mut timing = REQUEST.with(RefCell::take);
        timing.stages.fill(Cause::Other, arrived.elapsed());
        (answer, timing)
    };
    REQUEST.scope(before.into(), handler.map(finish))
}

/// Adds a header such as `write;dur=91.204, sql;dur=0.031, total;dur=91.235`, in milliseconds.
pub fn add_server_timing(response: &mut Response, stages: Stages) {
    let mut text = String::new();
    for (cause, time) in stages.iter().filter(|(_, time)| time.as_micros() > 0) {
        let _ = write!(text, "{cause};dur={:.3}, ", time.as_secs_f64() * 1e3);
    }
    let _ = write!(text, "total;dur={:.3}", stages.total().as_secs_f64() * 1e3);
    let value = HeaderValue::try_from(text).expect("it holds only words and numbers");
    response.headers_mut().insert("server-timing", value);
}
