//! The files that kustomizations need and that a tree does not hold, because they are not YAML.

use std::collections::{BTreeSet, HashSet};

use super::files::overlays;
use super::ignore;
use crate::domain::types::text::is_wide;
use crate::domain::types::tree::{Tree, path};

pub fn referenced_files(tree: &Tree) -> Vec<String> {
    let is_lacking = |file: &str| tree.file(file).is_some() && tree.bytes(file).is_none();
    let endings: HashSet<_> =
        tree.unloaded().filter_map(|file| words(file.as_bytes()).next_back()).collect();
    // Few kustomizations name such a file, and the others need not be parsed. An escape hides
    // a name, and so does a wide encoding.
    let may_name_one = |file: &str| {
        tree.searchable(file).is_none_or(|text| {
            text.contains(&b'\\') || is_wide(text) || words(text).any(|word| endings.contains(word))
        })
    };
    let overlays = overlays(tree, "", may_name_one);
    let needed = overlays.iter().flat_map(|(folder, (_, overlay))| {
        overlay.needs().filter_map(|entry| path::join(folder, entry))
    });
    let needed = needed.chain(ignore::files(tree).into_iter().map(str::to_owned));
    BTreeSet::from_iter(needed.filter(|file| is_lacking(file))).into_iter().collect()
}

/// However a path is written and quoted, its last word is the same.
fn words(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphanumeric() && !b"._-".contains(byte))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::types::tree::FileContent;

    #[test]
    fn a_file_is_found_however_it_is_named() {
        for (file, entry) in [
            ("a/app.env", "envs: [app.env]"),
            ("app.env", "files: [KEY=../app.env]"),
            ("a/my app.env", "envs: ['my app.env']"),
            ("a/it's", "envs: ['it''s']"),
            ("a/app.env", r#"envs: ["app.\x65nv"]"#),
            ("a/größe", "envs: [./größe]"),
            ("a/环境", "envs: [环境]"),
        ] {
            let mut tree = Tree::default();
            [file, "a/README.md"].iter().for_each(|file| tree.add_path(file));
            let text = format!("configMapGenerator:\n- name: a\n  {entry}");
            tree.add_file("a/kustomization.yaml", FileContent::of(text));
            assert_eq!(referenced_files(&tree), [file], "{entry}");
        }
    }
}
