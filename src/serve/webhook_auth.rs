//! Whether a request knows a secret. Every comparison takes the same time wherever it differs.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use url::form_urlencoded;

use crate::domain::types::text::sha256_hex;

/// How old a signed delivery of GitLab's may be, in seconds.
const MAX_AGE: u64 = 300;

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

/// Hashed first, so that the length tells nothing either.
pub fn is_same(given: &str, secret: &str) -> bool {
    let [given, secret] = [given, secret].map(|text| sha256_hex(text.as_bytes()));
    verify_slices_are_equal(given.as_bytes(), secret.as_bytes()).is_ok()
}

fn signature(key: &[u8], message: &[u8]) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message)
}

/// `Authorization` holds the secret: bare, after `Bearer`, or as Basic's password.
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

/// For a sender that can set no header. A `+` that was not encoded is taken as it is.
pub fn in_query(query: &str, secret: &str) -> bool {
    let query = query.replace('+', "%2B");
    let mut pairs = form_urlencoded::parse(query.as_bytes());
    pairs.any(|(name, value)| matches!(&*name, "token" | "secret") && is_same(&value, secret))
}

/// The HMAC-SHA256 of GitHub and Gitea, in hex.
pub fn signs(given: &str, secret: &str, body: &[u8]) -> bool {
    let given = given.strip_prefix("sha256=").unwrap_or(given).to_ascii_lowercase();
    is_same(&given, &hex::encode(signature(secret.as_bytes(), body).as_ref()))
}

/// GitLab's signing token, whose signature covers an id and a time too. `now` is in Unix seconds.
pub fn signs_with_time(headers: &HeaderMap, secret: &str, body: &[u8], now: i64) -> bool {
    let check = || {
        let [id, time, given] = ["id", "timestamp", "signature"]
            .map(|part| header(headers, &format!("webhook-{part}")));
        time?.parse::<i64>().ok().filter(|time| time.abs_diff(now) <= MAX_AGE)?;
        let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_")?).ok()?;
        let message = [format!("{}.{}.", id?, time?).as_bytes(), body].concat();
        let expected = format!("v1,{}", BASE64_STANDARD.encode(signature(&key, &message)));
        Some(!key.is_empty() && given?.split(' ').any(|one| is_same(one, &expected)))
    };
    check().unwrap_or(false)
}
