//! What `explain` is asked about.

use std::collections::BTreeSet;
use std::path::Path;

use crate::domain::catalog::{Catalog, Definition, ResolvedPolicy, Target};
use crate::domain::policy::{Parts, RefPart};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::id::TargetId;
use crate::domain::types::image::Image;
use crate::domain::types::tree::path;

#[derive(Debug, PartialEq)]
pub enum Subject {
    /// Without a namespace it names no policy, but is good for suggestions.
    Policy { namespace: Option<String>, name: String },
    /// Without a line it names no value, but is good for suggestions.
    Value { file: String, line: Option<usize> },
    /// The values of an image or chart.
    Image(BTreeSet<TargetId>),
}

impl Subject {
    /// `dir` is the repository's root as typed, and `exists` knows the paths below it.
    pub fn new(
        what: &str,
        catalog: &Catalog,
        (dir, working_dir): (&Path, &Path),
        exists: impl Fn(&str) -> bool,
    ) -> Result<Self, Diagnostic> {
        let parsed = Self::parse(what, dir, working_dir, exists);
        let is_known = parsed.as_ref().is_ok_and(|subject| {
            matches!(subject, Self::Value { .. })
                || catalog.definitions.iter().any(|definition| subject.names_definition(definition))
                || catalog.targets.iter().any(|target| subject.names_target(target))
        });
        match Self::of_image(what, catalog) {
            Some(image) if !is_known => Ok(image),
            _ => parsed,
        }
    }

    /// By its name as written or in full, or else by the last part of that.
    fn of_image(what: &str, catalog: &Catalog) -> Option<Self> {
        let name = Parts::of(RefPart::Whole, what).name.unwrap_or(what);
        let image = Image::parse(name).map(|image| image.to_string());
        let is_named = |own: &ResolvedPolicy| {
            [&own.name, &own.image_as_written].contains(&&what.to_owned())
                || image.as_ref().is_ok_and(|image| *image == own.image.to_string())
        };
        let values = |fits: &dyn Fn(&ResolvedPolicy) -> bool| {
            let own = catalog
                .targets
                .iter()
                .filter(|it| it.policy.is_some_and(|id| fits(&catalog.policies[id])));
            Some(BTreeSet::from_iter(own.map(|target| target.id))).filter(|all| !all.is_empty())
        };
        values(&is_named).or_else(|| values(&|own| own.image.name() == name)).map(Self::Image)
    }

    fn parse(
        what: &str,
        dir: &Path,
        working_dir: &Path,
        exists: impl Fn(&str) -> bool,
    ) -> Result<Self, Diagnostic> {
        let (file, line) = match numbered(what) {
            // `check` prints a column after the line.
            Some((rest, last)) => {
                numbered(rest).map_or((rest, Some(last)), |(file, line)| (file, Some(line)))
            }
            None => (what, None),
        };
        // A policy's name may be a number, but its namespace has no dot or slash.
        if path::is_yaml(file) || (line.is_some() && (file.contains(['.', '/']) || exists(file))) {
            let found = paths_meant(file, dir, working_dir).into_iter().find(|path| exists(path));
            return found.map(|file| Self::Value { file, line }).ok_or_else(|| {
                let cause = format!("there is no file `{file}` in `{}`", dir.display());
                Problem::new(cause, "give its path from the repository's root")
                    .general(Code::Settings)
            });
        }
        let parts: Vec<_> = what.split([':', '/']).collect();
        match parts[..] {
            _ if parts.contains(&"") => Err(malformed(what)),
            [name] => Ok(Self::Policy { namespace: None, name: name.to_owned() }),
            [namespace, name] | [namespace, name, "tag" | "name" | "digest"] => {
                Ok(Self::Policy { namespace: Some(namespace.to_owned()), name: name.to_owned() })
            }
            _ => Err(malformed(what)),
        }
    }

    pub(super) fn names_target(&self, target: &Target) -> bool {
        match self {
            Self::Policy { namespace, name } => {
                target.policy_name.split_once('/') == namespace.as_deref().zip(Some(name.as_str()))
            }
            Self::Value { file, line } => {
                target.location.file == *file && Some(target.location.line) == *line
            }
            Self::Image(targets) => targets.contains(&target.id),
        }
    }

    pub(super) fn names_definition(&self, definition: &Definition) -> bool {
        let Self::Policy { namespace: Some(namespace), name } = self else { return false };
        definition.name == *name
            && definition.namespace.as_ref().is_none_or(|other| other == namespace)
    }
}

fn numbered(text: &str) -> Option<(&str, usize)> {
    let (rest, number) = text.rsplit_once(':')?;
    Some((rest, number.parse().ok()?))
}

/// The path as seen from the repository's root, then as seen from the working folder.
fn paths_meant(file: &str, dir: &Path, working_dir: &Path) -> Vec<String> {
    let absolute = |given: &Path| path::clean(&working_dir.join(given).to_string_lossy());
    let from_root = path::clean(file).filter(|_| !file.starts_with('/'));
    let from_here = absolute(Path::new(file)).zip(absolute(dir)).and_then(|(file, dir)| {
        Some(Path::new(&file).strip_prefix(dir).ok()?.to_string_lossy().into_owned())
    });
    from_root.into_iter().chain(from_here).collect()
}

fn malformed(what: &str) -> Diagnostic {
    Problem::new(
        format!("`{what}` names neither a policy nor a line, nor an image that is managed"),
        "write NAMESPACE:NAME as in a marker, or FILE:LINE; `check --coverage` lists the images",
    )
    .general(Code::Settings)
}
