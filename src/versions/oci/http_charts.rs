//! Charts of HTTP repositories. They are reached as registries are, and their index answers for
//! the tags and manifests that they lack.

use std::io;
use std::sync::Arc;

use reqwest::header::{ETAG, LAST_MODIFIED};
use reqwest::{Method, StatusCode};
use url::Url;

use super::Registries;
use super::lookup::{Download, Want};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::Image;
use crate::domain::types::registry::{ManifestAnswer, TagListing};
use crate::domain::types::text::{authority, fingerprint};
use crate::versions::helm::{ChartIndex, ChartVersion, Validators};

const INDEX: Want<'_> = Want { accept: "*/*", max_mib: 512 };

impl Registries {
    pub(super) async fn chart_tags(&self, chart: &Image, index: &Url) -> TagListing {
        let tags = self.chart_index(chart, index).await?.tags(chart.name()).map_err(no_room)?;
        tags.map(Arc::from).ok_or_else(|| {
            let cause =
                format!("the index at {} has no chart `{}`", authority(index), chart.name());
            Problem::new(cause, "check the chart's name and its repository's address")
        })
    }

    /// `reference` is a tag or a digest.
    pub(super) async fn chart_version(
        &self,
        chart: &Image,
        index: &Url,
        reference: &str,
    ) -> ManifestAnswer<ChartVersion> {
        self.chart_index(chart, index).await?.version(chart.name(), reference).map_err(no_room)
    }

    async fn chart_index(&self, chart: &Image, index: &Url) -> Result<Arc<ChartIndex>, Problem> {
        let url = self.shared.routes.admit_index(chart, index)?;
        self.indexes.get(url.clone(), self.fetch_index(&url)).await
    }

    async fn fetch_index(&self, url: &Url) -> Result<Arc<ChartIndex>, Problem> {
        let session = self.index_session(url).await?;
        let mut lookup = session.lookup("").await;
        let (cache, key) = (self.store.indexes.clone(), fingerprint([url.as_str()], 32));
        let kept = cache.file(&key).and_then(ChartIndex::open);
        let validators = kept.as_ref().map(|kept| kept.validators.clone()).unwrap_or_default();
        let body = cache.scratch_file().map_err(no_room)?;
        lookup.download = Some(Download { validators, body: body.try_clone().map_err(no_room)? });
        let reply = lookup.request(Method::GET, url, INDEX).await?;
        match (reply.status, kept) {
            (StatusCode::NOT_MODIFIED, Some(kept)) => return Ok(kept.into()),
            (StatusCode::OK, _) => {}
            _ => return Err(lookup.index_refusal(&reply)),
        }
        let [etag, last_modified] =
            [ETAG, LAST_MODIFIED].map(|name| reply.header(name.as_str()).map(str::to_owned));
        let (validators, lines) =
            (Validators { etag, last_modified }, cache.scratch_file().map_err(no_room)?);
        let parse = tokio::task::spawn_blocking(move || {
            let index = ChartIndex::parse(body, lines, &validators)?;
            if validators != Validators::default() {
                index.with_file(|file| cache.put_file(&key, file));
            }
            Ok(index.into())
        });
        parse.await.unwrap_or_else(|error| Err(error.to_string())).map_err(|why| {
            let cause = format!(
                "what {} sent for `index.yaml` is no index of charts: {why}",
                authority(url)
            );
            Problem::new(cause, "check the repository's address with `helm repo add`")
        })
    }
}

pub fn no_room(error: io::Error) -> Problem {
    let cause = format!("a temporary file for the index of charts cannot be used: {error}");
    Problem::new(cause, "give `--cache-dir` a folder that is writable and has free space")
}
