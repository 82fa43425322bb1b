//! The kinds of object that bear on an update, and how objects are named.

use std::fmt;

use crate::domain::yaml::Node;
use crate::go::spelling::nearest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ObjectKind {
    Repository,
    Policy,
    Automation,
    Source,
    /// Flux's, not kustomize's.
    Kustomization,
    Instance,
    ResourceSet,
    ArtifactGenerator,
    ExternalArtifact,
    OciRepository,
    ConfigMap,
    Secret,
    Namespace,
}

impl ObjectKind {
    pub const IMAGE: [Self; 3] = [Self::Repository, Self::Policy, Self::Automation];
    pub const ALL: [Self; 13] = [
        Self::Repository,
        Self::Policy,
        Self::Automation,
        Self::Source,
        Self::Kustomization,
        Self::Instance,
        Self::ResourceSet,
        Self::ArtifactGenerator,
        Self::ExternalArtifact,
        Self::OciRepository,
        Self::ConfigMap,
        Self::Secret,
        Self::Namespace,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Repository => "ImageRepository",
            Self::Policy => "ImagePolicy",
            Self::Automation => "ImageUpdateAutomation",
            Self::Source => "GitRepository",
            Self::Kustomization => "Kustomization",
            Self::Instance => "FluxInstance",
            Self::ResourceSet => "ResourceSet",
            Self::ArtifactGenerator => "ArtifactGenerator",
            Self::ExternalArtifact => "ExternalArtifact",
            Self::OciRepository => "OCIRepository",
            Self::ConfigMap => "ConfigMap",
            Self::Secret => "Secret",
            Self::Namespace => "Namespace",
        }
    }

    /// Empty for Kubernetes' own kinds.
    pub fn group(self) -> &'static str {
        match self {
            Self::Repository | Self::Policy | Self::Automation => "image.toolkit.fluxcd.io",
            Self::Source | Self::ExternalArtifact | Self::OciRepository => {
                "source.toolkit.fluxcd.io"
            }
            Self::ArtifactGenerator => "source.extensions.fluxcd.io",
            Self::Kustomization => "kustomize.toolkit.fluxcd.io",
            Self::Instance | Self::ResourceSet => "fluxcd.controlplane.io",
            Self::ConfigMap | Self::Secret | Self::Namespace => "",
        }
    }

    pub fn is_image(self) -> bool {
        Self::IMAGE.contains(&self)
    }

    pub fn of(object: &Node) -> Option<Self> {
        let ((group, _), name) = (group_and_version(object), object.text_at("kind")?);
        Self::ALL.into_iter().find(|kind| kind.name() == name && kind.group() == group)
    }

    /// The image kind that an object is meant to be, if a slip keeps it from being any.
    pub fn nearly_of(object: &Node) -> Option<Self> {
        let is_object = object.at("metadata.name").is_some() && object.get("spec").is_some();
        if !is_object || Self::of(object).is_some() {
            return None;
        }
        let is_kind = |key: &Node| key.text().is_some_and(|key| key.eq_ignore_ascii_case("kind"));
        let name = object.entries().into_iter().find(|(key, _)| is_kind(key))?.1.text()?;
        let name = nearest(name, Self::IMAGE.map(Self::name))?;
        let kind = Self::IMAGE.into_iter().find(|kind| kind.name() == name)?;
        let group = object.text_at("apiVersion").and_then(|api| api.split('/').next());
        // Other projects have an ImagePolicy too.
        let is_flux = group.is_none_or(|group| nearest(group, [kind.group()]).is_some());
        is_flux.then_some(kind)
    }
}

pub fn group_and_version(object: &Node) -> (&str, &str) {
    let api = object.text_at("apiVersion").unwrap_or_default();
    api.split_once('/').unwrap_or(("", api))
}

/// An object's name, or a reference to one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub namespace: Option<String>,
    pub name: String,
}

impl Name {
    /// From the `name` and `namespace` of the map at the end of a path.
    pub fn at(node: &Node, path: &str) -> Self {
        node.at(path).map(Self::of).unwrap_or_default()
    }

    pub fn of(map: &Node) -> Self {
        let text = |key| Some(map.text_at(key)?.to_owned());
        Self { namespace: text("namespace"), name: text("name").unwrap_or_default() }
    }

    /// A reference, as seen from an object in `namespace`.
    pub fn seen_from(mut self, namespace: Option<&str>) -> Self {
        self.namespace = self.namespace.or(namespace.map(str::to_owned));
        self
    }

    /// A missing namespace, on either side, matches any.
    pub fn is_in(&self, namespace: Option<&str>) -> bool {
        self.namespace.as_deref().zip(namespace).is_none_or(|(namespace, other)| namespace == other)
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.name == other.name && self.is_in(other.namespace.as_deref())
    }

    pub fn has_variable(&self) -> bool {
        self.namespace.iter().chain([&self.name]).any(|part| part.contains("${"))
    }

    /// Whether it matches, or would for some value of its variables.
    pub fn may_match(&self, other: &Self) -> bool {
        let namespaces = self.namespace.as_deref().zip(other.namespace.as_deref());
        may_become(&self.name, &other.name) && namespaces.is_none_or(|(a, b)| may_become(a, b))
    }
}

fn may_become(template: &str, text: &str) -> bool {
    match (template.split_once("${"), template.rsplit_once('}')) {
        (Some((start, _)), Some((_, end))) => {
            text.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
        }
        _ => template == text,
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
