//! What a tag or digest stands for, with as few manifest GETs as can be: Docker Hub counts them.

use std::sync::Arc;

use super::manifest_summary::{ManifestLink, ManifestSummary};
use super::metadata::Metadata;
use super::{Registries, manifest, metadata};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::{Image, is_digest};
use crate::domain::types::registry::{BuildTime, ImageDetails, ImagePlatforms, ManifestAnswer};

impl Registries {
    /// `reference` is a tag or a digest. A push time that cannot be had is left out.
    pub async fn details(&self, image: &Image, reference: &str) -> ManifestAnswer<ImageDetails> {
        let Some(digest) = self.digest_of(image, reference).await? else { return Ok(None) };
        let Some(metadata) = self.metadata(image, &digest).await? else { return Ok(None) };
        Ok(Some(ImageDetails {
            digest,
            platforms: metadata.platforms.clone(),
            labels: metadata.labels.clone(),
            annotations: metadata.annotations.clone(),
            built: metadata.built().time(),
            runtime: metadata.runtime.clone(),
            chart: metadata.chart.clone(),
            pushed: self.pushed(image, reference).await.ok().flatten(),
        }))
    }

    /// One request for an index, and two for a single image.
    pub async fn platforms(
        &self,
        image: &Image,
        reference: &str,
    ) -> ManifestAnswer<ImagePlatforms> {
        if image.index.is_some() {
            let digest = self.manifest(image, reference).await?;
            return Ok(digest.map(|digest| ImagePlatforms { digest, names: Vec::new() }));
        }
        // A HEAD saves the GET only if the manifest may be on disk.
        let asks_head = is_digest(reference)
            || self.manifests.peek(&(image.clone(), reference.to_owned())).is_some()
            || self.store.has_seen(image, reference);
        let digest = match asks_head {
            true => self.digest_of(image, reference).await?,
            false => self.download(image, reference).await?,
        };
        let Some(digest) = digest else { return Ok(None) };
        let Some(summary) = self.summary(image, &digest).await? else { return Ok(None) };
        self.store.put_summary(&digest, &summary);
        if !is_digest(reference) {
            self.store.see(image, reference);
        }
        let names = if summary.platforms.is_empty()
            && !matches!(summary.next, ManifestLink::End(_) | ManifestLink::Chart(_))
        {
            let metadata = self.metadata(image, &digest).await?;
            metadata.map(|found| found.platforms.clone()).unwrap_or_default()
        } else {
            summary.platforms.clone()
        };
        Ok(Some(ImagePlatforms { digest, names }))
    }

    /// As Flux v1 orders by it. The tag's digest is asked for in each pass, so a moved tag is noticed.
    pub async fn created(&self, image: &Image, tag: &str) -> Result<BuildTime, Problem> {
        let Some(digest) = self.digest_of(image, tag).await? else { return Ok(BuildTime::Gone) };
        Ok(self
            .metadata(image, &digest)
            .await?
            .map_or(BuildTime::Gone, |found| found.created(image)))
    }

    /// The build time of an image, or the `created` annotation of a chart.
    pub async fn built(&self, image: &Image, reference: &str) -> Result<BuildTime, Problem> {
        let Some(digest) = self.digest_of(image, reference).await? else {
            return Ok(BuildTime::Gone);
        };
        Ok(self.metadata(image, &digest).await?.map_or(BuildTime::Gone, |found| found.built()))
    }

    /// The digest that a reference stands for, with no request if this pass has had its manifest.
    pub async fn digest_of(&self, image: &Image, reference: &str) -> ManifestAnswer<String> {
        match self.downloads.peek(&(image.clone(), reference.to_owned())) {
            _ if is_digest(reference) => Ok(Some(reference.to_owned())),
            Some(known) => known,
            None => self.manifest(image, reference).await,
        }
    }

    /// Gets a manifest by its tag, keeps its summary and returns its digest.
    pub(super) async fn download(&self, image: &Image, tag: &str) -> ManifestAnswer<String> {
        let ask = async {
            let session = self.session(image).await?;
            let found = manifest::of_tag(&session.lookup(&image.path).await, tag).await?;
            let found = found.map(|(digest, body)| (digest, Arc::new(ManifestSummary::of(&body))));
            let Some((digest, summary)) = found else { return Ok(None) };
            self.summaries
                .get((image.clone(), digest.clone()), async { Ok(Some(summary)) })
                .await?;
            Ok(Some(digest))
        };
        self.downloads.get((image.clone(), tag.to_owned()), ask).await
    }

    async fn summary(&self, image: &Image, digest: &str) -> ManifestAnswer<Arc<ManifestSummary>> {
        let read = async {
            if let Some(known) = self.store.summary(digest) {
                return Ok(Some(Arc::new(known)));
            }
            let session = self.session(image).await?;
            let lookup = session.lookup(&image.path).await;
            let body = manifest::of_digest(&lookup, digest).await?;
            Ok(body.map(|body| Arc::new(ManifestSummary::of(&body))))
        };
        self.summaries.get((image.clone(), digest.to_owned()), read).await
    }

    async fn metadata(&self, image: &Image, digest: &str) -> ManifestAnswer<Arc<Metadata>> {
        let read = async {
            if let Some(index) = &image.index {
                let version = self.chart_version(image, index, digest).await?;
                return Ok(version.map(|version| Metadata::of_chart(version).into()));
            }
            if let Some(known) = self.store.get(digest) {
                return Ok(Some(Arc::new(known)));
            }
            let Some(root) = self.summary(image, digest).await? else { return Ok(None) };
            let session = self.session(image).await?;
            let found = metadata::fetch(&session.lookup(&image.path).await, &root).await;
            // The next pass then needs one pull less.
            let found = found.inspect_err(|_| self.store.put_summary(digest, &root))?;
            self.store.put(digest, &found);
            Ok(Some(Arc::new(found)))
        };
        self.metadata.get((image.clone(), digest.to_owned()), read).await
    }
}
