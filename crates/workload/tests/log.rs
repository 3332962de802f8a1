//! Access logs.
#![allow(clippy::unwrap_used)]

use std::io::Write;

use own_workload::Sampler;
use own_workload::log::Log;
use serde_json::{Value, json};

/// The lines that a server writes for a request, from its time and its milliseconds.
type Format<'a> = dyn Fn(&str, u32) -> Vec<Value> + 'a;

fn open(bytes: impl AsRef<[u8]>) -> Result<Log, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    let log = Log::open(file.path(), || false).map_err(|error| format!("{error:#}"));
    // What a service logs from now on is no part of the replay.
    file.write_all(line(0, "GET /later", 200).as_bytes()).unwrap();
    log
}

fn line(second: u64, request: &str, status: u16) -> String {
    let time = format!("10/Oct/2026:13:{:02}:{:02} -0700", second / 60, second % 60);
    format!("::1 - bob [{time}] \"{request} HTTP/1.1\" {status} 12 \"-\" \"a [b] \\\"c\\\"\"\n")
}

/// Returns each request's millisecond, route and path.
fn sent(log: &Log) -> Vec<String> {
    let all = log.requests().map(Result::unwrap);
    let route = |number: usize| &log.route_names()[number];
    all.map(|logged| {
        format!("{} {} {}", logged.at.as_millis(), route(logged.route), logged.request.path)
    })
    .collect()
}

fn json_log(lines: impl IntoIterator<Item = Value>) -> Result<Log, String> {
    open(lines.into_iter().map(|line| format!("{line}\n")).collect::<String>())
}

/// Returns each request's millisecond, method and path.
fn timed(log: &Log) -> Vec<String> {
    let all = log.requests().map(Result::unwrap);
    all.map(|logged| {
        format!("{} {} {}", logged.at.as_millis(), logged.request.method, logged.request.path)
    })
    .collect()
}

#[test]
fn whole_seconds_are_sorted_and_spread_and_each_omission_is_counted() {
    let lines = [
        line(400, "GET /v2/users/7?key=1", 200),
        line(400, "POST /orders", 201),
        line(400, r"HEAD /a\x22b\x5C", 404),
        "\n-- rotated --\n".into(),
        line(403, "GET http://elsewhere.invalid/v2/users/9", 200),
        line(402, "GET /v2/users/8", 200),
        line(2, "GET /", 200),
        line(403, "GET /%2e%2e/admin", 200),
        line(403, "GET /socket", 101),
        line(403, &format!("GET /{}", "a".repeat(2 << 20)), 200),
    ];
    let log = open(lines.concat()).unwrap();
    assert_eq!(
        timed(&log),
        [
            "0 GET /v2/users/7?key=1",
            "500 HEAD /a%22b%5C",
            "2000 GET /v2/users/8",
            "3000 GET /v2/users/9"
        ]
    );
    assert_eq!(log.length.as_secs(), 4);
    let warnings = log
        .warnings()
        .into_iter()
        .map(|text| text.replace(|c: char| !c.is_ascii_digit() && c != ':', ""));
    assert_eq!(Vec::from_iter(warnings), ["15:", "111:1", "12:", "29:", "18:"]);
}

#[test]
fn lines_in_any_order_within_five_minutes_are_sent_in_the_order_of_their_times() {
    let sampler = &mut Sampler::new(1, 0, None);
    let mut lines = Vec::from_iter((0..3000).map(|number| (sampler.up_to(299), number)));
    let text = lines.iter().map(|(second, number)| line(*second, &format!("GET /{number}"), 200));
    let log = open(text.collect::<String>()).unwrap();
    let sent = log.requests().map(Result::unwrap);
    let sent =
        sent.map(|logged| (logged.at.as_secs(), logged.request.path[1..].parse::<i32>().unwrap()));
    lines.sort_unstable();
    assert_eq!(Vec::from_iter(sent), lines);
}

/// Requests came ten times a second for 40 s, and a stall let all of them end together.
#[test]
fn a_stall_is_sent_as_its_requests_arrived_and_not_as_they_ended() {
    let durations = || (0..400).map(|tenth| format!("{:.3}", 40.45 - f64::from(tenth) / 10.0));
    let combined = line(50, "GET /", 200).replace('\n', "");
    let local = "10/Oct/2026:13:00:50 +0000";
    let request = json!({"method": "GET", "uri": "/"});
    let formats: [&dyn Fn(String) -> String; 5] = [
        &|secs| format!("{combined} {secs} 0.001"),
        &|secs| format!("{combined} \"Bot 9.000 b\" urt=0.001 rt={secs}"),
        &|secs| json!({"time_local": local, "request": "GET /", "request_time": secs}).to_string(),
        &|secs| json!({"msec": "99.450", "request": "GET /", "request_time": secs}).to_string(),
        &|secs| json!({"ts": 99.45, "request": request, "duration": secs + "s"}).to_string(),
    ];
    for format in formats {
        let log = open(durations().map(|secs| format(secs) + "\n").collect::<String>()).unwrap();
        let times_ms = log.requests().map(|logged| logged.unwrap().at.as_millis());
        assert!(times_ms.eq((0..400).map(|tenth| 100 * tenth)), "{}", format("1".into()));
    }
    // Apache logs the start, and then microseconds.
    let apache = open(format!("{combined} 9000000\n{combined} 5\n")).unwrap();
    assert_eq!(timed(&apache), ["0 GET /", "500 GET /"]);
}

#[test]
fn each_servers_json_gives_the_same_requests() {
    const TIMES: [&str; 2] = ["2026-01-01T00:00:01.5Z", "2026-01-01T00:00:03Z"];
    let span = json!({"name": "request", "method": "GET", "uri": "/a?b=1"});
    // The second request began a second after the first. Where a log has its end, it took 500 ms.
    let caddy = |ts: &str, ms: u32| {
        let request = json!({"method": "GET", "uri": "/a?b=1", "headers": {"A": ["REDACTED"]}});
        let line = |logger| {
            json!({"ts": ts, "logger": logger, "request": request, "status": 404,
                   "duration": f64::from(ms) / 1e3})
        };
        vec![line("http.log.error"), line("http.log.access.log0")]
    };
    let nginx = |time: &str, ms: u32| {
        vec![json!({"time_iso8601": time, "request_method": "GET", "uri": "/a", "args": "b=1",
                    "status": "404", "request_time": format!("0.{ms:03}")})]
    };
    let own = |time: &str, ms: u32| {
        vec![json!({"time": time, "method": "GET", "path": "/a", "url": "http://h/a?b=1",
                    "status": 404, "duration_ms": ms})]
    };
    let envoy = |time: &str, ms: u32| {
        vec![json!({"start_time": time.replace("03Z", "02.5Z"), "method": "GET",
                    "x-envoy-origin-path": "/a?b=1", "response_code": 404, "duration": ms})]
    };
    let tower_http = |time: &str, ms: u32| {
        let event = |fields| json!({"timestamp": time, "fields": fields, "spans": [span, {}]});
        vec![
            event(json!({"message": "started processing request"})),
            event(json!({"message": "asked another service", "status": 200})),
            event(json!({"message": "done", "latency": format!("{ms} ms"), "status": 404})),
        ]
    };
    let pino = |time: &str, ms: u32| {
        vec![json!({"time": time, "req": {"method": "GET", "url": "/a", "query": {"b": 1}},
                    "level": 30, "res": {"statusCode": 404}, "responseTime": ms})]
    };
    let formats: [&Format<'_>; 6] = [&caddy, &nginx, &own, &envoy, &tower_http, &pino];
    for format in formats {
        let lines = [format(TIMES[0], 0), format(TIMES[1], 500)].concat();
        let in_docker: String = lines.iter().map(|line| format!("web-1  | {line}\n")).collect();
        for log in [open(&in_docker).unwrap(), json_log(lines).unwrap()] {
            assert_eq!(timed(&log), ["0 GET /a?b=1", "1000 GET /a?b=1"], "{in_docker}");
            let first = log.requests().next().unwrap().unwrap().request;
            assert!(first.expect.allows(404) && first.headers.is_empty(), "{in_docker}");
        }
    }
}

#[test]
fn a_duration_without_a_unit_is_named_and_not_guessed() {
    for key in ["duration", "request_time"] {
        let line = |time: u8| json!({"time": time, "request": "GET /", key: time.to_string()});
        let log = json_log([line(1), line(3)]).unwrap();
        assert_eq!(timed(&log), ["0 GET /", "2000 GET /"]);
        assert!(log.warnings()[0].contains("durations have no unit"));
    }
}

#[test]
fn a_path_with_several_statuses_may_get_its_success_but_a_success_stays_one() {
    let logged = [("/", 301), ("/?a", 200), ("/old", 301), ("/no", 301), ("/no", 404), ("/", 401)];
    let lines = logged.map(|(path, status)| line(0, &format!("GET {path}"), status));
    let log = open(lines.concat()).unwrap();
    let allowed = log.requests().map(|logged| {
        let expect = logged.unwrap().request.expect;
        Vec::from_iter([200, 301, 404].into_iter().filter(|&status| expect.allows(status)))
    });
    let expected: [&[u16]; 6] = [&[200, 301], &[200], &[301], &[301, 404], &[404], &[200]];
    assert_eq!(Vec::from_iter(allowed), expected);
}

#[test]
fn empty_bodies_are_no_reason_to_send_writes() {
    let line =
        |method, body: &Value| json!({"time": 0, "method": method, "path": "/", "body": body});
    for empty in [json!(""), json!("-"), json!({}), json!(null)] {
        let lines = ["GET", "DELETE", "POST"].map(|method| line(method, &empty));
        let log = json_log(lines.clone()).unwrap();
        assert_eq!((log.request_count, log.write_count), (1, 0), "{empty}");
        let log = json_log(lines.into_iter().chain([line("PUT", &json!("a"))])).unwrap();
        assert_eq!((log.request_count, log.write_count), (4, 3), "{empty}");
    }
}

#[test]
fn a_loggers_own_name_is_no_route() {
    let routes = |more: &dyn Fn(usize) -> Value| {
        let line = |number: usize| {
            let mut line = more(number);
            line["time"] = json!(0);
            line["request"] = json!(["GET /a", "GET /b"][number % 2]);
            line
        };
        json_log((0..10).map(line)).unwrap().route_names().join(", ")
    };
    assert_eq!(routes(&|_| json!({"name": "shop"})), "GET /a, GET /b");
    assert_eq!(routes(&|n| json!({"name": format!("web{n}"), "level": 30})), "GET /a, GET /b");
    assert_eq!(routes(&|n| json!({"name": if n < 9 { "list" } else { "x?key=1" }})), "list, x");
}

#[test]
fn a_rare_segment_is_never_shown() {
    let mut text = String::new();
    let mut add = |count: usize, client_count: usize, path: &str| {
        for number in 0..count {
            let client = format!("10.0.0.{}", number % client_count);
            text += &line(0, &format!("GET {path}"), 200).replacen("::1", &client, 1);
        }
    };
    add(90, 1, "/health");
    add(80, 9, "/users/me");
    add(70, 1, "/users/alice");
    add(4, 4, "/users/bob");
    add(60, 9, "/files/tax-return.pdf");
    add(50, 9, "/index.php");
    for token in ["kqzvwxyj", "PbXnRtLm", "ann.lee"] {
        add(2, 2, &format!("/reset/{token}"));
    }
    add(9, 9, "/reset");
    let expected = "GET /health, GET /users/me, GET /users/{id}, GET /files/{id}, \
                    GET /index.php, GET /reset, GET /reset/{id}";
    assert_eq!(open(text).unwrap().route_names().join(", "), expected);
}

#[test]
fn json_lines_have_bodies_headers_and_any_usual_time() {
    let lines = [
        json!({"time": "2026-01-01T01:00:00.25+0100", "method": "delete", "path": "/a",
               "name": "drop"}),
        json!({"time": 1_767_225_600.5, "method": "PUT", "path": "/a", "body": {"n": 1},
               "headers": {"Host": "elsewhere.invalid", "X-A": ["1", "2"]}, "status": "303"}),
        json!({"Time": 1_767_225_601_000_u64, "Method": "GET", "Path": "/a", "Status": 304}),
        json!({"time": "2026-01-01 00:00:02", "method": "GET", "path": "/a", "status": 404}),
    ];
    let log = json_log(lines).unwrap();
    assert_eq!(
        sent(&log),
        ["0 drop /a", "250 PUT /{id} /a", "750 GET /{id} /a", "1750 GET /{id} /a"]
    );
    let requests: Vec<_> = log.requests().map(|line| line.unwrap().request).collect();
    assert_eq!(requests[1].body, r#"{"n":1}"#);
    assert_eq!(requests[1].headers.len(), 3);
    assert!(!requests[1].headers.contains_key("host"));
    let allowed = |at: usize| {
        [200, 303, 304, 404]
            .into_iter()
            .filter(|&status| requests[at].expect.allows(status))
            .collect::<Vec<_>>()
    };
    assert_eq!([0, 1, 2, 3].map(allowed), [vec![200], vec![303], vec![200, 304], vec![200, 404]]);
}

#[test]
fn many_names_in_one_place_are_an_id_and_routes_are_bounded() {
    let word = |number: u64| {
        format!("{number:03}").bytes().map(|digit| (digit + 49) as char).collect::<String>()
    };
    let routes = |path: &dyn Fn(u64) -> String| {
        let log =
            open((0..900).map(|n| line(0, &format!("GET {}", path(n)), 200)).collect::<String>())
                .unwrap();
        assert_eq!(sent(&log).len(), 900);
        log.route_names().to_vec()
    };
    let by_tenant =
        |n| if n % 3 == 0 { "/health".into() } else { format!("/{}/notes/{n}", word(n % 50)) };
    assert_eq!(routes(&by_tenant), ["GET /{id}/notes/{id}", "GET /health"]);
    let wide = routes(&|n| format!("/{}/{}", word(n % 12), word(n / 12 % 12)));
    assert_eq!((wide.len(), &*wide[49]), (50, "other"));
}

#[test]
fn a_log_that_cannot_be_replayed_is_refused_with_the_cause() {
    let newest_first: String =
        (0..50).rev().map(|minute| line(60 * minute, "GET /", 200)).collect();
    for (bytes, cause) in [
        (newest_first.as_bytes(), "sort it by time"),
        (b"\x1f\x8b\x08", "gunzip"),
        (br#"{"time": 1, "verb": "GET", "path": "/"}"#, "no method under a key such as `method`"),
        (br#"{"time": 1, "method": "GET", "route": "/"}"#, "no path under a key such as `path`"),
        (br#"{"time": "noon", "method": "GET", "path": "/"}"#, "time under a key such as `time`"),
        (b"", "no request to send"),
        (line(0, "POST /", 200).as_bytes(), "the log has no bodies"),
    ] {
        let error = open(bytes).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
}

/// Any log gives back its requests however it was saved, and no damage to it can lose a line
/// uncounted, put times out of order, or make a request that cannot be sent.
#[test]
fn every_line_of_a_random_log_is_sent_or_counted() {
    for seed in 0..300 {
        let sampler = &mut Sampler::new(seed, 0, None);
        let is_json = sampler.fraction() < 0.5;
        let mut second = 0;
        let mut paths = Vec::new();
        let mut text = String::from(*sampler.one_of(&["", "\u{feff}"]));
        for _ in 0..=sampler.up_to(30) {
            second += sampler.up_to(2);
            let pieces = ["/", "a", "42", "?", "=", "%20", "[", "]", "{", "|", "'", ":", "//"];
            let path: String = (0..sampler.up_to(8)).map(|_| *sampler.one_of(&pieces)).collect();
            let path = format!("/{path}");
            let json = json!({"time": second, "method": "GET", "path": path}).to_string();
            text += if is_json { json } else { line(second, &format!("GET {path}"), 200) }.trim();
            text += *sampler.one_of(&["\n", "\r\n", "\r", " \n\n"]);
            paths.push(path);
        }
        let log = open(&text).unwrap();
        assert_eq!(
            Vec::from_iter(log.requests().map(|logged| logged.unwrap().request.path)),
            paths,
            "{seed}"
        );

        let mut bytes = text.into_bytes();
        for _ in 0..20 {
            let at = 3 + sampler.up_to(bytes.len() as u64 - 4) as usize;
            bytes[at] = *sampler.one_of(b"\"\\[]{} \n\0\xff\xc3x9-#<");
        }
        let Ok(log) = open(&bytes) else { continue };
        let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
        let count = |text: &String| text.split(' ').nth(2).unwrap().parse::<usize>().unwrap();
        let left_out: usize = log.warnings().iter().map(count).sum();
        let all: Vec<_> = log.requests().map(Result::unwrap).collect();
        let lines = text.split(['\r', '\n']).filter(|line| !line.trim().is_empty());
        assert_eq!(all.len() + left_out, lines.count(), "{seed}");
        assert!(
            all.is_sorted_by_key(|logged| logged.at)
                && all.iter().all(|logged| logged.at < log.length),
            "{seed}"
        );
        for logged in all {
            assert!(http::uri::PathAndQuery::try_from(&logged.request.path).is_ok(), "{seed}");
        }
    }
}
