//! The address of a server.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;

use hyper::Uri;
use hyper::http::uri::{Authority, Scheme};

/// `http[s]://host[:port][/prefix]`, without a closing slash.
#[derive(Clone, Debug)]
pub struct BaseUrl(Uri);

impl BaseUrl {
    pub fn loopback(port: u16) -> Self {
        Self::of((Ipv4Addr::LOCALHOST, port).into())
    }

    pub fn of(address: SocketAddr) -> Self {
        address.to_string().parse().expect("any address makes a URL")
    }

    pub fn is_https(&self) -> bool {
        self.0.scheme() == Some(&Scheme::HTTPS)
    }

    pub fn is_loopback(&self) -> bool {
        self.host() == "localhost" || self.host().parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    pub fn authority(&self) -> &str {
        self.0.authority().map_or("", Authority::as_str)
    }

    /// An IPv6 address comes without its brackets.
    pub fn host(&self) -> &str {
        self.0.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub fn port(&self) -> u16 {
        self.0.port_u16().unwrap_or(if self.is_https() { 443 } else { 80 })
    }

    pub fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }
}

impl FromStr for BaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected http[s]://HOST[:PORT][/PATH], without a query or a user";
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let scheme = scheme.to_lowercase();
        let url = Self(format!("{scheme}://{rest}").parse().map_err(|_| EXPECTED)?);
        // A port that is no number must not become the default one.
        let is_port_read = url.0.port().is_some() || url.0.host() == Some(url.authority());
        let is_plain = ["http", "https"].contains(&&*scheme) && !text.contains(['?', '#', '@']);
        if is_plain && is_port_read && !url.host().is_empty() { Ok(url) } else { Err(EXPECTED) }
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = self.0.scheme_str().unwrap_or_default();
        write!(f, "{scheme}://{}{}", self.authority(), self.path())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_names_one_host_and_port() {
        let url: BaseUrl = "HTTPS://[::1]/v1/".parse().unwrap();
        assert_eq!((url.host(), url.port(), &*url.to_string()), ("::1", 443, "https://[::1]/v1"));
        for text in ["a:99999", "a:x", "http://:80", "ftp://a", "a/?b", "b@a"] {
            assert!(text.parse::<BaseUrl>().is_err(), "{text}");
        }
    }
}
