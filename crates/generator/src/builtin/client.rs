//! HTTP/1.1 to one server. Nothing in a request or an answer can lead it to another.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::response::Parts;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use own_workload::MAX_BODY_BYTES;
use own_workload::http_request::HttpRequest;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;

use super::tls;
use crate::{Access, BaseUrl, interrupt};

const USER_AGENT: &str = concat!("rosetta-loadtest/", env!("CARGO_PKG_VERSION"));
const MAX_FETCHED_BYTES: usize = 10 << 20;
const POLL: Duration = Duration::from_millis(20);

pub struct Client {
    /// The host is looked up once, so that no request waits for DNS. Its addresses are tried in order.
    addresses: Vec<SocketAddr>,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    base_path: String,
    /// A request gets each of these headers unless it has one of that name.
    headers: HeaderMap,
}

/// Whether a kept connection closed under a request before any answer, and what followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Fine,
    Resent,
    Dropped,
}

/// The connection closes on drop.
pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    driver: JoinHandle<hyper::Result<()>>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Client {
    pub fn new(base: &BaseUrl, access: &Access) -> Result<Self> {
        let host = base.host();
        let addresses = (host, base.port()).to_socket_addrs();
        let mut headers = HeaderMap::from_iter([
            (header::HOST, HeaderValue::from_str(base.authority())?),
            (header::ACCEPT, HeaderValue::from_static("*/*")),
            (header::USER_AGENT, HeaderValue::from_static(USER_AGENT)),
        ]);
        headers.extend(access.headers.clone());
        let tls = || anyhow::Ok((tls::connector(access)?, host.to_owned().try_into()?));
        Ok(Self {
            addresses: addresses.with_context(|| format!("cannot find {host}"))?.collect(),
            tls: base.is_https().then(tls).transpose()?,
            base_path: base.path().to_owned(),
            headers,
        })
    }

    /// Reads the whole answer, and gives its head. `kept` has a connection afterwards only if that
    /// went well. `start` gets the body, up to a little more than a capture may search.
    pub(super) async fn send(
        &self,
        kept: &mut Option<Connection>,
        request: HttpRequest,
        mut start: Option<&mut Vec<u8>>,
        reuse: &mut Reuse,
    ) -> Result<Parts> {
        let (connection, answer) = self.begin(kept, request, reuse).await?;
        let (head, mut body) = answer.into_parts();
        while let Some(frame) = body.frame().await.transpose()? {
            let unfilled = start.as_mut().filter(|start| start.len() <= MAX_BODY_BYTES);
            if let Some((start, data)) = unfilled.zip(frame.data_ref()) {
                start.extend_from_slice(data);
            }
        }
        *kept = Some(connection);
        Ok(head)
    }

    /// A server may close an idle connection just as a request sets out on it: a safe method is
    /// then sent once more, on a new connection, and any other fails.
    async fn begin(
        &self,
        kept: &mut Option<Connection>,
        request: HttpRequest,
        reuse: &mut Reuse,
    ) -> Result<(Connection, Response<Incoming>)> {
        let mut request = self.prepared(request)?;
        loop {
            let is_new = kept.is_none();
            let mut connection = match kept.take() {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            let copy = (!is_new && request.method().is_safe()).then(|| request.clone());
            // If the server has closed it meanwhile, the request comes back unsent.
            let _ = connection.sender.ready().await;
            let mut failure = match connection.sender.try_send_request(request).await {
                Ok(answer) => return Ok((connection, answer)),
                Err(failure) => failure,
            };
            let unsent = failure.take_message();
            let error = failure.into_error();
            if is_new || error.is_parse() {
                return Err(error.into());
            }
            if unsent.is_none() {
                *reuse = if copy.is_some() { Reuse::Resent } else { Reuse::Dropped };
            }
            request = unsent.or(copy).ok_or(error)?;
        }
    }

    /// Sends a single request outside the load.
    pub fn send_once(
        &self,
        request: HttpRequest,
        body: Option<&mut Vec<u8>>,
        timeout: Duration,
    ) -> Result<Parts> {
        wait_for(&super::runtime()?, self.send(&mut None, request, body, &mut Reuse::Fine), timeout)
    }

    /// Sends a request that changes nothing, outside the load, and returns the whole answer. The
    /// request is sent again if the kept connection has closed.
    pub(crate) async fn fetch(
        &self,
        kept: &mut Option<Connection>,
        request: &HttpRequest,
    ) -> Result<(StatusCode, Bytes)> {
        let mut reuse = Reuse::Fine;
        let mut begun = self.begin(kept, request.clone(), &mut reuse).await;
        if reuse == Reuse::Dropped {
            begun = self.begin(kept, request.clone(), &mut reuse).await;
        }
        let (connection, answer) = begun?;
        let status = answer.status();
        let body = Limited::new(answer, MAX_FETCHED_BYTES).collect().await;
        let body = body.map_err(anyhow::Error::from_boxed)?.to_bytes();
        *kept = Some(connection);
        Ok((status, body))
    }

    pub fn connect_once(&self, timeout: Duration) -> Result<()> {
        wait_for(&super::runtime()?, self.connect(), timeout).map(drop)
    }

    fn prepared(&self, request: HttpRequest) -> Result<Request<Full<Bytes>>> {
        let HttpRequest { method, mut path, mut headers, body, .. } = request;
        // A type that the user gives counts for more than the one that a body has by itself.
        if self.headers.contains_key(header::CONTENT_TYPE) {
            headers.remove(header::CONTENT_TYPE);
        }
        for name in self.headers.keys() {
            if !headers.contains_key(name) {
                for value in self.headers.get_all(name) {
                    headers.append(name, value.clone());
                }
            }
        }
        // hyper would leave it out, and some servers then answer 411.
        if body.is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(&method) {
            headers.insert(header::CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        path.insert_str(0, &self.base_path);
        let mut request = Request::new(Full::new(body));
        *request.method_mut() = method;
        *request.headers_mut() = headers;
        *request.uri_mut() = hyper::http::uri::PathAndQuery::try_from(path)?.into();
        Ok(request)
    }

    async fn connect(&self) -> Result<Connection> {
        let socket = TcpStream::connect(&self.addresses[..]).await.context("cannot connect")?;
        socket.set_nodelay(true)?;
        match &self.tls {
            // Boxed, so that a handshake's size is not that of every request's task.
            Some((connector, name)) => {
                let secured = Box::pin(connector.connect(name.clone(), socket));
                handshake(Box::new(secured.await.map_err(tls::explain)?)).await
            }
            None => handshake(socket).await,
        }
    }
}

pub fn wait_for<T>(
    runtime: &Runtime,
    work: impl Future<Output = Result<T>>,
    timeout: Duration,
) -> Result<T> {
    let interrupted = async {
        while interrupt::check().is_ok() {
            tokio::time::sleep(POLL).await;
        }
    };
    runtime.block_on(async {
        tokio::select! {
            () = interrupted => Err(interrupt::Interrupted.into()),
            result = tokio::time::timeout(timeout, work) => {
                result.ok().with_context(|| format!("waited for {timeout:?}"))?
            }
        }
    })
}

async fn handshake(io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Result<Connection> {
    let (sender, driver) = http1::handshake(TokioIo::new(io)).await?;
    Ok(Connection { sender, driver: tokio::spawn(driver) })
}
