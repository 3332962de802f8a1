//! `POST /sql/{database number}/{name}` and `POST /replay/{request number}`. The SQL comes from a
//! file, and never from a request.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Extension, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::FutureExt;
use own_workload::database::CompiledCall;
use own_workload::value::to_json;
use own_workload::{MAX_BODY_BYTES, MAX_RESULT_BYTES, MAX_RESULT_ROWS, Values};
use serde::Serialize;
use serde_json::{Value, json};
use sqlite_strategies::{Call, Db, DbError, Outcome, ResultSize, Rows, Statement};

use super::calls::Calls;
use crate::app::App;
use crate::http::{BodyError, Json, Sampled, read_body};

struct HttpError(StatusCode, String);

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.0, Json::of(&json!({ "error": self.1 }))).into_response()
    }
}

#[derive(Serialize)]
struct Table<'a> {
    columns: &'a [String],
    rows: Vec<Vec<Value>>,
}

pub fn router(app: Arc<App>) -> Router {
    let (path, handler, expected) = match app.sql_service().replay() {
        Some(_) => ("/replay/{number}", post(replay), "expected POST /replay/{request number}"),
        None => {
            ("/sql/{number}/{name}", post(serve), "expected POST /sql/{database number}/{name}")
        }
    };
    Router::new()
        .route(path, handler)
        .route("/health", get(async || Json::of(&())))
        .fallback(async move || not_found(expected.into()))
        .with_state(app)
}

fn not_found(cause: String) -> HttpError {
    HttpError(StatusCode::NOT_FOUND, cause)
}

fn bad_request(cause: impl ToString) -> HttpError {
    HttpError(StatusCode::BAD_REQUEST, cause.to_string())
}

async fn serve(
    State(app): State<Arc<App>>,
    Path((number, name)): Path<(String, String)>,
    sampled: Option<Extension<Sampled>>,
    body: Body,
) -> Response {
    let service = app.sql_service();
    let calls = service.calls().expect("this route serves only with --sql");
    let call = calls.named(&name);
    let handler = async {
        let values = values(&app, body).await?;
        let count = service.databases.len();
        let (db, _) = (number.parse().ok().and_then(|number: usize| service.databases.get(number)))
            .ok_or_else(|| not_found(format!("expected a database number below {count}")))?;
        let unknown = || not_found(format!("no such call: choose from {}", calls.names()));
        answer(calls, db, call.ok_or_else(unknown)?, values).await
    };
    respond(&app, call.map_or("other", |call| &call.name), sampled, handler).await
}

/// The answer has no rows, since the recorded own time includes that of making the real answer.
async fn replay(
    State(app): State<Arc<App>>,
    Path(number): Path<String>,
    sampled: Option<Extension<Sampled>>,
) -> Response {
    let replay = app.sql_service().replay().expect("this route serves only with --recording");
    let requests = &replay.recording.requests;
    let Some(request) = number.parse().ok().and_then(|number: usize| requests.get(number)) else {
        let cause = format!("expected a request number below {}", requests.len());
        return not_found(cause).into_response();
    };
    let handler = replay.run(&app, request).map(|ran| ran.map(|()| Json::of(&())).map_err(failure));
    respond(&app, &replay.recording.routes[request.route], sampled, handler).await
}

async fn respond(
    app: &App,
    route: &'static str,
    sampled: Option<Extension<Sampled>>,
    handler: impl Future<Output = Result<Json, HttpError>>,
) -> Response {
    let handler = handler.map(IntoResponse::into_response);
    match sampled {
        Some(Extension(sampled)) => Box::pin(app.time_request(route, sampled, handler)).await,
        None => handler.await,
    }
}

async fn answer(
    calls: &Calls,
    db: &Db,
    call: &'static CompiledCall,
    values: Values,
) -> Result<Json, HttpError> {
    let Outcome { results, in_sql, .. } = db.call(bind(call, &values)?).await.map_err(failure)?;
    calls.plans.note(call, in_sql, values);
    if call.is_write {
        db.check_files().map_err(failure)?;
    }
    let mut json = Json::starting_with("{\"results\":");
    json.push(&tables(call, results));
    json.push_raw("}");
    Ok(json)
}

/// Reads a call's parameters from the body. An empty body stands for `{}`.
async fn values(app: &App, mut body: Body) -> Result<Values, HttpError> {
    let body = read_body(&mut body, MAX_BODY_BYTES, app.options.client_timeout).await;
    let body = body.map_err(|error| match error {
        BodyError::TooLarge(_) => HttpError(StatusCode::PAYLOAD_TOO_LARGE, error.to_string()),
        _ => bad_request(error),
    })?;
    if body.trim_ascii().is_empty() {
        return Ok(Values::new());
    }
    serde_json::from_slice(&body)
        .map_err(|error| bad_request(format!("body: expected a JSON object: {error}")))
}

fn bind(call: &'static CompiledCall, values: &Values) -> Result<Call, HttpError> {
    let is_used = |name| call.statements.iter().any(|statement| statement.params.contains(name));
    if let Some(unknown) = values.keys().find(|name| !is_used(name)) {
        return Err(bad_request(format!("{unknown:.64}: {} has no such parameter", call.name)));
    }
    let statements = call.statements.iter().zip(call.bind(values).map_err(bad_request)?);
    let statements = statements.map(|(each, params)| Statement::new(&each.sql, params));
    let max_result = ResultSize { rows: MAX_RESULT_ROWS, bytes: MAX_RESULT_BYTES };
    Ok(Call::new(statements.collect(), call.is_write, max_result))
}

fn tables(call: &CompiledCall, results: Vec<Rows>) -> Vec<Table<'_>> {
    let tables = call.statements.iter().zip(results).map(|(statement, rows)| Table {
        columns: &statement.columns,
        rows: rows.into_iter().map(|row| row.into_iter().map(to_json).collect()).collect(),
    });
    tables.collect()
}

fn failure(error: DbError) -> HttpError {
    let status = match error.is_busy() {
        true => StatusCode::SERVICE_UNAVAILABLE,
        false => StatusCode::INTERNAL_SERVER_ERROR,
    };
    HttpError(status, error.to_string())
}
