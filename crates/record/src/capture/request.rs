//! Follows a request's future: its arrival, its polls, who wakes it, and its end.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use super::name::{MAX_NAME_BYTES, Name};
use super::recorder::Recorder;
use super::thread;
use crate::event::{RequestId, Span};
use crate::format::record::{self, Record};

/// Records `future` as a request that arrives now, for a service without the layer.
///
/// `route` is stored as it is, so give a pattern such as `GET /notes/{id}`, and never a value.
pub fn request<F: IntoFuture>(route: &str, future: F) -> Recorded<F::IntoFuture> {
    Recorded::new(route, || future.into_future(), |_| 0)
}

pin_project_lite::pin_project! {
    /// A future that is recorded as a request. It gives what the inner one gives.
    #[must_use = "a future does nothing unless it is awaited"]
    pub struct Recorded<F: Future> {
        #[pin]
        future: F,
        request: Option<Request>,
        status_of: fn(&F::Output) -> u16,
    }
}

/// Dropping this records the end.
struct Request {
    shared: Arc<Shared>,
    route: Arc<Name>,
    end: record::End,
    /// The end of the last poll, or the arrival.
    idle_since_ns: u64,
    waker: Option<Arc<RequestWaker>>,
}

struct Shared {
    recorder: &'static Recorder,
    id: RequestId,
    polled_at_ns: AtomicU64,
    /// The first wake since the last poll began, or `u64::MAX`.
    woken_at_ns: AtomicU64,
}

struct RequestWaker {
    shared: Arc<Shared>,
    task: Waker,
}

impl<F: Future> Recorded<F> {
    pub(crate) fn new(
        route: &str,
        make: impl FnOnce() -> F,
        status_of: fn(&F::Output) -> u16,
    ) -> Self {
        let request = Request::arrive(route);
        Self { future: make(), request, status_of }
    }
}

impl<F: Future> Future for Recorded<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let Some(request) = this.request else { return this.future.poll(context) };
        let waker = request.waker_for(context.waker());
        let polling = Polling::begin(request);
        let result = this.future.poll(&mut Context::from_waker(&waker));
        drop(polling);
        if let Poll::Ready(output) = &result {
            request.end.is_cancelled = false;
            request.end.status = (this.status_of)(output).into();
            *this.request = None;
        }
        result
    }
}

impl Request {
    fn arrive(route: &str) -> Option<Self> {
        static REQUESTS: AtomicU64 = AtomicU64::new(0);
        thread::with(|thread| {
            let recorder = thread.recorder;
            let id = REQUESTS.fetch_add(1, Relaxed) + 1;
            let at_ns = recorder.now_ns();
            let route =
                thread.names.get(&route.as_bytes()[..route.len().min(MAX_NAME_BYTES)], false);
            let arrival =
                record::Arrival { request: id, at_ns, route: 0, workers: thread::workers() };
            recorder.send(Record::Arrival(arrival), Some(route.clone()));
            let span = Span { start_ns: at_ns, end_ns: at_ns };
            let shared =
                Shared { recorder, id, polled_at_ns: at_ns.into(), woken_at_ns: at_ns.into() };
            Self {
                shared: Arc::new(shared),
                route,
                end: record::End { request: id, span, is_cancelled: true, ..Default::default() },
                idle_since_ns: at_ns,
                waker: None,
            }
        })
    }

    fn waker_for(&mut self, task: &Waker) -> Waker {
        self.waker.take_if(|waker| !waker.task.will_wake(task));
        let new = || Arc::new(RequestWaker { shared: self.shared.clone(), task: task.clone() });
        self.waker.get_or_insert_with(new).clone().into()
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        let recorder = self.shared.recorder;
        if recorder.is_on() {
            self.end.span.end_ns = recorder.now_ns();
            recorder.send(Record::End(std::mem::take(&mut self.end)), Some(self.route.clone()));
        }
    }
}

/// Dropping this records the poll, also when the handler panics.
struct Polling<'a> {
    request: &'a mut Request,
    outer_request: RequestId,
    start_ns: u64,
    ready_ns: u64,
}

impl<'a> Polling<'a> {
    fn begin(request: &'a mut Request) -> Self {
        let shared = &request.shared;
        let start_ns = shared.recorder.now_ns();
        shared.polled_at_ns.store(start_ns, Relaxed);
        let ready_since_ns = shared.woken_at_ns.swap(u64::MAX, Relaxed).max(request.idle_since_ns);
        let outer_request =
            thread::with(|thread| std::mem::replace(&mut thread.request, shared.id));
        Self {
            request,
            outer_request: outer_request.unwrap_or(0),
            start_ns,
            ready_ns: start_ns.saturating_sub(ready_since_ns),
        }
    }
}

impl Drop for Polling<'_> {
    fn drop(&mut self) {
        thread::with(|thread| {
            thread.request = self.outer_request;
            let span = Span { start_ns: self.start_ns, end_ns: thread.recorder.now_ns() };
            let request = &mut *self.request;
            request.idle_since_ns = span.end_ns;
            request.end.polls += 1;
            request.end.polled_ns += span.duration_ns();
            request.end.ready_ns += self.ready_ns;
            let poll = record::Poll {
                request: request.shared.id,
                thread: thread.id,
                is_on_worker: thread::is_worker(),
                span,
                ready_ns: self.ready_ns,
            };
            thread.recorder.send(Record::Poll(poll), None);
        });
    }
}

impl Wake for RequestWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        thread::with(|thread| {
            let at_ns = thread.recorder.now_ns();
            self.shared.woken_at_ns.fetch_min(at_ns, Relaxed);
            // A checkpoint after this wake no longer delays the answer.
            thread.files.commit_ended_ns = None;
            if thread.has_unpolled_sql && thread.request == 0 {
                thread.has_unpolled_sql = !thread::is_worker();
                let wake = record::Wake {
                    request: self.shared.id,
                    thread: thread.id,
                    at_ns,
                    polled_at_ns: self.shared.polled_at_ns.load(Relaxed),
                };
                thread.recorder.send(Record::Wake(wake), None);
            }
        });
        self.task.wake_by_ref();
    }
}
