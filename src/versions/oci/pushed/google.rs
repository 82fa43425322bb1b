//! The push times that Google's registries put in the list of tags.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::PushTimes;
use crate::domain::types::image::is_digest;

#[derive(Deserialize)]
struct Listed {
    manifest: BTreeMap<String, Upload>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Upload {
    time_uploaded_ms: Option<String>,
}

/// The push times on a page of tags, of untagged digests too.
pub fn listed(page: &[u8]) -> PushTimes {
    let listed = memchr::memmem::find(page, b"\"timeUploadedMs\"")
        .and_then(|_| serde_json::from_slice::<Listed>(page).ok());
    let read = |(digest, upload): (String, Upload)| {
        let time = Timestamp::from_millisecond(upload.time_uploaded_ms?.parse().ok()?).ok()?;
        is_digest(&digest).then_some((digest, time))
    };
    listed.into_iter().flat_map(|listed| listed.manifest).filter_map(read).collect()
}
