//! `--export-workload`: the request bodies and the oha commands, for use elsewhere.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use own_workload::private;
use rosetta_generator::oha::command;

use super::preparation::Preparation;
use super::source::{self, Source};
use super::streams::{self, Role};
use crate::plan::endpoint::ENDPOINTS;
use crate::plan::{BaseUrl, Load, Plan};
use crate::record::quote;

pub fn export(plan: &Plan, folder: &Path) -> Result<()> {
    let case = &plan.comparisons[0][0];
    ensure!(
        !matches!(case.load, Load::ReadersPerDb(_)) && case.settings.flood.is_none(),
        "--export-workload writes a file per endpoint, which cannot express --readers or --flood"
    );
    let source = Source::new(plan, None)?;
    let case = &source.fit(case);
    let (mut server, workload) = source.open(case)?;
    let seeds = source::seeds(plan, 1, None);
    Preparation::default().prepare(plan, &mut server, seeds, None, &|line| eprintln!("{line}"))?;
    let listed = |name: &str| {
        let requests = workload.requests(name, 0..workload.token_count())?;
        let number = case.mix.endpoints().position(|own| own == name).unwrap_or(0);
        requests.listed(&mut seeds.sampler(number, 0), case.mix.endpoints().len())
    };
    let url = if case.server.is_some() { BaseUrl::loopback(8080) } else { server.api.base.clone() };
    let mut script = String::from(
        "#!/bin/sh\n\
         # One oha per endpoint, all at once. Its own percentiles leave out missed requests.\n",
    );
    if let Some(server) = &case.server {
        let flags: Vec<_> = server.flags.iter().map(|flag| quote(flag)).collect();
        script += &format!(
            "# The requests fit: rosetta-mock {}\n",
            crate::text::one_line(&flags.join(" "))
        );
    }
    script += "cd \"$(dirname \"$0\")\" || exit\nunset NO_COLOR\n";
    for part in streams::parts(case, workload, case.planned_write_delay())? {
        if part.role == Role::Mix {
            let requests = listed(&part.endpoint)?;
            let words =
                command::arguments(&part.stream, &url, &requests, Path::new(&part.endpoint));
            let words: Vec<_> = words.iter().map(|word| quote(word)).collect();
            script += &format!("oha {} \"$@\" &\n", words.join(" "));
        }
    }

    let mut files = vec![(folder.join("replay.sh"), (script + "wait\n").into_bytes())];
    let posts = ENDPOINTS.iter().filter(|endpoint| endpoint.body.is_some());
    let names: Vec<_> = if workload.is_rosetta() {
        posts.map(|endpoint| endpoint.name).filter(|name| workload.check(name).is_ok()).collect()
    } else {
        case.mix.endpoints().collect()
    };
    for name in names {
        files.extend(command::files(&url, &listed(name)?, &folder.join(name)));
    }
    for (path, _) in &files {
        ensure!(!path.exists(), "{} exists: export to another folder", path.display());
    }
    for (path, bytes) in files {
        fs::create_dir_all(folder)
            .and_then(|()| private::create_file(&path)?.write_all(&bytes))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
