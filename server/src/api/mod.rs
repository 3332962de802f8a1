//! The Rosetta API: its routes, and what every request goes through.

mod account;
mod block;
mod call;
mod construction;
mod context;
mod error;
mod network;
mod operations;
mod request;
mod search;
mod values;
mod welcome;
mod wire;

use std::future::ready;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use self::construction::{build, signed};
use self::context::RequestContext;
use self::error::{ApiError, Code};
pub use self::welcome::{reachable, welcome};
use crate::admin;
use crate::app::App;
use crate::telemetry::RequestLabels;

type Handler = for<'a> fn(&'a mut RequestContext<'_>) -> BoxFuture<'a, Response>;
/// A method, a path, and the handler that answers them.
type Route = (&'static str, &'static str, Handler);

const ROUTES: [Route; 22] = [
    ("GET", "/", |context| boxed(ready(welcome::page(context)))),
    ("GET", "/health", |context| boxed(ready(admin::health(context.app)))),
    ("GET", "/ready", |context| boxed(ready(network::ready(context.app)))),
    ("GET", "/metrics", |context| boxed(ready(admin::metrics(context.app)))),
    ("POST", "/network/list", |context| boxed(network::list(context))),
    ("POST", "/network/options", |context| boxed(network::options(context))),
    ("POST", "/network/status", |context| boxed(network::status(context))),
    ("POST", "/block", |context| boxed(block::block(context))),
    ("POST", "/block/transaction", |context| boxed(block::transaction(context))),
    ("POST", "/account/balance", |context| boxed(account::balance(context))),
    ("POST", "/search/transactions", |context| boxed(search::transactions(context))),
    ("POST", "/mempool", |context| boxed(network::mempool(context))),
    ("POST", "/mempool/transaction", |context| boxed(network::mempool_transaction(context))),
    ("POST", "/call", |context| boxed(call::call(context))),
    ("POST", "/construction/derive", |context| boxed(build::derive(context))),
    ("POST", "/construction/preprocess", |context| boxed(build::preprocess(context))),
    ("POST", "/construction/metadata", |context| boxed(build::metadata(context))),
    ("POST", "/construction/payloads", |context| boxed(build::payloads(context))),
    ("POST", "/construction/parse", |context| boxed(signed::parse(context))),
    ("POST", "/construction/combine", |context| boxed(signed::combine(context))),
    ("POST", "/construction/hash", |context| boxed(signed::hash(context))),
    ("POST", "/construction/submit", |context| boxed(signed::submit(context))),
];
/// This route takes any method on any other path.
const FALLBACK: Route = ("", "other", |_| boxed(ready(no_such_route())));

fn boxed<'a>(answer: impl Future<Output: IntoResponse> + Send + 'a) -> BoxFuture<'a, Response> {
    answer.map(IntoResponse::into_response).boxed()
}

fn no_such_route() -> ApiError {
    let paths = ROUTES.map(|(_, path, _)| path).join(", ");
    ApiError::new(Code::Processing, format!("no such route: try {paths}"))
        .with_status(StatusCode::NOT_FOUND)
}

pub fn router(app: Arc<App>) -> Router {
    let service = |route: Route| {
        any(move |State(app): State<Arc<App>>, mut request: Request| async move {
            let (_, path, _) = route;
            let sampled = request.extensions_mut().remove();
            app.time_request(path, sampled, handle(&app, route, request)).await
        })
    };
    let mut router = Router::new().fallback(service(FALLBACK));
    for route @ (_, path, _) in ROUTES {
        router = router.route(path, service(route));
    }
    router.with_state(app)
}

/// What every request goes through: a panic becomes an error, and the answer is counted.
async fn handle(app: &Arc<App>, (allowed, endpoint, handler): Route, request: Request) -> Response {
    let started = Instant::now();
    let method = match *request.method() {
        Method::GET | Method::HEAD => "GET",
        Method::POST => "POST",
        _ => "other",
    };
    let mut context = RequestContext::new(app, request);
    let response = if method == allowed || allowed.is_empty() {
        let answer = AssertUnwindSafe(async { handler(&mut context).await }).catch_unwind().await;
        answer.unwrap_or_else(|_| {
            ApiError::new(Code::Processing, "the handler panicked: see the log").into_response()
        })
    } else {
        let cause = format!("{endpoint} takes {allowed}");
        let error =
            ApiError::new(Code::Processing, cause).with_status(StatusCode::METHOD_NOT_ALLOWED);
        ([(header::ALLOW, allowed)], error).into_response()
    };

    if let Some(chain) = context.addressed.filter(|chain| !chain.faults.latency.is_zero()) {
        tokio::time::sleep(chain.faults.latency).await;
    }

    let status = response.status().as_u16();
    let elapsed = started.elapsed();
    tracing::debug!(endpoint, status, ?elapsed, "answered");
    let token = context.addressed.map_or(&app.metrics.no_token, |chain| &chain.metrics.name);
    let labels = RequestLabels { token_display_name: token.clone(), endpoint, method, status };
    app.metrics.observe_request(labels, elapsed);
    response
}
