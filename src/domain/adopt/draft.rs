//! Turns adoptions into the new text of files.

use std::collections::{BTreeMap, BTreeSet};

use super::{Adoption, is_outgrown, manifest};
use crate::domain::catalog::finders::flux_v1;
use crate::domain::catalog::{Catalog, ResolvedPolicy, Target};
use crate::domain::flux::{Name, Objects};
use crate::domain::policy::RefPart;
use crate::domain::settings::ActiveSettings;
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::tree::{FileEdit, Tree};
use crate::domain::yaml;
use crate::domain::yaml::Scalar;

const DEFAULT_NAME: &str = "flux-system";
const MAX_NAME: usize = 50;

/// The repository as it is, and where new objects go.
pub struct DraftContext<'a> {
    pub tree: &'a Tree,
    pub objects: &'a Objects,
    pub settings: &'a ActiveSettings,
    pub catalog: &'a Catalog,
    pub file: &'a str,
}

pub struct Draft {
    pub edits: Vec<FileEdit>,
    /// For each adoption, its policy as `NS/NAME`.
    pub policies: Vec<String>,
}

impl DraftContext<'_> {
    /// That of the automation which covers most of them, or else Flux's own.
    fn namespace(&self, adoptions: &[Adoption]) -> &str {
        let named =
            self.catalog.automations.iter().filter(|automation| {
                automation.goes_by_path() && !automation.namespace().is_empty()
            });
        let best = named.max_by_key(|automation| {
            adoptions
                .iter()
                .filter(|adoption| automation.covers_file(&adoption.location.file))
                .count()
        });
        best.map_or(DEFAULT_NAME, |automation| automation.namespace())
    }

    pub fn draft(&self, adoptions: &[Adoption], with_automation: bool) -> Result<Draft, Problem> {
        let (namespace, mut taken) = (self.namespace(adoptions), self.objects.names());
        let (mut text, mut names, mut repositories) =
            (String::new(), BTreeMap::new(), BTreeMap::new());
        let mut revised = BTreeMap::new();
        for adoption in adoptions {
            names.entry((&adoption.image_as_written, &adoption.policy_draft)).or_insert_with(
                || {
                    if let Some((resolved, name)) = self.outgrown(adoption, adoptions, namespace)
                        && !revised.contains_key(&resolved.location.line)
                    {
                        revised.insert(resolved.location.line, &adoption.policy_draft);
                        return name.to_owned();
                    }
                    self.existing(adoption, adoptions, namespace).unwrap_or_else(|| {
                        let name = fresh_name(&adoption.image_as_written, &mut taken);
                        let repository =
                            repositories.entry(&adoption.image_as_written).or_insert_with(|| {
                                text += &manifest::repository(
                                    namespace,
                                    &name,
                                    &adoption.image_as_written,
                                );
                                name.clone()
                            });
                        text +=
                            &manifest::policy(namespace, &name, repository, &adoption.policy_draft);
                        name
                    })
                },
            );
        }
        if with_automation {
            let flux_own = Name { namespace: None, name: DEFAULT_NAME.to_owned() };
            let source = self.objects.home_source.as_ref().unwrap_or(&flux_own);
            text += &manifest::automation(namespace, &fresh_name("imagebump", &mut taken), source);
        }
        let name_of = |adoption: &Adoption| {
            names[&(&adoption.image_as_written, &adoption.policy_draft)].clone()
        };
        let mut manifests = Vec::new();
        for (file, own) in grouped(adoptions, |adoption| &adoption.location.file) {
            let markers = own
                .iter()
                .map(|adoption| (*adoption, format!("{namespace}:{}", name_of(adoption))));
            manifests.push(self.marked(file, markers.collect())?);
        }
        // With ImagePolicies in the repository, annotations count only if the settings say so.
        let remains = |target: &&Target| {
            let text = manifests
                .iter()
                .find(|edit| edit.file == target.location.file)
                .map(|edit| &edit.new);
            flux_v1::declares(target) && text.is_none_or(|text| text.contains("/automated"))
        };
        let needs_switch = self.settings.flux_v1.is_none()
            && self.catalog.targets.iter().any(|target| remains(&target));
        let settings = needs_switch
            .then(|| self.appended(self.settings.options.lines.file(), "", "fluxV1: true\n"))
            .transpose()?;
        let mut objects = (!text.is_empty() || !revised.is_empty())
            .then(|| self.appended(self.file, manifest::HEADER, &text))
            .transpose()?;
        if let Some(FileEdit { new, .. }) = &mut objects {
            for (line, policy_draft) in revised.into_iter().rev() {
                *new = manifest::revised(new, line, policy_draft);
            }
        }
        manifests.retain(|edit| edit.old != edit.new);
        Ok(Draft {
            edits: settings.into_iter().chain(objects).chain(manifests).collect(),
            policies: adoptions
                .iter()
                .map(|adoption| format!("{namespace}/{}", name_of(adoption)))
                .collect(),
        })
    }

    /// The marker that an earlier run gave this value, if its policy no longer fits.
    fn stale_marker(&self, file: &str, scalar: &Scalar) -> Option<&Target> {
        let mut stale = self.catalog.targets.iter().filter(|target| is_outgrown(target));
        stale
            .find(|target| target.location.file == file && target.value.offset() == scalar.offset())
    }

    /// Whether every value of this policy is to get a new one, so that it may be rewritten.
    fn is_free(&self, resolved: &ResolvedPolicy, adoptions: &[Adoption]) -> bool {
        let is_adopted = |target: &Target| {
            let own =
                adoptions.iter().filter(|adoption| adoption.location.file == target.location.file);
            own.flat_map(|adoption| &adoption.values)
                .any(|(_, scalar)| scalar.offset() == target.value.offset())
        };
        let own = self.catalog.targets.iter().filter(|target| target.policy_name == resolved.name);
        own.clone().next().is_some() && own.clone().all(is_adopted)
    }

    /// The policy that this image had, and its name, if it can be rewritten.
    fn outgrown(
        &self,
        Adoption { location, values, image_as_written, .. }: &Adoption,
        adoptions: &[Adoption],
        namespace: &str,
    ) -> Option<(&ResolvedPolicy, &str)> {
        let target = self.stale_marker(&location.file, &values.first()?.1)?;
        let resolved = &self.catalog.policies[target.policy?];
        let name = resolved.name.strip_prefix(namespace)?.strip_prefix('/')?;
        let is_own =
            resolved.location.file == self.file && resolved.image_as_written == *image_as_written;
        (is_own && self.is_free(resolved, adoptions)).then_some((resolved, name))
    }

    /// A policy that an earlier run wrote, and that does the same.
    fn existing(&self, adoption: &Adoption, all: &[Adoption], namespace: &str) -> Option<String> {
        let policy = adoption.policy_draft.policy()?;
        let same = self.catalog.policies.iter().filter(|resolved| {
            (&*resolved.location.file, &resolved.image_as_written, &resolved.policy)
                == (self.file, &adoption.image_as_written, &policy)
                && resolved.digest == adoption.policy_draft.digest()
                && !resolved.suspended
                && !self.is_free(resolved, all)
        });
        same.filter_map(|resolved| resolved.name.strip_prefix(namespace)?.strip_prefix('/'))
            .map(str::to_owned)
            .next()
    }

    fn appended(&self, file: &str, header: &str, more: &str) -> Result<FileEdit, Problem> {
        let old = match self.tree.text(file).filter(|text| !text.contains('\0')) {
            Some(text) => text,
            None if !self.tree.exists(file) => "",
            None => {
                return Err(Problem::new(
                    format!("`{file}` is not a UTF-8 file"),
                    "save it as one",
                ));
            }
        };
        let start = if old.is_empty() {
            header
        } else if old.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        let added = format!("{start}{more}").replace('\n', yaml::newline(old));
        Ok(self.tree.edit(file, format!("{old}{added}")))
    }

    fn marked(&self, file: &str, markers: Vec<(&Adoption, String)>) -> Result<FileEdit, Problem> {
        let old = self.tree.text(file).unwrap_or_default();
        let failed = |why: &str| {
            Problem::new(format!("cannot mark `{file}`: {why}"), "add its markers by hand")
        };
        let (mut splices, mut offsets) = (Vec::new(), Vec::new());
        for (adoption, policy) in markers {
            for (part, scalar) in &adoption.values {
                let suffix = match part {
                    RefPart::Whole => "",
                    RefPart::Name => ":name",
                    RefPart::Tag => ":tag",
                    RefPart::Digest => ":digest",
                };
                let comment = format!(r#"# {{"$imagepolicy": "{policy}{suffix}"}}"#);
                splices.extend(match self.stale_marker(file, scalar) {
                    Some(_) => vec![(marker_after(old, scalar), comment)],
                    None => yaml::comment_after(old, scalar, &comment).map_err(failed)?,
                });
                offsets.push(scalar.offset());
            }
        }
        let commented =
            yaml::spliced(old, splices.clone()).filter(|new| yaml::holds_the_same(old, new));
        commented.ok_or_else(|| failed("the comments would change its content"))?;
        splices.extend(flux_v1::spent_annotations(old, &offsets));
        let new = yaml::spliced(old, splices).ok_or_else(|| failed("two edits overlap"))?;
        Ok(self.tree.edit(file, new))
    }
}

/// From the `#` after a value to the end of its line.
fn marker_after(text: &str, scalar: &Scalar) -> std::ops::Range<usize> {
    let start = scalar.offset() + scalar.value.len();
    let line = text.get(start..).and_then(|rest| rest.lines().next()).unwrap_or_default();
    start + line.find('#').unwrap_or(line.len())..start + line.len()
}

/// The last part of an image's name, made a valid name that reads as a string and is not yet taken.
fn fresh_name(image: &str, taken: &mut BTreeSet<String>) -> String {
    let last = image.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let words: Vec<_> =
        last.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem: String = words.join("-").chars().take(MAX_NAME).collect();
    let stem = stem.trim_end_matches('-');
    let is_plain = stem.starts_with(|c: char| c.is_ascii_alphabetic()) && !yaml::needs_quotes(stem);
    let stem = if is_plain { stem.to_owned() } else { format!("image-{stem}") };
    let mut name = stem.clone();
    for number in 2.. {
        if taken.insert(name.clone()) {
            break;
        }
        name = format!("{stem}-{number}");
    }
    name
}
