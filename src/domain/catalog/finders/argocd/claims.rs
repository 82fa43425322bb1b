//! Makes one finding of all that the Applications of a base want in one place.

use super::NAMESPACE;
use super::applications::ServedApplication;
use super::manifests::Manifests;
use super::policy::ListedImage;
use super::target::{TargetObstacle, TargetSearch, WrittenValues};
use crate::domain::catalog::finders::{
    FinderContext, Finding, Findings, FoundAutomations, FoundPolicy, FoundValue, InlinePolicy,
    Judgement,
};
use crate::domain::catalog::parsed_files::ParsedFiles;
use crate::domain::catalog::policies::ResolvedPolicy;
use crate::domain::catalog::types::SkipReason;
use crate::domain::catalog::value::{PlacedValue, WriteRules};
use crate::domain::flux::Patterns;
use crate::domain::policy::RefPart;
use crate::domain::types::collections::{grouped, narrow};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::id::AutomationId;
use crate::domain::types::reason::{HoldReason, UnknownReason};
use crate::domain::types::tree::{Tree, path};

/// What one Application wants for one image.
struct ImageClaim<'a> {
    application: &'a ServedApplication,
    /// `None` if it is not written to Git.
    automation: Option<AutomationId>,
    image: ListedImage<'a>,
    name: String,
    policy: Result<ResolvedPolicy, Diagnostic>,
    written: WrittenValues,
}

pub fn findings(tree: &Tree, context: &FinderContext<'_>) -> Findings {
    let (applications, mut findings) = (context.applications, Findings::default());
    if context.is_home {
        findings.diagnostics.clone_from(&applications.diagnostics);
        findings.doubted.clone_from(&applications.doubted);
    }
    let (files, patterns, mut claims) =
        (&ParsedFiles::new(tree), &Patterns::new(context.budget), Vec::new());
    let manifests = &Manifests::new(files, context.budget);
    let own = context
        .automations
        .iter_enumerated()
        .filter(|(_, own)| !own.goes_by_path() && own.namespace() == NAMESPACE);
    let automations = grouped(own, |(_, own)| (own.name(), own.path.as_str(), own.base.as_deref()));
    for application in &applications.served {
        let write_back = &application.write_back;
        let own = automations.get(&(
            application.name.as_str(),
            write_back.folder(),
            write_back.base.as_deref().or(context.base),
        ));
        let automation = own.filter(|_| write_back.is_git).map(|own| own[0].0);
        if automation.is_none() && (write_back.is_git || !context.is_home) {
            continue;
        }
        for image in application.images.iter().map(ListedImage) {
            let search =
                TargetSearch { files, manifests, objects: context.objects, application, image };
            let written = match search.values() {
                Ok(written) => written,
                Err(error) => {
                    let is_unread = matches!(error.code, Code::InvalidYaml | Code::UnreadableFile);
                    findings.unread.extend(error.file.clone().filter(|_| is_unread));
                    findings.unread.extend(
                        write_back
                            .files()
                            .into_iter()
                            .filter(|file| error.is_error() && tree.exists(file)),
                    );
                    findings.diagnostics.extend(Some(error).filter(|_| write_back.is_git));
                    findings.doubted.push(image.name().to_owned());
                    continue;
                }
            };
            let layers =
                Vec::from_iter(written.layers.iter().filter_map(|node| files.value(node).ok()));
            let deployed = layers.last().filter(|_| write_back.is_git);
            let is_marked = deployed.is_some_and(|value| context.claimed.contains(&value.id()));
            // While it is only in the cluster, no layer's value says what runs.
            // A layer outside the target's folder may be what others run.
            let is_own = |value: &&PlacedValue| {
                deployed.is_none_or(|own| own.id() == value.id())
                    || path::is_within(&value.location.file, write_back.folder())
            };
            findings.claimed.extend(layers.iter().filter(is_own).map(PlacedValue::id));
            if !(is_marked && written.values[0].1.span.is_missing()) {
                let (name, policy) = (
                    image.policy_name(&application.name),
                    image.policy(&application.name, patterns),
                );
                claims.push(ImageClaim { application, automation, image, name, policy, written });
            }
        }
    }
    let by_place = grouped(claims, |claim| claim.written.values[0].1.id());
    findings.found.extend(by_place.into_values().map(|claims| finding(claims, context)));
    findings.unread.sort();
    findings.unread.dedup();
    findings
}

fn finding(mut claims: Vec<ImageClaim<'_>>, context: &FinderContext<'_>) -> Finding {
    narrow(&mut claims, |claim| claim.automation.is_some());
    let masks =
        Vec::from_iter(claims.iter().filter_map(|claim| claim.obstacle()?.diagnostics.pop()));
    // What deploys nothing for one Application is still written for another.
    narrow(&mut claims, |claim| claim.written.obstacle.is_none());
    let first = &claims[0];
    let has_digest = first.written.values.iter().any(|(part, _)| *part == RefPart::Digest);
    let write = WriteRules {
        keep_image_name: true,
        adds_digest: first.image.follows_digest() && !has_digest,
        ..WriteRules::default()
    };
    let value = |(part, value): &(RefPart, PlacedValue)| {
        let PlacedValue { location, span, key, owner } = value.clone();
        FoundValue {
            location,
            value: span,
            key,
            part: *part,
            write,
            owner,
            policy_name: first.name.clone(),
        }
    };
    let automations = Vec::from_iter(claims.iter().filter_map(|claim| claim.automation));
    let diagnostics =
        claims.iter().filter_map(|claim| claim.written.warning.clone()).chain(masks).collect();
    let scope = format!("the Application `{}`", first.application.name);
    Finding {
        values: first.written.values.iter().map(value).collect(),
        policy: FoundPolicy::Inline(
            InlinePolicy { location: first.image.0.place(), scope, policy: first.policy.clone() }
                .into(),
        ),
        automations: FoundAutomations::Chosen { automations, is_suspended: false },
        fault: fault(&claims, context),
        is_encrypted: false,
        last: Judgement { diagnostics, ..Judgement::default() },
    }
}

/// Why the first claim's values stay, if they do.
fn fault(claims: &[ImageClaim<'_>], context: &FinderContext<'_>) -> Option<Judgement> {
    let first = &claims[0];
    let (held, unknown) = (
        |reason, why| Judgement::skip(SkipReason::Held(reason), why),
        |reason, why| Judgement::skip(SkipReason::Unknown(reason), Some(why)),
    );
    let Some(automation) = first.automation else {
        return Some(held(HoldReason::OnlyInCluster, None));
    };
    let mut errors = claims
        .iter()
        .filter_map(|claim| claim.policy.as_ref().err().or(claim.application.fault.as_ref()));
    if let Some(error) = errors.next() {
        return Some(unknown(UnknownReason::BrokenAnnotations, error.clone()));
    }
    let agrees = |other: &&ImageClaim<'_>| matches!((&first.policy, &other.policy), (Ok(own), Ok(other)) if own.agrees_with(other));
    if let Some(rival) = claims.iter().find(|other| !agrees(other)) {
        let base = |id: AutomationId| &context.automations[id].base;
        if rival.automation.is_some_and(|own| {
            base(own).is_some() && base(automation).is_some() && base(own) != base(automation)
        }) {
            return Some(held(HoldReason::PolicyPerBase, None));
        }
        let [one, other] =
            [first, rival].map(|claim| format!("`{}` ({})", claim.name, claim.image.0.place()));
        let problem = Problem::new(
            format!("{one} and {other} both write this value, and their settings differ"),
            "give each its own target or key, or the same settings",
        );
        return Some(unknown(
            UnknownReason::AmbiguousAnnotations,
            problem.at(Code::AmbiguousPolicy, &first.written.values[0].1.location),
        ));
    }
    let unverified = claims.iter().find_map(|claim| {
        let automation = &context.automations[claim.automation?];
        let verify =
            context.settings.options_of(&automation.title, &automation.path, &[]).gates.verify;
        claim.image.verification().filter(|_| {
            !verify.is_some_and(|verify| verify.0.iter().any(|signer| signer.covers(&first.name)))
        })
    });
    let unverified = unverified.map(|demand| {
        let cause = format!("`{}` is held, because `imagesVerification` demands a signature and its key is not in Git", first.name);
        let remedy = format!("add `verify: [{{key: FILE, policies: [{}]}}]` to {}", first.name, context.settings.options.lines.file());
        held(HoldReason::KeyNotInGit, Some(Problem::new(cause, remedy).at(Code::LastingHold, &demand.place())))
    });
    first.obstacle().or(unverified)
}

impl ImageClaim<'_> {
    fn obstacle(&self) -> Option<Judgement> {
        let (name, target) = (&self.name, &self.written.values[0].1.location.file);
        let (reason, problem, code, location) = match self
            .written
            .obstacle
            .as_ref()
            .filter(|_| self.automation.is_some())?
        {
            TargetObstacle::Masked(mask) => {
                let cause = format!(
                    "this value wins over `{target}`, so an update of `{name}` there would deploy nothing"
                );
                let problem =
                    Problem::new(cause, "remove this value, after you have copied it there");
                (
                    SkipReason::Held(HoldReason::DeploysNothing),
                    problem,
                    Code::MaskedValue,
                    mask.place(),
                )
            }
            TargetObstacle::OtherImage(written) => {
                let cause = format!(
                    "the version in `{target}` is that of `{}`, and `{name}` follows `{}`",
                    written.text().unwrap_or_default(),
                    self.image.name()
                );
                let problem = Problem::new(
                    cause,
                    "write the image's name here (in a kustomization as `newName`), or correct the image's key",
                );
                (
                    SkipReason::Held(HoldReason::DeploysNothing),
                    problem,
                    Code::MaskedValue,
                    written.place(),
                )
            }
            TargetObstacle::Unused => {
                let cause = format!(
                    "no manifest has the image `{}`, so an update of `{name}` would deploy nothing",
                    self.image.kustomize_name()
                );
                let problem = Problem::new(
                    cause,
                    "correct its name, or give its name in the manifests as `kustomize.image-name`",
                );
                (
                    SkipReason::Held(HoldReason::DeploysNothing),
                    problem,
                    Code::MaskedValue,
                    self.image.0.place(),
                )
            }
            TargetObstacle::NoCurrentValue => {
                let cause = format!(
                    "`{target}` has no version for `{name}`, and no lower layer in Git gives one"
                );
                let problem = Problem::new(
                    cause,
                    "write the version that runs into that file once, or correct the image's key",
                );
                (
                    SkipReason::Unknown(UnknownReason::NoCurrentValue),
                    problem,
                    Code::SkippedApplication,
                    self.image.0.place(),
                )
            }
        };
        Some(Judgement::skip(reason, Some(problem.at(code, &location))))
    }
}
