//! An object on its way through a build.

use std::collections::BTreeMap;

use crate::domain::flux::kind::{Name, ObjectKind};
use crate::domain::types::diagnostic::{Diagnostic, Location};
use crate::domain::yaml::Node;

/// The parts of a Flux Kustomization that decide what it applies.
pub const STEERING: [&str; 10] = [
    "spec.path",
    "spec.sourceRef",
    "spec.patches",
    "spec.components",
    "spec.postBuild",
    "spec.targetNamespace",
    "spec.namePrefix",
    "spec.nameSuffix",
    "spec.commonMetadata",
    "spec.kubeConfig",
];

/// Fields that no update depends on, in any kind.
const IDLE: [&str; 9] = [
    "metadata.annotations",
    "spec.interval",
    "spec.timeout",
    "spec.secretRef",
    "spec.certSecretRef",
    "spec.serviceAccountName",
    "spec.provider",
    "spec.git.push",
    "spec.git.commit",
];

#[derive(Clone, Debug)]
pub struct Resource {
    node: Node,
    kind: Option<ObjectKind>,
    id: Name,
    /// The names that it had before, the first one first. Patches may use them.
    former: Vec<Name>,
    /// Why the cluster may have something else than this.
    pub faults: Vec<Diagnostic>,
    /// Only its outline is known.
    pub is_guess: bool,
}

impl Resource {
    pub fn new(node: Node) -> Self {
        let (kind, id) = (ObjectKind::of(&node), Name::at(&node, "metadata"));
        Self { node, kind, id, former: Vec::new(), faults: Vec::new(), is_guess: false }
    }

    pub fn guess(node: Node, fault: Option<Diagnostic>) -> Self {
        Self { faults: fault.into_iter().collect(), is_guess: true, ..Self::new(node) }
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn kind(&self) -> Option<ObjectKind> {
        self.kind
    }

    pub fn is(&self, kind: ObjectKind) -> bool {
        self.kind == Some(kind)
    }

    pub fn is_image_object(&self) -> bool {
        self.kind.is_some_and(ObjectKind::is_image)
    }

    pub fn kind_name(&self) -> &str {
        self.node.text_at("kind").unwrap_or_default()
    }

    pub fn id(&self) -> &Name {
        &self.id
    }

    pub fn place(&self) -> Location {
        self.node.place()
    }

    /// Such as ``ImagePolicy `flux-system/web` ``.
    pub fn title(&self) -> String {
        format!("{} `{}`", self.kind_name(), self.id)
    }

    /// `NS/NAME`, if it is an ImagePolicy.
    pub fn policy_name(&self) -> Option<String> {
        self.is(ObjectKind::Policy).then(|| self.id.to_string())
    }

    /// The name in its file, and the one that it has now.
    pub fn first_and_last_id(&self) -> [&Name; 2] {
        [self.former.first().unwrap_or(&self.id), &self.id]
    }

    pub fn every_id(&self) -> impl Iterator<Item = &Name> {
        self.former.iter().chain([&self.id])
    }

    /// Whether any step that can rename has passed over it.
    pub fn has_history(&self) -> bool {
        !self.former.is_empty()
    }

    /// What its name has gained before and after the one in its file.
    pub fn affixes(&self) -> Option<(&str, &str)> {
        let [first, last] = self.first_and_last_id();
        last.name.split_once(&first.name)
    }

    /// Whether a change at a dotted path can alter an update.
    pub fn depends_on(&self, field: &str) -> bool {
        let overlaps = |part: &&str| field.starts_with(part) || part.starts_with(field);
        match self.kind {
            Some(ObjectKind::Kustomization) => STEERING.iter().any(overlaps),
            _ => !IDLE.iter().any(|idle| field.starts_with(idle)),
        }
    }

    /// `section` is `labels` or `annotations`.
    pub fn metadata(&self, section: &str) -> BTreeMap<String, String> {
        let texts = self.node.get("metadata").into_iter().flat_map(|all| all.texts_at(section));
        texts.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    pub fn replace(&mut self, node: Node) {
        (self.id, self.kind, self.node) =
            (Name::at(&node, "metadata"), ObjectKind::of(&node), node);
    }

    /// Lets later patches use the name that it has now. Kustomize does so before most steps that
    /// can rename, but not before `patchesJson6902`.
    pub fn remember_id(&mut self) {
        if self.former.last() != Some(&self.id) {
            self.former.push(self.id.clone());
        }
    }

    pub fn forget_ids(&mut self) {
        self.former.clear();
    }

    /// Whether it serves the build only, and is left out of the result.
    pub fn is_local(&self) -> bool {
        let mut annotations = self.node.texts_at("metadata.annotations");
        annotations
            .any(|(key, value)| key == "config.kubernetes.io/local-config" && value != "false")
    }

    pub fn set(&mut self, keys: &[&str], value: Node) {
        self.replace(self.node.with_at(keys, value));
    }

    /// Adds the keys of the map `pairs` to its labels or annotations.
    pub fn add_metadata(&mut self, section: &str, pairs: &Node) {
        let pairs = pairs.entries().into_iter();
        let named = pairs.map(|(key, value)| (key.text().unwrap_or_default(), value));
        self.set_all(&["metadata", section], named.collect());
    }

    /// Sets keys of the map at the end of `keys`.
    pub fn set_all(&mut self, keys: &[&str], pairs: Vec<(&str, &Node)>) {
        let Some((_, first)) = pairs.first() else { return };
        let old = keys.iter().try_fold(&self.node, |node, key| node.get(key));
        let old = old.filter(|old| old.is_map()).cloned().unwrap_or_else(|| first.map([]));
        let changes =
            pairs.into_iter().map(|(key, value)| (value.string(key), Some(value.clone())));
        self.set(keys, old.with_all(changes));
    }

    /// Drops the bulk of an image object or a ConfigMap that is not going to be used.
    pub fn keep_outline(&mut self) {
        if self.is_image_object() || self.is(ObjectKind::ConfigMap) {
            let kept = ["apiVersion", "kind", "metadata"].into_iter();
            let kept =
                kept.filter_map(|key| Some((self.node.string(key), self.node.get(key)?.clone())));
            (self.node, self.is_guess) = (self.node.map(kept), true);
        }
    }

    pub fn mark_unknown(&mut self, fault: &Diagnostic) {
        if !self.faults.contains(fault) {
            self.faults.push(fault.clone());
        }
    }
}
