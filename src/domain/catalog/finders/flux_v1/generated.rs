//! `.flux.yaml`, under which Flux v1 generated its manifests and kept its updates in a patch file.
//! Its commands are never run.

use std::collections::BTreeMap;

use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::tree::{Tree, path};
use crate::domain::yaml::YamlFile;

const FILE: &str = ".flux.yaml";

/// Whether a `.flux.yaml` lies above a file.
pub fn is_generated(tree: &Tree, file: &str) -> bool {
    let mut folders = path::ancestors(file).chain([path::ROOT]);
    folders.any(|folder| path::join(folder, FILE).is_some_and(|file| tree.exists(&file)))
}

pub struct Generator<'t> {
    pub file: &'t str,
    /// Each patch file with the folder that it serves. None if updates are made by commands.
    pub patches: Vec<(&'t str, &'t str)>,
    /// What `patchFile` says.
    patch_name: Option<String>,
}

/// By folder, what its `.flux.yaml` says. `None` stands for one that reads plain files.
pub struct Generators<'t>(BTreeMap<&'t str, Result<Option<Generator<'t>>, Diagnostic>>);

impl<'t> Generators<'t> {
    pub fn of(tree: &'t Tree) -> Self {
        let files = tree.yaml().filter(|(file, _)| path::name(file) == FILE);
        Self(files.map(|(file, content)| (path::parent(file), read(tree, file, content))).collect())
    }

    /// The nearest one above a file.
    pub fn above(&self, file: &str) -> Result<Option<&Generator<'t>>, &Diagnostic> {
        let nearest =
            path::ancestors(file).chain([path::ROOT]).find_map(|folder| self.0.get(folder));
        nearest.map_or(Ok(None), |read| read.as_ref().map(Option::as_ref))
    }
}

fn read<'t>(
    tree: &'t Tree,
    file: &'t str,
    content: Result<&[u8], &Problem>,
) -> Result<Option<Generator<'t>>, Diagnostic> {
    let bytes = content.map_err(|problem| problem.clone().in_file(Code::UnreadableFile, file))?;
    let source = YamlFile::open(file, bytes)?;
    let generates = |root: &&_| {
        ["patchUpdated", "commandUpdated"]
            .iter()
            .any(|key| crate::domain::yaml::Node::get(root, key).is_some())
    };
    let Some(root) = source.parsed.documents.iter().map(|root| &**root).find(generates) else {
        return Ok(None);
    };
    let patch_name = root.text_at("patchUpdated.patchFile").and_then(path::clean);
    // The name is relative to the daemon's `--git-path`, which may be any folder below.
    let served = |patch: &'t str| {
        let folder = patch.strip_suffix(patch_name.as_deref()?)?;
        let folder = if folder.is_empty() { path::ROOT } else { folder.strip_suffix('/')? };
        Some((patch, folder))
    };
    let patches = tree.yaml_in(path::parent(file)).filter_map(served).collect();
    Ok(Some(Generator { file, patches, patch_name }))
}

impl<'t> Generator<'t> {
    pub fn is_patch(&self, file: &str) -> bool {
        self.patches.iter().any(|(patch, _)| *patch == file)
    }

    /// The patch files that may apply to a manifest: that of its own folder, or else all.
    pub fn patches_over(&self, file: &str) -> Vec<&'t str> {
        let own = self.patches.iter().filter(|(_, folder)| path::is_within(file, folder));
        match own.max_by_key(|(_, folder)| folder.len()) {
            Some((patch, _)) => vec![patch],
            None => self.patches.iter().map(|(patch, _)| *patch).collect(),
        }
    }

    /// For an image that is updated in its manifest.
    pub fn warning(&self, location: &Location) -> Diagnostic {
        let (what, remedy) = match &self.patch_name {
            Some(name) => (
                format!("its patch file `{name}` does not set this image"),
                "check that the manifest decides it, or set the image in the patch file",
            ),
            None => (
                "its commands are never run".to_owned(),
                "check that the manifest decides the image",
            ),
        };
        let cause = format!(
            "this value is updated here, but {} generates what is applied, and {what}",
            self.file
        );
        Problem::new(cause, remedy).at(Code::GeneratedManifest, location)
    }
}
