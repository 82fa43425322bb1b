//! Finds what is wrong with a `messageTemplate` before there are changes to run it on.

use super::message::{parse, subject, warning};
use super::template_data::{TemplateData, TemplateEdit, TemplateImage};
use crate::domain::catalog::Automation;
use crate::domain::catalog::OwnerObject;
use crate::domain::flux::Message;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::go::template::{Template, TemplateErrorKind, TemplateFault};

/// File, image, marker field, old and new value.
const SAMPLES: [[&str; 5]; 3] = [
    ["apps/web.yaml", "web", "", "registry.test/acme/web:1.0.0", "registry.test/acme/web:1.1.0"],
    ["apps/api.yaml", "api", "", "registry.test/acme/api:1.0.0", "registry.test/acme/api:1.1.0"],
    ["apps/job.yaml", "job", ":tag", "1.0.0", "1.1.0"],
];

/// What `check` has to say about an automation's `messageTemplate`.
pub fn lint(automation: &Automation) -> Vec<Diagnostic> {
    automation.message.iter().flat_map(|message| examine(&automation.title, message)).collect()
}

fn examine(automation: &str, message: &Message) -> Vec<Diagnostic> {
    if let Some(refusal) = message.budget.refusal() {
        return vec![refusal];
    }
    let template = match parse(automation, message) {
        Ok(template) => template,
        Err(warnings) => return warnings,
    };
    let note = template.old_field.map(|(field, line)| {
        let cause = format!("`{field}` works here, but Flux's controller rejects it since 1.0");
        Problem::new(
            cause,
            "if Flux is to run it too, use `.Changed.Changes` or `.Changed.Objects`",
        )
        .about(subject(automation, message, Some(line)))
        .at(Code::OldTemplateField, &message.location)
    });
    let fault = trial(automation, message, &template);
    fault.map(|fault| warning(automation, message, fault)).into_iter().chain(note).collect()
}

/// A fault that depends on the values counts only if no set of samples avoids it: a template may
/// rightly rely on the kind of marker that its repository has.
fn trial(automation: &str, message: &Message, template: &Template) -> Option<TemplateFault> {
    let sets = [&SAMPLES[..1], &SAMPLES[..2], &SAMPLES[2..], &SAMPLES[..]];
    let faults: Vec<_> =
        sets.iter().filter_map(|samples| run(automation, message, template, samples)).collect();
    let certain = faults.iter().find(|fault| fault.kind == TemplateErrorKind::Misuse);
    certain.or(faults.first().filter(|_| faults.len() == sets.len())).cloned()
}

fn run(
    automation: &str,
    message: &Message,
    template: &Template,
    samples: &[[&str; 5]],
) -> Option<TemplateFault> {
    let owned = |name: &str| {
        let [api_version, kind, namespace] = ["apps/v1", "Deployment", "apps"].map(str::to_owned);
        let host = OwnerObject { api_version, kind, name: name.to_owned(), namespace };
        (host, format!("flux-system/{name}"), format!("registry.test/acme/{name}"))
    };
    let owned: Vec<_> = samples.iter().map(|[_, name, ..]| owned(name)).collect();
    let edits = samples.iter().zip(&owned).map(|(sample, (object, policy, image_as_written))| {
        let [file, name, field, old, new] = *sample;
        let (registry, repository) = image_as_written.split_once('/').unwrap_or_default();
        let image = TemplateImage {
            policy,
            image_as_written,
            registry,
            repository,
            tag: Some("1.1.0"),
            digest: None,
        };
        TemplateEdit { file, object, setter: format!("flux-system:{name}{field}"), old, new, image }
    });
    let data = TemplateData { automation, values: &message.values, edits: edits.collect() };
    super::message::run(template, message, &data).err()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::types::diagnostic::Location;

    fn findings(template: &str) -> Vec<String> {
        let (template, location) = (template.to_owned(), Location::new("a.yaml", 7));
        let message =
            Message { template, values: Default::default(), location, budget: Default::default() };
        let describe = |d: &Diagnostic| format!("{} {}", d.code.as_str(), d.problem.cause);
        examine("ns/apps", &message).iter().map(describe).collect()
    }

    #[test]
    fn a_template_that_suits_some_repository_draws_nothing() {
        for template in [
            "Updated {{ .Values.Updated }}",
            r#"{{ range .Changed.Changes }}{{ index (splitList ":" .NewValue) 1 }}{{ end }}"#,
            r#"{{ range .Changed.Changes }}{{ semverCompare "1.x" .NewValue }}{{ end }}"#,
        ] {
            assert_eq!(findings(template), [""; 0], "{template}");
        }
    }

    #[test]
    fn each_mistake_and_each_old_field_is_named() {
        for (template, code, words) in [
            ("{{ if .Values }}", "invalid-template", "`if` has no `end`"),
            ("{{ if false }}{{ toYaml . }}{{ end }}", "invalid-template", "`toYaml`"),
            (
                "{{ if gt (len .Changed.Changes) 1 }}{{ .Nope }}{{ end }}",
                "invalid-template",
                "`.Nope`",
            ),
            ("{{ upper .Values.absent }}", "invalid-template", "`upper`: argument 1 is a missing"),
            ("a\n{{ $.Updated.Images }}", "old-template-field", "line 2 of"),
            (
                "{{ with .Changed }}{{ .ImageResult }}{{ end }}",
                "old-template-field",
                "ImageResult`",
            ),
        ] {
            let [finding] = findings(template).try_into().unwrap();
            assert!(finding.starts_with(code) && finding.contains(words), "{finding}");
        }
    }
}
