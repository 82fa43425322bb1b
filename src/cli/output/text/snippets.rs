//! What `check` prints: each diagnostic with its line of source, then a summary.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{sections, style_of};
use crate::domain::report::{CheckReport, SourceLines};
use crate::domain::types::diagnostic::{Diagnostic, Severity};
use crate::domain::types::text::{count, printable};

/// Wider than any line that a page quotes, so that the renderer cuts none.
const WIDTH: usize = 4096;

pub fn describe<'a>(
    findings: &CheckReport<'_>,
    strict: bool,
    source: impl Fn(&str) -> Option<&'a str>,
) -> String {
    let renderer = Renderer::styled()
        .term_width(WIDTH)
        .error(style_of(Severity::Error))
        .warning(style_of(Severity::Warning))
        .note(style_of(Severity::Note));
    let mut parts = Vec::new();
    for of_file in findings.diagnostics.chunk_by(|a, b| a.file == b.file) {
        let file = of_file[0].file.as_deref();
        let page = file.and_then(|file| Some(SourceLines::new(file, source(file)?)));
        let render = |diagnostic| renderer.render(&[group(diagnostic, page.as_ref())]) + "\n";
        parts.extend(of_file.iter().map(render));
    }
    parts.push(summary(findings, strict));
    sections(parts)
}

fn group(diagnostic: &Diagnostic, page: Option<&SourceLines<'_>>) -> Group<'static> {
    let Diagnostic { file, line, code, problem } = diagnostic;
    let level = match code.severity() {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = Group::with_title(level.primary_title(printable(&problem.cause)).id(code.as_str()));
    let quoted = line.and_then(|line| page?.quote(line, *code));
    let located = match (file.as_deref().map(printable), *line, quoted) {
        (Some(file), Some(line), Some(text)) => {
            let span = text.len() - text.trim_start().len()..text.len();
            let snippet = Snippet::source(text).path(file).line_start(line);
            title.element(snippet.annotation(AnnotationKind::Primary.span(span)))
        }
        (Some(file), Some(line), None) => title.element(Origin::path(file).line(line)),
        (Some(file), None, _) => title.element(Origin::path(file)),
        (None, ..) => title,
    };
    located.element(Level::HELP.message(printable(&problem.remedy)))
}

fn summary(findings: &CheckReport<'_>, strict: bool) -> String {
    let counts = [Severity::Error, Severity::Warning, Severity::Note]
        .map(|severity| (findings.count(severity), severity.as_str()));
    let found: Vec<_> =
        counts.into_iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(n, noun)).collect();
    let found = if found.is_empty() { "no findings".to_owned() } else { found.join(", ") };
    let by_strictness = findings.pass(false) && !findings.pass(strict);
    format!(
        "Checked {} and {}: {found}.{}\n",
        count(findings.targets.len(), "managed value"),
        count(findings.automations.len(), "automation"),
        if by_strictness { " With --strict, warnings fail." } else { "" }
    )
}
