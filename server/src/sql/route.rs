//! `POST /sql/{database number}/{name}` and `POST /replay/{request number}`. The SQL comes from a
//! file, and never from a request.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{RawPathParams, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures_util::FutureExt;
use own_workload::database::CompiledCall;
use own_workload::value::to_json;
use own_workload::{MAX_BODY_BYTES, MAX_RESULT_BYTES, MAX_RESULT_ROWS, Values};
use serde::Serialize;
use serde_json::{Value, json};
use sqlite_strategies::{Call, Db, DbError, Outcome, ResultSize, Statement};

use super::Workload;
use super::calls::ServedCall;
use crate::admin;
use crate::app::App;
use crate::http::{BodyError, Json, read_body};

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
    let (path, expected) = match app.sql_service().workload {
        Workload::File(_) => ("/sql/{number}/{name}", "/sql/{database number}/{name}"),
        Workload::Recording(_) => ("/replay/{number}", "/replay/{request number}"),
    };
    Router::new()
        .route(path, post(serve))
        .route("/health", admin::page(admin::health))
        .fallback(async move || not_found(format!("expected POST {expected}")))
        .with_state(app)
}

fn not_found(cause: String) -> HttpError {
    HttpError(StatusCode::NOT_FOUND, cause)
}

fn bad_request(cause: impl ToString) -> HttpError {
    HttpError(StatusCode::BAD_REQUEST, cause.to_string())
}

async fn serve(State(app): State<Arc<App>>, path: RawPathParams, mut request: Request) -> Response {
    let sampled = request.extensions_mut().remove();
    let mut segments = path.iter().map(|(_, segment)| segment);
    let number = segments.next().and_then(|text| text.parse::<usize>().ok());
    let service = app.sql_service();
    match &service.workload {
        Workload::File(calls) => {
            let call = segments.next().and_then(|name| calls.by_name.get(name));
            let handler = async {
                let values = values(&app, request.into_body()).await?;
                let count = service.databases.len();
                let (db, _) = (number.and_then(|number| service.databases.get(number)))
                    .ok_or_else(|| {
                        not_found(format!("expected a database number below {count}"))
                    })?;
                let unknown = || not_found(format!("no such call: choose from {}", calls.names()));
                answer(db, call.ok_or_else(unknown)?, values).await
            };
            let route = call.map_or("other", |call| &call.compiled.name);
            app.time_request(route, sampled, handler.map(IntoResponse::into_response)).await
        }
        Workload::Recording(replay) => {
            let requests = &replay.recording.requests;
            let Some(recorded) = number.and_then(|number| requests.get(number)) else {
                let cause = format!("expected a request number below {}", requests.len());
                return not_found(cause).into_response();
            };
            // The answer has no rows, since the recorded own time includes making the real answer.
            let handler = (replay.run(&app, recorded))
                .map(|ran| ran.map(|()| Json::of(&())).map_err(failure).into_response());
            app.time_request(&replay.recording.routes[recorded.route], sampled, handler).await
        }
    }
}

async fn answer(db: &Db, served: &ServedCall, values: Values) -> Result<Json, HttpError> {
    let call = served.compiled;
    let Outcome { results, in_sql, .. } = db.call(bind(call, &values)?).await.map_err(failure)?;
    served.note_run(in_sql, values);
    if call.is_write {
        db.check_files().map_err(failure)?;
    }
    let tables = call.statements.iter().zip(results).map(|(statement, rows)| Table {
        columns: &statement.columns,
        rows: rows.into_iter().map(|row| row.into_iter().map(to_json).collect()).collect(),
    });
    let mut json = Json::starting_with("{\"results\":");
    json.push(&Vec::from_iter(tables));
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

fn failure(error: DbError) -> HttpError {
    let status = match error.is_busy() {
        true => StatusCode::SERVICE_UNAVAILABLE,
        false => StatusCode::INTERNAL_SERVER_ERROR,
    };
    HttpError(status, error.to_string())
}
