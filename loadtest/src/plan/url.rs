//! The address of a server.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ureq::http::Uri;

/// `http[s]://host[:port][/prefix]`, without a closing slash.
#[derive(Clone, Debug)]
pub struct BaseUrl(String);

impl BaseUrl {
    pub fn loopback(port: u16) -> Self {
        Self(format!("http://127.0.0.1:{port}"))
    }

    pub fn is_https(&self) -> bool {
        self.0.starts_with("https:")
    }

    pub fn is_loopback(&self) -> bool {
        let uri: Uri = self.0.parse().unwrap_or_default();
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl FromStr for BaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        const EXPECTED: &str = "expected http[s]://HOST[:PORT][/PATH], without a query or a user";
        let uri: Uri = text.parse().map_err(|_| EXPECTED)?;
        let (scheme, rest) = text.split_once("://").ok_or(EXPECTED)?;
        let scheme = scheme.to_lowercase();
        if !["http", "https"].contains(&scheme.as_str()) || text.contains(['?', '#', '@']) {
            return Err(EXPECTED);
        }
        if scheme == "https" && uri.host().is_some_and(|host| host.starts_with('[')) {
            return Err("oha cannot send https to an IPv6 address: use a host name");
        }
        Ok(Self(format!("{scheme}://{}", rest.trim_end_matches('/'))))
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
