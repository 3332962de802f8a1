//! Access logs.
#![allow(clippy::unwrap_used)]

use std::io::Write;

use own_workload::Draw;
use own_workload::log::Log;
use serde_json::json;

fn open(bytes: impl AsRef<[u8]>) -> Result<Log, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    let log = Log::open(file.path(), || false).map_err(|error| format!("{error:#}"));
    // What a service logs from now on is no part of it.
    file.write_all(line(0, "GET /later", 200).as_bytes()).unwrap();
    log
}

fn line(second: u64, request: &str, status: u16) -> String {
    let time = format!("10/Oct/2026:13:{:02}:{:02} -0700", second / 60, second % 60);
    format!("::1 - bob [{time}] \"{request} HTTP/1.1\" {status} 12 \"-\" \"a [b] \\\"c\\\"\"\n")
}

/// Each as its millisecond, its route and its path.
fn sent(log: &Log) -> Vec<String> {
    let all = log.requests().map(Result::unwrap);
    let route = |number: usize| &log.route_names()[number];
    all.map(|it| format!("{} {} {}", it.at.as_millis(), route(it.route), it.request.path)).collect()
}

#[test]
fn whole_seconds_are_spread_and_each_omission_is_counted() {
    let lines = [
        line(100, "GET /v2/users/7?key=1", 200),
        line(100, "POST /orders", 201),
        line(100, r"HEAD /a\x22b\x5C", 404),
        "\n-- rotated --\n".into(),
        line(
            103,
            "GET http://elsewhere.invalid/v2/users/123e4567-e89b-12d3-a456-426614174000",
            200,
        ),
        line(102, "GET /v2/users/8", 200),
        line(2, "GET /", 200),
        line(103, "GET /%2e%2e/admin", 200),
        line(103, "GET /socket", 101),
        line(103, &format!("GET /{}", "a".repeat(2 << 20)), 200),
    ];
    let log = open(lines.concat()).unwrap();
    let expected = [
        "0 GET /v2/users/{id} /v2/users/7?key=1",
        "500 HEAD /{id} /a%22b%5C",
        "3000 GET /v2/users/{id} /v2/users/123e4567-e89b-12d3-a456-426614174000",
        "3500 GET /v2/users/{id} /v2/users/8",
    ];
    assert_eq!((sent(&log), log.length.as_secs()), (expected.map(String::from).into(), 4));
    let omissions = log
        .omissions()
        .into_iter()
        .map(|text| text.replace(|c: char| !c.is_ascii_digit() && c != ':', ""));
    assert_eq!(Vec::from_iter(omissions), ["15:", "111:1", "12:", "29:", "18:"]);
}

#[test]
fn json_lines_have_bodies_headers_and_any_usual_time() {
    let lines = [
        json!({"time": "2026-01-01T01:00:00.25+0100", "method": "delete", "path": "/a", "name": "drop"}),
        json!({"time": 1_767_225_600.5, "method": "PUT", "path": "/a", "body": {"n": 1},
               "headers": {"Host": "elsewhere.invalid", "X-A": ["1", "2"]}, "status": "303"}),
        json!({"Time": 1_767_225_601_000_u64, "Method": "GET", "Path": "/a", "Status": 304}),
        json!({"time": "2026-01-01 00:00:02", "method": "GET", "path": "/a", "status": 404}),
    ];
    let log = open(lines.map(|line| format!("{line}\n")).concat()).unwrap();
    assert_eq!(sent(&log), ["0 drop /a", "250 PUT /a /a", "750 GET /a /a", "1750 GET /a /a"]);
    let requests: Vec<_> = log.requests().map(|line| line.unwrap().request).collect();
    assert_eq!((&requests[1].body[..], requests[1].headers.len()), (&br#"{"n":1}"#[..], 3));
    assert!(!requests[1].headers.contains_key("host"));
    let allowed = |at: usize| {
        [200, 303, 304, 404]
            .into_iter()
            .filter(|&it| requests[at].expect.allows(it))
            .collect::<Vec<_>>()
    };
    assert_eq!([0, 1, 2, 3].map(allowed), [vec![200], vec![303], vec![200, 304], vec![404]]);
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
    let wide = routes(&|n| format!("/{}/{}", word(n % 15), word(n / 15 % 15)));
    assert_eq!((wide.len(), &*wide[49]), (50, "other"));
}

#[test]
fn a_log_that_cannot_be_replayed_is_refused_with_the_cause() {
    let newest_first: String = (0..50).rev().map(|second| line(second, "GET /", 200)).collect();
    for (bytes, cause) in [
        (newest_first.as_bytes(), "sort it by time"),
        (b"\x1f\x8b\x08", "gunzip"),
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
        let draw = &mut Draw::new(seed, 0, None);
        let (is_json, mut second, mut paths) = (draw.fraction() < 0.5, 0, Vec::new());
        let mut text = String::from(*draw.one_of(&["", "\u{feff}"]));
        for _ in 0..=draw.up_to(30) {
            second += draw.up_to(2);
            let pieces = ["/", "a", "42", "?", "=", "%20", "[", "]", "{", "|", "'", ":", "//"];
            let path: String = (0..draw.up_to(8)).map(|_| *draw.one_of(&pieces)).collect();
            let path = format!("/{path}");
            let json = json!({"time": second, "method": "GET", "path": path}).to_string();
            text += if is_json { json } else { line(second, &format!("GET {path}"), 200) }.trim();
            text += *draw.one_of(&["\n", "\r\n", "\r", " \n\n"]);
            paths.push(path);
        }
        let log = open(&text).unwrap();
        assert_eq!(
            Vec::from_iter(log.requests().map(|it| it.unwrap().request.path)),
            paths,
            "{seed}"
        );

        let mut bytes = text.into_bytes();
        for _ in 0..20 {
            let at = 3 + draw.up_to(bytes.len() as u64 - 4) as usize;
            bytes[at] = *draw.one_of(b"\"\\[]{} \n\0\xff\xc3x9-#<");
        }
        let Ok(log) = open(&bytes) else { continue };
        let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
        let count = |text: &String| text.split(' ').nth(2).unwrap().parse::<usize>().unwrap();
        let left_out: usize = log.omissions().iter().map(count).sum();
        let all: Vec<_> = log.requests().map(Result::unwrap).collect();
        let lines = text.split(['\r', '\n']).filter(|line| !line.trim().is_empty());
        assert_eq!(all.len() + left_out, lines.count(), "{seed}");
        assert!(
            all.is_sorted_by_key(|it| it.at) && all.iter().all(|it| it.at < log.length),
            "{seed}"
        );
        for it in all {
            assert!(http::uri::PathAndQuery::try_from(&it.request.path).is_ok(), "{seed}");
        }
    }
}
