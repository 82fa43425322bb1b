//! What a finder implements, what it is given and what it returns.

use std::collections::HashSet;

use typed_index_collections::TiVec;

use super::argocd::Applications;
use crate::domain::catalog::automations::{Automation, Automations};
use crate::domain::catalog::policies::ResolvedPolicy;
use crate::domain::catalog::types::{Definition, SkipReason, Target};
use crate::domain::catalog::value::{OwnerObject, ValueKey, ValueSpan, WriteRules};
use crate::domain::flux::Objects;
use crate::domain::policy::RefPart;
use crate::domain::settings::ActiveSettings;
use crate::domain::types::budget::Budget;
use crate::domain::types::diagnostic::{Diagnostic, Location};
use crate::domain::types::id::{AutomationId, PolicyId, TargetId};
use crate::domain::types::tree::{FileEdit, FileFilter, Tree};

pub trait Finder: Sync {
    /// Tells its targets from those of other finders.
    fn name(&self) -> &'static str;

    /// The files to load, and the words to search for in one that is too large to load.
    fn files(&self) -> FileFilter;

    fn find(&self, tree: &Tree, context: &FinderContext<'_>) -> Findings;

    /// The values that it could find in any version of a file, in an order that an edit of values
    /// keeps. Empty if the file does not parse. Only those with a key of the finder's own need be given.
    fn values(&self, _file: &str, _bytes: &[u8]) -> Vec<(ValueKey, String)> {
        Vec::new()
    }

    /// The edit of another file that must go with this one, whoever found the values.
    fn dependent_edit(&self, _tree: &Tree, _edit: &FileEdit) -> Result<Option<FileEdit>, String> {
        Ok(None)
    }

    /// The value that one line declares when it is read alone, if a line can.
    fn value_of_line(&self, _location: &Location, _text: &str) -> Option<FoundValue> {
        None
    }
}

/// The base branch that is being read.
pub struct FinderContext<'a> {
    pub objects: &'a Objects,
    pub applications: &'a Applications,
    pub settings: &'a ActiveSettings,
    /// The files that pass the finder's filter, matter on this base and are loaded, in path order.
    /// The catalog reports those that are not loaded.
    pub files: &'a [(&'a str, &'a [u8])],
    pub automations: &'a Automations,
    /// The automations of other bases.
    pub elsewhere: &'a Automations,
    /// This is the branch with the objects and the settings.
    pub is_home: bool,
    /// The branch's name; `None` for a folder.
    pub base: Option<&'a str>,
    pub budget: &'a Budget,
    /// The file and offset of each value that an earlier finder has.
    pub claimed: &'a HashSet<(String, usize)>,
    /// See [`Findings::doubted`].
    pub doubted: &'a [String],
}

impl FinderContext<'_> {
    pub fn is_claimed(&self, file: &str, offset: usize) -> bool {
        self.claimed.contains(&(file.to_owned(), offset))
    }

    /// Of another branch than the home branch, only what its automations cover is our business.
    pub fn matters(&self, file: &str) -> bool {
        self.is_home || self.automations.iter().any(|automation| automation.covers_file(file))
    }
}

#[derive(Default)]
pub struct Findings {
    pub found: Vec<Finding>,
    /// The policies that [`FoundPolicy::Shared`] and the definitions point to.
    pub policies: TiVec<PolicyId, ResolvedPolicy>,
    pub definitions: Vec<Definition>,
    /// Automations of the finder's own. Their ids follow those of the context's.
    pub automations: Vec<Automation>,
    /// Files that do not parse, and would only matter if a branch had updates in them.
    pub unparsed: Vec<String>,
    /// Files that may hold more targets, but do not parse.
    pub unread: Vec<String>,
    /// Files that ask for a target in a way that cannot be made out.
    pub unresolved: Vec<String>,
    /// The file and offset of values that are no targets, and that later finders must leave too.
    pub claimed: Vec<(String, usize)>,
    /// Texts that set limits for the images that they name, and cannot be made out.
    pub doubted: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
    /// What only `check` reports.
    pub lints: Vec<Diagnostic>,
}

/// Values of one file that share a policy. The catalog drops it all if an earlier finder has the
/// first value, or if the file is another base's business.
///
/// The values stay for the first of these reasons: `fault`; SOPS; no automation; a suspended
/// automation; a suspended policy; `last`.
pub struct Finding {
    /// Such as a tag and the digest beside it.
    pub values: Vec<FoundValue>,
    pub policy: FoundPolicy,
    pub automations: FoundAutomations,
    /// Must be set if there is no policy.
    pub fault: Option<Judgement>,
    /// SOPS encrypted the file.
    pub is_encrypted: bool,
    pub last: Judgement,
}

pub struct FoundValue {
    pub location: Location,
    pub value: ValueSpan,
    pub key: ValueKey,
    pub part: RefPart,
    pub write: WriteRules,
    pub owner: OwnerObject,
    /// `NS/NAME`.
    pub policy_name: String,
}

impl FoundValue {
    /// The target, as yet without an id, a policy or an automation.
    pub(in crate::domain::catalog) fn into_target(self, finder: &'static str) -> Target {
        let Self { location, value, key, part, write, owner, policy_name } = self;
        Target {
            id: TargetId::default(),
            location,
            value,
            key,
            part,
            write,
            owner,
            finder,
            policy_name,
            policy: None,
            definitions: Vec::new(),
            automations: Vec::new(),
            skip_reason: None,
            skip_cause: None,
            ignore_rule: None,
        }
    }
}

pub enum FoundPolicy {
    /// The policy is an object that any value may name. Both fields point into the [`Findings`].
    Shared { policy: Option<PolicyId>, definitions: Vec<usize> },
    /// The policy is declared with these values, or inferred from them.
    Inline(Box<InlinePolicy>),
}

pub struct InlinePolicy {
    pub location: Location,
    /// What declares it, for `explain`.
    pub scope: String,
    pub policy: Result<ResolvedPolicy, Diagnostic>,
}

pub enum FoundAutomations {
    /// Those whose path covers the file, or else the implicit one.
    ByPath,
    /// The finder has a rule of its own, which gives these.
    Chosen { automations: Vec<AutomationId>, is_suspended: bool },
    /// The finder's rule gives none. Those in `possible` might serve if all could be read.
    Uncovered { possible: Vec<AutomationId>, why: Judgement },
}

/// Whether values stay, and what to report if it comes to this.
#[derive(Default)]
pub struct Judgement {
    pub skip_reason: Option<SkipReason>,
    pub diagnostics: Vec<Diagnostic>,
    pub lints: Vec<Diagnostic>,
}

impl Judgement {
    pub fn skip(reason: SkipReason, diagnostic: Option<Diagnostic>) -> Self {
        Self {
            skip_reason: Some(reason),
            diagnostics: Vec::from_iter(diagnostic),
            lints: Vec::new(),
        }
    }
}
