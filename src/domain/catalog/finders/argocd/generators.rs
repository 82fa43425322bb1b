//! The parameters that an ApplicationSet's generators give, where Git settles them.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::GROUP;
use super::sets::SetRenderer;
use super::write_back::HomeRepository;
use crate::domain::catalog::parsed_files::ParsedFiles;
use crate::domain::flux::{Fields, Patterns, Selector, declares};
use crate::domain::types::budget::WorkKind;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::{self, Node, mentions};
use crate::go::path_match::to_regex;
use crate::go::regexp::Pattern;
use crate::go::template::normalized;

pub struct SetGenerators<'a, 't> {
    pub home: HomeRepository<'a>,
    pub files: &'a ParsedFiles<'t>,
    pub patterns: &'a Patterns,
}

/// One map for each Application.
type Parameters = Result<Vec<Value>, Diagnostic>;

/// The JSON files that git generators may read.
pub fn referenced_files(tree: &Tree) -> Vec<&str> {
    fn globs(node: &Node) -> Vec<&str> {
        let own = node.items_at("git.files").filter_map(|entry| entry.text_at("path"));
        let inner = node
            .entries()
            .into_iter()
            .map(|(_, value)| value)
            .chain(node.items().into_iter().flatten());
        own.chain(inner.flat_map(globs)).collect()
    }
    let has = |test: fn(&[u8]) -> bool| tree.yaml().filter(move |(_, bytes)| bytes.is_ok_and(test));
    let mut sets =
        has(|bytes| declares(bytes, "ApplicationSet") && mentions(bytes, "files")).peekable();
    if sets.peek().is_none() || has(|bytes| mentions(bytes, GROUP)).next().is_none() {
        return Vec::new();
    }
    let files = ParsedFiles::new(tree);
    let sets = Vec::from_iter(sets.filter_map(|(file, _)| files.open(file).ok()));
    // What follows a parameter may be anything.
    let pattern = |glob: &str| {
        Pattern::small(&to_regex(
            &glob.split_once("{{").map_or(glob.to_owned(), |(start, _)| format!("{start}*")),
            true,
        ))
        .ok()
    };
    let patterns = Vec::from_iter(
        sets.iter().flat_map(|set| set.objects()).flat_map(globs).filter_map(pattern),
    );
    tree.files()
        .filter(|file| {
            file.ends_with(".json") && patterns.iter().any(|pattern| pattern.is_match(file))
        })
        .collect()
}

/// Each scalar under its dotted path, as a template without `goTemplate` and a selector see them.
pub fn flattened(parameters: &Value) -> BTreeMap<String, String> {
    let (mut all, mut open) = (BTreeMap::new(), vec![(String::new(), parameters)]);
    while let Some((path, value)) = open.pop() {
        let below = |key: &dyn std::fmt::Display| {
            if path.is_empty() { key.to_string() } else { format!("{path}.{key}") }
        };
        match value {
            Value::Object(map) => open.extend(map.iter().map(|(key, value)| (below(key), value))),
            Value::Array(items) => {
                open.extend(items.iter().enumerate().map(|(index, item)| (below(&index), item)))
            }
            _ => drop(
                all.insert(path, value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
            ),
        }
    }
    all
}

fn merged(lower: &Value, upper: &Value) -> Value {
    let (Some(lower), Some(upper)) = (lower.as_object(), upper.as_object()) else {
        return upper.clone();
    };
    let upper = upper.iter().map(|(key, value)| {
        (key.clone(), lower.get(key).map_or(value.clone(), |below| merged(below, value)))
    });
    Value::Object(lower.clone().into_iter().chain(upper).collect())
}

fn unsettled(at: &Node, cause: &str) -> Diagnostic {
    let remedy = "list its Applications with `list` or `git`, or serve them by an ImageUpdater with exact names and targets";
    Problem::new(format!("{cause}, so its Applications are not updated"), remedy)
        .at(Code::SkippedApplication, &at.place())
}

impl SetGenerators<'_, '_> {
    pub fn parameters(&self, generator: &Node, renderer: SetRenderer<'_>) -> Parameters {
        let entry = generator.entries().into_iter().find(|(key, _)| key.text() != Some("selector"));
        let (kind, own) =
            entry.map_or(("", generator), |(key, own)| (key.text().unwrap_or_default(), own));
        let children = Vec::from_iter(own.items_at("generators"));
        let mut all = match (kind, &children[..]) {
            ("list", _) => {
                let more = own
                    .get("elementsYaml")
                    .map(yaml::parse_inner)
                    .transpose()
                    .map_err(|_| unsettled(own, "`elementsYaml` is no YAML"))?;
                let more =
                    more.iter().flatten().flat_map(|root| root.items().into_iter().flatten());
                own.items_at("elements").chain(more).map(Node::data).collect()
            }
            ("git", _) => self.git(own, renderer)?,
            ("matrix", [first, second]) => {
                let mut all = Vec::new();
                for outer in self.parameters(first, renderer)? {
                    // Its `values` may use its own parameters too, so they are rendered later.
                    let values = second.at("git.values");
                    let bare = second.get("git").map_or(Node::clone(second), |git| {
                        second.with_at(&["git"], git.without("values"))
                    });
                    for inner in self.parameters(&renderer.node(&bare, &outer)?, renderer)? {
                        all.push(with_values(merged(&inner, &outer), values, renderer)?);
                    }
                }
                all
            }
            ("merge", [first, others @ ..]) => {
                let key = |parameters: &Value| {
                    let all = flattened(parameters);
                    Vec::from_iter(
                        own.items_at("mergeKeys").map(|key| all.get(key.text()?).cloned()),
                    )
                };
                let mut all = self.parameters(first, renderer)?;
                for other in others {
                    let uppers = BTreeMap::from_iter(
                        self.parameters(other, renderer)?
                            .into_iter()
                            .map(|upper| (key(&upper), upper)),
                    );
                    all = all
                        .into_iter()
                        .map(|lower| {
                            uppers
                                .get(&key(&lower))
                                .map_or(lower.clone(), |upper| merged(&lower, upper))
                        })
                        .collect();
                }
                all
            }
            _ => {
                return Err(unsettled(
                    generator,
                    &format!("Git does not say what the generator `{kind}` gives"),
                ));
            }
        };
        if !renderer.budget.spend(WorkKind::Object, all.len(), || generator.place()) {
            return Err(unsettled(generator, "the repository is past its budget"));
        }
        let selector = Selector::read(&Fields::root(generator, "", self.patterns).get("selector"));
        let selector =
            selector.map_err(|error| error.problem.at(Code::InvalidAnnotation, &error.location))?;
        all.retain(|parameters| selector.matches(&flattened(parameters)));
        Ok(all)
    }

    fn git(&self, own: &Node, renderer: SetRenderer<'_>) -> Parameters {
        let HomeRepository { tree, branch, .. } = self.home;
        let revision = own
            .text_at("revision")
            .filter(|revision| *revision != "HEAD")
            .map(|own| own.trim_start_matches("refs/heads/"));
        if !self.home.is_at(own.text_at("repoURL").unwrap_or_default(), path::ROOT)
            || revision.zip(branch).is_some_and(|(a, b)| a != b)
        {
            return Err(unsettled(own, "this generator reads another repository or branch"));
        }
        let select = |key: &str, paths: &mut dyn Iterator<Item = &str>| {
            let pattern = |entry: &Node| {
                let glob =
                    path::clean(entry.text_at("path").unwrap_or_default()).unwrap_or_default();
                let pattern =
                    self.patterns.compile(&to_regex(&glob, key == "files"), || entry.place());
                Ok((
                    pattern.map_err(|_| unsettled(entry, "this path is no valid pattern"))?,
                    entry.is_true("exclude"),
                ))
            };
            let patterns =
                own.items_at(key).map(pattern).collect::<Result<Vec<_>, Diagnostic>>()?;
            let is = |path: &str, excluded| {
                patterns
                    .iter()
                    .any(|(pattern, excludes)| *excludes == excluded && pattern.is_match(path))
            };
            Ok::<_, Diagnostic>(Vec::from_iter(
                paths.filter(|path| is(path, false) && !is(path, true)).map(str::to_owned),
            ))
        };
        let folders = select(
            "directories",
            &mut tree
                .folders()
                .filter(|folder| !folder.split('/').any(|part| part.starts_with('.'))),
        )?;
        let mut all =
            Vec::from_iter(folders.iter().map(|folder| of_path(own, folder, None, renderer.is_go)));
        for file in select("files", &mut tree.files())? {
            let (content, place) = (
                self.files.root(&file)?.map_or(json!({}), |root| root.data()),
                of_path(own, path::parent(&file), Some(path::name(&file)), renderer.is_go),
            );
            all.extend(
                content
                    .as_array()
                    .map_or(std::slice::from_ref(&content), Vec::as_slice)
                    .iter()
                    .map(|one| merged(one, &place)),
            );
        }
        all.into_iter()
            .map(|parameters| with_values(parameters, own.get("values"), renderer))
            .collect()
    }
}

fn with_values(
    parameters: Value,
    values: Option<&Node>,
    renderer: SetRenderer<'_>,
) -> Result<Value, Diagnostic> {
    let values = values.map(|values| renderer.node(values, &parameters)).transpose()?;
    Ok(values.map_or(parameters.clone(), |values| {
        merged(&parameters, &json!({"values": values.data()}))
    }))
}

fn of_path(generator: &Node, folder: &str, file: Option<&str>, is_go: bool) -> Value {
    let mut all = Map::new();
    for (key, name) in [("basename", Some(path::name(folder))), ("filename", file)] {
        all.extend(name.into_iter().flat_map(|name| {
            [(key.to_owned(), json!(name)), (format!("{key}Normalized"), json!(normalized(name)))]
        }));
    }
    let parameters = if is_go {
        all.extend([
            ("path".to_owned(), json!(folder)),
            ("segments".to_owned(), folder.split('/').collect()),
        ]);
        json!({"path": all})
    } else {
        let segments = folder
            .split('/')
            .enumerate()
            .map(|(index, part)| (format!("path[{index}]"), json!(part)));
        all.into_iter()
            .map(|(key, value)| (format!("path.{key}"), value))
            .chain(segments)
            .chain([("path".to_owned(), json!(folder))])
            .collect()
    };
    generator
        .text_at("pathParamPrefix")
        .map_or(parameters.clone(), |prefix| json!({prefix: parameters}))
}
