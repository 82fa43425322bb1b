//! Merges the copies that scopes have of one automation, and says which markers it covers.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use typed_index_collections::TiVec;

use crate::domain::flux::{AutomationSpec, Message, Name, Object, ObjectKind, Objects, Selector};
use crate::domain::policy::UpdateType;
use crate::domain::settings::{Groups, Options};
use crate::domain::types::diagnostic::{Diagnostic, Location};
use crate::domain::types::git::Author;
use crate::domain::types::id::AutomationId;
use crate::domain::types::tree::path;

/// Which automations a tree is the base of.
#[derive(Clone, Copy)]
pub enum AutomationView<'a> {
    /// A folder stands for every base.
    Folder,
    /// A checkout does too, unless its branch is an automation's base. `default` is the
    /// repository's default branch, if that is known.
    Checkout { branch: &'a str, default: Option<&'a str> },
    /// The branch `name`, with objects that were read from the branch `home`.
    Branch { name: &'a str, home: &'a str },
}

pub type Automations = TiVec<AutomationId, Automation>;

/// Where an automation comes from.
#[derive(Clone, Debug)]
pub enum AutomationKind {
    /// An ImageUpdateAutomation.
    Flux,
    /// It has the marked values that no other covers.
    Implicit,
    /// It has the values that one object declares, which are in these files.
    Files(Vec<String>),
    /// It has one type of update for the followed values of a group.
    Group { name: String, groups: Rc<Groups>, update: UpdateType },
}

/// One pull request's worth of updates. Base, namespace, name and path are its identity.
#[derive(Clone, Debug)]
pub struct Automation {
    pub kind: AutomationKind,
    /// `NS/NAME`, or `default` for the implicit automation.
    pub title: String,
    /// `None` in a folder, where the default branch is not known.
    pub base: Option<String>,
    id: Name,
    pub path: String,
    /// Where `update.path` is set; `None` for the implicit automation.
    pub location: Option<Location>,
    pub author: Option<Author>,
    pub message: Option<Message>,
    /// Where its object starts; `None` for the implicit automation.
    pub definition: Option<Location>,
    /// In the order of their scopes. None for the implicit automation.
    pub(super) copies: Vec<AutomationCopy>,
    /// In every scope.
    pub suspended: bool,
    /// Its path does not exist, so what it wants is unknown.
    pub broken: bool,
    /// From `.imagebump.yaml`.
    pub options: Options,
    pub origins: Vec<crate::domain::settings::SettingOrigin>,
}

/// What may differ between the scopes that have an automation.
#[derive(Clone, Debug, PartialEq)]
pub struct AutomationCopy {
    pub scope: usize,
    pub selector: Selector,
    pub suspended: bool,
}

impl Automation {
    /// One that no object declares.
    pub fn new(
        kind: AutomationKind,
        namespace: Option<&str>,
        name: &str,
        base: Option<&str>,
    ) -> Self {
        Self {
            kind,
            title: namespace.map_or(name.to_owned(), |namespace| format!("{namespace}/{name}")),
            base: base.map(str::to_owned),
            id: Name { namespace: namespace.map(str::to_owned), name: name.to_owned() },
            path: path::ROOT.to_owned(),
            location: None,
            author: None,
            definition: None,
            message: None,
            copies: Vec::new(),
            suspended: false,
            broken: false,
            options: Options::default(),
            origins: Vec::new(),
        }
    }

    /// Empty if the files give none.
    pub fn namespace(&self) -> &str {
        self.id.namespace.as_deref().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        &self.id.name
    }

    pub fn is_implicit(&self) -> bool {
        matches!(self.kind, AutomationKind::Implicit)
    }

    /// Whether it has all the marked values below its path, as far as its selector goes.
    pub fn goes_by_path(&self) -> bool {
        matches!(self.kind, AutomationKind::Flux | AutomationKind::Implicit)
    }

    /// Whether it is the twin of another of its title, which has the routine updates.
    pub fn is_for_majors(&self) -> bool {
        matches!(self.kind, AutomationKind::Group { update: UpdateType::Major, .. })
    }

    pub fn covers_file(&self, file: &str) -> bool {
        match &self.kind {
            AutomationKind::Group { name, groups, .. } => groups.of(file) == name,
            AutomationKind::Files(files) => files.iter().any(|own| own == file),
            _ => path::is_within(file, &self.path),
        }
    }

    pub(super) fn serves(&self, namespace: &str) -> bool {
        self.id.is_in(Some(namespace))
    }

    pub(super) fn is_on(&self, view: AutomationView<'_>) -> bool {
        match view {
            AutomationView::Folder => true,
            AutomationView::Checkout { branch, default } => {
                self.base.as_deref().or(default) == Some(branch)
            }
            AutomationView::Branch { name, .. } => self.base.as_deref() == Some(name),
        }
    }

    /// The message and author are those of the first copy that is in force.
    fn merge(&mut self, mut other: Self) {
        if self.suspended && !other.suspended {
            std::mem::swap(self, &mut other);
        }
        other.copies.retain(|copy| self.copies.last() != Some(copy));
        self.copies.append(&mut other.copies);
    }
}

impl Objects {
    /// Whether the automations of a base all belong to clusters that follow that branch. Those
    /// clusters have their objects as that branch has them.
    pub fn are_followed_on(&self, base: &str) -> bool {
        let is_on = |object: &&Object<AutomationSpec>| {
            object.spec.as_ref().is_some_and(|spec| {
                spec.base.as_ref().is_ok_and(|named| named.as_deref() == Some(base))
            })
        };
        let follows = |object: &Object<_>| {
            object.is_home && self.scopes[object.scope].branch.as_deref() == Some(base)
        };
        let mut own = self.automations.iter().filter(is_on).peekable();
        own.peek().is_some() && own.all(follows)
    }

    /// What hides or breaks an object, for a branch whose other findings are not reported.
    pub fn errors(&self) -> impl Iterator<Item = Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).cloned()
    }

    /// Any sign of one counts: the implicit automation is wider than all others.
    pub fn has_any_automation(&self) -> bool {
        !self.automations.is_empty()
            || self.first_automation.is_some()
            || self.incomplete.contains(&ObjectKind::Automation)
            || self.withheld.iter().any(|(kind, ..)| *kind == ObjectKind::Automation)
    }

    /// Whether an automation for this repository may be missing, because it cannot be read.
    pub fn may_hide_automation(&self) -> bool {
        let is_broken = |object: &Object<AutomationSpec>| {
            object.spec.as_ref().map_or(!object.is_foreign(), |spec| spec.base.is_err())
        };
        self.incomplete.contains(&ObjectKind::Automation) || self.automations.iter().any(is_broken)
    }
}

/// The automations, and why those are left out whose base is unknown. Without `home`, none is.
pub fn collect(objects: &Objects, home: Option<&str>) -> (Vec<Automation>, Vec<Diagnostic>) {
    if !objects.has_any_automation() {
        return (vec![implicit(home)], Vec::new());
    }
    let (mut merged, mut diagnostics) = (BTreeMap::<_, Automation>::new(), Vec::new());
    for object in &objects.automations {
        let Some(spec) = &object.spec else { continue };
        diagnostics.extend(spec.base.clone().err());
        let base = match (&spec.base, home) {
            (Ok(base), _) => base.as_deref().or(home).map(str::to_owned),
            (Err(_), None) => None,
            (Err(_), Some(_)) => continue,
        };
        let (selector, suspended) = (spec.selector.clone(), spec.suspended);
        let automation = Automation {
            kind: AutomationKind::Flux,
            title: object.id.to_string(),
            base: base.clone(),
            id: object.id.clone(),
            path: spec.path.clone(),
            location: Some(spec.path_location.clone()),
            author: spec.author.clone(),
            definition: Some(object.location.clone()),
            message: spec.message.clone(),
            copies: vec![AutomationCopy { scope: object.scope, selector, suspended }],
            suspended,
            broken: false,
            options: Options::default(),
            origins: Vec::new(),
        };
        let identity = (object.id.clone(), spec.path.clone(), base);
        merged
            .entry(identity)
            .and_modify(|first| first.merge(automation.clone()))
            .or_insert(automation);
    }
    merged.values_mut().for_each(|automation| automation.copies.sort_by_key(|copy| copy.scope));
    (merged.into_values().collect(), diagnostics)
}

pub fn implicit(home: Option<&str>) -> Automation {
    Automation::new(AutomationKind::Implicit, None, "default", home)
}

/// The same automations, each once, with the narrowest path first.
pub fn in_order(mut ids: Vec<AutomationId>, automations: &Automations) -> Vec<AutomationId> {
    ids.sort_by_key(|&id| (automations[id].suspended, Reverse(automations[id].path.len()), id));
    ids.dedup();
    ids
}
