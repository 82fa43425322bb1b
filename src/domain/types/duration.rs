//! A length of time as people write it, in any setting.

use std::fmt;
use std::time::Duration;

use jiff::SignedDuration;
use serde_json::Value;

use super::setting::setting_forms;

const LONGEST: SignedDuration = SignedDuration::from_hours(100 * 366 * 24);

/// A length of time, such as `72h`, `3d` or `1h30m`.
#[derive(Clone, Debug)]
pub struct HumanDuration {
    pub length: SignedDuration,
    written: String,
}

impl fmt::Display for HumanDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl TryFrom<Value> for HumanDuration {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let is_zero = value == 0 || value == "0" || value == false;
        let written = if is_zero { "0s" } else { value.as_str().unwrap_or("") };
        let length = SignedDuration::try_from(parse(written)?).ok();
        let length = length
            .filter(|length| *length <= LONGEST)
            .ok_or("expected a time of under 100 years")?;
        Ok(Self { length, written: written.split_whitespace().collect::<Vec<_>>().join(" ") })
    }
}

setting_forms! {
    HumanDuration: {"title": "duration", "type": "string", "pattern": "^(0|( *[0-9.]+ *[A-Za-z]+)+)$"},
    {"const": 0}
}

impl HumanDuration {
    /// Of two that are equally long, the other one.
    pub fn longer(self, other: Self) -> Self {
        if self.length > other.length { self } else { other }
    }
}

/// Such as `3d`, `3 Days`, `1h30m` or `500ms`. The error says what was expected.
pub fn parse(text: &str) -> Result<Duration, &'static str> {
    let units: Vec<_> = text.split(|c: char| !c.is_alphabetic()).collect();
    if units.contains(&"M") && !units.iter().any(|unit| unit.starts_with(['h', 'H'])) {
        return Err("`M` could be minutes or months; write `min` or `months`");
    }
    humantime::parse_duration(&text.trim().to_lowercase())
        .or(Err("expected a time such as `30s`, `72h` or `3 days`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_numbers_with_units() {
        for (texts, seconds) in [
            ("0|0s", 0.0),
            ("500ms|0.5s", 0.5),
            ("1h30m|1.5h|90 minutes|1H30M", 5400.0),
            ("3d|3D|3 days| 3 Days |72h", 259_200.0),
            ("1.5d", 129_600.0),
            ("1w 1d|1 week 1 day|1d1w", 691_200.0),
        ] {
            for text in texts.split('|') {
                assert_eq!(parse(text).map(|time| time.as_secs_f64()), Ok(seconds), "{text}");
            }
        }
        for text in ["", "3", "h", "-1h", "3M", "2w3M", "1h5", "99999999999999999w", "1é", "1,5h"]
        {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
