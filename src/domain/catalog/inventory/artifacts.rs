//! Finds the charts and other artifacts that an object takes from an OCI registry.

use std::collections::BTreeSet;

use super::reader::ImageReader;
use super::{FoundImage, ImageField};
use crate::domain::catalog::image_fields;
use crate::domain::flux::Name;
use crate::domain::policy::RefPart;
use crate::domain::types::image::{Image, is_digest, is_tag};
use crate::domain::yaml::Node;

impl ImageReader<'_> {
    /// The tag of an OCIRepository.
    pub fn artifact(&self, object: &Node) -> Option<FoundImage> {
        let url = object
            .text_at("spec.url")
            .filter(|_| object.text_at("kind") == Some("OCIRepository"))?;
        let digest = object.at("spec.ref.digest").filter(|node| node.text().is_some_and(is_digest));
        let objection = object.at("spec.ref.semver").map(|_| "its `semver` takes precedence");
        Some(self.in_registry(
            url.strip_prefix("oci://")?,
            object.at("spec.ref.tag")?,
            digest,
            objection,
        ))
    }

    /// The version of a HelmRelease's chart, if an OCI registry holds it.
    pub fn chart(&self, object: &Node) -> Option<FoundImage> {
        let chart = object.at("spec.chart.spec").filter(|_| image_fields::is_release(object))?;
        let source = Name::at(chart, "sourceRef").seen_from(object.text_at("metadata.namespace"));
        let named = self.context.chart_registries.iter().filter(|(id, _)| id.matches(&source));
        let urls: BTreeSet<_> = named.map(|(_, url)| url).collect();
        let objection =
            (urls.len() > 1).then_some("several HelmRepositories have the name of its source");
        let image_as_written = format!("{}/{}", urls.first()?, chart.text_at("chart")?);
        Some(self.in_registry(&image_as_written, chart.get("version")?, None, objection))
    }

    pub fn chart_in(
        &self,
        url: &str,
        chart: Option<&str>,
        version: Option<&Node>,
    ) -> Option<FoundImage> {
        Some(self.in_registry(
            &format!("{}/{}", url.trim_end_matches('/'), chart?),
            version?,
            None,
            None,
        ))
    }

    fn in_registry(
        &self,
        image_as_written: &str,
        node: &Node,
        digest: Option<&Node>,
        objection: Option<&str>,
    ) -> FoundImage {
        let written = node.text().unwrap_or_default();
        let tag = written.replace('+', "_");
        let is_range =
            !is_tag(&tag) || tag.split('.').any(|meaning| meaning.eq_ignore_ascii_case("x"));
        let objection =
            objection.or(is_range.then_some("it is a range, which Flux follows by itself"));
        let field = Image::parse(image_as_written)
            .map_err(|why| format!("`{image_as_written}` {why}"))
            .and_then(|image| {
                let nodes = [(RefPart::Tag, Some(node)), (RefPart::Digest, digest)];
                let field =
                    self.field((image_as_written.to_owned(), image, tag), objection, nodes)?;
                Ok(ImageField { is_chart: true, ..field })
            });
        self.at(node, format!("{image_as_written}:{written}"), field)
    }
}
