//! The requests to one endpoint.

use crate::plan::Access;

/// A path and a body are drawn apart, each evenly.
#[derive(Clone, Default)]
pub struct Requests {
    pub method: String,
    /// Never empty.
    pub paths: Vec<String>,
    /// One a line. Empty without a `content_type`.
    pub bodies: String,
    pub content_type: Option<&'static str>,
    pub access: Access,
}

impl Requests {
    pub fn get(path: &str) -> Self {
        Self { method: "GET".to_owned(), paths: vec![path.to_owned()], ..Self::default() }
    }

    pub fn post_json(paths: Vec<String>, bodies: String) -> Self {
        let (method, content_type) = ("POST".to_owned(), Some("application/json"));
        Self { method, paths, bodies, content_type, access: Access::default() }
    }

    /// All that is sent, but for the values of headers.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let headers = self.access.headers.iter().filter_map(|header| header.split(':').next());
        let fixed = [&self.method, self.content_type.unwrap_or_default(), &self.bodies];
        fixed.into_iter().chain(self.paths.iter().map(String::as_str)).chain(headers)
    }

    /// A request to the same server that changes nothing, and carries no secret.
    pub fn head_of_root(&self) -> Self {
        let access = Access { headers: Vec::new(), cacert: self.access.cacert.clone() };
        Self { method: "HEAD".to_owned(), access, ..Self::get("/") }
    }
}
