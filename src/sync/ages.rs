//! Looks up when the images of a report were built.

use std::collections::BTreeMap;

use indicatif::ProgressBar;
use jiff::Timestamp;

use super::lookup::ask_all;
use crate::domain::report::{ImageVersion, Report};
use crate::versions::oci::Registries;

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
    ask_all(report.image_versions(), &ProgressBar::hidden(), look_up)
        .await
        .into_iter()
        .flatten()
        .collect()
}
