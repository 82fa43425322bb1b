//! Keeps Chart.lock in step with Chart.yaml, without Helm. Flux lets the lock win, and Argo CD
//! refuses one that is out of step, so the two change together or not at all.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::sha256_hex;
use crate::domain::types::tree::{FileEdit, Tree, path};
use crate::domain::yaml;
use crate::domain::yaml::{Node, Parsed, ScalarEdit};

/// Each file that lists dependencies, and its lock.
const NAMES: [(&str, &str); 2] =
    [("Chart.yaml", "Chart.lock"), ("requirements.yaml", "requirements.lock")];
const OUT_OF_STEP: &str = "run `helm dependency update` and commit the lock";

pub fn is_lock(file: &str) -> bool {
    NAMES.iter().any(|(_, lock)| *lock == path::name(file))
}

/// Where the lock of a file would be, if that is one with dependencies.
pub fn of(file: &str) -> Option<String> {
    let (_, lock) = NAMES.iter().find(|(name, _)| *name == path::name(file))?;
    path::join(path::parent(file), lock)
}

/// Why a dependency of the chart in `file` cannot move, if it cannot.
pub fn obstacle(tree: &Tree, file: &str, chart: &Node, dependency: &Node) -> Option<Problem> {
    let name = dependency.text_at("name")?;
    let start = path::join(path::parent(file), &format!("charts/{name}")).unwrap_or_default();
    let is_copy = |copy: &&str| {
        let version =
            copy[start.len()..].strip_prefix('-').and_then(|rest| rest.strip_suffix(".tgz"));
        &copy[start.len()..] == "/Chart.yaml"
            || version.and_then(crate::go::semver::Version::of_tag).is_some()
    };
    if let Some(copy) = tree.paths_from(&start).find(is_copy) {
        let cause = format!("`{name}` stays, because Helm would go on using the copy `{copy}`");
        return Some(Problem::new(
            cause,
            "delete the copy, and have `helm dependency build` fetch it",
        ));
    }
    let lock = of(file).filter(|lock| tree.exists(lock) || tree.is_behind_link(lock))?;
    let cause = read(tree, &lock, chart).err()?;
    Some(Problem::new(format!("`{name}` stays, because {cause}"), OUT_OF_STEP))
}

/// The edit of the lock that goes with an edit of a chart's dependencies.
pub fn edit(
    tree: &Tree,
    FileEdit { file, old, new, .. }: &FileEdit,
) -> Result<Option<FileEdit>, String> {
    let Some(lock) = of(file).filter(|lock| tree.exists(lock) || tree.is_behind_link(lock)) else {
        return Ok(None);
    };
    let [old, new] =
        [old, new].map(|text| yaml::parse_file(file, text).ok()?.documents.into_iter().next());
    let (old, new) = old.zip(new).ok_or("it does not parse")?;
    let (before, after) = (dependencies(&old), dependencies(&new));
    if before == after {
        return Ok(None);
    }
    let (parsed, root) =
        read(tree, &lock, &old).map_err(|cause| format!("{cause}; {OUT_OF_STEP}"))?;
    let (mut locked, mut nodes) = (dependencies(&root), Vec::new());
    for (((before, after), locked), entry) in
        before.iter().zip(&after).zip(&mut locked).zip(root.items_at("dependencies"))
    {
        if before.version != after.version {
            locked.version = after.version;
            nodes.push((entry.get("version"), after.version));
        }
    }
    let digest = digest(&after, &locked);
    let edits = nodes.into_iter().chain([(root.get("digest"), digest.as_str())]);
    let edits = edits.map(|(node, value)| Some(ScalarEdit { slot: parsed.slot(node?)?, value }));
    let edits =
        edits.collect::<Option<Vec<_>>>().ok_or_else(|| format!("`{lock}` lacks a version"))?;
    let text = yaml::edit(tree.text(&lock).unwrap_or_default(), &edits)?;
    Ok(Some(tree.edit(&lock, text)))
}

/// A lock, if its digest shows that Helm made it for this very chart.
fn read(tree: &Tree, lock: &str, chart: &Node) -> Result<(Parsed, Node), String> {
    let parsed = tree.text(lock).and_then(|text| yaml::parse_file(lock, text).ok());
    let root = parsed.as_ref().and_then(|parsed| Some(Node::clone(parsed.documents.first()?)));
    let (parsed, root) = parsed.zip(root).ok_or_else(|| format!("`{lock}` cannot be read"))?;
    let (wanted, locked) = (dependencies(chart), dependencies(&root));
    let are_paired = wanted.iter().map(|one| one.name).eq(locked.iter().map(|one| one.name));
    let is_in_step = are_paired && root.text_at("digest") == Some(&digest(&wanted, &locked));
    if is_in_step {
        Ok((parsed, root))
    } else {
        Err(format!("`{lock}` is out of step with the chart"))
    }
}

/// With the fields that Helm hashes, in its order.
#[derive(PartialEq, Serialize)]
struct ChartDependency<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    version: &'a str,
    repository: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    condition: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    enabled: bool,
    #[serde(rename = "import-values", skip_serializing_if = "Vec::is_empty")]
    import_values: Vec<ImportedValue<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    alias: &'a str,
}

#[derive(PartialEq, Serialize)]
#[serde(untagged)]
enum ImportedValue<'a> {
    Export(&'a str),
    Mapping(BTreeMap<&'a str, &'a str>),
}

fn dependencies(root: &Node) -> Vec<ChartDependency<'_>> {
    fn imported(item: &Node) -> ImportedValue<'_> {
        let pairs =
            || item.entries().into_iter().filter_map(|(key, value)| key.text().zip(value.text()));
        item.text().map_or_else(|| ImportedValue::Mapping(pairs().collect()), ImportedValue::Export)
    }
    let all = root.items_at("dependencies").map(|node| {
        let text = |key| node.text_at(key).unwrap_or_default();
        ChartDependency {
            name: text("name"),
            version: text("version"),
            repository: text("repository"),
            condition: text("condition"),
            tags: node.items_at("tags").filter_map(Node::text).collect(),
            enabled: node.is_true("enabled"),
            import_values: node.items_at("import-values").map(imported).collect(),
            alias: text("alias"),
        }
    });
    all.collect()
}

/// Go writes `<`, `>` and `&` in JSON as escapes.
fn digest(wanted: &[ChartDependency<'_>], locked: &[ChartDependency<'_>]) -> String {
    let json = serde_json::to_string(&[wanted, locked]).unwrap_or_default();
    let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    format!(
        "sha256:{}",
        sha256_hex(
            ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(json, escape).as_bytes()
        )
    )
}
