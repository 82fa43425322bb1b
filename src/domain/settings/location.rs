//! Where a repository's settings are: which file, and which line of it.

use std::collections::BTreeSet;

use schemars::{JsonSchema, schema_for};

use super::{RepositorySettings, parse};
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::setting::folded;
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::Node;

/// The name that a new file gets.
pub const FILE: &str = ".imagebump.yaml";
const FOLDERS: [&str; 3] = [path::ROOT, ".github", ".gitlab"];
/// Keys of manifests, Compose files and pipelines, which may be named after the tool too.
const OTHER_FORMATS: [&str; 7] =
    ["apiversion", "spec", "services", "jobs", "stages", "include", "script"];
/// The top-level keys of the operator's file. A test in `config` keeps the list complete.
pub const OPERATOR_KEYS: &str = "allowedRegistries apiCommits attestationApis concurrency defaults enforce formerAuthors freeze githubApp \
    insecureRegistries listen mirrors notify policiesFrom registries repositories retries schedule \
    signing ssh statusPublic statusTokenEnv statusTokenFile timeZone trustedRoot webhookSecretEnv \
    webhookSecretFile";
const JOB_KEYS: [&str; 3] = ["script", "extends", "trigger"];

/// Whether a file has a name that settings may have, in any folder.
pub fn has_settings_name(file: &str) -> bool {
    let name = path::name(file).to_ascii_lowercase();
    ["imagebump.yaml", "imagebump.yml"].contains(&name.strip_prefix('.').unwrap_or(&name))
}

/// The file, if there is one. Settings that are there but not read could be meant to hold an update
/// back, so they are an error.
pub fn find(tree: &Tree) -> Result<Option<&str>, Diagnostic> {
    let is_placed =
        |file: &&str| FOLDERS.iter().any(|folder| folder.eq_ignore_ascii_case(path::parent(file)));
    let near: Vec<_> = tree.files().chain(tree.folders()).filter(is_placed).collect();
    let unread = |file: &str, cause: &str, remedy: &str| {
        let problem = Problem::new(format!("these settings are not read: {cause}"), remedy);
        Err(problem.in_file(Code::Settings, file))
    };
    let found: Vec<_> =
        near.iter().filter(|file| has_settings_name(file) && !is_other(tree, file)).collect();
    let slip = near.iter().find(|file| file.strip_suffix(".txt").is_some_and(has_settings_name));
    match (&found[..], slip) {
        ([], None) => Ok(None),
        ([], Some(slip)) => {
            unread(slip, "it has the wrong name", &format!("rename it to `{FILE}`"))
        }
        ([file], _) if tree.bytes(file).is_some() => Ok(Some(file)),
        ([file], _) => unread(file, "it is a link or a folder", "make it a plain file"),
        ([first, second, ..], _) => {
            unread(second, &format!("`{first}` holds settings too"), "keep them in one file")
        }
    }
}

/// Whether a file without the dot is plainly something else, such as the operator's settings.
fn is_other(tree: &Tree, file: &str) -> bool {
    let Some(Ok(bytes)) = tree.bytes(file).filter(|_| !path::name(file).starts_with('.')) else {
        return false;
    };
    let Ok(root) = parse::document(file, bytes) else {
        let is_foreign =
            |line: &[u8]| line.starts_with(b"apiVersion:") || line.starts_with(b"spec:");
        return bytes.split(|byte| *byte == b'\n').any(is_foreign);
    };
    let has_job =
        root.entries().iter().any(|(_, job)| JOB_KEYS.iter().any(|key| job.get(key).is_some()));
    let own: BTreeSet<_> =
        root.entries().iter().filter_map(|(key, _)| key.text()).map(folded).collect();
    let operators: BTreeSet<_> = OPERATOR_KEYS.split(' ').map(folded).collect();
    let repositorys: BTreeSet<_> =
        top_level_keys::<RepositorySettings>().iter().map(|key| folded(key)).collect();
    let is_ours =
        |key: &String| repositorys.contains(key) && !operators.contains(key) && key != "variables";
    let is_theirs = |key: &String| {
        OTHER_FORMATS.contains(&&**key) || (operators.contains(key) && !repositorys.contains(key))
    };
    (has_job || own.iter().any(is_theirs)) && !own.iter().any(is_ours)
}

pub fn top_level_keys<T: JsonSchema>() -> BTreeSet<String> {
    let schema = schema_for!(T);
    let properties = schema.get("properties").and_then(|all| all.as_object());
    properties.into_iter().flat_map(|all| all.keys()).cloned().collect()
}

/// The lines of a file's settings, as its parser gave them.
#[derive(Clone, Debug, Default)]
pub struct SettingLines {
    file: Option<String>,
    /// The position in `automations`, the setting, a key or value in it, and its line.
    all: Vec<(Option<usize>, String, String, usize)>,
}

impl SettingLines {
    pub fn of(root: &Node) -> Self {
        let mut lines = Self { file: Some(root.place().file), all: Vec::new() };
        lines.add_layer(None, root);
        let entries = root
            .entries()
            .into_iter()
            .filter(|(key, _)| key.text().map(folded).as_deref() == Some("automations"));
        for (_, list) in entries {
            let items = list.items().map_or_else(|| vec![list], Iterator::collect);
            items.into_iter().enumerate().for_each(|(at, entry)| lines.add_layer(Some(at), entry));
        }
        lines
    }

    fn add_layer(&mut self, entry: Option<usize>, layer: &Node) {
        for (key, value) in layer.entries() {
            let setting = folded(key.text().unwrap_or_default());
            self.all.push((entry, setting.clone(), String::new(), key.line));
            value.rewritten(&mut |node| {
                let text = node.text().filter(|_| setting != "automations")?;
                self.all.push((entry, setting.clone(), text.trim().to_owned(), node.line));
                None
            });
        }
    }

    pub fn file(&self) -> &str {
        self.file.as_deref().unwrap_or(FILE)
    }

    pub fn has_key(&self, setting: &str) -> bool {
        self.all.iter().any(|(entry, key, ..)| entry.is_none() && *key == folded(setting))
    }

    /// Of a setting, at the top or in an entry of `automations`.
    pub fn of_key(&self, entry: Option<usize>, setting: &str) -> Location {
        self.find(setting, |found, _| found == entry)
    }

    /// Of the first such value in a setting.
    pub fn of_value(&self, setting: &str, value: &str) -> Location {
        self.find(setting, |_, text| {
            text == value.trim() || path::clean(text).is_some_and(|cleaned| cleaned == value)
        })
    }

    fn find(&self, setting: &str, fits: impl Fn(Option<usize>, &str) -> bool) -> Location {
        let setting = folded(setting);
        let found =
            self.all.iter().find(|(entry, key, text, _)| *key == setting && fits(*entry, text));
        Location::new(self.file(), found.map_or(1, |(.., line)| *line))
    }
}
