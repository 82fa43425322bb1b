//! Helm values as the chart gets them. An upper layer often has only the tag of an image.

use super::super::FormatContext;
use crate::domain::catalog::helm_values::{ApplicationSource, ValuesLayer, application_sources, merged};
use crate::domain::catalog::inventory::ImageSearch;
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::Node;

/// Each set of merged values, with the file of its uppermost layer.
pub fn values(context: &FormatContext<'_>, search: &ImageSearch<'_>) -> Vec<(String, Node)> {
    let (tree, files, objects) = (context.tree, context.files, context.objects);
    let mut stacks = Vec::new();
    for (file, _) in tree.yaml() {
        let own = defaults_of(tree, file).map(|defaults| [defaults, file.to_owned()].map(ValuesLayer::File));
        stacks.extend(own.map(|layers| (file.to_owned(), Vec::from(layers))));
    }
    for (file, application) in search.objects().filter(|(_, object)| object.text_at("kind") == Some("Application")) {
        let sources = application_sources(application).into_iter().filter(|source| source.get("helm").is_some());
        stacks.extend(sources.map(|source| (file.to_owned(), ApplicationSource { tree, objects, application, source }.layers())));
    }
    // The chart's defaults count for themselves too.
    let defaults = stacks.iter().filter_map(|(_, layers)| match layers.first()? {
        ValuesLayer::File(file) => Some(file.clone()),
        _ => None,
    });
    let defaults = std::collections::BTreeSet::from_iter(defaults);
    stacks.extend(defaults.into_iter().map(|file| (file.clone(), vec![ValuesLayer::File(file)])));
    stacks.into_iter().filter_map(|(file, layers)| Some((file, merged(&layers, files).ok()??))).collect()
}

/// The `values.yaml` of the chart whose values for one environment are in this file.
fn defaults_of(tree: &Tree, file: &str) -> Option<String> {
    let is_chart = |folder: &&str| path::join(folder, "Chart.yaml").is_some_and(|chart| tree.exists(&chart));
    let chart = Some(file).filter(|file| file.contains("values")).and_then(|file| path::ancestors(file).chain([path::ROOT]).find(is_chart))?;
    let inside = path::moved(file, chart, path::ROOT)?;
    let is_other = inside.split('/').any(|part| part.starts_with('.') || ["templates", "charts", "crds", "tests"].contains(&part));
    let defaults = path::join(chart, "values.yaml")?;
    (inside.contains("values") && !is_other && defaults != file && tree.exists(&defaults)).then_some(defaults)
}
