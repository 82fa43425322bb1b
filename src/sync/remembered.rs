//! Asks the registries only for what the memory lacks. A tag's digest is asked for in every pass,
//! with a HEAD, which no registry counts as a pull.

use jiff::Timestamp;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::inputs::{PassInputs, listing_hash};
use crate::domain::memory::{ImageMemory, Memory, RememberedImage};
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::image::{Image, is_digest};
use crate::domain::types::registry::{
    BuildTime, DigestAnswer, ImageDetails, ImagePlatforms, ManifestAnswer, TagListing,
};
use crate::domain::types::sighting::TagHistory;
use crate::versions::oci::{ForgeToken, Registries};

/// The registries, with one repository's memory of their answers.
#[derive(Clone, Copy)]
pub struct RememberedRegistries<'a> {
    pub live: &'a Registries,
    memory: &'a Mutex<Memory>,
    /// The time of all that is seen through this.
    pub now: Timestamp,
    /// Only first sight is taken from the memory, as a merge demands.
    is_distrustful: bool,
    pub(super) inputs: Option<&'a Mutex<PassInputs>>,
}

impl<'a> RememberedRegistries<'a> {
    pub fn new(live: &'a Registries, memory: &'a Mutex<Memory>) -> Self {
        Self { live, memory, now: Timestamp::now(), is_distrustful: false, inputs: None }
    }

    /// The same, but it notes each answer that may change.
    pub(super) fn noting(self, inputs: Option<&'a Mutex<PassInputs>>) -> Self {
        Self { inputs, ..self }
    }

    /// Passes an answer on. `gist` gives the part of it that may change.
    fn noted<T>(
        &self,
        (image, tag): (&Image, Option<&str>),
        answer: Result<T, Problem>,
        gist: fn(&T) -> Option<String>,
    ) -> Result<T, Problem> {
        if let Some(inputs) = self.inputs {
            inputs.lock().note(
                image,
                tag,
                answer.as_ref().ok().map(|found| gist(found).unwrap_or_default()),
            );
        }
        answer
    }

    pub async fn tags(&self, image: &Image) -> TagListing {
        self.noted((image, None), self.live.tags(image).await, |tags| Some(listing_hash(tags)))
    }

    /// The same, but it asks the registries again for all but first sight.
    pub fn distrustful(self) -> Self {
        Self { is_distrustful: true, ..self }
    }

    /// Keeps what is remembered of this tag from being pruned, and its history up to date: a tag that
    /// returns to the digest in Git withdraws the one in between.
    pub async fn manifest(&self, image: &Image, reference: &str) -> DigestAnswer {
        let digest = self.noted(
            (image, Some(reference)),
            self.live.manifest(image, reference).await,
            Clone::clone,
        )?;
        if let Some(digest) = &digest {
            let mut images = self.images();
            if images.has_seen(image, reference, self.now) {
                images.see(image, reference, digest, self.now);
            }
            images.image(image, digest, self.now);
        }
        Ok(digest)
    }

    pub async fn sightings(&self, image: &Image, tag: &str) -> ManifestAnswer<TagHistory> {
        let digest = self.manifest(image, tag).await?;
        Ok(digest.map(|digest| self.images().see(image, tag, &digest, self.now)))
    }

    pub async fn platforms(&self, image: &Image, of: &str) -> ManifestAnswer<ImagePlatforms> {
        let found = self.find_platforms(image, of).await;
        self.noted((image, Some(of)), found, |found| Some(found.as_ref()?.digest.clone()))
    }

    async fn find_platforms(&self, image: &Image, of: &str) -> ManifestAnswer<ImagePlatforms> {
        // For a tag that was never seen, one GET gives both the digest and the platforms.
        let is_seen = is_digest(of) || self.images().has_seen(image, of, self.now);
        let mut found = None;
        if is_seen && !self.is_distrustful {
            let Some(digest) = self.live.digest_of(image, of).await? else { return Ok(None) };
            let names = self.recall(image, &digest, |known| known.platforms.clone());
            found = names.map(|names| ImagePlatforms { digest, names });
        }
        if found.is_none() {
            found = self.live.platforms(image, of).await?;
        }
        if let Some(ImagePlatforms { digest, names }) = &found {
            self.images().note(image, digest, self.now).platforms = Some(names.clone());
            if !is_digest(of) {
                self.images().see(image, of, digest, self.now);
            }
        }
        Ok(found)
    }

    /// When the registry got `digest`, which `tag` has or had.
    pub async fn pushed(
        &self,
        image: &Image,
        (tag, digest): (&str, &str),
        forge: Option<&ForgeToken>,
    ) -> ManifestAnswer<Timestamp> {
        let known = self.images().pushed(image, tag, digest);
        if known.is_some() && !self.is_distrustful {
            return Ok(known);
        }
        let Some(time) = self.live.push_time(image, (tag, digest), forge).await? else {
            return Ok(None);
        };
        self.images().note_pushed((image, tag, digest), time, self.now);
        Ok(Some(time))
    }

    pub async fn built(&self, image: &Image, reference: &str) -> Result<BuildTime, Problem> {
        self.time(image, reference, |known| &mut known.built, self.live.built(image, reference))
            .await
    }

    pub async fn created(&self, image: &Image, tag: &str) -> Result<BuildTime, Problem> {
        self.time(image, tag, |known| &mut known.created, self.live.created(image, tag)).await
    }

    async fn time(
        &self,
        image: &Image,
        reference: &str,
        field: fn(&mut RememberedImage) -> &mut Option<BuildTime>,
        ask: impl Future<Output = Result<BuildTime, Problem>>,
    ) -> Result<BuildTime, Problem> {
        let subject = (image, Some(reference));
        let Some(digest) =
            self.noted(subject, self.live.digest_of(image, reference).await, Clone::clone)?
        else {
            return Ok(BuildTime::Gone);
        };
        if let Some(time) = self.recall(image, &digest, |known| field(&mut known.clone()).take()) {
            return Ok(time);
        }
        let time = ask.await.or_else(|problem| self.noted(subject, Err(problem), |_| None))?;
        if time != BuildTime::Gone {
            *field(self.images().note(image, &digest, self.now)) = Some(time.clone());
        }
        Ok(time)
    }

    /// `reference` is a tag or a digest.
    pub async fn details(&self, image: &Image, reference: &str) -> ManifestAnswer<ImageDetails> {
        let Some(digest) = self.live.digest_of(image, reference).await? else { return Ok(None) };
        if let Some(details) = self.recall(image, &digest, |known| known.details.clone()) {
            let pushed = self.images().pushed(image, reference, &digest);
            return Ok(Some(ImageDetails { pushed, ..details }));
        }
        let Some(details) = self.live.details(image, reference).await? else { return Ok(None) };
        let mut images = self.images();
        images.note(image, &details.digest, self.now).keep_details(&details);
        if let Some(time) = details.pushed {
            images.note_pushed((image, reference, &details.digest), time, self.now);
        }
        Ok(Some(details))
    }

    fn images(&self) -> MappedMutexGuard<'a, ImageMemory> {
        MutexGuard::map(self.memory.lock(), |memory| &mut memory.images)
    }

    fn recall<T>(
        &self,
        image: &Image,
        digest: &str,
        fact: impl FnOnce(&RememberedImage) -> Option<T>,
    ) -> Option<T> {
        self.images().image(image, digest, self.now).filter(|_| !self.is_distrustful).and_then(fact)
    }
}
