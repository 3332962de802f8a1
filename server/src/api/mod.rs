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

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures_util::FutureExt;

use self::construction::Step;
use self::context::RequestContext;
use self::error::{ApiError, Code};
pub use self::welcome::{reachable, welcome};
use crate::app::App;
use crate::http::Json;
use crate::telemetry::RequestLabels;

#[derive(Clone, Copy)]
enum Route {
    Welcome,
    Health,
    Ready,
    Metrics,
    NetworkList,
    NetworkOptions,
    NetworkStatus,
    Block,
    BlockTransaction,
    AccountBalance,
    Search,
    Mempool,
    MempoolTransaction,
    Call,
    Construction(Step),
    Unknown,
}

#[derive(Clone, Copy)]
struct Endpoint {
    method: &'static str,
    path: &'static str,
    route: Route,
}

const ENDPOINTS: [(&str, &str, Route); 22] = [
    ("GET", "/", Route::Welcome),
    ("GET", "/health", Route::Health),
    ("GET", "/ready", Route::Ready),
    ("GET", "/metrics", Route::Metrics),
    ("POST", "/network/list", Route::NetworkList),
    ("POST", "/network/options", Route::NetworkOptions),
    ("POST", "/network/status", Route::NetworkStatus),
    ("POST", "/block", Route::Block),
    ("POST", "/block/transaction", Route::BlockTransaction),
    ("POST", "/account/balance", Route::AccountBalance),
    ("POST", "/search/transactions", Route::Search),
    ("POST", "/mempool", Route::Mempool),
    ("POST", "/mempool/transaction", Route::MempoolTransaction),
    ("POST", "/call", Route::Call),
    ("POST", "/construction/derive", Route::Construction(Step::Derive)),
    ("POST", "/construction/preprocess", Route::Construction(Step::Preprocess)),
    ("POST", "/construction/metadata", Route::Construction(Step::Metadata)),
    ("POST", "/construction/payloads", Route::Construction(Step::Payloads)),
    ("POST", "/construction/parse", Route::Construction(Step::Parse)),
    ("POST", "/construction/combine", Route::Construction(Step::Combine)),
    ("POST", "/construction/hash", Route::Construction(Step::Hash)),
    ("POST", "/construction/submit", Route::Construction(Step::Submit)),
];

pub fn router(app: Arc<App>) -> Router {
    let handler = |(method, path, route)| {
        let endpoint = Endpoint { method, path, route };
        any(move |State(app): State<Arc<App>>, request: Request| serve(app, endpoint, request))
    };
    let mut router = Router::new().fallback(handler(("", "other", Route::Unknown)));
    for endpoint @ (_, path, _) in ENDPOINTS {
        router = router.route(path, handler(endpoint));
    }
    router.with_state(app)
}

/// Handles a request, and times it if it is sampled.
fn serve(
    app: Arc<App>,
    endpoint: Endpoint,
    mut request: Request,
) -> impl Future<Output = Response> {
    let Some(sampled) = request.extensions_mut().remove() else {
        return handle(app, endpoint, request).left_future();
    };
    let timed = async move {
        app.time_request(endpoint.path, sampled, handle(app.clone(), endpoint, request)).await
    };
    // This future is boxed, so that it does not enlarge that of every request.
    Box::pin(timed).right_future()
}

/// What every request goes through: a panic becomes an error, and the answer is counted.
async fn handle(app: Arc<App>, endpoint: Endpoint, request: Request) -> Response {
    let started = Instant::now();
    let method = match *request.method() {
        Method::GET | Method::HEAD => "GET",
        Method::POST => "POST",
        _ => "other",
    };
    let mut context = RequestContext::new(&app, request);
    let response = if method == endpoint.method || endpoint.method.is_empty() {
        let answer = AssertUnwindSafe(answer(endpoint.route, &mut context)).catch_unwind().await;
        let panicked =
            |_| Err(ApiError::new(Code::Processing, "the handler panicked: see the log"));
        answer.unwrap_or_else(panicked).into_response()
    } else {
        let cause = format!("{} takes {}", endpoint.path, endpoint.method);
        let error =
            ApiError::new(Code::Processing, cause).with_status(StatusCode::METHOD_NOT_ALLOWED);
        ([(header::ALLOW, endpoint.method)], error).into_response()
    };

    if let Some(chain) = context.addressed().filter(|chain| !chain.faults.latency.is_zero()) {
        tokio::time::sleep(chain.faults.latency).await;
    }

    let status = response.status().as_u16();
    let elapsed = started.elapsed();
    tracing::debug!(endpoint = endpoint.path, status, ?elapsed, "answered");
    let token = context.addressed().map_or(&app.metrics.no_token, |chain| &chain.metrics.name);
    let labels = RequestLabels {
        token_display_name: token.clone(),
        endpoint: endpoint.path,
        method,
        status,
    };
    app.metrics.observe_request(labels, elapsed);
    response
}

async fn answer(route: Route, context: &mut RequestContext<'_>) -> Result<Response, ApiError> {
    let json = match route {
        Route::Welcome => return Ok(welcome::page(context).into_response()),
        Route::Metrics => return Ok(crate::admin::metrics(context.app)),
        Route::Health => Json::of(&()),
        Route::Ready => network::ready(context.app)?,
        Route::NetworkList => network::list(context).await?,
        Route::NetworkOptions => network::options(context).await?,
        Route::NetworkStatus => network::status(context).await?,
        Route::Mempool => network::mempool(context).await?,
        Route::MempoolTransaction => network::mempool_transaction(context).await?,
        Route::Block => block::block(context).await?,
        Route::BlockTransaction => block::transaction(context).await?,
        Route::AccountBalance => account::balance(context).await?,
        Route::Search => search::transactions(context).await?,
        Route::Call => call::call(context).await?,
        // This future is boxed, so that it does not enlarge that of every read.
        Route::Construction(step) => Box::pin(construction::answer(step, context)).await?,
        Route::Unknown => {
            let paths = ENDPOINTS.map(|(_, path, _)| path).join(", ");
            let error = ApiError::new(Code::Processing, format!("no such route: try {paths}"));
            return Err(error.with_status(StatusCode::NOT_FOUND));
        }
    };
    Ok(json.into_response())
}
