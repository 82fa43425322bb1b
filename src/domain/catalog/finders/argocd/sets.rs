//! Renders the Applications of an ApplicationSet, as far as they bear on an update.

use serde_json::Value;

use super::generators::{SetGenerators, flattened};
use crate::domain::types::budget::{Budget, WorkKind};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::yaml::{self, Node};
use crate::go::template::Template;

const RENDERED: [&str; 7] = [
    "metadata.name",
    "metadata.namespace",
    "metadata.labels",
    "metadata.annotations",
    "spec.source",
    "spec.sources",
    "spec.sourceHydrator",
];

/// Puts parameters into the texts of one ApplicationSet.
#[derive(Clone, Copy)]
pub struct SetRenderer<'a> {
    pub is_go: bool,
    pub budget: &'a Budget,
}

/// The Applications, and why there may be more.
pub fn expand(set: &Node, generators: &SetGenerators<'_, '_>) -> (Vec<Node>, Vec<Diagnostic>) {
    let renderer = SetRenderer {
        is_go: set.is_true("spec.goTemplate"),
        budget: &generators.home.objects.budget,
    };
    let (mut made, mut faults) = (Vec::new(), Vec::new());
    for generator in set.items_at("spec.generators") {
        let own =
            generator.entries().into_iter().find_map(|(_, settings)| settings.get("template"));
        let template = set
            .at("spec.template")
            .into_iter()
            .cloned()
            .chain(own.map(without_blanks))
            .reduce(|lower, upper| lower.overlaid(&upper));
        let all = generators.parameters(generator, renderer).and_then(|all| {
            let applications = template.iter().flat_map(|template| {
                all.iter().map(move |parameters| renderer.application(set, template, parameters))
            });
            applications.collect::<Result<Vec<_>, _>>()
        });
        match all {
            Ok(all) => made.extend(all),
            Err(fault) => faults.push(fault),
        }
    }
    let subject = format!("ApplicationSet `{}`", set.text_at("metadata.name").unwrap_or_default());
    (
        made,
        faults
            .into_iter()
            .map(|fault| Diagnostic { problem: fault.problem.about(&subject), ..fault })
            .collect(),
    )
}

/// A generator's template must have some fields. Those that it leaves empty are the set's.
fn without_blanks(node: &Node) -> Node {
    let entries = node.entries().into_iter().filter(|(_, value)| value.text() != Some(""));
    if node.is_map() {
        node.map(entries.map(|(key, value)| (key.clone(), without_blanks(value))))
    } else {
        node.clone()
    }
}

impl SetRenderer<'_> {
    fn application(
        self,
        set: &Node,
        template: &Node,
        parameters: &Value,
    ) -> Result<Node, Diagnostic> {
        let mut application = set.map([(set.string("kind"), set.string("Application"))]);
        for field in RENDERED {
            let Some(mut value) = template.at(field).cloned() else { continue };
            if field == "metadata.annotations" {
                // Those of other tools may use what cannot be rendered here.
                let own = value
                    .entries()
                    .into_iter()
                    .filter(|(key, _)| key.has_text(&|key| key.contains(super::GROUP)));
                value = value.map(own.map(|(key, value)| (key.clone(), value.clone())));
            }
            application = application
                .with_at(&Vec::from_iter(field.split('.')), self.node(&value, parameters)?);
        }
        if let Some(patch) = set.at("spec.templatePatch").filter(|_| self.is_go) {
            let text = patch.unquoted(self.text(patch, parameters)?);
            let documents = yaml::parse_inner(&text).map_err(|error| {
                failed(patch, &format!("it renders no YAML: {}", error.message))
            })?;
            application = documents
                .iter()
                .filter(|root| root.is_map())
                .fold(application, |all, root| all.overlaid(root));
        }
        // The set's own namespace counts, whatever the template says.
        Ok(set.at("metadata.namespace").map_or(application.clone(), |namespace| {
            application.with_at(&["metadata", "namespace"], namespace.clone())
        }))
    }

    /// Each of its keys and values is rendered on its own, so that it keeps its place.
    pub fn node(self, node: &Node, parameters: &Value) -> Result<Node, Diagnostic> {
        let mut failure = None;
        let rendered = node.rewritten(&mut |scalar| {
            scalar.text().filter(|text| text.contains("{{"))?;
            self.text(scalar, parameters)
                .map_err(|error| failure = Some(error))
                .ok()
                .map(|text| scalar.string(text))
        });
        failure.map_or_else(|| Ok(rendered.unwrap_or_else(|| node.clone())), Err)
    }

    fn text(self, node: &Node, parameters: &Value) -> Result<String, Diagnostic> {
        let source = node.text().unwrap_or_default();
        let (text, steps) = if self.is_go {
            let template =
                Template::parse_for_argo_cd(source).map_err(|fault| failed(node, &fault.cause))?;
            (
                template.render_inputs(parameters).map_err(|fault| failed(node, &fault.cause))?,
                template.steps(),
            )
        } else {
            let (all, mut pieces) = (flattened(parameters), source.split("{{"));
            let start = pieces.next().unwrap_or_default().to_owned();
            let filled = |piece: &str| {
                piece
                    .split_once("}}")
                    .and_then(|(name, rest)| Some(format!("{}{rest}", all.get(name.trim())?)))
            };
            let text = start
                + &String::from_iter(
                    pieces.map(|piece| filled(piece).unwrap_or_else(|| format!("{{{{{piece}"))),
                );
            (text.clone(), text.len() + all.len())
        };
        self.budget
            .spend(WorkKind::TemplateStep, steps, || node.place())
            .then_some(text)
            .ok_or_else(|| failed(node, "the repository is past its budget"))
    }
}

fn failed(at: &Node, why: &str) -> Diagnostic {
    Problem::new(
        format!("its template fails: {why}"),
        "correct it; until then its Applications are not updated",
    )
    .at(Code::InvalidAnnotation, &at.place())
}
