//! What only the built-in generator can send, and where it sends it.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;

use crate::scripted::{BROKEN, Request, Scripted};
use crate::support::{Files, Invocation, LIGHT, wait_for};

const SHORT: &str = "--rate 50 --duration 1 --warmup 0 --timeout 60";
const HOME: &str = "[[request]]\nname = 'home'\npath = '/home'\n";

fn ok(_: &Request) -> Option<(u16, String)> {
    Some((200, String::new()))
}

fn run(url: &str, files: &Files, flags: &str, status: i32) -> Invocation {
    Invocation::run(&format!("run --url {url} --requests {files}/r.toml {SHORT} {flags}"), status)
}

#[test]
fn each_tenant_has_its_token_and_no_id_or_text_comes_twice() {
    let seen = Mutex::new(BTreeSet::new());
    let server = Scripted::answering(move |request| {
        let [_, tenant, id] = request.path.split('/').collect::<Vec<_>>()[..] else { return None };
        let token = if tenant == "acme" { "hunter2" } else { "hunter3" };
        let values = ["id", "n", "text"].map(|key| request.body[key].to_string());
        let is_new = values.into_iter().all(|value| seen.lock().unwrap().insert(value));
        let is_right =
            request.has(&format!("authorization: Bearer {token}")) && request.body["id"] == id;
        Some((if is_new && is_right { 303 } else { 409 }, String::new()))
    });
    let request = "[[request]]\nname = 'create'\nmethod = 'PUT'\npath = '/{tenant}/{id}'
        rows = 't.csv'\nheaders.Authorization = 'Bearer {token}'\nexpect = [201, 303]
        params = { id.unique = 'uuid', n.unique = 'int', text.text = 20 }
        json = { id = '{id}', n = '{n}', text = '{text}' }\nslo_p99 = '1m'";
    let files =
        Files::new(&[("r.toml", request), ("t.csv", "tenant,token\nacme,hunter2\nzeta,hunter3")]);
    for _ in 0..2 {
        let run = run(&server.url, &files, "--repeats 2 -H Authorization:other", 0);
        assert_eq!(run.record()["runs"][1]["endpoints"][0]["statuses"], json!({ "303": 50 }));
        assert_eq!(
            (run.rows()[0].number("requests_failed"), &*run.rows()[0].0["generator"]),
            (0.0, "builtin")
        );
        let text = run.everything();
        assert!(
            text.contains("PASS")
                && ["hunter", "acme", "got status"].iter().all(|it| !text.contains(it))
        );
    }
    let error = run(&server.url, &files, "--generator oha", 2).text("stderr");
    assert!(error.contains("create has a unique parameter"), "{error}");
}

#[test]
fn a_header_from_a_file_reaches_the_server_and_no_command_line() {
    let server = Scripted::answering(ok);
    let files = Files::new(&[("r.toml", HOME), ("headers", "X-Key: in-no-ps\nX-Key: second")]);
    let flags = format!("--requests {files}/r.toml -H @{files}/headers --rate 20 -d 600");
    let _run = Invocation::spawn(&format!("run --url {} {flags}", server.url), &[]);
    wait_for("the load", || (server.requests().len() > 3).then_some(()));
    let listing = Command::new("ps").args(["-A", "-ww", "-o", "args="]).output().unwrap().stdout;
    let listing = String::from_utf8_lossy(&listing);
    assert!(listing.contains(&flags) && !listing.contains("in-no-ps"));
    assert!(
        server.requests().iter().all(|it| it.has("x-key: in-no-ps") && it.has("x-key: second"))
    );
}

#[test]
fn a_redirect_is_a_failure_and_is_not_followed() {
    let (server, elsewhere) =
        (Scripted::answering(|_| Some((302, String::new()))), Scripted::answering(ok));
    server.set_header(&format!("Location: {}/", elsewhere.url));
    let run = run(&server.url, &Files::new(&[("r.toml", HOME)]), "--slo-p99 1m", 3);
    assert!(run.everything().contains("give the request the key `expect`"));
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_service_that_refuses_its_requests_fails_without_a_target() {
    let server = Scripted::answering(|_| Some((401, String::new())));
    let run = run(&server.url, &Files::new(&[("r.toml", HOME)]), "", 3);
    assert!(run.text("stdout").contains(" does not keep up: home got status 401"));
}

#[test]
fn a_target_of_its_own_takes_the_place_of_the_general_one() {
    let server = Scripted::answering(|request| {
        sleep(Duration::from_millis(20));
        ok(request)
    });
    server.set_header("Server-Timing: db;dur=12.5, total;dur=20");
    let with = |own: &str, more: &str| {
        Files::new(&[("r.toml", &format!("{HOME}slo_p99 = {own}\n{more}"))])
    };
    let missed = run(&server.url, &with("5", ""), "", 3);
    assert!(missed.everything().contains("ms for home, over 5 ms"));
    let tail = missed.record()["runs"][0]["tail"].take();
    assert!(tail["parts_ms"] == json!({ "db": 12.5 }) && tail["client_ms"].as_f64() >= Some(20.0));
    run(&server.url, &with("'1m'", ""), "--slo-p99 5", 0);
    let both = with("'1m'", "[[request]]\nname = 'b'\npath = '/b'");
    assert!(run(&server.url, &both, "--slo-p99 5", 3).everything().contains("the other endpoints"));
}

#[test]
fn a_connection_that_the_server_closes_is_replaced_without_a_loss() {
    let server = Scripted::answering(ok);
    server.set_header("Connection: close");
    let run = run(&server.url, &Files::new(&[("r.toml", HOME)]), "--rate-connections 2", 0);
    assert_eq!(run.rows()[0].number("read_requests_completed"), 50.0);
}

#[test]
fn only_a_safe_method_is_sent_again_when_its_connection_closes_under_it() {
    let measure = |method: &str, status| {
        let server = Scripted::answering(|request| {
            Some((if request.is_on_used_connection { BROKEN } else { 200 }, String::new()))
        });
        let files = Files::new(&[("r.toml", &format!("{HOME}method = '{method}'"))]);
        // At a higher rate, a busy machine leaves the last request waiting for the only connection.
        let load = "--rate 2 -d 2 --warmup 0 --timeout 60 --rate-connections 1 --slo-p99 1m";
        let command = format!("run --url {} --requests {files}/r.toml {load}", server.url);
        let run = Invocation::run(&command, status);
        let report = std::fs::read_to_string(run.result("summary_")).unwrap();
        assert!(
            report.contains("to home met a connection that the server was closing"),
            "{report}"
        );
        assert!(!report.contains("timed out"), "{report}");
        let home = run.record()["runs"][0]["endpoints"][0].take();
        ["completed", "resent", "dropped"].map(|key| home[key].clone())
    };
    assert_eq!(measure("GET", 0), [4, 3, 0]);
    assert_eq!(measure("POST", 3), [2, 0, 2]);
}

/// A server on `host` with the key and certificate that these commands of openssl leave.
fn https(host: &str, files: &Files, commands: &[&str]) -> Scripted {
    for words in commands {
        let mut openssl = Command::new("openssl");
        let output =
            openssl.args(words.split(' ')).current_dir(files.to_string()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let certificate = CertificateDer::from_pem_file(format!("{files}/cert.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(format!("{files}/key.pem")).unwrap();
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key);
    Scripted::on(host, Some(Arc::new(config.unwrap())), ok)
}

const AUTHORITY: &str = "req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -keyout ca.key -out ca.pem";

#[test]
fn a_self_signed_certificate_is_trusted_only_on_the_users_word() {
    let files = Files::new(&[("r.toml", HOME)]);
    let own = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem";
    let server = https("127.0.0.1", &files, &[own, AUTHORITY]);
    for flags in [String::new(), format!("--cacert {files}/ca.pem")] {
        let error = run(&server.url, &files, &flags, 1).text("stderr");
        assert!(error.contains("Give --cacert") && error.contains("--insecure"), "{error}");
    }
    assert!(server.requests().is_empty());
    for flags in ["--insecure".to_owned(), format!("--cacert {files}/cert.pem")] {
        assert_eq!(
            run(&server.url, &files, &flags, 0).rows()[0].number("read_requests_completed"),
            50.0
        );
    }
}

#[test]
fn https_over_ipv6_keeps_the_base_path_and_checks_the_name() {
    let files = Files::new(&[("r.toml", HOME), ("names", "subjectAltName = IP:::1")]);
    let issue = [
        AUTHORITY,
        "req -newkey rsa:2048 -nodes -subj /CN=service -keyout key.pem -out request.pem",
        "x509 -req -in request.pem -CA ca.pem -CAkey ca.key -set_serial 1 -extfile names -out cert.pem",
    ];
    let (server, trust) = (https("[::1]", &files, &issue), format!("--cacert {files}/ca.pem"));
    let row = run(&format!("{}/api/v1/", server.url), &files, &trust, 0).rows().remove(0);
    assert_eq!(
        (row.number("read_requests_completed"), server.paths().concat()),
        (50.0, "/api/v1/home".into())
    );
    assert!(server.requests()[0].has(&server.url.replace("https://", "host: ")));
    let misnamed = https("127.0.0.1", &files, &[]);
    assert!(run(&misnamed.url, &files, &trust, 1).text("stderr").contains("not valid for name"));
}

#[test]
fn the_rosetta_load_needs_no_oha() {
    let flags = "--generator builtin --strategies r2d2 --dbs 2 --rate 100 -d 1 --flood 1";
    let empty = Files::new(&[]).to_string();
    let run = Invocation::spawn(&format!("run {flags} {LIGHT}"), &[("PATH", &empty)]).ends_with(0);
    let row = run.rows().remove(0);
    assert_eq!(
        [row.number("requests_scheduled"), row.number("read_requests_completed")],
        [100.0; 2]
    );
    assert!(
        row.number("flood_throughput_per_sec") > 0.0 && run.record()["machine"]["oha"].is_null()
    );
}
