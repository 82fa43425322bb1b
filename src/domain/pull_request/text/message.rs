//! An automation's own commit message, and the built-in one where it has none that works.

use std::sync::LazyLock;

use regex::Regex;

use super::headline::{MAX_TITLE, defused, headline};
use super::summary;
use super::template_data::{TemplateData, TemplateEdit, TemplateImage};
use crate::domain::catalog::Automation;
use crate::domain::flux::Message;
use crate::domain::plan::Change;
use crate::domain::policy::RefPart;
use crate::domain::types::budget::WorkKind;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::image::DOCKER_HUB;
use crate::domain::types::text::{printable, regex, shorten};
use crate::go::template::{Template, TemplateFault};

const MAX_CAUSE: usize = 300;

pub fn commit_message(automation: &Automation, changes: &[Change<'_>]) -> String {
    let from_template = rendered(automation, changes).ok().flatten();
    let message = from_template.unwrap_or_else(|| summary::commit_message(automation, changes));
    automation.options.prefixed(&message)
}

/// What the subjects of an automation's commits start with, such as `chore(deps): ` or `[OPS-1] `.
/// A rule of the forge may demand it of every commit.
pub fn subject_prefix(automation: &Automation, changes: &[Change<'_>]) -> String {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^(?:\[[^\]{\n]*\] *|[\w-]+(?:\([^){\n]*\))?!?: +|[A-Z][A-Z0-9]+-[0-9]+ +|:\w+: *)*")
    });
    if automation.options.title_prefix.is_some() {
        return automation.options.prefixed("");
    }
    let message = match &automation.message {
        _ if !changes.is_empty() => commit_message(automation, changes),
        message => message.as_ref().map(|message| message.template.clone()).unwrap_or_default(),
    };
    PREFIX.find(message.trim_start()).map(|prefix| printable(prefix.as_str())).unwrap_or_default()
}

/// `part` tells apart the pull requests of one automation, where the title does not.
pub fn title(automation: &Automation, changes: &[Change<'_>], part: Option<&str>) -> String {
    let from_template = rendered(automation, changes).ok().flatten();
    let title = from_template
        .as_deref()
        .and_then(headline)
        .unwrap_or_else(|| summary::title(automation, changes));
    let title = shorten(&defused(&automation.options.prefixed(&title)), MAX_TITLE);
    let words = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "-").to_lowercase();
    match part.filter(|part| !format!("-{}-", words(&title)).contains(&format!("-{part}-"))) {
        Some(part) => format!("{} ({part})", shorten(&title, MAX_TITLE - part.len() - 3)),
        None => title,
    }
}

/// Why the automation's template is not used for these changes, if it fails.
pub fn template_warnings(automation: &Automation, changes: &[Change<'_>]) -> Vec<Diagnostic> {
    rendered(automation, changes).err().unwrap_or_default()
}

/// `None` without a template, without changes, or if the result is blank.
fn rendered(
    automation: &Automation,
    changes: &[Change<'_>],
) -> Result<Option<String>, Vec<Diagnostic>> {
    let Some(message) = &automation.message else { return Ok(None) };
    if let Some(refusal) = message.budget.refusal() {
        return Err(vec![refusal]);
    }
    let template = parse(&automation.title, message)?;
    if changes.is_empty() {
        return Ok(None);
    }
    let edits = changes.iter().map(|change| edit(automation, change)).collect();
    let data = TemplateData { automation: &automation.title, values: &message.values, edits };
    let text = run(&template, message, &data)
        .map_err(|fault| vec![warning(&automation.title, message, fault)])?;
    Ok(Some(text).filter(|text| !text.trim().is_empty()))
}

/// Renders, and pays for it.
pub fn run(
    template: &Template,
    message: &Message,
    data: &TemplateData<'_>,
) -> Result<String, TemplateFault> {
    let outcome = template.render(&data.to_value());
    message.budget.spend(WorkKind::TemplateStep, template.steps(), || message.location.clone());
    outcome
}

pub fn parse(automation: &str, message: &Message) -> Result<Template, Vec<Diagnostic>> {
    Template::parse(&message.template)
        .map_err(|faults| faults.into_iter().map(|f| warning(automation, message, f)).collect())
}

pub fn warning(automation: &str, message: &Message, fault: TemplateFault) -> Diagnostic {
    let cause = printable(&shorten(&fault.cause, MAX_CAUSE));
    Problem::new(format!("{cause}, so the built-in message is used"), fault.remedy)
        .about(subject(automation, message, fault.line))
        .at(Code::InvalidTemplate, &message.location)
}

/// The line is named, not added to the place: in a quoted or folded scalar it is not the file's.
pub fn subject(automation: &str, message: &Message, line: Option<usize>) -> String {
    let line = line.filter(|_| message.template.trim_end().contains('\n'));
    let line = line.map(|line| format!("line {line} of ")).unwrap_or_default();
    format!("{line}the `messageTemplate` of `{automation}`")
}

fn edit<'a>(automation: &Automation, change: &'a Change<'_>) -> TemplateEdit<'a> {
    let Change { target, policy, selection, .. } = change;
    let field = match target.part {
        RefPart::Whole => "",
        RefPart::Name => ":name",
        RefPart::Tag => ":tag",
        RefPart::Digest => ":digest",
    };
    let host = policy.map_or("", |bound| &bound.image.host);
    TemplateEdit {
        file: relative(&target.location.file, &automation.path),
        object: &target.owner,
        setter: target.policy_name.replacen('/', ":", 1) + field,
        old: change.old(),
        new: &change.new,
        image: TemplateImage {
            policy: &target.policy_name,
            image_as_written: policy.map_or(&target.policy_name, |bound| &bound.image_as_written),
            registry: if host == DOCKER_HUB { "index.docker.io" } else { host },
            repository: policy.map_or("", |bound| &bound.image.path),
            tag: selection.tag.as_deref(),
            digest: selection.digest.as_deref(),
        },
    }
}

/// If the update path is the file itself, its name.
fn relative<'a>(file: &'a str, path: &str) -> &'a str {
    let folder = if file == path { crate::domain::types::tree::path::parent(path) } else { path };
    file.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/')).unwrap_or(file)
}
