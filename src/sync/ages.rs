//! Looks up when the images of a report were built.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use jiff::Timestamp;

use crate::domain::report::{ImageVersion, Report};
use crate::versions::oci::Registries;

const LOOKUPS_AT_ONCE: usize = 32;

/// An image that states no time, or cannot be read, is left out.
pub async fn build_times(
    registries: &Registries,
    report: &Report,
) -> BTreeMap<ImageVersion, Timestamp> {
    let look_up = async |version: &ImageVersion| match registries
        .built(&version.0, &version.1)
        .await
    {
        Ok(built) => Some((version.clone(), built.time()?)),
        Err(problem) => {
            tracing::warn!(image = %version.0, problem.cause, problem.remedy, "its age is not known");
            None
        }
    };
    let found =
        stream::iter(report.image_versions()).map(look_up).buffer_unordered(LOOKUPS_AT_ONCE);
    found.collect::<Vec<_>>().await.into_iter().flatten().collect()
}
