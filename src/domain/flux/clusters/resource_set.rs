//! The objects that a ResourceSet of the Flux operator makes. Its own inputs are known; what a
//! provider supplies is not.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::domain::flux::kind::ObjectKind;
use crate::domain::flux::kustomize::{Resource, implied, traces, unknown_key};
use crate::domain::types::budget::{Budget, WorkKind};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::yaml;
use crate::domain::yaml::Node;
use crate::go::template::{Template, operator_pieces};

const KEYS: &str = "inputs inputsFrom inputStrategy resources resourcesTemplate commonMetadata \
    dependsOn serviceAccountName wait";
/// Stands for an action whose result is not known. A name with it may match any other.
const UNKNOWN: &str = "${inputs}";
const COPY_FROM: &str = "fluxcd.controlplane.io/copyFrom";

/// Those of the kinds that bear on an update. Of two with one name, the first counts.
pub fn objects(set: &Resource, budget: &Budget) -> Vec<Resource> {
    let Some(spec) = set.node().get("spec") else { return Vec::new() };
    let templates: Vec<_> =
        spec.items_at("resources").chain(spec.get("resourcesTemplate")).collect();
    let (inputs, doubt) = inputs(set, spec);
    let mut made = Vec::new();
    for input in inputs.iter().map(Ok).chain(doubt.as_ref().map(Err)) {
        for template in &templates {
            if !budget.spend(WorkKind::Object, 1 + template.size() / 512, || set.place()) {
                return Vec::new();
            }
            made.extend(match input.map(|input| rendered(template, input, budget)) {
                Ok(Ok(documents)) => documents.iter().flat_map(resources).collect(),
                Ok(Err(why)) => outlines(template, &warning(set, template, &why)),
                Err(warning) => outlines(template, warning),
            });
        }
    }
    if let Some(warning) = unknown_key(spec, KEYS) {
        made.iter_mut().for_each(|resource| resource.mark_unknown(&warning));
        made.extend(traces::inside(&spec.without("resources").without("resourcesTemplate"), false));
    }
    let mut seen = BTreeSet::new();
    made.retain(|resource| {
        resource.kind().is_some() && seen.insert((resource.kind(), resource.id().clone()))
    });
    made
}

/// The sets of inputs that Git holds, and the warning if there are others.
fn inputs(set: &Resource, spec: &Node) -> (Vec<Value>, Option<Diagnostic>) {
    let provider = serde_json::json!({
        "apiVersion": set.node().text_at("apiVersion"),
        "kind": set.kind_name(),
        "name": set.id().name,
        "namespace": set.id().namespace,
    });
    let mut own: Vec<_> = spec.items_at("inputs").map(Node::data).collect();
    for input in own.iter_mut().filter_map(Value::as_object_mut) {
        input.insert("provider".to_owned(), provider.clone());
    }
    let strategy = spec.at("inputStrategy.name").filter(|name| name.text() != Some("Flatten"));
    match (strategy, spec.items_at("inputsFrom").next()) {
        (Some(at), _) => (Vec::new(), Some(warning(set, at, "it combines its inputs"))),
        (None, Some(at)) => (own, Some(warning(set, at, "a provider supplies its inputs"))),
        (None, None) if own.is_empty() => (vec![serde_json::json!({})], None),
        (None, None) => (own, None),
    }
}

fn warning(set: &Resource, at: &Node, why: &str) -> Diagnostic {
    let cause = format!("what {} makes is unknown, because {why}", set.title());
    let remedy = "give it static `inputs`, or define the image objects in plain manifests";
    Problem::new(cause, remedy).at(Code::UnreadObject, &at.place())
}

fn resources(document: &Node) -> Vec<Resource> {
    let mut resource = Resource::new(document.clone());
    resource.is_guess = resource.metadata("annotations").contains_key(COPY_FROM);
    [resource].into_iter().chain(implied(document, false)).collect()
}

/// The documents that an entry of `resources`, or the text of `resourcesTemplate`, becomes. Each
/// value of an entry is rendered on its own, so that it keeps its place.
fn rendered(template: &Node, inputs: &Value, budget: &Budget) -> Result<Vec<Node>, String> {
    let render = |node: &Node, source: &str| {
        let failed = |cause| format!("its template fails: {cause}");
        let template = Template::parse_for_operator(source).map_err(|fault| failed(fault.cause))?;
        let text = template.render_inputs(inputs);
        let is_paid = budget.spend(WorkKind::TemplateStep, template.steps(), || node.place());
        text.map_err(|fault| failed(fault.cause))
            .and_then(|text| is_paid.then_some(text).ok_or_else(String::new))
    };
    let parse = |node: &Node| {
        yaml::parse_inner(node).map_err(|error| format!("it renders no YAML: {}", error.message))
    };
    if let Some(source) = template.text() {
        let documents = parse(&template.unquoted(render(template, source)?))?;
        return Ok(documents.iter().map(|root| Node::clone(root)).collect());
    }
    let mut failure = None;
    let object = template.rewritten(&mut |node| {
        let source =
            node.text().filter(|text| failure.is_none() && operator_pieces(text).len() > 1)?;
        let value = render(node, source).and_then(|text| match yaml::stays_plain(source) {
            // The operator writes the entry out as YAML, renders that, and reads it again.
            true => Ok(parse(&node.unquoted(&text))?
                .first()
                .map_or(node.unquoted(""), |document| Node::clone(document))),
            false => Ok(node.string(text)),
        });
        value.map_err(|why| failure = Some(why)).ok()
    });
    failure.map_or_else(|| Ok(vec![object.unwrap_or_else(|| template.clone())]), Err)
}

/// What a template makes whatever its inputs are. All that depends on them is spoiled.
fn outlines(template: &Node, warning: &Diagnostic) -> Vec<Resource> {
    let blanked =
        |text: &str| operator_pieces(text).into_iter().step_by(2).collect::<Vec<_>>().join(UNKNOWN);
    let documents = match template.text() {
        None => {
            let mut blank = |node: &Node| {
                node.text()
                    .map(blanked)
                    .filter(|new| Some(&**new) != node.text())
                    .map(|new| node.string(new))
            };
            match template.rewritten(&mut blank) {
                Some(object) => vec![object],
                None => return resources(template),
            }
        }
        Some(source) => {
            let text = blanked(source);
            let lines: Vec<_> = text.lines().filter(|line| line.trim() != UNKNOWN).collect();
            let Ok(documents) = yaml::parse_inner(&template.unquoted(lines.join("\n"))) else {
                let stand_in = |kind| traces::stand_in(kind, template, warning.clone());
                return traces::in_text(source).map(stand_in).collect();
            };
            documents.iter().map(|root| Node::clone(root)).collect()
        }
    };
    let mut made: Vec<_> = documents.iter().flat_map(resources).collect();
    made.retain(|resource| !resource.is(ObjectKind::Namespace));
    made.iter_mut().for_each(|resource| resource.mark_unknown(warning));
    made
}
