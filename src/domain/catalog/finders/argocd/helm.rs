//! Targets for Helm: a file of values, and the parameters of an override file.

use super::target::{TargetObstacle, TargetSearch, WrittenValues, beside};
use crate::domain::catalog::helm_values::{ApplicationSource, ValuesLayer, application_sources};
use crate::domain::catalog::missing::MissingValue;
use crate::domain::policy::RefPart;
use crate::domain::types::diagnostic::{Code, Diagnostic};
use crate::domain::types::image::is_digest;
use crate::domain::types::tree::path;
use crate::domain::yaml::{Assignment, KeyStep, Node, mentions};

/// The steps of a key such as `images[0].tag`. A key at the top may hold the dots itself.
fn steps(key: &str, root: Option<&Node>) -> Vec<KeyStep> {
    if root.is_some_and(|root| root.entry(key).is_some()) {
        return vec![KeyStep::key(key)];
    }
    let step = |part: &str| {
        let mut pieces = part.split('[');
        let key = KeyStep::Key(pieces.next().unwrap_or_default().replace('\0', "."));
        let indexes = pieces
            .map(|index| KeyStep::Index(index.trim_end_matches(']').parse().unwrap_or(usize::MAX)));
        Vec::from_iter([key].into_iter().chain(indexes))
    };
    key.replace("\\.", "\0").split('.').flat_map(step).collect()
}

fn parameter(name: &str, field: &str) -> Vec<KeyStep> {
    vec![
        KeyStep::key("helm"),
        KeyStep::key("parameters"),
        KeyStep::Named(name.to_owned()),
        KeyStep::key(field),
    ]
}

impl TargetSearch<'_, '_> {
    /// The key of the version, and what it holds.
    fn key(&self) -> (&str, RefPart) {
        let key = |name: &str| self.image.0.text_at(&format!("manifestTargets.helm.{name}"));
        key("spec")
            .map_or((key("tag").unwrap_or("image.tag"), RefPart::Tag), |key| (key, RefPart::Whole))
    }

    fn layers(&self, source: &Node) -> Vec<ValuesLayer> {
        ApplicationSource {
            tree: self.files.tree,
            objects: self.objects,
            application: &self.application.object,
            source,
        }
        .layers()
    }

    /// The values that the layers have for a key, the lowest first.
    fn settings(&self, layers: &[ValuesLayer], key: &str) -> Result<Vec<Node>, Diagnostic> {
        let setting = |layer: &ValuesLayer| {
            Ok(match layer {
                ValuesLayer::Parameters(list) => {
                    KeyStep::find(&parameter(key, "value")[2..], list).cloned()
                }
                layer => layer
                    .values(self.files)?
                    .and_then(|root| KeyStep::find(&steps(key, Some(&root)), &root).cloned()),
            })
        };
        let of_subchart = || {
            let (Some(ValuesLayer::File(defaults)), (name, key)) =
                (layers.first(), key.split_once('.')?)
            else {
                return None;
            };
            let root = self
                .root(&path::join(path::parent(defaults), &format!("charts/{name}/values.yaml"))?)
                .ok()??;
            KeyStep::find(&steps(key, Some(&root)), &root).cloned().map(Ok)
        };
        of_subchart()
            .into_iter()
            .chain(layers.iter().filter_map(|layer| setting(layer).transpose()))
            .collect()
    }

    /// The version that these layers give. A chart may fall back on its own `appVersion`.
    fn current(&self, layers: &[ValuesLayer]) -> Result<Option<String>, Diagnostic> {
        let (tree, (key, part)) = (self.files.tree, self.key());
        let set = self.settings(layers, key)?.pop().and_then(|node| Some(node.text()?.to_owned()));
        let Some(ValuesLayer::File(defaults)) = layers
            .first()
            .filter(|_| part == RefPart::Tag && set.as_ref().is_none_or(String::is_empty))
        else {
            return Ok(set);
        };
        let in_chart = |name| path::join(path::parent(defaults), name).unwrap_or_default();
        let uses_it = tree.yaml_in(&in_chart("templates")).any(|file| {
            tree.searchable(file).is_some_and(|bytes| mentions(bytes, ".Chart.AppVersion"))
        });
        let chart = self.root(&in_chart("Chart.yaml"))?.filter(|_| uses_it);
        Ok(chart.and_then(|chart| Some(chart.text_at("appVersion")?.to_owned())).or(set))
    }

    /// What the layers give for a key, unless it is empty.
    fn setting(&self, layers: &[ValuesLayer], key: &str) -> Result<Option<Node>, Diagnostic> {
        Ok(self.settings(layers, key)?.pop().filter(|node| node.text() != Some("")))
    }

    /// The values that name the image.
    fn names(&self, layers: &[ValuesLayer]) -> Result<Vec<Node>, Diagnostic> {
        let (named, (key, part)) = (self.image.0.text_at("manifestTargets.helm.name"), self.key());
        let beside_tag = ["name", "repository"].map(|own| {
            key.strip_suffix("tag").map_or(format!("image.{own}"), |start| format!("{start}{own}"))
        });
        let keys = named
            .filter(|_| part == RefPart::Tag)
            .map_or(Vec::from(beside_tag), |key| vec![key.to_owned()]);
        let keys = if part == RefPart::Whole { vec![key.to_owned()] } else { keys };
        keys.iter().filter_map(|key| self.setting(layers, key).transpose()).collect()
    }

    /// The key of the image's name, if no layer names the image.
    fn missing_name(&self, layers: &[ValuesLayer]) -> Result<Option<&str>, Diagnostic> {
        let is_set = self.key().1 == RefPart::Whole || !self.names(layers)?.is_empty();
        Ok((!is_set)
            .then(|| self.image.0.text_at("manifestTargets.helm.name").unwrap_or("image.name")))
    }

    fn written(
        &self,
        file: &str,
        missing: MissingValue,
        is_known: bool,
        layers: &[ValuesLayer],
    ) -> Result<WrittenValues, Diagnostic> {
        let (value, (key, part)) = (self.value(file, missing, "")?, self.key());
        let part = match value.span.text() {
            text if is_digest(text) => RefPart::Digest,
            text if text.split('@').next().is_some_and(|start| start.contains([':', '/'])) => {
                RefPart::Whole
            }
            _ => part,
        };
        let mut names = self.names(layers)?;
        let other =
            if names.iter().any(|name| self.may_be_name(name)) { None } else { names.pop() };
        let digest = key
            .strip_suffix("tag")
            .filter(|_| part == RefPart::Tag)
            .map(|start| self.setting(layers, &format!("{start}digest")));
        let obstacle = other
            .map(TargetObstacle::OtherImage)
            .or(digest.transpose()?.flatten().map(TargetObstacle::Masked));
        let obstacle = obstacle
            .or((value.span.is_missing() && !is_known).then_some(TargetObstacle::NoCurrentValue));
        Ok(WrittenValues {
            values: vec![(part, value)],
            layers: self.settings(layers, key)?,
            obstacle,
            warning: None,
        })
    }

    pub fn in_values(&self, file: &str, source: &Node) -> Result<WrittenValues, Diagnostic> {
        let (tree, key) = (self.files.tree, self.key().0);
        let is_target = |layer: &ValuesLayer| matches!(layer, ValuesLayer::File(own) if tree.file(own).unwrap_or(own) == tree.file(file).unwrap_or(file));
        let others = application_sources(&self.application.object);
        let mut stacks =
            [source].into_iter().chain(others.iter().copied()).map(|source| self.layers(source));
        let listed = stacks.find(|layers| layers.iter().any(is_target));
        let is_unused = listed.is_none() && !others.is_empty();
        let layers = listed.unwrap_or_else(|| {
            let chart =
                path::join(path::parent(file), "Chart.yaml").filter(|chart| tree.exists(chart));
            let defaults = chart.and(path::join(path::parent(file), "values.yaml"));
            defaults.into_iter().chain([file.to_owned()]).map(ValuesLayer::File).collect()
        });
        let (lower, higher) =
            layers.split_at(layers.iter().rposition(is_target).map_or(0, |at| at + 1));
        let (current, root) = (self.current(lower)?, self.root(file)?);
        let mut missing =
            MissingValue::new(steps(key, root.as_ref()), current.as_deref().unwrap_or_default());
        missing.before.extend(self.missing_name(&layers)?.map(|key| Assignment {
            replaces: true,
            ..beside(&steps(key, root.as_ref()), self.text(self.image.name()))
        }));
        let mut written = self.written(file, missing, current.is_some(), &layers)?;
        written.obstacle =
            self.settings(higher, key)?.pop().map(TargetObstacle::Masked).or(written.obstacle);
        written.warning = is_unused.then(|| {
            let cause = format!(
                "the Application does not list `{file}`, so an edit there may deploy nothing"
            );
            self.report(
                Code::MaskedValue,
                &cause,
                "add it to `helm.valueFiles`, or correct the write-back target",
            )
        });
        Ok(written)
    }

    /// A list in an override file replaces the Application's own, so a new one starts as a copy.
    pub fn in_parameters(&self, file: &str, source: &Node) -> Result<WrittenValues, Diagnostic> {
        let (layers, key) = (self.layers(source), self.key().0);
        let current = self.current(&layers)?;
        let mut missing =
            MissingValue::new(parameter(key, "value"), current.as_deref().unwrap_or_default());
        let inherited = source.at("helm.parameters");
        missing.before.extend(inherited.map(|list| beside(&missing.path[..2], list.clone())));
        let as_string = |name| beside(&parameter(name, "forcestring"), source.unquoted("true"));
        if let Some(name) = self.missing_name(&layers)? {
            missing.before.extend([
                beside(&parameter(name, "value"), self.text(self.image.name())),
                as_string(name),
            ]);
        }
        let is_stated = inherited
            .and_then(|list| KeyStep::find(&parameter(key, "forceString")[2..], list))
            .is_some();
        missing.after.extend((!is_stated).then(|| as_string(key)));
        self.written(file, missing, current.is_some(), &layers)
    }
}
