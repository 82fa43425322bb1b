//! The images and services of GitLab's pipelines, with the variables that the same file sets.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::interpolation::{Binding, expand};
use super::{FormatContext, FormatFinder, Reference};
use crate::domain::catalog::parsed_files::ParsedFile;
use crate::domain::types::glob::Glob;
use crate::domain::types::tree::path;
use crate::domain::yaml::Node;

/// How many variables may lie between an image and a value.
const MAX_DEPTH: usize = 3;
/// GitLab's own limit on the files that a pipeline includes.
const MAX_INCLUDES: usize = 150;

pub struct Pipeline;

impl FormatFinder for Pipeline {
    fn reads(&self, file: &str) -> bool {
        path::is_yaml(file) && (file.contains(".gitlab-ci") || file.starts_with(".gitlab/ci/"))
    }

    fn references(&self, context: &FormatContext<'_>) -> Vec<Reference> {
        let (files, mut found) = (with_included(context), Vec::new());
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

/// The pipelines' files, and those of the same repository that they include.
fn with_included<'a>(context: &FormatContext<'a>) -> Vec<(&'a str, Rc<ParsedFile<'a>>)> {
    let mut files = context.yaml_files(|file, _| Pipeline.reads(file));
    let mut known = BTreeSet::from_iter(files.iter().map(|(file, _)| *file));
    let (mut next, mut patterns) = (0, BTreeSet::new());
    while let Some((_, parsed)) = files.get(next).cloned() {
        next += 1;
        for pattern in parsed.objects().into_iter().flat_map(local_includes) {
            // In GitLab's patterns, `**` also matches the start of a file's name.
            let whole =
                pattern.trim_start_matches("./").trim_start_matches('/').replace("**.", "**/*.");
            if patterns.len() < MAX_INCLUDES
                && patterns.insert(whole.clone())
                && let Ok(glob) = Glob::new(&whole, pattern)
            {
                let more =
                    context.yaml_files(|file, _| !known.contains(file) && glob.matches(file));
                known.extend(more.iter().map(|(file, _)| *file));
                files.extend(more);
            }
        }
    }
    files
}

fn local_includes(root: &Node) -> impl Iterator<Item = &str> {
    let entries = root.get("include").into_iter().chain(root.items_at("include"));
    entries
        .filter_map(|entry| entry.get("local").unwrap_or(entry).text())
        .filter(|file| path::is_yaml(file))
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
