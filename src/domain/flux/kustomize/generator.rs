//! `configMapGenerator` and `secretGenerator`. A generated name gets no hash: a reference that
//! works in the cluster is rewritten to the hashed name, so here both stay without.

use std::collections::HashSet;

use serde_json::json;

use super::build::Build;
use super::files::Files;
use super::overlay::Overlay;
use super::resource::Resource;
use super::target;
use crate::domain::flux::kind::ObjectKind;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::text::{is_wide, without_bom};
use crate::domain::yaml::{Node, text_of};

fn env_files(generator: &Node) -> impl Iterator<Item = &Node> {
    generator.items_at("envs").chain(generator.get("env"))
}

/// The key and path of an entry of `files`.
fn file_source(entry: &Node) -> (&str, &str) {
    let text = entry.text().unwrap_or_default();
    text.split_once('=').unwrap_or((crate::domain::types::tree::path::name(text), text))
}

fn is_variable(key: &str) -> bool {
    key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_binary(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err() && !is_wide(bytes)
}

/// The files that may hold variables.
pub fn needs(generator: &Node) -> impl Iterator<Item = &str> {
    let files = generator.items_at("files").map(file_source).filter(|(key, _)| is_variable(key));
    env_files(generator).filter_map(Node::text).chain(files.map(|(_, file)| file))
}

pub fn generate<'t>(build: &mut Build<'t>, files: &Files<'t>, folder: &str, overlay: &Overlay) {
    for (key, kind) in
        [("configMapGenerator", ObjectKind::ConfigMap), ("secretGenerator", ObjectKind::Secret)]
    {
        for generator in overlay.list(key) {
            let outline = generator.json(&json!({
                "apiVersion": "v1",
                "kind": kind.name(),
                "metadata": {"name": generator.text_at("name"), "namespace": generator.text_at("namespace")},
            }));
            // A secret's files are never opened.
            let data =
                (kind == ObjectKind::ConfigMap).then(|| data(build, files, folder, generator));
            if !files.keeps(&outline) {
                continue;
            }
            let index = place(build, generator, outline);
            let resource = &mut build.resources[index];
            match &data {
                Some(Ok(data)) => {
                    resource.set_all(&["data"], data.iter().map(|(k, v)| (&k[..], v)).collect());
                }
                Some(Err(error)) if error.code != Code::MissingEntry => {
                    resource.is_guess = true;
                    build
                        .diagnostics
                        .push(Diagnostic { code: Code::FailedGenerator, ..error.clone() });
                }
                _ => resource.is_guess = true,
            }
            for options in
                overlay.get("generatorOptions").into_iter().chain(generator.get("options"))
            {
                for section in ["labels", "annotations"] {
                    options.get(section).inspect(|pairs| resource.add_metadata(section, pairs));
                }
            }
            let mut seen = HashSet::new();
            let mut pairs = data.iter().flatten().flatten();
            if let Some((key, _)) = pairs.find(|(key, _)| !seen.insert(key)) {
                fail(build, &[index], generator, &format!("sets `{key}` twice"), "remove one");
            }
        }
    }
}

/// The position of the object that the generator fills.
fn place(build: &mut Build<'_>, generator: &Node, outline: Node) -> usize {
    let behavior = generator.text_at("behavior").filter(|b| ["merge", "replace"].contains(b));
    let mut named = build.positions(|old| target::names(&outline, old));
    if let (Some(behavior), &[index]) = (behavior, &named[..]) {
        let resource = &mut build.resources[index];
        let mut node = resource.node().clone();
        for key in resource.node().entries().into_iter().filter_map(|(key, _)| key.text()) {
            let is_merged =
                behavior == "merge" && ["data", "stringData", "binaryData"].contains(&key);
            if !is_merged && outline.get(key).is_none() {
                node = node.without(key);
            }
        }
        resource.replace(node);
        return index;
    }
    let (index, found) = (build.resources.len(), named.len());
    build.resources.push(Resource::new(outline));
    named.push(index);
    match (behavior, found) {
        (None, 0) => {}
        // An entry that is not read may hold the object, with more values.
        (Some(behavior), 0) if build.may_lack_objects() => {
            build.resources[index].is_guess = behavior == "merge"
        }
        (Some(behavior), _) => {
            let cause = format!("finds {found} objects of its name to {behavior}");
            fail(build, &named, generator, &cause, "give it the name and namespace of exactly one");
        }
        (None, _) => {
            let remedy = "add `behavior: merge` or `behavior: replace`, or rename it";
            fail(build, &named, generator, "makes an object that exists already", remedy);
        }
    }
    index
}

fn fail(build: &mut Build<'_>, positions: &[usize], generator: &Node, cause: &str, remedy: &str) {
    let name = generator.text_at("name").unwrap_or_default();
    let cause = format!("the generator `{name}` {cause}, so kustomize fails the build");
    let warning = Problem::new(cause, remedy).at(Code::FailedGenerator, &generator.place());
    build.mark_unknown(positions, &warning);
    build.diagnostics.push(warning);
}

fn data<'t>(
    build: &mut Build<'t>,
    files: &Files<'t>,
    folder: &str,
    generator: &Node,
) -> Result<Vec<(String, Node)>, Diagnostic> {
    let text = |file| text_of(&files.shown(file), files.bytes(file)?);
    let mut data = Vec::new();
    for entry in generator.items_at("files") {
        let (key, path) = file_source(entry);
        let file = build.file(files, folder, &entry.string(path))?;
        // Kustomize puts any other file into `binaryData`, which gives no variables.
        if is_variable(key) && !files.bytes(file).is_ok_and(is_binary) {
            data.push((key.to_owned(), entry.string(text(file)?)));
        }
    }
    for entry in env_files(generator) {
        let content = text(build.file(files, folder, entry)?)?;
        let lines = without_bom(content).lines().map(str::trim_start);
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            data.push((key.to_owned(), entry.string(value)));
        }
    }
    for entry in generator.items_at("literals") {
        let Some((key, value)) = entry.text().and_then(|text| text.split_once('=')) else {
            continue;
        };
        let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
        data.push((key.to_owned(), entry.string(inside('"').or(inside('\'')).unwrap_or(value))));
    }
    Ok(data)
}
