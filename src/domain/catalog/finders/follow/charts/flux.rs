//! Links each release to its HelmRepository, as the cluster has them after overlays and variables.

use std::collections::{BTreeSet, HashMap};

use super::super::interpolation::{Binding, expand, literal};
use super::super::pieces::framed;
use super::{ChartUse, FormatContext, Reference, of_application};
use crate::domain::catalog::frame::Frame;
use crate::domain::catalog::image_fields::ChartSpelling;
use crate::domain::catalog::value::PlacedValue;
use crate::domain::flux::{Layout, Member, Name, ObjectKind};
use crate::domain::types::collections::narrow;
use crate::domain::types::tree::Tree;
use crate::domain::yaml::Node;

/// The chart that a Flux object asks for. `url_of` gives the address of a HelmRepository.
pub fn uses<'a>(
    object: &'a Node,
    url_of: &dyn Fn(Name) -> Result<String, String>,
) -> Option<ChartUse<'a>> {
    let spec = object.get("spec")?;
    let chart = match object.text_at("kind")? {
        "HelmRelease" => spec.at("chart.spec"),
        // That of k3s has the address itself.
        "HelmChart" if spec.get("repo").is_some() => {
            return ChartUse::of(spec, ["repo", "chart", "version"]);
        }
        "HelmChart"
            if spec.get("sourceRef").is_none() && spec.text_at("chart")?.starts_with("oci://") =>
        {
            return Some(ChartUse::new(
                Ok(spec.text_at("chart")?.to_owned()),
                None,
                spec.get("version")?,
            ));
        }
        "HelmChart" => Some(spec),
        "OCIRepository" => return artifact(spec),
        _ => return None,
    };
    // Flux v1's releases have the address themselves.
    let Some(chart) = chart else {
        return ChartUse::of(spec.get("chart")?, ["repository", "name", "version"]);
    };
    let version = chart.get("version")?;
    let repository = match chart.text_at("sourceRef.kind") {
        Some(kind @ ("GitRepository" | "Bucket")) => Err(format!("its chart comes from a {kind}")),
        _ => url_of(Name::at(chart, "sourceRef").seen_from(object.text_at("metadata.namespace"))),
    };
    Some(ChartUse::new(repository, Some(chart.text_at("chart").unwrap_or_default()), version))
}

fn artifact(spec: &Node) -> Option<ChartUse<'_>> {
    let url =
        spec.text_at("url").map(str::to_owned).ok_or("no build gives it an address".to_owned());
    Some(match spec.at("ref.semver") {
        Some(range) => ChartUse::new(url, None, range),
        None => {
            let digest = spec.at("ref.digest").filter(|digest| digest.text() != Some(""));
            ChartUse {
                spelling: ChartSpelling::Tag,
                digest,
                ..ChartUse::new(url, None, spec.at("ref.tag")?)
            }
        }
    })
}

/// The charts of every cluster, and of every folder that no cluster applies.
pub fn applied(context: &FormatContext<'_>) -> Vec<Reference> {
    let layout = context.layout();
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for member in &layout.members {
        let resource = &member.applied.resource;
        by_name
            .entry((resource.kind_name(), resource.id().name.as_str()))
            .or_default()
            .push(member);
    }
    let (clusters, mut found) = (AppliedObjects { context, layout, by_name }, Vec::new());
    for member in &layout.members {
        let resource = &member.applied.resource;
        let own = uses(resource.node(), &|source| clusters.url_of(member.scope, &source));
        for chart in own.into_iter().chain(of_application(resource.node())) {
            let reference = chart.with_value(context, clusters.value_of(member, chart.version));
            let reference =
                reference.unless(resource.faults.first().map(|fault| fault.problem.cause.as_str()));
            // A folder that nothing applies may be only a part of a cluster.
            let is_spare = chart.repository.is_err() && !layout.scopes[member.scope].is_cluster();
            found.push(if is_spare { reference.provisional() } else { reference });
        }
    }
    found
}

struct AppliedObjects<'a, 't> {
    context: &'a FormatContext<'t>,
    layout: &'a Layout,
    /// By kind and name.
    by_name: HashMap<(&'a str, &'a str), Vec<&'a Member>>,
}

impl<'a> AppliedObjects<'a, '_> {
    /// Those of the scope itself, or else those that it may borrow.
    fn named(&self, scope: usize, kind: &str, id: &Name) -> Vec<&'a Member> {
        let scopes = &self.layout.scopes;
        let mut found = self.by_name.get(&(kind, id.name.as_str())).cloned().unwrap_or_default();
        found.retain(|member| member.applied.resource.id().matches(id));
        found.retain(|member| {
            member.scope == scope || scopes[scope].may_borrow(&scopes[member.scope])
        });
        narrow(&mut found, |member| member.scope == scope);
        narrow(&mut found, |member| member.applied.resource.id() == id);
        found
    }

    fn url_of(&self, scope: usize, source: &Name) -> Result<String, String> {
        let found = self.named(scope, "HelmRepository", source);
        let resources = found.iter().map(|member| &member.applied.resource);
        if let Some(fault) = resources.clone().find_map(|resource| resource.faults.first()) {
            return Err(format!("its HelmRepository is in doubt: {}", fault.problem.cause));
        }
        let urls = resources.map(|resource| {
            resource.node().text_at("spec.url").unwrap_or_default().trim_end_matches('/')
        });
        match Vec::from_iter(BTreeSet::from_iter(urls))[..] {
            [url] => Ok(url.to_owned()),
            [] => Err(format!("there is no HelmRepository `{source}`")),
            _ => Err(format!("several HelmRepositories `{source}` have different addresses")),
        }
    }

    /// Where a version is written: in the object, or where its variable gets its value.
    fn value_of(&self, member: &Member, version: &Node) -> Result<PlacedValue, String> {
        let FormatContext { files, tree, .. } = self.context;
        let unplaced = match files.value(version) {
            Ok(value) => return Ok(value),
            Err(why) => why,
        };
        let lookup = |name: &str| match self.variable(member, name).map(|node| files.value(node)) {
            Some(Ok(value)) if !has_other_uses(tree, name, version) => {
                Binding::Value(literal(value))
            }
            Some(_) => Binding::Unknown,
            None => Binding::Unset,
        };
        let with_variable =
            files.on_line_of(version).into_iter().filter(|value| value.span.text().contains("${"));
        let mut expanded = with_variable.map(|value| expand(value, &lookup)).peekable();
        expanded.peek().ok_or(unplaced)?;
        let found = expanded.find_map(|pieces| {
            let [piece] = &pieces[..] else { return None };
            let text = piece.value.span.text();
            let (before, after) =
                (text[..piece.bytes.start].to_owned(), text[piece.bytes.end..].to_owned());
            framed(&piece.value, Frame { before, after, ..Frame::default() })
                .filter(|_| Some(piece.text()) == version.text())
        });
        found.ok_or_else(|| "its variable has other uses, or no value of its own in Git".to_owned())
    }

    /// `substitute` wins over `substituteFrom`, where the last source wins.
    fn variable(&self, member: &Member, name: &str) -> Option<&'a Node> {
        let (kind, owner) = member.applied.owner.as_ref()?;
        let build = self
            .named(member.scope, kind.name(), owner)
            .first()?
            .applied
            .resource
            .node()
            .at("spec.postBuild")?;
        let maps = build
            .items_at("substituteFrom")
            .filter(|source| source.text_at("kind") == Some(ObjectKind::ConfigMap.name()));
        let maps = maps.flat_map(|source| {
            self.named(
                member.scope,
                ObjectKind::ConfigMap.name(),
                &Name::of(source).seen_from(owner.namespace.as_deref()),
            )
        });
        let all = maps
            .map(|map| map.applied.resource.node().get("data"))
            .chain([build.get("substitute")]);
        all.flatten().filter_map(|variables| variables.get(name)).last()
    }
}

/// Whether a variable is put into anything but the version of a chart.
fn has_other_uses(tree: &Tree, name: &str, version: &Node) -> bool {
    let opening = format!("${{{name}");
    let is_use = |line: &str| {
        line.split(&opening)
            .skip(1)
            .any(|rest| !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_'))
    };
    let is_version = |line: &str| {
        ["version:", "targetRevision:", "#"].iter().any(|key| line.trim_start().starts_with(key))
    };
    tree.yaml()
        .filter_map(|(file, _)| {
            Some((file, tree.text(file).filter(|text| text.contains(&opening))?))
        })
        .any(|(file, text)| {
            let is_own = |number| (file, number) == (version.file(), version.line);
            (1..)
                .zip(text.lines())
                .any(|(number, line)| is_use(line) && !is_version(line) && !is_own(number))
        })
}
