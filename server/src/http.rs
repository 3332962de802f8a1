//! HTTP/1.1 over TCP, with a bound on connections and on every wait for a client.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, Request};
use axum::response::{IntoResponse, Response};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde::Serialize;
use socket2::{Domain, Socket, Type};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use crate::arrival::{self, Arrival, TimestampedReader};

/// A load generator opens hundreds of connections at once.
const LISTEN_BACKLOG: i32 = 4096;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const MAX_HEAD_BYTES: usize = 64 << 10;

/// What happens to a new client when every connection is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum WhenFull {
    /// The client waits in the listen backlog.
    Wait,
    /// The client replaces the oldest connection. This suits a port whose answers are immediate,
    /// where idle connections must not keep anyone out.
    CloseOldest,
}

/// The extension of a request that is sampled.
#[derive(Clone)]
pub struct Sampled {
    pub arrival: Arrival,
    /// How many requests this one stands for.
    pub weight: u32,
}

pub struct Listener {
    socket: std::net::TcpListener,
    pub address: SocketAddr,
    client_timeout: Duration,
}

impl Listener {
    pub fn bind(address: SocketAddr, client_timeout: Duration) -> std::io::Result<Self> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        // Accepted sockets inherit this. The timeout drops a client that stops reading its answer.
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(Some(client_timeout))?;
        arrival::enable_timestamps(&socket)?;
        socket.bind(&address.into())?;
        socket.listen(LISTEN_BACKLOG)?;
        let socket = std::net::TcpListener::from(socket);
        Ok(Self { address: socket.local_addr()?, socket, client_timeout })
    }

    /// Serves on the current runtime until that stops. `sample` gives the requests that are
    /// [`Sampled`] their weight. It is no type parameter, which would compile hyper once for each.
    pub async fn serve(
        self,
        router: Router,
        max_connections: usize,
        when_full: WhenFull,
        sample: Arc<dyn Fn() -> Option<u32> + Send + Sync>,
    ) -> std::io::Result<()> {
        let listener = tokio::net::TcpListener::from_std(self.socket)?;
        let slots = Arc::new(Semaphore::new(max_connections));
        // `axum::serve` has no timeout for idle or half-sent requests.
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(self.client_timeout)
            .max_buf_size(MAX_HEAD_BYTES);
        let mut open = VecDeque::<JoinHandle<()>>::new();
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                    continue;
                }
            };
            // This fails only if the client has gone already.
            let _ = stream.set_nodelay(true);
            let routes = TowerToHyperService::new(router.clone());
            let arrival = Arrival::default();
            let (reader, writer) = stream.into_split();
            let stream = tokio::io::join(TimestampedReader(reader, arrival.clone()), writer);
            let sample = sample.clone();
            let service = service_fn(move |mut request: Request<_>| {
                if let Some(weight) = sample() {
                    request.extensions_mut().insert(Sampled { arrival: arrival.clone(), weight });
                }
                routes.call(request)
            });
            let connection = http.serve_connection(TokioIo::new(stream), service);
            let task = tokio::spawn(async move {
                if let Err(error) = connection.await {
                    tracing::debug!(%error, "connection ended");
                }
                drop(slot);
            });
            if when_full == WhenFull::CloseOldest {
                open.retain(|task| !task.is_finished());
                open.push_back(task);
                if open.len() == max_connections
                    && let Some(oldest) = open.pop_front()
                {
                    oldest.abort();
                }
            }
        }
        Ok(())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("body: expected at most {0} bytes")]
    TooLarge(usize),
    #[error("body: expected it within {0:?}")]
    TimedOut(Duration),
    #[error("body: {0}")]
    Unreadable(axum::BoxError),
}

/// Reads a request's whole body, within a size and a time.
pub async fn read_body(
    body: &mut Body,
    max_bytes: usize,
    timeout: Duration,
) -> Result<Bytes, BodyError> {
    match tokio::time::timeout(timeout, Limited::new(body, max_bytes).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(BodyError::TooLarge(max_bytes)),
        Ok(Err(error)) => Err(BodyError::Unreadable(error)),
        Err(_) => Err(BodyError::TimedOut(timeout)),
    }
}

/// A JSON body, written straight to bytes.
pub struct Json(Vec<u8>);

impl Json {
    pub fn starting_with(text: &str) -> Self {
        let mut json = Self(Vec::with_capacity(2048));
        json.push_raw(text);
        json
    }

    pub fn of(value: &impl Serialize) -> Self {
        let mut json = Self::starting_with("");
        json.push(value);
        json
    }

    pub fn push(&mut self, value: &impl Serialize) {
        serde_json::to_writer(&mut self.0, value).expect("wire types have only string keys");
    }

    pub fn push_raw(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }
}

impl IntoResponse for Json {
    fn into_response(self) -> Response {
        let mut response = Response::new(Body::from(self.0));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}
