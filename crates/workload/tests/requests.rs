//! The request file, and the data files that it names.
#![allow(clippy::unwrap_used)]

use std::fs;

use own_workload::http_request::HttpRequest;
use own_workload::{Request, RequestFile, Sampler};
use serde_json::json;

fn load(keys: &str, data: impl AsRef<[u8]>) -> Result<Request, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("r.toml"), format!("[[request]]\nname = 'r'\n{keys}")).unwrap();
    fs::write(folder.path().join("data"), data).unwrap();
    let file = RequestFile::load(&folder.path().join("r.toml"));
    file.map(|mut file| file.requests.remove(0)).map_err(|error| format!("{error:#}"))
}

fn first(keys: &str, data: impl AsRef<[u8]>) -> HttpRequest {
    let request = load(keys, data).unwrap();
    request.fill(&request.entry.draw(&mut Sampler::new(1, 0, None))).unwrap()
}

#[test]
fn a_value_is_escaped_for_its_place() {
    let params = r#"params = { s = { one_of = ["a/b&\"é\n"] }, n = { int = [7, 7] } }"#;
    for (body, expected) in [
        ("json = { n = '{n}', list = ['{{{s}}}'] }", r#"{"list":["{a/b&\"é\n}"],"n":7}"#),
        ("form = { 'k k' = '{s}' }", "k%20k=a%2Fb%26%22%C3%A9%0A"),
        ("body = '{{{s}}}'", "{a/b&\"é\n}"),
        ("body = '<a>{s}</a>'\ncontent_type = 'text/xml'", "<a>a/b&#38;&#34;é\n</a>"),
        (
            "body = '{\"a\": {\"s\": \"{s}\", \"n\": {n}}}'\ncontent_type = 'application/json'",
            r#"{"a": {"s": "a/b&\"é\n", "n": 7}}"#,
        ),
        ("body_file = 'data'", "{n}\r\n"),
    ] {
        let request = first(&format!("path = '/é/{{s}}?n={{n}}'\n{body}\n{params}"), "{n}\r\n");
        assert_eq!(request.path, "/%C3%A9/a%2Fb%26%22%C3%A9%0A?n=7");
        assert_eq!(request.body, expected);
    }
    assert_eq!(first("path = '/a/{x}'\nparams.x.one_of = ['..']", "").path, "/a/%2E%2E");
}

#[test]
fn a_request_that_cannot_be_sent_as_written_is_refused_and_no_secret_is_quoted() {
    let rows = "path = '/'\nrows = 'data'\nheaders.A = '{token}'";
    let large = format!("path = '/'\njson = [{}]\nparams.x.text = 1048576", "'{x}',".repeat(5000));
    let wide = format!("token{}\nsecret", ",".repeat(20_000));
    for (keys, data, expected) in [
        ("path = '/{x}'\nparams.x.from = 'SELECT 1'", "", "line 4, r, parameter `x`: from needs"),
        ("path = '/{x}'", "", "parameter `x`: missing"),
        ("path = '/{x'", "", "has a brace"),
        ("path = '/?key=secret{'", "", "has a brace"),
        ("path = 'users'", "", "starts with /"),
        ("path = '/'\nexpect = [42]", "", "from 200 to 599"),
        ("path = '/'\nslo_p99 = 'fast'", "", "line 2, r: slo_p99 takes a time"),
        ("path = '/'\nheaders = 'A: secret'", "", "a table of strings"),
        ("path = '/'\nheaders.A = '{secret'", "", "a has a brace"),
        ("path = '/'\nrows = 'data'", "a\n1", "no column of its rows is used"),
        (&large, "", "line 2, r: the body is larger"),
        (rows, "acme,secret", "no column named token"),
        (rows, "token,Token\nsecret,b", "two columns named token"),
        (rows, "a,token\n1,secret\n2", "line 3 has no token"),
        (rows, "a,token\n1,5,secret", "line 2 has more values"),
        (rows, "a,token,n\nb,secret,1\nTotal,,1", "line 3 looks like a spreadsheet's total"),
        (rows, "a,token\n1,b\n2,\"secret\n3,c\n", "line 3 has a quote that is not closed"),
        (rows, "a;token\n\"1;secret\n\"2\";c\n", "line 2 has a quote that is not closed"),
        (rows, "a,\"token\n1,secret", "line 1 has a quote that is not closed"),
        (rows, &wide, "line 1 has more than 16384 columns"),
        (rows, "token\n\n", "no row below"),
        (rows, "token\n\"secret\nB: 1\"", "value 1 of `token` has a control character"),
    ] {
        let error = load(keys, data).unwrap_err();
        assert!(error.contains(expected) && !error.contains("secret"), "{keys:.80}: {error}");
    }
}

#[test]
fn a_data_file_gives_the_same_row_however_it_was_saved() {
    let keys = "path = '/'\nrows = 'data'\njson = ['{user_id}', '{zip}', '{name}']";
    let clean = "user_id,zip,name\n7,007,\"Zoë, A\"\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let others = [
        "\u{feff}Name;User ID;ZIP;\r\n\r\nZoë, A; 7 ;007;\r\n;;;\r\n",
        "sep=|\nzip|name|user-id|note\n007|Zoë, A|7",
        "Our users\t\t\n\nuser_id\tzip\tname\r7\t007\tZoë, A\ruser_id\tzip\tname",
    ];
    for data in [clean.into(), utf16].into_iter().chain(others.map(Vec::from)) {
        assert_eq!(load(keys, &data).unwrap().entry.value_count(), 1);
        assert_eq!(first(keys, data).body, json!([7, "007", "Zoë, A"]).to_string());
    }
}

#[test]
fn a_price_is_a_number_in_json_and_keeps_its_spelling_in_text() {
    let keys = "path = '/{v}'\nrows = 'data'\njson = ['{v}', 'v{v}']";
    for (column, expected) in [
        ("12.50\n9.99\n3", r#"[12.5,"v12.50"]"#),
        ("7\n-0.10", r#"[7,"v7"]"#),
        ("1.10\n1.1", r#"["1.10","v1.10"]"#),
        ("7\n007", r#"["7","v7"]"#),
        ("7\n1e5", r#"["7","v7"]"#),
        ("7\n0.12345678901234567890", r#"["7","v7"]"#),
        ("\"5\"\" nail\"\n3\" nail\n\"two\nlines\"", r#"["5\" nail","v5\" nail"]"#),
    ] {
        let mut request = load(keys, format!("v\n{column}")).unwrap();
        // Such a skew draws only the first row.
        request.entry.set_skew(100.0);
        let sent = request.fill(&request.entry.draw(&mut Sampler::new(1, 0, None))).unwrap();
        assert_eq!(sent.body, expected);
    }
    assert_eq!(first(keys, "v\n12.50").path, "/12.50");
}

#[test]
fn quotes_keep_the_spaces_around_a_value() {
    let keys = "path = '/{a}/{b}/{c}'\nrows = 'data'";
    assert_eq!(first(keys, "a, b,c\n\n\" x,\"\"\", y ,\"z \"").path, "/%20x%2C%22/y/z%20");
}

#[test]
fn a_target_may_be_longer_than_any_run() {
    let request = load("path = '/'\nslo_p99 = '2h'", "").unwrap();
    assert_eq!(request.entry.slo_p99.unwrap().as_secs(), 7200);
}

#[test]
fn skew_favours_the_first_rows() {
    let mut entry = load("path = '/{n}'\nrows = 'data'", "n\n0\n1\n2").unwrap().entry;
    for (skew, expected) in [(0.0, [11, 11, 11]), (1.0, [18, 9, 6])] {
        entry.set_skew(skew);
        let sampler = &mut Sampler::new(1, 0, None);
        let mut counts = [0; 3];
        (0..33_000).for_each(|_| {
            counts[entry.draw(sampler)["n"].as_str().unwrap().parse::<usize>().unwrap()] += 1
        });
        assert_eq!(counts.map(|count| (count + 500) / 1000), expected);
    }
}
