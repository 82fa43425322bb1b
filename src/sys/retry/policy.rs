//! The operator's `retries`.

use std::num::NonZeroU32;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

const LONGEST: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct RetryPolicy {
    /// How often a request is sent in all, the first time included. Default: 3.
    pub tries: NonZeroU32,
    /// The pause before the second try, less a random part of up to half. Each later pause is four
    /// times as long. Default: `250ms`.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String", title = "duration")]
    pub pause: Duration,
    /// The most time that a pass spends on a host that stays down. Raise it for a registry that
    /// needs more than 20 seconds to begin an answer. Default: `30s`.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String", title = "duration")]
    pub host_timeout: Duration,
    /// The time limit of one request, with its login and redirects. Default: `60s`.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String", title = "duration")]
    pub request_timeout: Duration,
    /// The time limit of one git fetch or push, and of all the pages of one list of tags. Default:
    /// `10m`.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String", title = "duration")]
    pub transfer_timeout: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            tries: NonZeroU32::MIN.saturating_add(2),
            pause: Duration::from_millis(250),
            host_timeout: Duration::from_secs(30),
            request_timeout: Duration::from_secs(60),
            transfer_timeout: Duration::from_secs(600),
        }
    }
}

impl RetryPolicy {
    /// The pause after `tries` attempts. `chance`, from 0 to 1, spreads it over its upper half.
    pub(super) fn backoff(&self, tries: u32, chance: f64) -> Duration {
        let full = self.pause.saturating_mul(4_u32.saturating_pow(tries.saturating_sub(1)));
        full.min(self.host_timeout / 4).mul_f64(0.5 + chance / 2.0)
    }
}

fn duration<'de, D: Deserializer<'de>>(field: D) -> Result<Duration, D::Error> {
    let length = crate::domain::types::duration::parse(&String::deserialize(field)?).ok();
    length.filter(|length| !length.is_zero() && *length <= LONGEST).ok_or_else(|| {
        D::Error::custom("expected a time above zero and up to `24h`, such as `500ms` or `30s`")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_with_jitter_up_to_a_ceiling() {
        let range =
            |tries| [0.0, 1.0].map(|c| RetryPolicy::default().backoff(tries, c).as_millis());
        assert_eq!([1, 2, 99].map(range), [[125, 250], [500, 1000], [3750, 7500]]);
    }
}
