//! The containers, services and Docker actions of GitHub's workflows and actions.

use super::interpolation::Binding;
use super::{FormatContext, FormatFinder, Reference};
use crate::domain::types::tree::path;
use crate::domain::yaml::Node;

/// Gitea and Forgejo read the same format.
const FOLDERS: [&str; 3] = [".github/workflows", ".gitea/workflows", ".forgejo/workflows"];

pub struct Workflow;

impl FormatFinder for Workflow {
    fn reads(&self, file: &str) -> bool {
        (path::is_yaml(file) && FOLDERS.contains(&path::parent(file)))
            || ["action.yml", "action.yaml"].contains(&path::name(file))
    }

    fn references(&self, context: &FormatContext<'_>) -> Vec<Reference> {
        let files = context.yaml_files(|file, _| self.reads(file));
        let images = files.iter().flat_map(|(_, parsed)| parsed.objects()).flat_map(images);
        images.filter_map(|image| context.image_at(image, &|_| Binding::Unknown)).collect()
    }
}

fn images(root: &Node) -> Vec<&Node> {
    fn values<'a>(map: &'a Node, key: &str) -> impl Iterator<Item = &'a Node> + use<'a> {
        map.get(key).map(Node::entries).into_iter().flatten().map(|(_, value)| value)
    }
    let containers =
        values(root, "jobs").flat_map(|job| values(job, "services").chain(job.get("container")));
    let steps = values(root, "jobs").chain(root.get("runs")).flat_map(|job| job.items_at("steps"));
    let actions = steps.filter_map(|step| step.get("uses")).chain(root.at("runs.image"));
    let actions =
        actions.filter(|action| action.text().is_some_and(|text| text.starts_with("docker://")));
    containers.map(|container| container.get("image").unwrap_or(container)).chain(actions).collect()
}
