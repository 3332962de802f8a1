//! The keys of a log of JSON lines: which one wins, and which are not what they seem.
#![allow(clippy::unwrap_used)]

use own_workload::http_request::HttpRequest;
use own_workload::log::Log;

/// Each line is given without its braces and its time.
fn open(lines: &[&str]) -> Log {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text: String = lines.iter().map(|keys| format!("{{\"time\": 0, {keys}}}\n")).collect();
    std::fs::write(&file, text).unwrap();
    Log::open(file.path(), || false).unwrap()
}

fn requests(log: &Log) -> Vec<HttpRequest> {
    log.requests().map(|logged| logged.unwrap().request).collect()
}

fn open_get(keys: &str) -> Log {
    open(&[&format!(r#""method": "GET", {keys}"#)])
}

#[test]
fn the_query_is_read_under_any_usual_key() {
    for keys in [
        r#""request_query": "q=tea""#,
        r#""raw_query": "q=tea""#,
        r#""cs-uri-query": "q=tea""#,
        r#""params": "q=tea""#,
        r#""params": {"controller": "a", "action": "show", "id": "7", "q": "tea"}"#,
        r#""query": "SELECT a FROM b WHERE c=1", "args": "q=tea""#,
    ] {
        let log = open_get(&format!(r#""path": "/a/7", {keys}"#));
        assert_eq!(requests(&log)[0].path, "/a/7?q=tea", "{keys}");
        assert_eq!(log.warnings().concat(), "");
    }
}

#[test]
fn an_unread_key_that_may_hold_the_query_is_named() {
    for (key, value) in [("search", "?q=tea"), ("extra", "q=tea&n=1"), ("query", "green tea")] {
        let log = open_get(&format!(r#""path": "/a", "{key}": "{value}""#));
        let note = log.warnings().concat();
        assert_eq!(requests(&log)[0].path, "/a");
        assert!(note.contains(&format!("`{key}` is not sent")) && !note.contains("tea"), "{note}");
    }
    let others = r#""path": "/a", "query_count": "3", "referer": "http://h/?a=1&b=2""#;
    assert_eq!(open_get(others).warnings().concat(), "");
}

#[test]
fn the_path_that_the_client_sent_wins() {
    for (keys, expected) in [
        (r#""req": {"url": "/7", "originalUrl": "/users/7"}"#, "/users/7"),
        (r#""path": "/users/:id", "uri": "/users/7""#, "/users/7"),
        (r#""path": "/users/{id}", "uri": "/users/7?a=1""#, "/users/7?a=1"),
        (r#""uri": "/index.php", "url": "/users/7""#, "/users/7"),
        (r#""path": "/var/log/access.log", "request": "/users/7""#, "/users/7"),
        (r#""path": "/a b", "uri": "/a%20b?c=1""#, "/a%20b?c=1"),
        (r#""path": "/:literal", "request": "f3a9""#, "/:literal"),
        (r#""request_uri": "/a\x22b""#, "/a%22b"),
    ] {
        assert_eq!(requests(&open_get(keys))[0].path, expected, "{keys}");
    }
}

#[test]
fn a_message_under_body_is_no_reason_to_send_writes() {
    for lines in [
        [r#""request": "GET /a", "body": "done""#, r#""request": "DELETE /a", "body": "done""#],
        [r#""request": "GET /a""#, r#""request": "PUT /a", "body": "done", "severity_text": "I""#],
    ] {
        let sent = requests(&open(&lines));
        assert!(sent.len() == 1 && sent[0].body.is_empty(), "{lines:?}");
    }
}

#[test]
fn a_body_is_sent_as_it_was_received_or_its_request_is_left_out() {
    for (keys, expected) in [
        (r#""request_body": "{\\x22a\\x22:\\x225%41\\x22}""#, Some(r#"{"a":"5%41"}"#)),
        (r#""request_body": "{\x22a\x22:1}""#, Some(r#"{"a":1}"#)),
        (r#""request_body": "\"\\x22\"""#, Some(r#""\x22""#)),
        (r#""body": {"id": 12345678901234567890123}"#, Some(r#"{"id": 12345678901234567890123}"#)),
        (r#""res": {"body": [2]}, "body": [1.10]"#, Some("[1.10]")),
        (r#""request_body": "", "request_length": 300"#, Some("")),
        (r#""request_body": "", "request_length": 900000"#, None),
        (r#""request_body": "-", "request_length": "9000""#, None),
        (r#""headers": {"Content-Length": ["5"]}"#, None),
        (r#""body": "[Redacted]""#, None),
    ] {
        let line = format!(r#""request": "PUT /b", {keys}"#);
        let sent = requests(&open(&[r#""request": "POST /a", "body": "a""#, &line]));
        let body = sent.get(1).map(|request| str::from_utf8(&request.body).unwrap());
        assert_eq!(body, expected, "{keys}");
    }
}

#[test]
fn a_redacted_header_is_not_sent() {
    let is_sent = |value| {
        let log = open_get(&format!(r#""path": "/", "headers": {{"a": "{value}"}}"#));
        requests(&log)[0].headers.contains_key("a")
    };
    for value in ["[FILTERED]", "****", "Bearer [REDACTED]", "Sensitive", "id=<hidden>; b=1"] {
        assert!(!is_sent(value), "{value}");
    }
    for value in ["*/*", "*", "hidden", "Bearer unfiltered"] {
        assert!(is_sent(value), "{value}");
    }
}

#[test]
fn a_status_in_a_later_line_belongs_to_the_request_with_its_id() {
    let request = |id, path| format!(r#""reqId": "{id}", "request": "GET {path}", "msg": "in""#);
    let response =
        |id, status| format!(r#""reqId": "{id}", "status": {status}, "responseTime": 1"#);
    let lines = [
        request(1, "/a"),
        request(2, "/b"),
        response(2, 403),
        response(1, 404),
        // The server has restarted, and counts from 1 again.
        request(1, "/c"),
        response(1, 410),
    ];
    let log = open(&lines.each_ref().map(String::as_str));
    let statuses = requests(&log).into_iter().map(|request| request.expect.statuses);
    assert_eq!(Vec::from_iter(statuses), [[404], [403], [410]]);
    assert_eq!(log.warnings().concat(), "");
}

#[test]
fn a_token_of_letters_is_an_id_however_often_it_comes() {
    let route = |segment: &str| {
        let line = format!(r#""request": "GET /{segment}""#);
        open(&[line.as_str(); 9]).route_names().concat()
    };
    for token in ["kQzXvBnMwE", "AbCdEfGhIjKlMnOp", "aBeKoLuM", "QWERTYUIOP", "xkcdqwrtzplmnbvc"] {
        assert_eq!(route(token), "GET /{id}", "{token}");
    }
    for word in ["getUserById", "ListOrders", "Users", "API", "healthcheck", "sign-in", "js"] {
        assert_eq!(route(word), format!("GET /{word}"));
    }
}
