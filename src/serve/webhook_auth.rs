//! Whether a request shows a secret in `Authorization` or its query. Every comparison takes the same time wherever it differs.

use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use url::form_urlencoded;

use crate::forge::webhook::{header, is_same};

/// Whether `Authorization` holds the secret: bare, after `Bearer`, or as Basic's password.
pub fn in_authorization(headers: &HeaderMap, secret: &str) -> bool {
    let Some(whole) = header(headers, "authorization") else { return false };
    let inner = whole.split_once(' ').and_then(|(scheme, rest)| match &*scheme.to_lowercase() {
        "bearer" | "token" => Some(rest.trim().to_owned()),
        "basic" => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(rest.trim()).ok()?).ok()?;
            Some(pair.split_once(':')?.1.to_owned())
        }
        _ => None,
    });
    is_same(whole, secret) || inner.is_some_and(|inner| is_same(&inner, secret))
}

/// Whether the query holds the secret, for a sender that can set no header. A `+` that was not encoded is taken as it is.
pub fn in_query(query: &str, secret: &str) -> bool {
    let query = query.replace('+', "%2B");
    let mut pairs = form_urlencoded::parse(query.as_bytes());
    pairs.any(|(name, value)| matches!(&*name, "token" | "secret") && is_same(&value, secret))
}
