//! Sprig's encodings, checksums and JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::Arity::Exactly;
use super::{Call, Function};
use crate::go::template::fault::TemplateResult;
use crate::go::template::json;
use crate::go::template::json::JsonStyle;
use crate::go::template::value::Value;

pub const ALL: &[Function] = &[
    ("b64enc", Exactly(1), |c| c.convert(|text| STANDARD.encode(text))),
    ("b64dec", Exactly(1), |c| c.convert(|text| decode(text, BASE64, "base64"))),
    ("b32enc", Exactly(1), |c| c.convert(base32)),
    ("b32dec", Exactly(1), |c| c.convert(|text| decode(text, BASE32, "base32"))),
    ("sha1sum", Exactly(1), |c| c.convert(hash::<Sha1>)),
    ("sha256sum", Exactly(1), |c| c.convert(hash::<Sha256>)),
    ("sha512sum", Exactly(1), |c| c.convert(hash::<Sha512>)),
    ("adler32sum", Exactly(1), |c| c.convert(adler32)),
    ("toJson mustToJson", Exactly(1), |c| c.or_else(to_json(c, JsonStyle::Compact), "".into())),
    ("toPrettyJson mustToPrettyJson", Exactly(1), |c| {
        c.or_else(to_json(c, JsonStyle::Pretty), "".into())
    }),
    ("toRawJson mustToRawJson", Exactly(1), |c| to_json(c, JsonStyle::Raw)),
    ("fromJson mustFromJson", Exactly(1), |c| {
        c.or_else(json::decode(c.text(0)?, c.budget), Value::Nil)
    }),
];

const BASE32: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const BASE64: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

fn to_json(call: &Call<'_>, style: JsonStyle) -> TemplateResult<Value> {
    json::encode(&call.values[0], style, call.budget).map(Value::from)
}

fn hash<D: Digest>(text: &str) -> String {
    hex::encode(D::digest(text))
}

fn adler32(text: &str) -> String {
    const MODULUS: u32 = 65_521;
    let (low, high) = text.bytes().fold((1, 0), |(low, high), byte| {
        let low = (low + u32::from(byte)) % MODULUS;
        (low, (high + low) % MODULUS)
    });
    (high << 16 | low).to_string()
}

fn base32(text: &str) -> String {
    let mut encoded = String::new();
    for group in text.as_bytes().chunks(5) {
        let bits = (0..5).fold(0, |bits, at| bits << 8 | u64::from(*group.get(at).unwrap_or(&0)));
        let digit = |at: usize| BASE32.as_bytes()[(bits >> (35 - 5 * at)) as usize & 31].into();
        encoded.extend((0..8).map(|at| if at * 5 < group.len() * 8 { digit(at) } else { '=' }));
    }
    encoded
}

/// As in sprig, bad input gives the error's text for a result.
fn decode(text: &str, alphabet: &str, name: &str) -> String {
    let illegal = |at: usize| format!("illegal {name} data at input byte {at}");
    let text = text.replace(['\r', '\n'], "");
    let (digits, width) = (text.trim_end_matches('='), alphabet.len().ilog2());
    let (mut bytes, mut bits, mut count) = (Vec::new(), 0_usize, 0);
    for (at, digit) in digits.char_indices() {
        let Some(value) = alphabet.find(digit) else { return illegal(at) };
        (bits, count) = (bits << width | value, count + width);
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
    let group = if alphabet == BASE32 { 8 } else { 4 };
    if count >= width || text.len() != digits.len().next_multiple_of(group) {
        return illegal(digits.len() - digits.len() % group);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
