//! `--replay`.

use std::time::Duration;

use serde_json::json;

use crate::scripted::Scripted;
use crate::support::{Files, Invocation};

#[test]
fn a_log_is_sent_once_in_its_order_and_only_to_the_url() {
    let server = Scripted::answering(|request| {
        Some((if request.path.contains("gone") { 404 } else { 200 }, String::new()))
    });
    let elsewhere = Scripted::answering(|_| None);
    let line = |second, request: &str, status| {
        format!(
            "10.1.2.3 - - [01/Jan/2026:00:00:0{second} +0000] \"{request} HTTP/1.1\" {status} 0\r\n"
        )
    };
    let log = [
        line(0, "GET /users/98765?token=hunter2", 200),
        line(0, "GET /gone", 404),
        line(1, "DELETE /users/2", 204),
        line(2, &format!("GET {}/users/3", elsewhere.url), 200),
        line(5, "HEAD /moved", 301),
    ];
    let files = Files::new(&[("access.log", &log.concat())]);
    let flags = format!("--replay {files}/access.log --speed 2 --rate-connections 1 --timeout 60");
    let started = std::time::Instant::now();
    let run = Invocation::run(&format!("run --url {}/base {flags} -H A:1", server.url), 3);

    let requests = server.requests();
    let sent: Vec<_> =
        requests.iter().map(|it| format!("{} {}", it.method, &it.path[5..])).collect();
    assert_eq!(
        sent,
        ["GET /users/98765?token=hunter2", "GET /gone", "GET /users/3", "HEAD /moved"]
    );
    assert!(requests.iter().all(|it| it.has("a: 1")) && elsewhere.requests().is_empty());
    assert!(requests[3].arrived - started >= Duration::from_millis(2500));
    let endpoints = run.record()["runs"][0]["endpoints"].take();
    let counts = endpoints
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["endpoint"], it["completed"], it["failed"]]));
    assert_eq!(
        json!(Vec::from_iter(counts)),
        json!([["GET /{id}/{id}", 2, 0], ["GET /{id}", 1, 0], ["HEAD /{id}", 0, 1]])
    );
    assert_eq!(run.rows()[0].number("test_duration_secs"), 3.0);
    let text = run.everything();
    assert!(text.contains("Left out 1 line(s) of the log, from line 3 on: neither GET nor HEAD"));
    assert!(["hunter2", "/98765", "/moved", "10.1.2.3"].iter().all(|value| !text.contains(value)));
}

#[test]
fn a_log_with_bodies_sends_its_writes_and_the_users_header_replaces_the_logged_one() {
    let server = Scripted::answering(|_| Some((201, String::new())));
    let headers = json!({ "Authorization": "expired", "X-Tenant": "acme" });
    let line =
        json!({ "time": 0, "method": "POST", "path": "/n", "body": "a\nb", "headers": headers });
    let files = Files::new(&[("log", &line.to_string())]);
    let flags = format!("--replay {files}/log -H Authorization:new --slo-p99 1m --timeout 60");
    let run = Invocation::run(&format!("run --url {} {flags}", server.url), 0);
    assert!(run.text("stderr").contains("sends 1 write(s)"));
    let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert!(request.bytes == b"a\nb" && request.has("x-tenant: acme"), "{request:?}");
    assert!(request.has("authorization: new") && !request.has("authorization: expired"));
}

#[test]
fn what_a_log_cannot_do_is_refused() {
    let server = Scripted::answering(|_| None);
    let line = |time| json!({ "time": time, "method": "GET", "path": "/" }).to_string() + "\n";
    let files = Files::new(&[("log", &(line(0) + &line(86_400)))]);
    for (command, flags, cause) in [
        ("run", "", "raise --speed"),
        ("run", "--rate 5", "the log has the times"),
        ("run", "-d 5 --warmup 9", "no request in the window"),
        ("run", "-d 5 --generator oha", "use --generator builtin"),
        ("capacity", "-d 5 --slo-p99 5", "a log has its own"),
    ] {
        let arguments = format!("{command} --url {} --replay {files}/log {flags}", server.url);
        let error = Invocation::run(&arguments, 2).text("stderr");
        assert!(error.contains(cause), "{error}");
    }
    assert!(server.requests().is_empty());
}
