//! Helm values as the chart gets them. An upper layer often has only the tag of an image.

use super::super::FormatContext;
use crate::domain::catalog::helm_values::{
    ApplicationSource, ValuesLayer, application_sources, merged,
};
use crate::domain::catalog::inventory::ImageSearch;
use crate::domain::flux::{declares, is_chart_template};
use crate::domain::types::collections::grouped;
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::{Node, mentions};

/// Each set of merged values, with the file of its uppermost layer.
pub fn values(context: &FormatContext<'_>, search: &ImageSearch<'_>) -> Vec<(String, Node)> {
    let (tree, files, objects) = (context.tree, context.files, context.objects);
    let mut stacks = Vec::new();
    for (file, _) in tree.yaml() {
        let own = defaults_of(tree, file)
            .map(|defaults| [defaults, file.to_owned()].map(ValuesLayer::File));
        stacks.extend(own.map(|layers| (file.to_owned(), Vec::from(layers))));
    }
    let with_applications = context.yaml_files(|file, bytes| {
        mentions(bytes, "helm") && declares(bytes, "Application") && !is_chart_template(tree, file)
    });
    let all = with_applications
        .iter()
        .flat_map(|(file, parsed)| parsed.objects().into_iter().map(|object| (*file, object)));
    for (file, application) in
        all.filter(|(_, object)| object.text_at("kind") == Some("Application"))
    {
        let sources = application_sources(application)
            .into_iter()
            .filter(|source| source.get("helm").is_some());
        stacks.extend(sources.map(|source| {
            (file.to_owned(), ApplicationSource { tree, objects, application, source }.layers())
        }));
    }
    // The chart's defaults count for themselves too.
    let defaults = stacks.iter().filter_map(|(_, layers)| match layers.first()? {
        ValuesLayer::File(file) => Some(file.clone()),
        _ => None,
    });
    let defaults = std::collections::BTreeSet::from_iter(defaults);
    stacks.extend(defaults.into_iter().map(|file| (file.clone(), vec![ValuesLayer::File(file)])));
    let stacks =
        stacks.into_iter().filter_map(|(file, layers)| Some((file, merged(&layers, files).ok()??)));
    let has_releases =
        search.objects().any(|(_, object)| object.text_at("kind") == Some("HelmRelease"))
            && context.may_alter_objects();
    stacks.chain(has_releases.then(|| patched_releases(context)).into_iter().flatten()).collect()
}

/// Each HelmRelease as every build makes it, if any build patches its values.
fn patched_releases(context: &FormatContext<'_>) -> Vec<(String, Node)> {
    let all = context.layout().members.iter().map(|member| &member.applied.resource);
    let all = all.filter(|own| own.kind_name() == "HelmRelease").map(|own| own.node());
    let is_patched = |release: &&Node| {
        release.at("spec.values").is_some_and(|values| has_other_file(values, origin(release).0))
    };
    let by_origin = grouped(all, |release| origin(release))
        .into_values()
        .filter(|copies| copies.iter().any(is_patched));
    by_origin.flatten().map(|release| (origin(release).0.to_owned(), release.clone())).collect()
}

/// Where a release is declared. Patches seldom have its chart's name.
fn origin(release: &Node) -> (&str, usize) {
    let own = ["spec.chart.spec.chart", "spec.chartRef.name"]
        .into_iter()
        .find_map(|key| release.at(key))
        .unwrap_or(release);
    (own.file(), own.line)
}

fn has_other_file(node: &Node, file: &str) -> bool {
    let mut inner = node
        .entries()
        .into_iter()
        .map(|(_, value)| value)
        .chain(node.items().into_iter().flatten());
    node.file() != file || inner.any(|own| has_other_file(own, file))
}

/// The `values.yaml` of the chart whose values for one environment are in this file.
fn defaults_of(tree: &Tree, file: &str) -> Option<String> {
    let is_chart =
        |folder: &&str| path::join(folder, "Chart.yaml").is_some_and(|chart| tree.exists(&chart));
    let chart = Some(file)
        .filter(|file| file.contains("values"))
        .and_then(|file| path::ancestors(file).chain([path::ROOT]).find(is_chart))?;
    let inside = path::moved(file, chart, path::ROOT)?;
    let is_other = inside.split('/').any(|part| {
        part.starts_with('.') || ["templates", "charts", "crds", "tests"].contains(&part)
    });
    let defaults = path::join(chart, "values.yaml")?;
    (inside.contains("values") && !is_other && defaults != file && tree.exists(&defaults))
        .then_some(defaults)
}
