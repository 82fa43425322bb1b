//! Changes to a policy that would give it a winner, or a newer one.
//!
//! A hint names a winner only after the changed policy has picked it from the same listing.

use std::sync::LazyLock;

use serde::Serialize;

use super::filter::Filter;
use super::funnel::Sifted;
use super::{DEFAULT_EXCLUSION, Loss, Policy, Rule};
use crate::domain::types::text::{count, regex};
use crate::go::regexp::Pattern;
use crate::go::semver::{Range, Version};
use regex::Regex;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hint {
    pub kind: &'static str,
    pub setting: Setting,
    pub finding: String,
    pub remedy: String,
    /// The winner once the remedy is followed.
    pub would_win: Option<String>,
}

/// The field that a remedy changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Setting {
    ExclusionList,
    FilterTags,
    Policy,
}

impl Hint {
    fn new(
        kind: &'static str,
        setting: Setting,
        finding: String,
        change: &str,
        would_win: Option<&str>,
    ) -> Self {
        let effect = would_win.map(|tag| format!(", and `{tag}` wins")).unwrap_or_default();
        let would_win = would_win.map(str::to_owned);
        Self { kind, setting, finding, remedy: format!("{change}{effect}"), would_win }
    }
}

/// The likeliest mistakes come first. Each hint costs a pass over the tags, so they come lazily.
pub fn find(sifted: &Sifted<'_>) -> impl Iterator<Item = Hint> {
    let finders: [fn(&Sifted<'_>) -> Option<Hint>; 8] =
        [unknown_group, word, excluded, prerelease, short_version, filtered, outside, no_version];
    // A Flux v1 annotation has a range, but no other setting to change.
    let is_open = |hint: &Hint| {
        !sifted.policy.is_flux_v1() || ["prerelease", "out-of-range"].contains(&hint.kind)
    };
    // An inferred rule has no setting to change.
    let finders = finders.into_iter().filter(|_| sifted.policy.form().is_none());
    finders.filter_map(|finder| finder(sifted)).filter(is_open)
}

impl<'a> Sifted<'a> {
    fn under(&self, changed: &Policy) -> Option<&'a str> {
        changed.pick(self.tags.iter().map(String::as_str))
    }

    fn under_range(&self, range: Range) -> Option<&'a str> {
        self.under(&Policy { rule: Rule::Semver(range), ..self.policy.clone() })
    }

    fn under_filter(&self, filter: Option<Filter>) -> Option<&'a str> {
        self.under(&Policy { filter, ..self.policy.clone() })
    }

    /// Whether a tag is ahead of the winner, if there is one.
    fn gains(&self, tag: &str) -> bool {
        self.winner.is_none_or(|winner| self.policy.is_downgrade(tag, winner))
    }

    fn range(&self) -> Option<&'a Range> {
        match &self.policy.rule {
            Rule::Semver(range) => Some(range),
            _ => None,
        }
    }

    fn version(&self, tag: &str) -> Option<Version> {
        Version::of_tag(&self.policy.value(tag)?)
    }

    fn quoted_examples(&self, loss: Loss) -> String {
        let quoted: Vec<_> = self.examples(loss).iter().map(|tag| format!("`{tag}`")).collect();
        quoted.join(", ")
    }
}

fn unknown_group(sifted: &Sifted<'_>) -> Option<Hint> {
    let (filter, tag) = (sifted.policy.filter.as_ref()?, sifted.matching().next()?);
    let (name, span) = filter.stray_reference(tag)?;
    let mut groups = filter.group_names(tag);
    // `$1x` most likely means `${1}x`.
    groups.sort_by_key(|group| !name.starts_with(group.as_str()));
    let repair = groups.iter().take(4).find_map(|group| {
        let (before, after) = (&filter.extract[..span.start], &filter.extract[span.end..]);
        let after = match name.strip_prefix(group.as_str()) {
            Some(rest) if group.parse::<usize>().is_ok() || rest.starts_with('_') => {
                format!("{rest}{after}")
            }
            _ => after.to_owned(),
        };
        let extract = if after.starts_with(|c: char| c.is_alphanumeric() || c == '_') {
            format!("{before}${{{group}}}{after}")
        } else {
            format!("{before}${group}{after}")
        };
        let change = format!("write `extract: '{extract}'`");
        Some((change, sifted.under_filter(Some(Filter { extract, ..filter.clone() }))?))
    });
    let (change, tag) = repair.unzip();
    let change = change.unwrap_or_else(|| "add that group to `filterTags.pattern`".to_owned());
    let finding = format!(
        "`{}` in `extract` names no group of the pattern, so it gives nothing",
        &filter.extract[span]
    );
    Some(Hint::new("unknown-group", Setting::FilterTags, finding, &change, tag))
}

fn word(sifted: &Sifted<'_>) -> Option<Hint> {
    let words = sifted.lost(Loss::Unparsable).len();
    if words == 0 || !matches!(sifted.policy.rule, Rule::Numerical(_)) {
        return None;
    }
    let examples = sifted.quoted_examples(Loss::Unparsable);
    let best = sifted.policy.pick(sifted.candidates.iter().copied());
    let fits = |source: &&str| {
        let filter = Pattern::new(source).map(|pattern| Filter { pattern, extract: String::new() });
        sifted.policy.filter.is_none() && sifted.under_filter(filter.ok()) == best
    };
    let change = match (best, [r"^[0-9]+$", r"^[0-9]+(\.[0-9]+)?$"].into_iter().find(fits)) {
        (None, _) => {
            "set `filterTags.pattern` and `extract` so that each tag gives a number".into()
        }
        (_, Some(pattern)) => format!("set `filterTags.pattern` to `{pattern}`"),
        (_, None) => format!("make `filterTags.pattern` leave out tags such as {examples}"),
    };
    let finding = format!(
        "a numerical policy fails on any value that is no number, and it met {}: {examples}",
        count(words, "such tag")
    );
    Some(Hint::new("not-a-number", Setting::FilterTags, finding, &change, best))
}

fn excluded(sifted: &Sifted<'_>) -> Option<Hint> {
    let first = sifted.lost(Loss::Excluded).first()?;
    let exclusions = &sifted.policy.exclusions;
    let matching = |tag: &str| {
        let found = exclusions.iter().filter(|pattern| pattern.is_match(tag));
        found.map(|pattern| format!("`{pattern}`")).collect::<Vec<_>>().join(" and ")
    };
    // Removing the last entry brings the default back.
    let without = |tag: &str| {
        let mut exclusions = exclusions.clone();
        exclusions.retain(|pattern| !pattern.is_match(tag));
        if exclusions.is_empty() {
            exclusions.extend(Pattern::new(DEFAULT_EXCLUSION));
        }
        Policy { exclusions, ..sifted.policy.clone() }
    };
    let default = Pattern::new(DEFAULT_EXCLUSION).into_iter().collect();
    let open = Policy { exclusions: default, ..sifted.policy.clone() };
    let usable = sifted.lost(Loss::Excluded).iter().copied().filter(|tag| open.accepts(tag));
    let best = open.pick(usable).filter(|&tag| sifted.gains(tag));
    let (finding, change, tag) = match best.filter(|&tag| sifted.under(&without(tag)) == Some(tag))
    {
        Some(tag) => (
            format!("`exclusionList` drops `{tag}`"),
            format!("remove {} from `exclusionList`", matching(tag)),
            Some(tag),
        ),
        None if sifted.lost(Loss::Excluded).len() == sifted.tags.len() => (
            format!("`exclusionList` drops every tag; {} matches `{first}`", matching(first)),
            "anchor its patterns with `^` and `$`, or push a tag that none matches".to_owned(),
            None,
        ),
        None => return None,
    };
    Some(Hint::new("excluded", Setting::ExclusionList, finding, &change, tag))
}

fn prerelease(sifted: &Sifted<'_>) -> Option<Hint> {
    sifted.lost(Loss::OutOfRange).first()?;
    let range = sifted.range()?.with_prereleases()?;
    let change = format!("write the range as `{range}`");
    let tag = sifted.under_range(range).filter(|&tag| sifted.gains(tag))?;
    let finding = format!("`{tag}` counts as a prerelease, which only a range with `-0` admits");
    Some(Hint::new("prerelease", Setting::Policy, finding, &change, Some(tag)))
}

/// `1.25`, `16` and `16.9-alpine` are no versions until `extract` completes them.
fn short_version(sifted: &Sifted<'_>) -> Option<Hint> {
    static SHORT: LazyLock<Regex> = LazyLock::new(|| regex(r"^v?[0-9]+(\.[0-9]+)?"));
    let range = sifted.range()?;
    let lead = sifted.winner.and_then(|winner| sifted.version(winner));
    let completed = |&tag| {
        let value = sifted.policy.value(tag)?;
        let (number, suffix) = value.split_at(SHORT.find(&value)?.end());
        let padding = if number.contains('.') { ".0" } else { ".0.0" };
        let version = Version::of_tag(&format!("{number}{padding}"))?;
        let is_short =
            value.matches('.').count() < 2 && (suffix.is_empty() || suffix.starts_with('-'));
        let is_ahead = lead.as_ref().is_none_or(|lead| &version > lead);
        (is_short && is_ahead && range.accepts(&version))
            .then(|| (version, suffix.is_empty(), suffix.to_owned(), padding, tag))
    };
    let (_, _, suffix, padding, short) =
        sifted.lost(Loss::Unparsable).iter().filter_map(completed).max()?;
    let filter = match &sifted.policy.filter {
        Some(own) if !own.extract.is_empty() => {
            Filter { extract: format!("{}{padding}", own.extract), ..own.clone() }
        }
        _ => {
            let minor = if padding == ".0" { r"\.[0-9]+" } else { "" };
            let source = format!("^(?P<version>v?[0-9]+{minor}){}$", suffix.replace('.', r"\."));
            Filter { pattern: Pattern::new(&source).ok()?, extract: format!("$version{padding}") }
        }
    };
    let change = format!(
        "set `filterTags` to `{{pattern: '{}', extract: '{}'}}`",
        filter.pattern, filter.extract
    );
    let tag = sifted.under_filter(Some(filter))?;
    let finding = format!("`{short}` is skipped, because a version needs two dots");
    Some(Hint::new("short-version", Setting::FilterTags, finding, &change, Some(tag)))
}

fn filtered(sifted: &Sifted<'_>) -> Option<Hint> {
    sifted.lost(Loss::FilteredOut).first()?;
    let pattern = &sifted.policy.filter.as_ref()?.pattern;
    // Only versions have an order that means something without the filter.
    let tag = sifted.range().and_then(|_| sifted.under_filter(None));
    let tag = tag.filter(|&tag| !pattern.is_match(tag) && sifted.gains(tag));
    let finding = match tag {
        _ if sifted.matching().next().is_none() => format!(
            "`{pattern}` matches no tag; the tags look like {}",
            sifted.quoted_examples(Loss::FilteredOut)
        ),
        Some(tag) => format!("`{tag}` is in the range, but does not match `{pattern}`"),
        None => return None,
    };
    let change = match tag {
        Some(_) => "correct `filterTags.pattern`; or remove `filterTags`",
        None => "correct `filterTags.pattern`, which is a regular expression and not a glob",
    };
    Some(Hint::new("filtered-out", Setting::FilterTags, finding, change, tag))
}

fn outside(sifted: &Sifted<'_>) -> Option<Hint> {
    sifted.lost(Loss::OutOfRange).first()?;
    let range = sifted.range()?;
    let with_prereleases = range.with_prereleases()?;
    // The newest release, else the newest prerelease that `-0` alone would not admit.
    let newest = [">=0.0.0", ">=0.0.0-0"].into_iter().find_map(|any| {
        let tag = sifted.under_range(Range::new(any)?).filter(|&tag| sifted.gains(tag))?;
        sifted.version(tag).filter(|version| !with_prereleases.accepts(version))
    })?;
    let wider = format!("{}.x{}", newest.major(), if newest.is_prerelease() { "-0" } else { "" });
    let tag = sifted.under_range(Range::new(&wider)?)?;
    let finding = format!("`{tag}` is the newest version outside `{range}`");
    let change = format!("change the range to `{wider}`");
    Some(Hint::new("out-of-range", Setting::Policy, finding, &change, Some(tag)))
}

fn no_version(sifted: &Sifted<'_>) -> Option<Hint> {
    sifted.range()?;
    let tag = *sifted.examples(Loss::Unparsable).first()?;
    if sifted.matching().count() > sifted.lost(Loss::Unparsable).len() {
        return None;
    }
    let value = sifted.policy.value(tag)?;
    let finding = format!("no tag gives a version such as `1.2.3`: `{tag}` gives `{value}`");
    let change = "take a version out of the tag with `filterTags`, or use the rule `numerical` or \
                  `alphabetical`";
    Some(Hint::new("no-version", Setting::Policy, finding, change, None))
}
