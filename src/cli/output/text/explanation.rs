//! What `explain` prints: each marked value, each policy with its funnel, then the diagnostics.

use anstyle::Style;

use super::{BOLD, diagnostic, memory_source, paint, sections};
use crate::domain::policy::{Funnel, FunnelStep, Hint, Setting};
use crate::domain::report::{
    DefinitionEntry, ExplainedLocation, ExplainedValue, Explanation, PolicyEntry, PolicySummary,
    ReportedState, TagStanding,
};
use crate::domain::types::text::printable;

pub fn describe(explanation: &Explanation) -> String {
    let Explanation { targets, policies, diagnostics, memory, .. } = explanation;
    let mut parts: Vec<_> = targets.iter().map(|target| value(target, policies)).collect();
    if targets.is_empty() && !policies.is_empty() {
        parts.push("No marker names this policy, so it changes no file.\n".to_owned());
    }
    for (index, entry) in policies.iter().enumerate() {
        parts.push(policy(&title(policies, index), entry));
        parts.extend(entry.funnel.iter().map(funnel));
        let hints = entry.funnel.iter().flat_map(|funnel| &funnel.hints);
        parts.push(hints.map(|change| hint(change, entry)).collect());
    }
    parts.push(diagnostics.iter().map(diagnostic).collect());
    let is_due = targets.iter().any(|value| value.target.wanted.is_some());
    parts.extend(is_due.then(|| memory_source(memory)));
    sections(parts)
}

fn row(label: &str, text: &str) -> String {
    styled_row(label, Style::new(), text)
}

fn styled_row(label: &str, style: Style, text: &str) -> String {
    format!("  {label:<14}{}\n", paint(style, text))
}

fn place(ExplainedLocation { file, line }: &ExplainedLocation) -> String {
    format!("{file}:{line}")
}

/// Where the definitions have one of their parts, each place once.
fn places(
    entry: &PolicyEntry,
    part: impl Fn(&DefinitionEntry) -> Option<&ExplainedLocation>,
) -> String {
    let mut all: Vec<_> = entry.definitions.iter().filter_map(part).map(place).collect();
    all.sort();
    all.dedup();
    all.join(", ")
}

/// The policy's name, with a number if others of that name differ.
fn title(policies: &[PolicyEntry], index: usize) -> String {
    let name = &policies[index].name;
    let namesakes =
        |among: &[PolicyEntry]| among.iter().filter(|policy| policy.name == *name).count();
    match namesakes(policies) {
        1 => name.clone(),
        all => format!("{name}, variant {} of {all}", namesakes(&policies[..=index])),
    }
}

fn value(value: &ExplainedValue, policies: &[PolicyEntry]) -> String {
    let target = &value.target;
    let mut text = paint(BOLD, &format!("Value {}:{}", target.file, target.line)) + "\n";
    text += &row("value", &format!("{}{}", target.value, remark(value)));
    for &index in &value.policies {
        let defined = places(&policies[index], |definition| Some(&definition.at));
        text += &row("policy", &format!("{} ({defined})", title(policies, index)));
    }
    if value.policies.is_empty() {
        text += &row("policy", &format!("{} (not found)", target.policy));
    }
    for automation in &value.automations {
        let at = automation.at.as_ref().map_or_else(|| "implicit".to_owned(), place);
        let suspended = if automation.suspended { ", suspended" } else { "" };
        let line = format!("{}, path {}{suspended} ({at})", automation.name, automation.path);
        text += &row("automation", &line);
        for origin in &automation.settings {
            let overruled =
                if origin.overruled { "; the repository's value is overruled" } else { "" };
            text += &row(
                "setting",
                &format!("{}, from {}{overruled}", origin.key, origin.from.join(" and ")),
            );
        }
    }
    if value.automations.is_empty() {
        text += &row("automation", "none");
    }
    text + &result(value)
}

/// Why the value's own tag is no candidate, if it is none.
fn remark(value: &ExplainedValue) -> &'static str {
    match value.standing {
        None | Some(TagStanding::Candidate) => "",
        Some(TagStanding::Unlisted) if value.target.state == ReportedState::Current => {
            " (not listed, but the registry has it)"
        }
        Some(TagStanding::Unlisted) => " (the registry does not list this tag)",
        Some(TagStanding::Excluded) => " (this tag is excluded)",
        Some(TagStanding::FilteredOut) => " (this tag is filtered out)",
        Some(TagStanding::Unparsable) => " (this tag is unparsable)",
        Some(TagStanding::OutOfRange) => " (this tag is out of range)",
    }
}

/// The rows that say what the gates found, and what becomes of the value.
fn result(value: &ExplainedValue) -> String {
    let target = &value.target;
    let (new, reason) =
        (value.new.as_deref().unwrap_or_default(), target.reason.as_deref().unwrap_or_default());
    let result = match target.state {
        ReportedState::Bump if value.downgrade => format!("bump to {new}, a downgrade"),
        ReportedState::Bump => format!("bump to {new}"),
        ReportedState::Current => "current".to_owned(),
        ReportedState::Held => format!("held, because {reason}"),
        ReportedState::Unknown => format!("unknown, because {reason}"),
    };
    let mut text: String = target.passed.iter().map(|note| row("passed", note)).collect();
    if target.unchecked {
        text += &row("unchecked", "the registry would not answer the platform check");
    }
    match (&target.waiting, target.state) {
        (Some(newer), ReportedState::Bump) => {
            text += &row("held", &format!("{newer}, because {reason}"))
        }
        (Some(wanted), _) => text += &row("wanted", wanted),
        (None, _) => {}
    }
    text.extend(
        target.newer.iter().map(|tag| row("newer", &format!("{tag}, which is out of range"))),
    );
    text.extend(target.major.iter().map(|major| row("major", major)));
    text.extend(target.major_reason.iter().map(|reason| match &target.major_waiting {
        Some(major) => row("major held", &format!("{major}, because {reason}")),
        None => row("major", &format!("unknown, because {reason}")),
    }));
    text + &styled_row("result", BOLD, &result)
}

fn policy(title: &str, entry: &PolicyEntry) -> String {
    let mut text = paint(BOLD, &format!("Policy {title}")) + "\n";
    for definition in &entry.definitions {
        text += &row("defined for", &format!("{} ({})", definition.scope, place(&definition.at)));
    }
    let Some(PolicySummary { image, exclusions, pattern, extract, rule, suspended }) = &entry.spec
    else {
        return text + &styled_row("winner", BOLD, "none, because the policy is broken");
    };
    text += &row("image", &format!("{image} ({})", places(entry, |d| d.repository.as_ref())));
    if !exclusions.is_empty() {
        text += &row("exclusions", &exclusions.join("  "));
    }
    if let Some(pattern) = pattern {
        let extract = extract.as_ref().map(|text| format!(", extract {text}")).unwrap_or_default();
        let at = places(entry, |definition| definition.filter.as_ref());
        text += &row("filter", &format!("{pattern}{extract} ({at})"));
    }
    text += &row("rule", &format!("{rule} ({})", places(entry, |d| d.rule.as_ref())));
    if *suspended {
        text += &row("suspended", "yes, so its values stay whatever wins");
    }
    if entry.funnel.is_none() {
        text += &styled_row("winner", BOLD, "unknown, because the tags could not be listed");
    }
    text
}

fn funnel(funnel: &Funnel) -> String {
    let width = funnel.listed.to_string().len();
    let step = |label: &str, FunnelStep { count, examples }: &FunnelStep| {
        let more = if *count > examples.len() { ", …" } else { "" };
        row(label, format!("{count:>width$}  {}{more}", examples.join(", ")).trim_end())
    };
    [
        row("tags listed", &funnel.listed.to_string()),
        step("excluded", &funnel.excluded),
        step("filtered out", &funnel.filtered_out),
        step("unparsable", &funnel.unparsable),
        step("out of range", &funnel.out_of_range),
        step("candidates", &funnel.candidates),
        styled_row("winner", BOLD, funnel.winner.as_deref().unwrap_or("none")),
    ]
    .concat()
}

fn hint(hint: &Hint, entry: &PolicyEntry) -> String {
    let at = places(entry, |definition| match hint.setting {
        Setting::ExclusionList => definition.repository.as_ref(),
        Setting::FilterTags => definition.filter.as_ref().or(Some(&definition.at)),
        Setting::Policy => definition.rule.as_ref(),
    });
    let remedy = printable(&format!("{} ({at})", hint.remedy));
    format!("  hint: {}\n        {remedy}\n", printable(&hint.finding))
}
