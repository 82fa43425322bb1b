//! The `spec` of an ImageUpdateAutomation.

use std::collections::BTreeMap;

use crate::domain::flux::envsubst::left_in;
use crate::domain::flux::fields::{FieldError, Fields};
use crate::domain::flux::kustomize::Resource;
use crate::domain::flux::patterns::Patterns;
use crate::domain::flux::selector::Selector;
use crate::domain::types::budget::Budget;
use crate::domain::types::diagnostic::{Diagnostic, Location, Problem};
use crate::domain::types::git::Author;
use crate::domain::types::tree::path;

#[derive(Debug)]
pub struct AutomationSpec {
    /// The checkout branch, else the GitRepository's. A folder is edited even if it is unknown.
    pub base: Result<Option<String>, Diagnostic>,
    /// Cleaned.
    pub path: String,
    pub path_location: Location,
    pub selector: Selector,
    pub author: Option<Author>,
    pub message: Option<Message>,
    pub suspended: bool,
}

/// `messageTemplate` and `messageTemplateValues`.
#[derive(Clone, Debug)]
pub struct Message {
    pub template: String,
    pub values: BTreeMap<String, String>,
    /// Of the template's first line.
    pub location: Location,
    /// What pays for running it.
    pub budget: Budget,
}

/// What an automation's GitRepository is known by.
pub struct Upstream<'a> {
    /// Each definition that counts.
    pub sources: &'a [Resource],
    /// One may be in a file that cannot be read.
    pub may_be_hidden: bool,
}

impl AutomationSpec {
    /// `report` turns the fault that hides the base branch into a diagnostic.
    pub(super) fn read(
        spec: &Fields<'_>,
        upstream: &Upstream<'_>,
        report: impl Fn(FieldError) -> Diagnostic,
    ) -> Result<Self, FieldError> {
        // v1alpha1 has no `sourceRef` and no `git`.
        let (source, checkout, commit, author) = if spec.get("checkout").is_present()? {
            let (checkout, commit) = (spec.get("checkout"), spec.get("commit"));
            let author = [commit.get("authorName"), commit.get("authorEmail")];
            (checkout.get("gitRepositoryRef"), checkout, commit, author)
        } else {
            let (git, commit) = (spec.get("git"), spec.get("git").get("commit"));
            let author = ["name", "email"].map(|key| commit.get("author").get(key));
            (spec.get("sourceRef"), git.get("checkout").get("ref"), commit, author)
        };
        source.name()?;
        source.get("kind").one_of(&[("GitRepository", ())])?;
        spec.get("update").get("strategy").one_of(&[("Setters", ())])?;
        let path_field = spec.get("update").get("path");
        let path = path::clean(path_field.filled()?.unwrap_or_default()).ok_or_else(|| {
            path_field.fault("leaves the repository", "write it relative to the repository's root")
        })?;
        let base = branch_of(&checkout).and_then(|branch| match branch {
            None => followed(&source, upstream),
            branch => Ok(branch),
        });
        // An unknown variable in the author or the message is no reason to stop.
        let known = |text: &&str| !text.is_empty() && left_in(text).is_none();
        let (name, email) = (author[0].raw()?.filter(known), author[1].raw()?.filter(known));
        let (template, values) =
            (commit.get("messageTemplate"), commit.get("messageTemplateValues").raw_strings()?);
        Ok(Self {
            base: base.map_err(report),
            path,
            path_location: path_field.place(),
            selector: Selector::read(&spec.get("policySelector"))?,
            author: email
                .map(|email| Author { name: name.map(str::to_owned), email: email.to_owned() }),
            message: template.raw()?.filter(|text| !text.is_empty()).map(|text| Message {
                template: text.to_owned(),
                values,
                location: template.place(),
                budget: Budget::default(),
            }),
            suspended: spec.get("suspend").flag()?,
        })
    }
}

/// The branch that a Git reference names, if it names one.
fn branch_of(reference: &Fields<'_>) -> Result<Option<String>, FieldError> {
    let named = reference.get("name").filled()?.and_then(|name| name.strip_prefix("refs/heads/"));
    Ok(named.or(reference.get("branch").filled()?).map(str::to_owned))
}

/// The branch that the GitRepository follows.
fn followed(reference: &Fields<'_>, upstream: &Upstream<'_>) -> Result<Option<String>, FieldError> {
    let name = reference.name()?;
    let unknown = |why: String| {
        let cause = format!("its base branch is unknown: GitRepository `{name}` {why}");
        let problem = Problem::new(cause, "set `git.checkout.ref.branch` in the automation");
        FieldError { location: reference.place(), problem, code: None }
    };
    let (patterns, mut found) = (Patterns::default(), None::<(Location, Option<String>)>);
    for source in upstream.sources {
        let location = source.place();
        if !source.faults.is_empty() {
            return Err(unknown(format!("cannot be read at {location}")));
        }
        let fields = Fields::root(source.node(), "Git gives it no value", &patterns);
        let branch = branch_of(&fields.get("spec").get("ref")).map_err(|fault| {
            unknown(format!("cannot be read at {}: {}", fault.location, fault.problem.cause))
        })?;
        match &found {
            Some((first, other)) if *other != branch => {
                return Err(unknown(format!("differs between {first} and {location}")));
            }
            _ => found = Some((location, branch)),
        }
    }
    match found {
        None if upstream.may_be_hidden => {
            Err(unknown("may be in a file that cannot be read".to_owned()))
        }
        found => Ok(found.and_then(|(_, branch)| branch)),
    }
}
