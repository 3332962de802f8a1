//! The tower layer, which records each HTTP request.

use std::task::{Context, Poll};

use axum::extract::MatchedPath;
use axum::http::{Request, Response};

use crate::capture::recorder;
use crate::capture::request::Recorded;

const METHODS: [&str; 10] =
    ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "CONNECT", "TRACE", "QUERY"];

const MAX_SEGMENTS: usize = 8;

/// A tower layer that records each request. Add it to an axum `Router` after its routes.
///
/// The route is the pattern that axum matched. Without one, only the path's shape is kept, as `/*/*`.
pub fn layer() -> RecordLayer {
    RecordLayer(())
}

/// What [`layer`] returns.
#[derive(Clone, Copy, Debug)]
pub struct RecordLayer(());

impl<S> tower_layer::Layer<S> for RecordLayer {
    type Service = RecordService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        RecordService(inner)
    }
}

/// A service inside [`layer`].
#[derive(Clone, Debug)]
pub struct RecordService<S>(S);

impl<S, In, Out> tower_service::Service<Request<In>> for RecordService<S>
where
    S: tower_service::Service<Request<In>, Response = Response<Out>>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = Recorded<S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let route = recorder::active().map(|_| route_of(&request));
        Recorded::new(
            route.as_deref().unwrap_or_default(),
            || self.0.call(request),
            |answer| answer.as_ref().map_or(0, |response| response.status().as_u16()),
        )
    }
}

fn route_of<Body>(request: &Request<Body>) -> String {
    // A client can send any word as its method.
    let method = METHODS.into_iter().find(|method| *method == request.method().as_str());
    let method = method.unwrap_or("OTHER");
    match request.extensions().get::<MatchedPath>() {
        Some(pattern) => [method, pattern.as_str()].join(" "),
        None => {
            let segments = request.uri().path().split('/').filter(|segment| !segment.is_empty());
            format!("{method} /{}", vec!["*"; segments.take(MAX_SEGMENTS).count()].join("/"))
        }
    }
}
