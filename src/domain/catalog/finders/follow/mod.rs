//! Under `follow`, every image and chart that nothing else manages is a target, with a rule that
//! is inferred from its tag. Each file format is a folder, and an entry in [`FORMATS`].

mod charts;
mod compose;
mod dockerfile;
mod dotenv;
mod findings;
mod interpolation;
mod kubernetes;
mod pieces;
mod pipeline;
mod quadlet;
mod sharing;
mod terraform;
mod types;
mod workflow;

pub use types::Reference;
use types::{Followable, FormatContext, FormatFinder, ReferenceValue};

use super::{Finder, FinderContext, Findings};
use crate::domain::catalog::parsed_files::ParsedFiles;
use crate::domain::catalog::value::PlacedValue;
use crate::domain::flux::Objects;
use crate::domain::settings::Follow;
use crate::domain::types::budget::Budget;
use crate::domain::types::diagnostic::{Code, Diagnostic};
use crate::domain::types::tree::{FileEdit, FileFilter, Tree, path};

/// The namespace of its policies and automations.
pub const NAMESPACE: &str = "follow";

/// Folders that tools fill with other people's files.
const DOWNLOADS: [&str; 4] = ["node_modules", ".terraform", ".terragrunt-cache", ".venv"];

static FORMATS: &[&dyn FormatFinder] = &[
    &charts::Charts,
    &compose::Compose,
    &dockerfile::Dockerfile,
    &dotenv::Dotenv,
    &workflow::Workflow,
    &pipeline::Pipeline,
    &kubernetes::Kubernetes,
    &quadlet::Quadlet,
    &terraform::Terraform,
];

pub struct Following;

impl Finder for Following {
    fn name(&self) -> &'static str {
        NAMESPACE
    }

    fn files(&self) -> FileFilter {
        // A file that is too large to load is noted as such, and fails nothing.
        FileFilter { has_name: |file| formats_of(file).next().is_some(), words: &["$imagepolicy"] }
    }

    fn find(&self, tree: &Tree, context: &FinderContext<'_>) -> Findings {
        match context.settings.follow {
            Follow::Nothing => Findings::default(),
            _ if !context.is_home => Findings::default(),
            kinds => findings::of(
                References::of(tree, context.objects, kinds, context.budget),
                tree,
                context,
            ),
        }
    }

    fn dependent_edit(&self, tree: &Tree, edit: &FileEdit) -> Result<Option<FileEdit>, String> {
        charts::lock::edit(tree, edit)
    }
}

/// Every use of an image or chart in a tree, whether or not anything manages it.
pub struct References {
    /// In file order.
    pub found: Vec<Reference>,
    /// The files that may name more, but cannot be read.
    pub unparsed: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

impl References {
    pub fn of(tree: &Tree, objects: &Objects, kinds: Follow, budget: &Budget) -> Self {
        let files = &ParsedFiles::new(tree);
        let (warnings, layout, may_alter_objects) = Default::default();
        let context =
            FormatContext { tree, files, objects, budget, warnings, layout, may_alter_objects };
        let formats = FORMATS.iter().filter(|format| kinds.includes(format.is_of_charts()));
        let mut found = Vec::from_iter(formats.flat_map(|format| format.references(&context)));
        found.retain(|reference| !is_downloaded(&reference.location.file));
        let mut warnings = context.warnings.take();
        let is_ours =
            |error: &Diagnostic| error.file.as_deref().is_some_and(|file| !is_downloaded(file));
        let errors = files.syntax_errors().into_iter().filter(is_ours);
        warnings.extend(errors.map(|error| Diagnostic { code: Code::SkippedFile, ..error }));
        let skipped = warnings.iter().filter(|warning| warning.code == Code::SkippedFile);
        let unparsed = skipped.filter_map(|warning| warning.file.clone()).collect();
        Self { found: sharing::settled(found), unparsed, warnings }
    }
}

/// The values of a file that is not YAML, in file order.
pub fn text_values(file: &str, text: &str) -> Result<Vec<PlacedValue>, Diagnostic> {
    let format = formats_of(file).next().filter(|_| !path::is_yaml(file));
    format.map_or(Ok(Vec::new()), |format| format.values(file, text))
}

/// Whether a comment may follow a value on its line, in a file that is not YAML.
pub fn has_trailing_comments(file: &str) -> bool {
    formats_of(file).any(|format| format.has_trailing_comments())
}

fn formats_of(file: &str) -> impl Iterator<Item = &'static dyn FormatFinder> {
    FORMATS.iter().copied().filter(move |format| format.reads(file) && !is_downloaded(file))
}

fn is_downloaded(file: &str) -> bool {
    file.split('/').any(|folder| DOWNLOADS.contains(&folder))
}
