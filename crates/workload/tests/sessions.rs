//! Captured rows, and the request files that could never get one.
#![allow(clippy::unwrap_used)]

use std::fs;

use own_workload::session::CapturedRows;
use own_workload::{Request, RequestFile, Sampler, Values};

/// Each of `requests` is a name, and keys that are separated by `; `.
fn load(requests: &[(&str, &str)]) -> Result<Vec<Request>, String> {
    let folder = tempfile::tempdir().unwrap();
    let table = |(name, keys): &(&str, &str)| {
        format!("[[request]]\nname = '{name}'\n{}\n", keys.replace("; ", "\n"))
    };
    fs::write(folder.path().join("r.toml"), String::from_iter(requests.iter().map(table))).unwrap();
    fs::write(folder.path().join("prices.csv"), "price\n12.50\n").unwrap();
    let file = RequestFile::load(&folder.path().join("r.toml"));
    file.map(|file| file.requests).map_err(|error| format!("{error:#}"))
}

fn answer(rows: &CapturedRows, request: &Request, status: u16, body: &str) -> Result<(), String> {
    let mut head = http::Response::builder().status(status);
    for cookie in ["sid=; Max-Age=0", "sid=a=b; Path=/", "old=", "csrf=c"] {
        head = head.header("set-cookie", cookie);
    }
    let values = request.entry.draw(&mut Sampler::new(1, 0, None));
    let head = head.body(()).unwrap().into_parts().0;
    rows.add(request, &values, &head, body.as_bytes()).map_err(|error| format!("{error:#}"))
}

fn giver_and_takers() -> [Request; 3] {
    let requests = load(&[
        ("give", "path = '/'; capture = { id = '/id' }; expect = [200, 409]"),
        ("read", "path = '/{id}'; rows = { from = 'give' }"),
        ("remove", "path = '/{id}'; rows = { from = 'give', once = true }"),
    ]);
    requests.unwrap().try_into().unwrap()
}

#[test]
fn a_value_keeps_its_type_and_its_digits() {
    let captures = "{ n = '/a~1b/1', s = '/s', o = '/o', c = 'header: set-cookie' }";
    let give = format!("path = '/'; rows = 'prices.csv'; capture = {captures}");
    let take = "path = '/{n}/{s}/{price}'; json = ['{n}', '{s}', '{o}', '{price}', '{c}']; \
                rows = { from = 'give' }";
    let requests = load(&[("give", &give), ("take", take)]).unwrap();
    let rows = CapturedRows::default();
    let body = r#"{"a/b": [0, 123456789012345678901234567890], "s": "7\"/", "o": {"k": 1.10}}"#;
    answer(&rows, &requests[0], 200, body).unwrap();
    let sent =
        requests[1].fill(&rows.lease(&requests[1], Values::new(), 0).unwrap().values).unwrap();
    assert_eq!(sent.path, "/123456789012345678901234567890/7%22%2F/12.50");
    assert_eq!(
        sent.body,
        r#"[123456789012345678901234567890,"7\"/",{"k": 1.10},12.50,"sid=a=b; csrf=c"]"#
    );
}

#[test]
fn a_row_is_not_used_up_while_another_request_has_it() {
    let [give, read, remove] = &giver_and_takers();
    let rows = CapturedRows::default();
    let take = |request| rows.lease(request, Values::new(), 0);
    let path = |request| take(request).map(|it| request.fill(&it.values).unwrap().path);
    assert_eq!(path(read), None);
    answer(&rows, give, 200, r#"{"id": 1}"#).unwrap();
    answer(&rows, give, 200, r#"{"id": 2}"#).unwrap();
    let reading = take(read);
    assert_eq!([path(remove), path(remove)], [Some("/2".into()), None]);
    drop(reading);
    assert_eq!([path(remove), path(read)], [Some("/1".into()), None]);
}

#[test]
fn only_the_newest_rows_are_kept() {
    let [give, _, remove] = &giver_and_takers();
    let rows = CapturedRows::default();
    let padding = "x".repeat(16_000);
    for number in 0..2200 {
        answer(&rows, give, 200, &format!(r#"{{"id": "{number:04}{padding}"}}"#)).unwrap();
    }
    let kept = Vec::from_iter(std::iter::from_fn(|| rows.lease(remove, Values::new(), 0)));
    assert_eq!(kept.len(), (32 << 20) / (16_004 + size_of::<serde_json::Value>()));
    assert!(kept.last().unwrap().values["id"].as_str().unwrap().starts_with("2199"));
    assert!(rows.history().unwrap().starts_with("0000x"));
}

#[test]
fn a_success_without_the_value_is_an_error_that_quotes_nothing() {
    let [give, read, _] = &giver_and_takers();
    let rows = CapturedRows::default();
    let long = format!(r#"{{"id": "{}"}}"#, "hush".repeat(5000));
    for (body, cause) in [
        (r#"{"id": null, "hush": 1}"#, r#"no value at "/id""#),
        (r#"["hush"]"#, r#"no value at "/id""#),
        ("<p>hush", "not JSON"),
        (&long, "larger than"),
        (&" ".repeat(5 << 20), "too large"),
    ] {
        let error = answer(&rows, give, 200, body).unwrap_err();
        assert!(
            error.contains("give") && error.contains(cause) && !error.contains("hush"),
            "{error}"
        );
    }
    for status in [201, 409, 500] {
        answer(&rows, give, status, r#"{"id": 1}"#).unwrap();
    }
    assert!(rows.lease(read, Values::new(), 0).is_none());
}

#[test]
fn a_file_that_cannot_work_is_refused() {
    let from_a = "path = '/{id}'; rows = { from = 'a' }";
    let gives = "path = '/'; capture = { id = '/id' }";
    for (a, b, cause) in [
        (
            "path = '/{id}'; rows = { from = 'b' }",
            from_a,
            "circle, so there is no first: a from b from a",
        ),
        (from_a, gives, "a from a"),
        (gives, "path = '/{id}'; rows = { from = 'c' }", r#"no request is named "c""#),
        (
            "path = '/'; capture = { key = '/id' }",
            from_a,
            "b: `id` is not in its params, and a neither",
        ),
        ("path = '/'; capture = { id = '$.id' }", from_a, "expected a JSON pointer"),
        (gives, &format!("{from_a}; before = 1"), "a must stand above it and have `before` too"),
        (gives, "path = '/{id}'; rows = { from = 'a', onse = true }", "once = true"),
        (&format!("{gives}; weight = 0"), from_a, "weight of 0"),
        (&format!("{gives}; before = 10001"), from_a, "at most 10000"),
        (
            &format!("{gives}; before = 1; weight = 0; slo_p99 = 1"),
            from_a,
            "only the load is timed",
        ),
        ("path = '/'; before = 1; weight = 0", "path = '/'; before = 1; weight = 0", "no load"),
    ] {
        let error = load(&[("a", a), ("b", b)]).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
