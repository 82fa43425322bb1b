//! ECR's `DescribeImages`. It takes the keys of an identity in AWS, and no registry's password.

use super::TagPush;
use super::api::VendorApi;
use crate::domain::types::registry::ManifestAnswer;

pub(super) async fn ask(api: &VendorApi<'_>, tag: &str) -> ManifestAnswer<TagPush> {
    let Some(cloud) = api.session.login.cloud() else { return Ok(None) };
    let described = cloud.login.ecr_push(&api.session.connection, &api.name, tag).await?;
    Ok(described.map(|(digest, time)| TagPush { digest, time }))
}
