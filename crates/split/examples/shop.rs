//! A small shop on Axum and sqlite-split.
//!
//! ```sh
//! cargo run --release --example shop -- 127.0.0.1:3000 shop.db
//! curl localhost:3000/users/7
//! curl localhost:3000/orders -d '{"user_id": 7, "note": "two apples"}'
//! ```

use anyhow::{Context, bail};
use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlite_split::rusqlite::OptionalExtension;
use sqlite_split::{Db, Error, Split};
use tokio::net::TcpListener;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS users (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, orders INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE IF NOT EXISTS orders (
        id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL REFERENCES users, note TEXT NOT NULL
    );
    WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 1000)
    INSERT OR IGNORE INTO users (id, name) SELECT id, 'User ' || id FROM n;";

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, path] = arguments.as_slice() else {
        bail!("usage: shop ADDRESS DATABASE, such as: shop 127.0.0.1:3000 shop.db");
    };
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let split = Split::builder()
        .on_open(|connection| connection.execute_batch("PRAGMA synchronous = NORMAL"))
        .build()?;
    let shop = shop(&split, path.as_ref()).await.with_context(|| format!("cannot use {path}"))?;
    println!("listening on http://{}", listener.local_addr()?);
    tokio::select! {
        result = axum::serve(listener, shop) => result?,
        result = tokio::signal::ctrl_c() => result?,
    }
    Ok(split.close().await?)
}

async fn shop(split: &Split, path: &std::path::Path) -> Result<Router, Error> {
    let db = split.open(path).await?;
    db.write(|tx| tx.execute_batch(SCHEMA)).await?;
    Ok(Router::new().route("/users/{id}", get(user)).route("/orders", post(order)).with_state(db))
}

/// A lookup by key is short, so it runs on this worker.
async fn user(State(db): State<Db>, Path(id): Path<i64>) -> Response {
    let user = db.read_inline(move |connection| {
        let mut select =
            connection.prepare_cached("SELECT name, orders FROM users WHERE id = ?1")?;
        select.query_row([id], |row| <(String, i64)>::try_from(row)).optional()
    });
    match user.await {
        Ok(Some((name, orders))) => {
            answer(StatusCode::OK, &json!({ "id": id, "name": name, "orders": orders }))
        }
        Ok(None) => refusal(StatusCode::NOT_FOUND, "no such user"),
        Err(error) => failure(&error),
    }
}

#[derive(Deserialize)]
struct Order {
    user_id: i64,
    #[serde(default)]
    note: String,
}

/// Both statements commit or neither does. Orders that arrive together share a commit.
async fn order(State(db): State<Db>, body: Bytes) -> Response {
    let Order { user_id, note } = match serde_json::from_slice(&body) {
        Ok(order) => order,
        Err(error) => return refusal(StatusCode::BAD_REQUEST, &error.to_string()),
    };
    let order_id = db.write(move |tx| {
        let mut count = tx.prepare_cached("UPDATE users SET orders = orders + 1 WHERE id = ?1")?;
        if count.execute([user_id])? == 0 {
            return Ok(None);
        }
        let mut insert = tx.prepare_cached("INSERT INTO orders (user_id, note) VALUES (?1, ?2)")?;
        insert.insert((user_id, &note)).map(Some)
    });
    match order_id.await {
        Ok(Some(id)) => answer(StatusCode::CREATED, &json!({ "id": id })),
        Ok(None) => refusal(StatusCode::NOT_FOUND, "no such user"),
        Err(error) => failure(&error),
    }
}

fn failure(error: &Error) -> Response {
    let status = match error {
        Error::Overloaded(_) | Error::Closed => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    refusal(status, &error.to_string())
}

fn refusal(status: StatusCode, message: &str) -> Response {
    answer(status, &json!({ "error": message }))
}

fn answer(status: StatusCode, body: &Value) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_order_is_counted_for_its_user() {
    let (folder, split) = (tempfile::tempdir().unwrap(), Split::builder().build().unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let shop = shop(&split, &folder.path().join("shop.db")).await.unwrap();
    tokio::spawn(axum::serve(listener, shop).into_future());
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let client = config.build().new_agent();
    let order = |body| client.post(format!("{url}/orders")).send(body).unwrap().status();
    assert_eq!(order(r#"{"user_id": 1000, "note": "tea"}"#), 201);
    assert_eq!(order(r#"{"user_id": 1001}"#), 404);
    assert_eq!(order("tea"), 400);
    let mut user = client.get(format!("{url}/users/1000")).call().unwrap();
    let user: Value = serde_json::from_str(&user.body_mut().read_to_string().unwrap()).unwrap();
    assert_eq!(user, json!({ "id": 1000, "name": "User 1000", "orders": 1 }));
}
