//! `capture`, `before` and captured rows.

use std::time::SystemTime;

use crate::scripted::Scripted;
use crate::support::{Files, Invocation, SERVICE};

const SESSION: &str = r#"
[[request]]
name = "edit"
method = "PUT"
path = "/notes"
json = { id = "{id}" }
headers = { Cookie = "{cookie}" }
rows = { from = "create" }

[[request]]
name = "login"
method = "POST"
path = "/login"
json = { user = "{user}" }
rows = "users.csv"
capture = { token = "/session/0/token", cookie = "header:Set-Cookie" }
before = 3
weight = 0

[[request]]
name = "create"
method = "POST"
path = "/notes"
headers = { Authorization = "Bearer {token}" }
rows = { from = "login" }
capture = { id = "/id" }
before = 80

[[request]]
name = "remove"
method = "DELETE"
path = "/notes/{id}"
headers = { Authorization = "Bearer {token}" }
rows = { from = "create", once = true }
"#;

fn files(requests: &str) -> Files {
    Files::new(&[("load.toml", requests), ("users.csv", "user\nann\nbob\ncy\n")])
}

/// Also checks that no token has come out.
fn run(files: &Files, service: &str, flags: &str, status: i32) -> Invocation {
    let load = format!("--requests {files}/load.toml --rate 60 -d 1 --warmup 0 --timeout 60");
    let run = Invocation::run(&format!("run {load} --service '{service}' {flags}"), status);
    assert!(!run.everything().contains("hush"), "{}", run.text("stderr"));
    run
}

#[test]
fn tokens_cookies_and_long_ids_pass_from_answers_to_requests() {
    let files = files(SESSION);
    let run = run(&files, &format!("{SERVICE} --log {files}/log"), "--slo-p99 1h", 0);
    let row = run.rows().remove(0);
    assert_eq!(
        ["read_requests_completed", "requests_without_row"].map(|it| row.number(it)),
        [60.0, 0.0]
    );
    // The service also names a part after the token.
    let parts = run.record()["runs"][0]["tail"]["parts_ms"].clone();
    assert_eq!(Vec::from_iter(parts.as_object().unwrap().keys()), ["db"]);
    let log = files.text("log");
    let users = log.lines().filter_map(|line| line.strip_prefix("app POST /login "));
    assert_eq!(Vec::from_iter(users), ["ann", "bob", "cy"]);
    assert!(
        !run.text("stderr").contains("Warning")
            && !run.everything().contains("0000000000000000000000")
    );

    let result = run.result("run_").display().to_string();
    let compared = Invocation::run(&format!("compare {result} {result}"), 0).text("stdout");
    assert!(compared.contains("Not judged: login (sent only before the load"), "{compared}");

    let dry_run = format!("run --service ./absent --requests {files}/load.toml --dry-run");
    assert!(Invocation::run(&dry_run, 0).text("stdout").contains("login is sent 3 time(s)"));
}

#[test]
fn a_request_without_a_row_is_no_miss_and_no_pass() {
    let files = files(&SESSION.replace("before = 80", "before = 5\nweight = 0"));
    let run = run(&files, SERVICE, "--slo-p99 1h", 1);
    let row = run.rows().remove(0);
    assert_eq!(row.number("requests_scheduled") + row.number("requests_without_row"), 60.0);
    assert_eq!(row.number("requests_scheduled"), row.number("read_requests_completed"));
    assert!(row.0["warnings"].contains("no_rows"));
    assert!(run.text("stdout").contains("had no row"), "{}", run.text("stdout"));
}

#[test]
fn a_missing_value_names_its_request_and_pointer_before_the_load_and_in_it() {
    for last_id in [1, 90] {
        let run = run(&files(SESSION), &format!("{SERVICE} --ids-until {last_id}"), "", 1);
        let cause = r#"the request create cannot capture `id`: the answer has no value at "/id""#;
        assert!(run.text("stderr").contains(cause), "{}", run.text("stderr"));
    }
    let refused = run(&files(&SESSION.replacen("Bearer", "Basic", 1)), SERVICE, "", 1);
    assert!(refused.text("stderr").contains("create (POST /notes) got status 401"));
}

#[test]
fn a_service_that_dies_shows_its_last_words_and_none_of_the_secrets() {
    let service = format!("API_KEY=hush-key {SERVICE} --die-at 100");
    let run = run(&files(SESSION), &service, "-H 'X-Key: Token hush-header'", 1);
    let message = run.text("stderr");
    assert!(message.contains("| the disk is on fire") && message.contains("'***'"), "{message}");
    assert_eq!(run.rows()[0].0["error"], "service ended early (exit status: 7)");
}

#[test]
fn shards_divide_the_logins_and_each_uses_its_own_tokens() {
    let server = Scripted::answering(|request| {
        Some((
            200,
            format!(r#"{{"token": "hush-{}"}}"#, request.body["user"].as_str().unwrap_or("")),
        ))
    });
    let files = files(
        "[[request]]\nname = 'login'\nmethod = 'POST'\npath = '/login'\nrows = 'users.csv'\n\
         json = { user = '{user}' }\ncapture = { token = '/token' }\nbefore = 3\nweight = 0\n\
         [[request]]\nname = 'me'\npath = '/{user}/{token}'\nrows = { from = 'login' }",
    );
    let start_at = humantime::format_rfc3339_millis(SystemTime::now());
    let shards = [0, 1].map(|index| {
        let load = format!("--requests {files}/load.toml --rate 60 -d 1 --warmup 0 --timeout 60");
        let shard = format!("--shard {index}/2 --start-at {start_at}");
        Invocation::spawn(&format!("run --url {} {load} {shard}", server.url), &[])
    });
    let results = shards.map(|shard| shard.ends_with(0));
    let [first, second] = results.each_ref().map(|it| it.result("run_").display().to_string());
    let merged = Invocation::run(&format!("merge {first} {second}"), 0);
    let row = merged.rows().remove(0);
    assert_eq!(
        ["read_requests_completed", "requests_without_row"].map(|it| row.number(it)),
        [60.0, 0.0]
    );
    assert!(results.iter().all(|shard| !shard.everything().contains("hush")));
    let mut paths = server.paths();
    assert_eq!(server.requests().iter().filter(|request| request.path == "/login").count(), 3);
    paths.retain(|path| path.contains("hush"));
    paths.sort();
    paths.dedup();
    assert_eq!(paths, ["/ann/hush-ann", "/bob/hush-bob", "/cy/hush-cy"]);
}

#[test]
fn a_password_in_a_body_is_hidden_in_a_services_output() {
    let files = files(
        "[[request]]\nname = 'login'\nmethod = 'POST'\npath = '/login'\n\
         json = { user = '{user}', password = 'hush-word', deep = ['{user}:hush-2', 987654] }\n\
         params = { user = { one_of = ['hush-ann'] } }",
    );
    let message = run(&files, &format!("{SERVICE} --die-at 1"), "", 1).text("stderr");
    assert!(message.contains("'password': '***'") && !message.contains("987654"), "{message}");
}
