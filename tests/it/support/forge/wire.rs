//! HTTP requests and replies as plain values.

use std::collections::BTreeMap;

use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::Value;

pub type Fields = BTreeMap<String, String>;

pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn path(&self) -> &str {
        self.uri.path()
    }

    pub fn path_and_query(&self) -> &str {
        self.uri.path_and_query().map_or("/", |target| target.as_str())
    }

    pub fn query(&self) -> Fields {
        decode_form(self.uri.query().unwrap_or_default().as_bytes())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The credentials in `Authorization`, if they are of this scheme.
    pub fn authorization(&self, scheme: &str) -> Option<&str> {
        let (found, credentials) = self.header("authorization")?.split_once(' ')?;
        found.eq_ignore_ascii_case(scheme).then_some(credentials)
    }

    pub fn basic_password(&self) -> Option<String> {
        let pair = BASE64_STANDARD.decode(self.authorization("basic")?).ok()?;
        let pair = String::from_utf8(pair).ok()?;
        Some(pair.split_once(':')?.1.to_owned())
    }

    /// Whether the request has `token` in any of the places where some forge looks for one.
    pub fn carries(&self, token: &str) -> bool {
        [
            self.authorization("bearer"),
            self.authorization("token"),
            self.header("private-token"),
            self.basic_password().as_deref(),
        ]
        .contains(&Some(token))
    }
}

pub fn decode_form(form: &[u8]) -> Fields {
    url::form_urlencoded::parse(form).into_owned().collect()
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Bytes>) -> Reply {
        Reply {
            status: StatusCode::from_u16(status).expect("an HTTP status"),
            headers: HeaderMap::new(),
            body: body.into(),
        }
    }

    pub fn json(status: u16, body: &Value) -> Reply {
        Reply::new(status, body.to_string()).with("content-type", "application/json")
    }

    pub fn with(mut self, name: &str, value: &str) -> Reply {
        let name = HeaderName::try_from(name).expect("a header name");
        self.headers.insert(name, value.parse().expect("a header value"));
        self
    }
}
