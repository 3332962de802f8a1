//! Every curl command that the server prints or the docs show, run through a shell.

use std::path::Path;
use std::process::Command;

use crate::support::Server;

/// Gives the number of commands. One runs from `curl` to the end of its quotes and `\` lines.
fn run_commands(text: &str, server: &Server) -> usize {
    let text = text.replace("127.0.0.1:8080", &format!("127.0.0.1:{}", server.port));
    let text = text.replace("127.0.0.1:9090", &format!("127.0.0.1:{}", server.file("admin")));
    let mut lines = text.lines();
    let mut count = 0;
    while let Some(first) = lines.find(|line| line.starts_with("curl ")) {
        let mut command = first.to_owned();
        while command.ends_with('\\') || command.matches('\'').count() % 2 == 1 {
            command = format!("{command}\n{}", lines.next().unwrap());
        }
        let ports = [server.port.to_string(), server.file("admin")];
        let is_ours = ports.iter().any(|port| command.contains(&format!("127.0.0.1:{port}/")));
        assert!(is_ours, "{command}");
        let script = format!("{command} --fail --noproxy '*' --max-time 90");
        let output = Command::new("sh").args(["-c", &script]).output().unwrap();
        assert!(output.status.success() && !output.stdout.is_empty(), "{command}: {output:?}");
        count += 1;
    }
    count
}

#[test]
fn the_welcome_commands_work() {
    let server = Server::start("--seed 9 --initial-blocks 3 --multi-tokens aaaaa-aa");
    assert_eq!(run_commands(&server.file("stdout"), &server), 6);
    assert_eq!(server.get("/").1, server.file("stdout"));
}

#[test]
fn the_documented_commands_work() {
    let server = Server::start("--offline");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let run = |page: &Path| run_commands(&std::fs::read_to_string(page).unwrap(), &server);
    assert!(run(&root.join("README.md")) >= 1);
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    // That page starts a service of its own, and `.ci/own-workload-test` runs it.
    let pages = pages.filter(|page| !page.ends_with("own-workload.md"));
    assert!(pages.map(|page| run(&page)).sum::<usize>() >= 5);
}
