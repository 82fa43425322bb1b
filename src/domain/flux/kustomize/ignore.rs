//! The files that a GitRepository leaves out of its artifact.

use globset::{Glob, GlobBuilder, GlobSet};

use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::text::without_bom;
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::Node;

const FILE: &str = ".sourceignore";
const MAX_RULES: usize = 2_000;

/// Rules in the syntax of `.gitignore`. Unlike in git, the last that matches a file or any folder
/// above it decides, so `!` brings back a file whose folder is left out.
#[derive(Default)]
pub struct SourceIgnore {
    globs: GlobSet,
    /// For each glob, where it leaves files out; `None` if it brings them back.
    places: Vec<Option<Location>>,
}

/// The `.sourceignore` files, those of outer folders first.
pub fn files(tree: &Tree) -> Vec<&str> {
    let mut files: Vec<_> = tree.files().filter(|file| path::name(file) == FILE).collect();
    files.sort_by_key(|file| path::ancestors(file).count());
    files
}

/// A glob whose `*` stays inside one folder. `None` if it is malformed.
pub fn glob(pattern: &str) -> Option<Glob> {
    GlobBuilder::new(pattern).literal_separator(true).backslash_escape(true).build().ok()
}

impl SourceIgnore {
    /// `files` are the [`files`] of `tree`, and `spec` is a GitRepository's. `label` stands before
    /// the paths of diagnostics.
    pub fn read(
        tree: &Tree,
        label: &str,
        files: &[&str],
        spec: Option<&Node>,
    ) -> Result<Self, Diagnostic> {
        let mut rules = Vec::new();
        for file in files {
            let shown = format!("{label}{file}");
            let text = tree.text(file).ok_or_else(|| {
                Problem::new("the file cannot be read as text", "make it a plain file in UTF-8")
                    .in_file(Code::UnseenSource, &shown)
            })?;
            let lines = without_bom(text).lines().zip(1..);
            let folder = path::parent(file);
            rules.extend(
                lines.map(|(line, at)| (folder, line.to_owned(), Location::new(&shown, at))),
            );
        }
        if let Some(text) = spec.and_then(|spec| spec.get("ignore")) {
            let lines = text.text().unwrap_or_default().lines();
            rules.extend(lines.map(|line| (path::ROOT, line.to_owned(), text.place())));
        }
        if let Some(sparse) = spec.and_then(|spec| spec.get("sparseCheckout")) {
            let folders = sparse.items().into_iter().flatten().filter_map(Node::text);
            let kept: Vec<_> =
                folders.filter_map(path::clean).map(|folder| format!("!/{folder}")).collect();
            let all = (!kept.is_empty()).then(|| "/*".to_owned());
            let lines = all.into_iter().chain(kept);
            rules.splice(..0, lines.map(|line| (path::ROOT, line, sparse.place())));
        }
        Self::of(&rules)
    }

    fn of(rules: &[(&str, String, Location)]) -> Result<Self, Diagnostic> {
        let too_many = || {
            let problem = Problem::new("the rules that ignore files are too many", "shorten them");
            let location = rules.last().map(|(.., location)| location.clone());
            problem.at(Code::UnseenSource, &location.unwrap_or_else(|| Location::new(FILE, 1)))
        };
        let (mut globs, mut places) = (GlobSet::builder(), Vec::new());
        for (folder, line, location) in rules {
            let (line, brings_back) = (line.trim_end(), line.starts_with('!'));
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let rule = line[usize::from(brings_back)..].replace('{', r"\{").replace('}', r"\}");
            let name = rule.trim_end_matches('/');
            let base = match *folder {
                path::ROOT => String::new(),
                folder => globset::escape(folder) + "/",
            };
            let depth = if name.contains('/') { "" } else { "**/" };
            let whole = format!("{base}{depth}{}", name.trim_start_matches('/'));
            let as_file = (name == rule).then(|| glob(&whole));
            for glob in as_file.into_iter().chain([glob(&format!("{whole}/**"))]).flatten() {
                globs.add(glob);
                places.push((!brings_back).then(|| location.clone()));
            }
            if places.len() > 2 * MAX_RULES {
                return Err(too_many());
            }
        }
        Ok(Self { globs: globs.build().map_err(|_| too_many())?, places })
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The rule that leaves a file out.
    pub fn rule_against(&self, file: &str) -> Option<&Location> {
        let last = (!self.is_empty()).then(|| self.globs.matches(file).pop())??;
        self.places[last].as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_rule_that_matches_decides() {
        for (folder, rules, is_ignored) in [
            (".", "/clusters/prod/old/", true),
            (".", "old", true),
            (".", "old/  \r", true),
            (".", "a.yaml/", false),
            (".", "/old", false),
            (".", "prod/old", false),
            (".", "**/prod/*/[a-c].y?ml", true),
            (".", "*.yaml\n!a.yaml", false),
            (".", "!a.yaml\nold", true),
            (".", "/*\n!/clusters/prod", false),
            (".", "/*\n!/clusters/dev", true),
            (".", "# old\n{old,new}\n[", false),
            ("clusters", "/prod", true),
            ("clusters/dev", "*", false),
        ] {
            let rule = |line: &str| (folder, line.to_owned(), Location::new(FILE, 1));
            let ignore = SourceIgnore::of(&Vec::from_iter(rules.split('\n').map(rule))).unwrap();
            let rule = ignore.rule_against("clusters/prod/old/a.yaml");
            assert_eq!(rule.is_some(), is_ignored, "{rules:?} in {folder}");
        }
    }
}
