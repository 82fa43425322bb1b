//! Fetches evidence. Nothing here can fail: what cannot be had in time is left out.

use std::path::Path;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::{Instant, timeout_at};

use super::evidence_cache::NotesEntry;
use super::keyless::KeylessLookup;
use super::remembered::RememberedRegistries;
use crate::config::{RepoConfig, SourceForge};
use crate::domain::gates::signature::Certified;
use crate::domain::policy::BumpKind;
use crate::domain::pull_request::{
    Evidence, ImageBump, ImageFacts, ImageOrigin, Labelled, Notes, RuntimeChange, SourceRange,
    SourceRepository,
};
use crate::domain::types::image::Image;
use crate::domain::types::registry::ImageDetails;
use crate::forge::{Missing, SourceReader, compare_route};
use crate::sys::http::Http;

/// For all the evidence of one pull request.
const PATIENCE: Duration = Duration::from_secs(30);
const AT_ONCE: usize = 16;
/// More would not fit in a body.
const MAX_DESCRIBED: usize = 150;
const MAX_COMPARED: usize = 25;

pub struct EvidenceFetcher<'a> {
    pub http: &'a Http,
    pub registries: RememberedRegistries<'a>,
    pub keyless: &'a KeylessLookup,
    /// The one that gets the pull request.
    pub repository: &'a RepoConfig,
    pub cache_dir: Option<&'a Path>,
}

impl EvidenceFetcher<'_> {
    pub async fn gather(&self, bumps: &[ImageBump<'_>]) -> Evidence {
        let deadline = Instant::now() + PATIENCE;
        let described: Vec<_> = bumps.iter().take(MAX_DESCRIBED).collect();
        let asks: Vec<_> = described.iter().map(|bump| self.new_image(bump, deadline)).collect();
        let images: Vec<_> = stream::iter(asks).buffered(AT_ONCE).collect().await;
        let found: Vec<_> =
            described.into_iter().zip(images).filter_map(|(a, b)| Some((a, b?))).collect();
        let mut compared = 0;
        let mut asks = Vec::new();
        for (bump, new) in &found {
            let has_source = Labelled { details: new, tag: None }.source().is_some()
                || bump.changes[0].findings.source_certificate().is_some();
            compared += usize::from(has_source);
            asks.push(self.facts(bump, new, has_source && compared <= MAX_COMPARED, deadline));
        }
        let facts: Vec<_> = stream::iter(asks).buffered(AT_ONCE).collect().await;
        let mut evidence = Evidence::new(Timestamp::now(), bumps.iter().skip(MAX_DESCRIBED));
        found.iter().zip(facts).for_each(|((bump, _), facts)| evidence.add(bump, facts));
        evidence
    }

    async fn facts(
        &self,
        bump: &ImageBump<'_>,
        new: &ImageDetails,
        asks_source: bool,
        deadline: Instant,
    ) -> ImageFacts {
        // Git's tag may be that of another image.
        let is_asked = bump.old.name.is_none()
            && (asks_source || new.runtime.is_some() || new.chart.is_some());
        let old = match bump.bound.filter(|_| is_asked) {
            Some(bound) => self.details(&bound.image, bump.old.reference(), deadline).await,
            None => None,
        };
        let origin = match old.as_ref().filter(|_| asks_source) {
            Some(old) => self.origin(bump, [old, new], deadline).await,
            None => None,
        };
        let runtime = old.as_ref().and_then(|old| RuntimeChange::between([old, new]));
        let ImageDetails { digest, platforms, built, pushed, chart, .. } = new.clone();
        let chart = chart.map(|new| (old.and_then(|old| old.chart), new));
        ImageFacts { digest, platforms, built, pushed, origin, runtime, chart }
    }

    /// By its tag, for the time of the push, unless that no longer stands for the pinned digest.
    async fn new_image(&self, bump: &ImageBump<'_>, deadline: Instant) -> Option<ImageDetails> {
        let image = &bump.bound?.image;
        let by_tag = crate::domain::pull_request::BumpEnd { tag: bump.tag(), ..Default::default() }
            .reference();
        let tagged = self.details(image, by_tag, deadline).await;
        match (tagged, bump.new.digest) {
            (tagged, None) => tagged,
            (Some(tagged), Some(digest)) if tagged.digest == digest => Some(tagged),
            _ => self.details(image, bump.new.reference(), deadline).await,
        }
    }

    async fn details(
        &self,
        image: &Image,
        of: Option<String>,
        by: Instant,
    ) -> Option<ImageDetails> {
        let details = timeout_at(by, self.registries.details(image, &of?)).await.ok()?;
        details.inspect_err(|problem| tracing::debug!(problem.cause, "no evidence")).ok()?
    }

    async fn origin(
        &self,
        bump: &ImageBump<'_>,
        [old, new]: [&ImageDetails; 2],
        deadline: Instant,
    ) -> Option<ImageOrigin> {
        let image = &bump.bound?.image;
        let mut ends = [
            Labelled { details: old, tag: bump.old.tag },
            Labelled { details: new, tag: bump.tag() },
        ];
        let mut span = match bump.changes[0].findings.source_certificate() {
            Some(signed) => {
                let earlier = timeout_at(deadline, self.certificates(image, &old.digest, signed));
                SourceRange::certified(signed, &earlier.await.unwrap_or_default(), &ends)?
            }
            None => SourceRange::between(&image.path, &ends)?,
        };
        if bump.kind == BumpKind::Downgrade {
            ends.reverse();
            span = span.reversed();
        }
        let forge = self.repository.source_forge(&span.source.host);
        let digests = ends.map(|end| end.details.digest.as_str());
        let notes = match &forge {
            Some(forge) => {
                timeout_at(deadline, self.notes(forge, &span, image, digests)).await.ok()
            }
            None => None,
        };
        let route = compare_route(forge.map(|forge| forge.provider), &span.source.host);
        let SourceRange { source, basis, revisions, .. } = span;
        let comparison = revisions.map(|[from, to]| {
            let url = source.comparison(&from, &to, route);
            ([from, to], url)
        });
        // If the repository lacks those revisions, one of the labels is another image's.
        let notes = notes.transpose().ok()?.flatten();
        let origin = ImageOrigin { name: source.name(), basis, comparison, notes };
        (origin.comparison.is_some() || origin.notes.is_some()).then_some(origin)
    }

    /// The old image's valid statements: from the registry, or else from the forge that `new` names.
    async fn certificates(&self, image: &Image, digest: &str, new: &Certified) -> Vec<Certified> {
        let mut all = self.keyless.in_registry(self.registries.live, image, digest).await;
        let source = new.repository.as_deref().and_then(SourceRepository::parse);
        if let Some(source) = source.filter(|_| all.verdicts.is_empty()) {
            all = self.keyless.at_forge(&source.name(), digest).await.unwrap_or_default();
        }
        all.verdicts.into_iter().flatten().collect()
    }

    async fn notes(
        &self,
        forge: &SourceForge,
        span: &SourceRange,
        image: &Image,
        digests: [&str; 2],
    ) -> Result<Option<Notes>, Missing> {
        let Some(reader) = self.open(forge, &span.source).await else { return Ok(None) };
        let versions = span.versions.as_ref().map(|both| both.each_ref().map(String::as_str));
        let name = span.source.name();
        let key = digests.into_iter().chain(versions.into_iter().flatten()).chain([name.as_str()]);
        let entry = NotesEntry::new(self.cache_dir, key);
        if let Some(notes) = entry.get() {
            return Ok(Some(notes));
        }
        let commits = match &span.revisions {
            Some([from, to]) => reader.commits(from, to).await?,
            None => None,
        };
        let releases = match versions {
            Some(_) => reader.releases().await,
            None => Some(Vec::new()),
        };
        let (is_whole, short) = (releases.is_some(), image.path.rsplit('/').next());
        let between = |(all, versions)| Notes::of_releases(all, short?, versions);
        let notes = releases.zip(versions).and_then(between);
        let notes = notes.or_else(|| Notes::of_commits(commits?));
        notes.iter().filter(|_| is_whole).for_each(|notes| entry.put(notes));
        Ok(notes)
    }

    /// A repository whose text everyone who sees the pull request may see. The token goes to its own
    /// forge only; any other is asked without one, so that it tells only what is public.
    async fn open(&self, forge: &SourceForge, source: &SourceRepository) -> Option<SourceReader> {
        let address = forge.address(&source.path)?;
        let own = self.repository.credentials().ok().flatten();
        let own = own.filter(|(address, _)| address.api == forge.api);
        let tokens = own.map(|(_, credential)| credential.tokens(self.http));
        let reader = SourceReader::open(self.http, address, tokens).await?;
        let is_cleared = own.is_some_and(|(address, _)| {
            address.project.eq_ignore_ascii_case(reader.name())
                || self.repository.may_quote(reader.name())
        });
        if !reader.is_public() && !is_cleared {
            tracing::debug!(source = source.name(), "not quoting a repository that is not public");
            return None;
        }
        Some(reader)
    }
}
