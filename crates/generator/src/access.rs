//! What lets a request in: its headers, and the certificates to trust.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hyper::HeaderMap;
use own_workload::http_request;
use own_workload::text::read_exact;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

const MAX_FILE_MIB: u64 = 1;
const MAX_HEADERS: usize = 100;

/// Header values may be secrets, so this has no `Debug`, and no error quotes one.
#[derive(Clone, Default)]
pub struct Access {
    pub headers: HeaderMap,
    pub cacert: Option<PathBuf>,
    /// The certificates in the file `cacert`.
    pub certificates: Vec<CertificateDer<'static>>,
    pub is_insecure: bool,
}

impl Access {
    /// A header is `Name: value`, or `@FILE` for a file with one on each line.
    pub fn new(given: &[String], cacert: Option<&Path>, is_insecure: bool) -> Result<Self> {
        let mut access =
            Self { cacert: cacert.map(Path::to_owned), is_insecure, ..Self::default() };
        for (word, number) in given.iter().zip(1..) {
            let Some(file) = word.strip_prefix('@') else {
                access.add(word).with_context(|| format!("-H number {number}"))?;
                continue;
            };
            let text =
                read_exact(Path::new(file), MAX_FILE_MIB).with_context(|| file.to_owned())?;
            for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty())
            {
                access.add(line).with_context(|| format!("{file}, line {number}"))?;
            }
        }
        if let Some(path) = cacert {
            access.certificates = certificates(path).with_context(|| path.display().to_string())?;
        }
        Ok(access)
    }

    fn add(&mut self, header: &str) -> Result<()> {
        let (name, value) = header.split_once(':').context("expected 'Name: value'")?;
        let (name, value) = http_request::header(name, value)?;
        ensure!(self.headers.len() < MAX_HEADERS, "there are more than {MAX_HEADERS} headers");
        self.headers.append(name, value);
        Ok(())
    }

    /// Writes the headers as the text of a file for `-H`.
    pub fn header_lines(&self) -> String {
        let line = |(name, value): (_, &hyper::header::HeaderValue)| {
            format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()))
        };
        self.headers.iter().map(line).collect()
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    const EXPECTED: &str = "it holds no certificate in PEM form";
    let pem = rosetta_results::text::read(path)?;
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    all.ok().filter(|all| !all.is_empty()).context(EXPECTED)
}
