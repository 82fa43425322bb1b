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
    /// The first attempt counts.
    pub tries: NonZeroU32,
    /// The longest first pause. Each next one is four times as long.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String")]
    pub pause: Duration,
    /// What a host that stays down may cost a pass.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String")]
    pub host_timeout: Duration,
    /// How long one request may take.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String")]
    pub request_timeout: Duration,
    /// How long one fetch or push may take.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String")]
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
