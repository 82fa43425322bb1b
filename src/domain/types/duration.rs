//! A length of time as people write it, in any setting.

use std::time::Duration;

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
                assert_eq!(parse(text).map(|it| it.as_secs_f64()), Ok(seconds), "{text}");
            }
        }
        for text in ["", "3", "h", "-1h", "3M", "2w3M", "1h5", "99999999999999999w", "1é", "1,5h"]
        {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
