//! Which objects a patch is for.

use super::resource::Resource;
use crate::domain::flux::kind::{Name, ObjectKind, group_and_version};
use crate::domain::flux::selector::Selector;
use crate::domain::yaml::Node;
use crate::go::regexp::Pattern;

/// The `target` of a patch.
pub struct PatchTarget {
    /// For group, version, kind, name and namespace.
    words: Vec<Word>,
    labels: Selector,
    annotations: Selector,
}

enum Word {
    Any,
    Exact(String),
    Pattern(Pattern),
}

impl Word {
    fn read(target: &Node, key: &str) -> Result<Self, String> {
        let Some(text) = target.text_at(key) else { return Ok(Self::Any) };
        if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Ok(Self::Exact(text.to_owned()));
        }
        let pattern = Pattern::small(&format!("^(?:{text})$"));
        pattern.map(Self::Pattern).map_err(|why| format!("`{key}` is not a valid pattern: {why}"))
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Exact(word) => word == text,
            Self::Pattern(pattern) => pattern.is_match(text),
        }
    }
}

impl PatchTarget {
    pub fn read(target: &Node) -> Result<Self, String> {
        let keys = ["group", "version", "kind", "name", "namespace"];
        let selector = |key| {
            Selector::parse(target.text_at(key).unwrap_or_default())
                .ok_or_else(|| format!("`{key}` is not a valid selector"))
        };
        Ok(Self {
            words: keys.iter().map(|key| Word::read(target, key)).collect::<Result<_, _>>()?,
            labels: selector("labelSelector")?,
            annotations: selector("annotationSelector")?,
        })
    }

    pub fn selects(&self, resource: &Resource) -> bool {
        self.fits_name(resource, &resource.first_and_last_id()) && self.fits_metadata(resource)
    }

    /// As a replacement selects, which knows every name that an object has had.
    pub fn selects_as_ever_named(&self, resource: &Resource) -> bool {
        resource.every_id().any(|id| self.fits_name(resource, &[id]))
            && self.fits_metadata(resource)
    }

    /// As an entry of a replacement's `reject`, whose names and selectors each suffice.
    pub fn rejects(&self, resource: &Resource) -> bool {
        let has_words = self.words.iter().any(|word| !matches!(word, Word::Any));
        let has_selectors = self.labels.keys().chain(self.annotations.keys()).next().is_some();
        (has_words && resource.every_id().any(|id| self.fits_name(resource, &[id])))
            || (has_selectors && self.fits_metadata(resource))
    }

    /// Whether it asks for this kind or its group, by name or pattern.
    pub fn asks_for(&self, kind: ObjectKind) -> bool {
        let [group, _, name, ..] = &self.words[..] else { return false };
        let is_open = matches!((group, name), (Word::Any, Word::Any));
        !is_open && name.matches(kind.name()) && group.matches(kind.group())
    }

    fn fits_name(&self, resource: &Resource, ids: &[&Name]) -> bool {
        let [group, version, kind, name, namespace] = &self.words[..] else { return false };
        let api = group_and_version(resource.node());
        kind.matches(resource.kind_name())
            && group.matches(api.0)
            && version.matches(api.1)
            && ids.iter().any(|id| name.matches(&id.name))
            && ids.iter().any(|id| namespace.matches(effective_namespace(id)))
    }

    fn fits_metadata(&self, resource: &Resource) -> bool {
        self.labels.matches(&resource.metadata("labels"))
            && self.annotations.matches(&resource.metadata("annotations"))
    }
}

/// Whether the `source` of a replacement names the object. Its words are no patterns.
pub fn is_source(source: &Node, resource: &Resource) -> bool {
    let agrees = |key, actual: &str| source.text_at(key).is_none_or(|wanted| wanted == actual);
    let is_id =
        |id: &Name| agrees("name", &id.name) && agrees("namespace", effective_namespace(id));
    super::configurations::is_for(source, resource) && resource.every_id().any(is_id)
}

/// Whether a patch without a target, or a generator, names the object.
pub fn names(patch: &Node, resource: &Resource) -> bool {
    let wanted = Name::at(patch, "metadata");
    let is_id = |id: &Name| {
        id.name == wanted.name
            && (effective_namespace(id) == effective_namespace(&wanted) || !is_namespaced(resource))
    };
    let agrees = |key| patch.text_at(key) == resource.node().text_at(key);
    agrees("kind") && agrees("apiVersion") && resource.every_id().any(is_id)
}

/// Whether it does so but for the namespace or API version.
pub fn nearly_names(patch: &Node, resource: &Resource) -> bool {
    patch.text_at("kind") == Some(resource.kind_name())
        && resource
            .every_id()
            .any(|id| Name { namespace: None, ..Name::at(patch, "metadata") }.may_match(id))
}

fn effective_namespace(id: &Name) -> &str {
    id.namespace.as_deref().unwrap_or("default")
}

/// As kustomize sees it, which knows Kubernetes' own kinds only.
pub fn is_namespaced(resource: &Resource) -> bool {
    const CLUSTER_WIDE: &str = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole \
        ClusterRoleBinding CustomResourceDefinition FlowSchema IngressClass \
        MutatingWebhookConfiguration Namespace Node PersistentVolume PodSecurityPolicy \
        PriorityClass PriorityLevelConfiguration RuntimeClass StorageClass \
        ValidatingWebhookConfiguration VolumeAttachment";
    let kind = resource.kind_name();
    resource.is_image_object() || CLUSTER_WIDE.split(' ').all(|wide| wide != kind)
}
