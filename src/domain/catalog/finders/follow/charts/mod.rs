//! The exact versions of Helm charts, wherever Flux, Argo CD, kustomize or Helm name one.

mod flux;
pub mod lock;

use std::sync::LazyLock;

use regex::Regex;

use super::{Followable, FormatContext, FormatFinder, Reference, ReferenceValue};
use crate::domain::catalog::helm_values::application_sources;
use crate::domain::catalog::image_fields::ChartSpelling;
use crate::domain::catalog::value::PlacedValue;
use crate::domain::flux::{declares, is_chart_template};
use crate::domain::policy::RefPart;
use crate::domain::types::diagnostic::Code;
use crate::domain::types::image::{Image, is_tag};
use crate::domain::types::text::regex;
use crate::domain::types::tree::path;
use crate::domain::yaml::{Node, mentions};

/// The kinds that name a chart's version, and the one that they take charts from.
pub(super) const KINDS: [&str; 6] = [
    "HelmRelease",
    "HelmChart",
    "OCIRepository",
    "Application",
    "ApplicationSet",
    "HelmRepository",
];

pub struct Charts;

impl FormatFinder for Charts {
    fn reads(&self, file: &str) -> bool {
        path::is_yaml(file) || lock::is_lock(file)
    }

    fn is_of_charts(&self) -> bool {
        true
    }

    fn references(&self, context: &FormatContext<'_>) -> Vec<Reference> {
        let files = context.yaml_files(|file, bytes| {
            let has_objects = || {
                KINDS.iter().any(|kind| declares(bytes, kind))
                    && !mentions(bytes, "openAPIV3Schema")
            };
            let has_charts = || path::is_kustomization(file) && mentions(bytes, "helmCharts");
            (lock::of(file).is_some() || has_charts() || has_objects())
                && !is_chart_template(context.tree, file)
        });
        let (mut found, mut has_objects, mut has_releases) = (Vec::new(), false, false);
        for (file, parsed) in &files {
            for object in parsed.objects() {
                let charts = object.items_at("helmCharts").filter(|_| path::is_kustomization(file));
                let charts =
                    charts.filter_map(|chart| ChartUse::of(chart, ["repo", "name", "version"]));
                found.extend(charts.map(|chart| chart.reference(context)));
                found.extend(dependencies(context, file, object));
                // Until an overlay or a cluster says more.
                let alone = flux::uses(object, &|_| {
                    Err("an overlay replaces this version, or no build links it to a HelmRepository".to_owned())
                });
                let alone = Vec::from_iter(alone.into_iter().chain(of_application(object)));
                has_objects |= !alone.is_empty();
                has_releases |= object.text_at("kind") == Some("HelmRelease");
                found.extend(alone.iter().map(|chart| chart.reference(context).provisional()));
            }
        }
        let has_objects = has_objects || (has_releases && context.may_alter_objects());
        found.extend(has_objects.then(|| flux::applied(context)).into_iter().flatten());
        found
    }
}

fn of_application(object: &Node) -> impl Iterator<Item = ChartUse<'_>> {
    application_sources(object).into_iter().filter_map(|source| {
        let is_oci = source.text_at("repoURL")?.starts_with("oci://");
        let chart = ChartUse::of(source, ["repoURL", "chart", "targetRevision"])?;
        (is_oci || chart.name.is_some()).then_some(chart)
    })
}

/// Those of a Chart.yaml. They stay if its lock or its archives could not follow.
fn dependencies(context: &FormatContext<'_>, file: &str, chart: &Node) -> Vec<Reference> {
    let mut found = Vec::new();
    for dependency in chart.items_at("dependencies").filter(|_| lock::of(file).is_some()) {
        let is_remote =
            |url: &str| is_alias(url) || (url.contains("://") && !url.starts_with("file://"));
        let chart_use = ChartUse::of(dependency, ["repository", "name", "version"]);
        let Some(chart_use) =
            chart_use.filter(|own| own.repository.as_deref().is_ok_and(is_remote))
        else {
            continue;
        };
        let reference = chart_use.reference(context);
        let obstacle = lock::obstacle(context.tree, file, chart, dependency)
            .filter(|_| reference.followable.is_ok());
        let reason = obstacle.as_ref().map(|problem| problem.cause.clone());
        obstacle
            .into_iter()
            .for_each(|problem| context.warn(problem.at(Code::ChartLock, &reference.location)));
        found.push(reference.unless(reason.as_deref()));
    }
    found
}

/// Whether it names a repository of someone's `helm repo add`.
fn is_alias(repository: &str) -> bool {
    repository.starts_with('@') || repository.starts_with("alias:")
}

/// A place that asks for one version of a chart.
struct ChartUse<'a> {
    /// Its address, or why that is not known.
    repository: Result<String, String>,
    /// `None` if the address is that of the chart itself.
    name: Option<&'a str>,
    version: &'a Node,
    spelling: ChartSpelling,
    digest: Option<&'a Node>,
}

impl<'a> ChartUse<'a> {
    fn of(map: &'a Node, [repository, name, version]: [&str; 3]) -> Option<Self> {
        Some(Self::new(
            Ok(map.text_at(repository)?.to_owned()),
            map.text_at(name),
            map.get(version)?,
        ))
    }

    fn new(repository: Result<String, String>, name: Option<&'a str>, version: &'a Node) -> Self {
        Self { repository, name, version, spelling: ChartSpelling::Version, digest: None }
    }

    fn reference(&self, context: &FormatContext<'_>) -> Reference {
        self.with_value(context, context.files.value(self.version).map_err(str::to_owned))
    }

    /// `value` is where its version is written.
    fn with_value(
        &self,
        context: &FormatContext<'_>,
        value: Result<PlacedValue, String>,
    ) -> Reference {
        let (image, version) = (self.image(), self.version.text().unwrap_or_default());
        let name = image.as_ref().map_or(self.name.unwrap_or_default(), |(written, _)| written);
        let shown = format!("{name}:{version}");
        let followable =
            self.check_version(version).and(image).and_then(|(image_as_written, image)| {
                let mut values = vec![ReferenceValue::new(value.clone()?, RefPart::Tag)];
                values[0].write.chart_version = Some(self.spelling);
                if let Some(digest) = self.digest {
                    values.push(ReferenceValue::new(context.files.value(digest)?, RefPart::Digest));
                }
                let tag = Some(version.replace('+', "_"));
                Ok(Followable { image_as_written, image, tag, fixed: Default::default(), values })
            });
        match value.ok().or_else(|| {
            context
                .files
                .on_line_of(self.version)
                .into_iter()
                .find(|own| own.span.text().contains('$'))
        }) {
            Some(value) => Reference::new(&value, shown, followable),
            None => Reference::unplaced(self.version.place(), shown, followable),
        }
    }

    fn check_version(&self, version: &str) -> Result<(), String> {
        static EXACT: LazyLock<Regex> =
            LazyLock::new(|| regex(r"^v?[0-9]+\.[0-9]+\.[0-9]+([-+].*)?$"));
        match self.spelling {
            _ if version.contains(['$', '{']) => {
                Err("its version is a variable that Git gives no value")
            }
            ChartSpelling::Version if !EXACT.is_match(version) => {
                Err("it is a range, which stays as it is")
            }
            _ if !is_tag(version) => Err("its version is invalid"),
            _ => Ok(()),
        }
        .map_err(str::to_owned)
    }

    /// The chart's name as it is shown, and what to look up. A login or a query is never shown.
    fn image(&self) -> Result<(String, Image), String> {
        let url = self.repository.as_deref()?.trim();
        if is_alias(url) {
            return Err(format!(
                "only Helm's own settings know the repository `{url}`; write its URL"
            ));
        }
        if let Some((scheme @ ("http" | "https"), _)) = url.split_once("://") {
            let image = Image::of_chart(url, self.name.unwrap_or_default());
            return image
                .map(|image| (format!("{scheme}://{image}"), image))
                .map_err(|why| format!("its repository {why}"));
        }
        let path = url.trim_start_matches("oci://").trim_end_matches('/');
        let written = self
            .name
            .filter(|name| *name != ".")
            .map_or(path.to_owned(), |name| format!("{path}/{name}"));
        Image::parse(&written)
            .map(|image| (written, image))
            .map_err(|why| format!("its address {why}"))
    }
}
