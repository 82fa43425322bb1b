//! The images and services of GitLab's pipelines, with the variables that the same file sets.

use super::interpolation::{Binding, expand};
use super::{FormatContext, FormatFinder, Reference};
use crate::domain::types::tree::path;
use crate::domain::yaml::Node;

/// How many variables may lie between an image and a value.
const MAX_DEPTH: usize = 3;

pub struct Pipeline;

impl FormatFinder for Pipeline {
    fn reads(&self, file: &str) -> bool {
        path::is_yaml(file) && (file.contains(".gitlab-ci") || file.starts_with(".gitlab/ci/"))
    }

    fn references(&self, context: &FormatContext<'_>) -> Vec<Reference> {
        let (files, mut found) = (context.yaml_files(|file, _| self.reads(file)), Vec::new());
        for root in files.iter().flat_map(|(_, parsed)| parsed.objects()) {
            let jobs =
                root.entries().into_iter().filter(|(key, _)| key.text() != Some("variables"));
            for job in jobs.map(|(_, job)| job).chain([root]) {
                let images = job.get("image").into_iter().chain(job.items_at("services"));
                let lookup = |name: &str| variable(context, [job, root], name, 0);
                found.extend(images.filter_map(|image| {
                    context.image_at(image.get("name").unwrap_or(image), &lookup)
                }));
            }
        }
        found
    }
}

/// A job's own variable hides the pipeline's. The project's settings may give any that is missing.
fn variable(context: &FormatContext<'_>, scopes: [&Node; 2], name: &str, depth: usize) -> Binding {
    let node = scopes
        .iter()
        .find_map(|scope| scope.get("variables")?.get(name))
        .filter(|_| depth < MAX_DEPTH);
    match node.map(|node| context.files.value(node.get("value").unwrap_or(node))) {
        Some(Ok(value)) if value.span.text().matches('$').count() <= 8 => {
            Binding::Value(expand(value, &|name| variable(context, scopes, name, depth + 1)))
        }
        _ => Binding::Unknown,
    }
}
