//! Gives each reference its policies and automations: one of each for routine updates, and one for
//! majors.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Followable, NAMESPACE, ReferenceValue, References};
use crate::domain::catalog::automations::{Automation, AutomationKind};
use crate::domain::catalog::finders::{
    FinderContext, Finding, Findings, FoundAutomations, FoundPolicy, FoundValue, Judgement,
};
use crate::domain::catalog::policies::ResolvedPolicy;
use crate::domain::catalog::types::{Definition, SkipReason};
use crate::domain::catalog::value::{PlacedValue, WriteRules};
use crate::domain::flux::DigestMode;
use crate::domain::policy::{FormRule, Parts, Policy, Rule, UpdateType};
use crate::domain::settings::{RuleSubject, last_setting};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::{Code, Location, Problem};
use crate::domain::types::id::{AutomationId, PolicyId};
use crate::domain::types::image::{DOCKER_HUB, Image};
use crate::domain::types::reason::HoldReason;
use crate::domain::types::text::count;
use crate::domain::types::tree::Tree;

const UPDATES: [UpdateType; 2] = [UpdateType::Routine, UpdateType::Major];

pub fn of(references: References, tree: &Tree, context: &FinderContext<'_>) -> Findings {
    let References { found, unparsed, warnings } = references;
    let mut builder = FindingsBuilder::new(context);
    let (mut left, mut marked) = (0, BTreeMap::new());
    for ((location, offset), sharers) in grouped(found, |own| (own.location.clone(), own.offset)) {
        let mut is_claimed = |Location { file, line }: &Location, offset: Option<usize>| {
            marked.entry(file.clone()).or_insert_with(|| marked_lines(tree, file)).contains(line)
                || offset.is_some_and(|offset| context.is_claimed(file, offset))
        };
        let mut values =
            sharers.iter().flat_map(|sharer| &sharer.followable).flat_map(|own| &own.values);
        if is_claimed(&location, offset)
            || values.any(|own| is_claimed(&own.value.location, Some(own.value.span.offset())))
        {
            continue;
        }
        match sharers.into_iter().map(|sharer| sharer.followable).collect() {
            Ok(sharers) => builder.add(sharers),
            Err(_) => left += 1,
        }
    }
    let mut findings = Findings { unparsed, diagnostics: warnings, ..builder.findings };
    if left > 0 {
        let cause = format!("`follow` leaves {} alone", count(left, "reference"));
        let problem =
            Problem::new(cause, "`imagebump check --coverage` lists each, with the reason");
        findings.diagnostics.push(problem.general(Code::NotFollowed));
    }
    findings
}

/// A marker claims its value even if it is misspelt, or its automation is for another branch.
fn marked_lines(tree: &Tree, file: &str) -> BTreeSet<usize> {
    let text = tree.text(file).filter(|text| text.contains("$image")).unwrap_or_default();
    let (mut marked, mut is_below_marker) = (BTreeSet::new(), false);
    for (number, line) in (1..).zip(text.to_ascii_lowercase().lines().map(str::trim)) {
        let (is_comment, has_marker) =
            (line.starts_with(['#', ';', '/']), line.contains("$imagepolicy"));
        marked.extend((has_marker || is_below_marker).then_some(number));
        // A line that was commented out with its marker marks nothing.
        let is_marker_alone =
            has_marker && line.trim_start_matches(['#', ';', '/', ' ', '\t']).starts_with('{');
        is_below_marker = (is_comment || line.is_empty()) && (is_below_marker || is_marker_alone);
    }
    marked
}

struct FindingsBuilder<'a> {
    context: &'a FinderContext<'a>,
    findings: Findings,
    automations: BTreeMap<(&'a str, UpdateType), AutomationId>,
    /// By all that makes two differ. Each has the definition at the same position.
    policies: BTreeMap<([String; 4], [String; 2], bool), PolicyId>,
}

impl<'a> FindingsBuilder<'a> {
    /// Every group gets its automations, so that settings can name one that has no values yet.
    fn new(context: &'a FinderContext<'a>) -> Self {
        let (mut findings, mut automations) = (Findings::default(), BTreeMap::new());
        let groups = Rc::new(context.settings.groups.clone());
        // Under `maxOpen`, the routine updates of every group come before any major.
        let names = |update| context.settings.groups.names().map(move |group| (group, update));
        for (group, update) in UPDATES.into_iter().flat_map(names) {
            automations.entry((group, update)).or_insert_with(|| {
                let kind = AutomationKind::Group {
                    name: group.to_owned(),
                    groups: groups.clone(),
                    update,
                };
                // No group's name has a space.
                let name =
                    format!("{group}{}", if update == UpdateType::Major { " major" } else { "" });
                let mut automation = Automation::new(kind, Some(NAMESPACE), &name, context.base);
                automation.title = format!("{NAMESPACE}/{group}");
                findings.automations.push(automation);
                AutomationId::from(context.automations.len() + findings.automations.len() - 1)
            });
        }
        Self { context, findings, automations, policies: BTreeMap::new() }
    }

    /// The references have their tag in one value.
    fn add(&mut self, sharers: Vec<Followable>) {
        let settings = self.context.settings;
        let is_set = |key: fn(&_) -> Option<bool>, wanted| {
            let setting = |own| last_setting(&settings.rules, subject(own), key);
            sharers.iter().filter_map(setting).any(|(_, value)| value == wanted)
        };
        // One value cannot hold the digests of several images.
        let is_shared = sharers
            .iter()
            .any(|own| (&own.image, &own.tag) != (&sharers[0].image, &sharers[0].tag));
        let has_room =
            !is_shared && sharers.iter().all(|own| own.values[0].write.has_room_for_digest());
        let pins = has_room && is_set(|rule| rule.pin, true);
        for update in UPDATES {
            let rule_of = |own: &Followable| {
                // Only a digest can follow `latest`, and it needs the tag beside it.
                let tag = own.tag.as_deref().or(pins.then_some("latest"))?;
                let range =
                    last_setting(&settings.rules, subject(own), |rule| rule.versions.as_ref());
                let mut rule = FormRule::new(
                    (&own.image.path, own.is_chart()),
                    tag,
                    update,
                    range.map(|(_, range)| range.0.clone()),
                );
                rule.fixed.clone_from(&own.fixed);
                let has_majors = || rule.may_have_majors() && !is_set(|rule| rule.majors, false);
                (update == UpdateType::Routine || has_majors()).then_some(rule)
            };
            let rules: Option<Vec<_>> = sharers.iter().map(rule_of).collect();
            let names = sharers
                .iter()
                .filter(|_| is_shared)
                .map(|own| format!("{}:{:?} ", own.image, own.tag));
            let names = String::from_iter(names);
            for (own, rule) in sharers.iter().zip(rules.unwrap_or_default()) {
                self.add_finding(own, rule, pins, &names);
            }
        }
    }

    /// `sharers` names the images that have their tag in this value, if there are several.
    fn add_finding(&mut self, own: &Followable, rule: FormRule, pins: bool, sharers: &str) {
        let has_digest =
            |own: &ReferenceValue| Parts::of(own.part, own.value.span.text()).digest.is_some();
        let is_pinned = pins || own.values.iter().any(has_digest);
        let hold = rule.fault.as_ref().filter(|_| !is_pinned && !rule.is_in_doubt());
        let is_doubted =
            !own.is_chart() && self.context.doubted.iter().any(|text| may_name(text, &own.image));
        let hold =
            is_doubted.then_some(HoldReason::MaybeDeclared).or(hold.map(|fault| fault.reason()));
        let skip_reason = hold.map(SkipReason::Held);
        let group = self.context.settings.groups.of(&own.values[0].value.location.file);
        let automation = self.automations[&(group, rule.update)];
        let policy = self.policy(own, rule, is_pinned, sharers);
        let value = |ReferenceValue { value, part, write }: &ReferenceValue| {
            let PlacedValue { location, span, key, owner } = value.clone();
            let refuses_digest = write.refuses_digest || !sharers.is_empty();
            let write =
                WriteRules { keep_image_name: true, adds_digest: pins, refuses_digest, ..*write };
            let policy_name = self.findings.policies[policy].name.clone();
            FoundValue { location, value: span, key, part: *part, write, owner, policy_name }
        };
        let finding = Finding {
            values: own.values.iter().map(value).collect(),
            policy: FoundPolicy::Shared { policy: Some(policy), definitions: vec![policy.into()] },
            automations: FoundAutomations::Chosen {
                automations: vec![automation],
                is_suspended: false,
            },
            fault: None,
            is_encrypted: false,
            last: Judgement { skip_reason, ..Judgement::default() },
        };
        self.findings.found.push(finding);
    }

    fn policy(
        &mut self,
        own: &Followable,
        rule: FormRule,
        is_pinned: bool,
        sharers: &str,
    ) -> PolicyId {
        let Findings { policies, definitions, .. } = &mut self.findings;
        let name = policy_name(own, &rule);
        let key = (
            [name.clone(), own.image_as_written.clone(), rule.to_string(), sharers.to_owned()],
            own.fixed.clone(),
            is_pinned,
        );
        *self.policies.entry(key).or_insert_with(|| {
            let location = &own.values[0].value.location;
            let id = policies.push_and_get_key(ResolvedPolicy {
                name: format!("{NAMESPACE}/{name}"),
                location: location.clone(),
                repository_location: location.clone(),
                rule_location: location.clone(),
                filter_location: None,
                image_as_written: own.image_as_written.clone(),
                image: own.image.clone(),
                provider: None,
                policy: Policy {
                    exclusions: Vec::new(),
                    filter: None,
                    rule: Rule::Form(rule.into()),
                },
                digest: if is_pinned { DigestMode::Always } else { DigestMode::Never },
                suspended: false,
                is_guessed: true,
                noun: "the followed image",
                platforms: Vec::new(),
            });
            definitions.push(Definition {
                namespace: Some(NAMESPACE.to_owned()),
                name,
                location: location.clone(),
                scope: "`follow`".to_owned(),
                policy: Ok(id),
            });
            id
        })
    }
}

/// Whether a text has an image's name, or a template for it.
fn may_name(text: &str, image: &Image) -> bool {
    let path = image.path.trim_start_matches("library/");
    text.contains(path)
        || text.contains(&format!(
            "{}/{{{{",
            path.rsplit_once('/').map_or(&*image.host, |(start, _)| start)
        ))
}

fn subject(own: &Followable) -> RuleSubject<'_> {
    RuleSubject {
        file: &own.values[0].value.location.file,
        image: &own.image,
        image_as_written: &own.image_as_written,
        is_chart: own.is_chart(),
    }
}

/// Such as `postgres/16.x-alpine`. Holds are stored under it, so no routine update may change it.
fn policy_name(Followable { image, .. }: &Followable, rule: &FormRule) -> String {
    let name = match image.host == DOCKER_HUB {
        true => image.path.trim_start_matches("library/").to_owned(),
        false => image.to_string(),
    };
    let major = if rule.update == UpdateType::Major { "/major" } else { "" };
    format!("{name}/{}{major}", rule.series())
}
