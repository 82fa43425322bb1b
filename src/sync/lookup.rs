//! Feeds the pure planner with the answers of registries and of git.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use jiff::Timestamp;

use super::keyless::KeylessLookup;
use super::promotion::FileOrigin;
use super::remembered::RememberedRegistries;
use crate::domain::catalog::Catalog;
use crate::domain::gates::{Answer, Facts, Purpose, Question};
use crate::domain::plan;
use crate::domain::plan::{Choices, MissingBuildTimes, Offered, Plan, PromotionSources};
use crate::domain::policy::Policy;
use crate::domain::pull_request::template_warnings;
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::{Code, ProblemKind};
use crate::domain::types::id::PolicyId;
use crate::domain::types::image::Image;
use crate::domain::types::registry::{StatementScope, TagListing};
use crate::domain::types::tree::Tree;
use crate::versions::oci::PullQueue;

/// Each registry has a lower limit of its own.
const LOOKUPS_AT_ONCE: usize = 128;

/// Who answers the planner's questions about images.
#[derive(Clone, Copy)]
pub struct Lookups<'a> {
    pub registries: RememberedRegistries<'a>,
    pub keyless: &'a KeylessLookup,
}

/// A plan for a merge knows only the tags that are `offered`, and leaves other policies out.
pub async fn make_plan(
    mut catalog: Catalog,
    sources: &PromotionSources,
    tree: &Tree,
    origin: FileOrigin<'_>,
    Lookups { registries, keyless }: Lookups<'_>,
    offered: &Offered,
    progress: &ProgressBar,
) -> Plan {
    let (purpose, tags) = (offered.purpose, offered.tags(&catalog));
    if purpose == Purpose::Merge {
        plan::focus(&mut catalog, |policy| tags.contains_key(&policy));
    }
    let active = plan::active(&catalog);
    let listings = list(&mut catalog, active, &tags, registries, progress).await;
    let choices = match purpose {
        Purpose::Merge => Choices::among(&catalog, &listings, &tags),
        Purpose::Show | Purpose::Offer => Choices::new(&catalog, &listings),
    };
    let (choices, mut pulls) = (choices.keeping(offered.values.clone()), PullQueue::default());
    let (now, receipts) = (registries.now, offered.receipts.clone());
    let mut facts = Facts { purpose, now, receipts, ..Facts::default() };
    loop {
        let mut questions = match choices.decide(&catalog, &facts) {
            Ok(outcome) => {
                log_failed_push_times(&facts);
                let mut plan =
                    Plan::new(catalog, tree, outcome).within_windows(Timestamp::now(), purpose);
                // Each template is rendered here, so that a refusal comes before anything is written.
                for (index, automation) in plan.catalog.automations.iter_enumerated() {
                    if automation.message.is_some() {
                        template_warnings(automation, &plan.changes_of(index));
                    }
                }
                // Waiting for pulls is no failure, whatever needed them.
                for diagnostic in &mut plan.diagnostics {
                    if diagnostic.problem.kind == ProblemKind::PullLimit {
                        diagnostic.code = Code::PullLimit;
                    }
                }
                plan.refuse_past_budget();
                registries.inputs.iter().for_each(|inputs| inputs.lock().note_plan(&plan, &facts));
                return plan;
            }
            Err(questions) => questions,
        };
        // The planner asks again for what is put off here.
        let images = questions.iter().filter_map(Question::pulls_from).collect();
        let later = Box::pin(pulls.postponed(registries.live, images)).await;
        questions.retain(|question| question.pulls_from().is_none_or(|it| !later.contains(it)));
        let promotions = &catalog.promotions;
        let ask = |question| async move {
            // Each question takes the room of the largest, so the rare ones are boxed.
            let answer = match &question {
                Question::Manifest(image, of) => {
                    Answer::Manifest(registries.manifest(image, of).await)
                }
                Question::Platforms(image, of) => {
                    Answer::Platforms(registries.platforms(image, of).await)
                }
                Question::Sightings(image, tag) => {
                    Answer::Sightings(registries.sightings(image, tag).await)
                }
                Question::Pushed(image, tag, digest) => {
                    let time = registries.pushed(image, (tag, digest), origin.forge_token());
                    Answer::Pushed(Box::pin(time).await)
                }
                Question::Built(image, of) => {
                    Answer::Built(Box::pin(registries.built(image, of)).await)
                }
                Question::Signatures(image, digest, only) => {
                    let scope =
                        only.as_ref().map_or(StatementScope::Signatures, StatementScope::Only);
                    Answer::Signatures(
                        Box::pin(registries.live.signatures(image, digest, scope)).await,
                    )
                }
                Question::Certificates(image, digest) => Answer::Certificates(
                    Box::pin(keyless.in_registry(registries.live, image, digest)).await,
                ),
                Question::Attestations(repository, digest) => {
                    Answer::Attestations(Box::pin(keyless.at_forge(repository, digest)).await)
                }
                Question::Deployed(automation) => {
                    let source = sources.get(automation).map(Result::as_ref).transpose();
                    Answer::Deployed(
                        source
                            .map(|values| values.map(|values| values.images.clone()))
                            .map_err(Clone::clone),
                    )
                }
                Question::History(automation, soak) => {
                    let deployed = sources.get(automation).and_then(|source| source.as_ref().ok());
                    let history = origin.history(&promotions[automation], deployed, *soak, now);
                    Answer::History(Box::pin(history).await)
                }
                Question::Merged(automation, commit) => {
                    Answer::Merged(Box::pin(origin.merged(&promotions[automation], commit)).await)
                }
            };
            (question, answer)
        };
        // Git deepens a cache for one caller at a time. And a history takes long to parse, which must
        // not stall a lookup that other repositories may be waiting for.
        let (histories, others): (Vec<_>, Vec<_>) =
            questions.into_iter().partition(|question| matches!(question, Question::History(..)));
        for question in histories {
            facts.answers.extend(ask_all([question], progress, ask).await);
        }
        facts.answers.extend(ask_all(others, progress, ask).await);
    }
}

/// A hold says only that the lookup failed, so that its text stays the same from pass to pass.
fn log_failed_push_times(facts: &Facts) {
    let failures = facts.answers.iter().filter_map(|pair| match pair {
        (Question::Pushed(image, ..), Answer::Pushed(Err(problem))) => Some((image, problem)),
        _ => None,
    });
    for (image, problem) in BTreeMap::from_iter(failures) {
        tracing::warn!(%image, problem.cause, problem.remedy, "no push time, so first sight counts");
    }
}

/// Lists the tags of some of the catalog's policies, and gives those that order by time their times.
/// A listing can be stale, so a tag that is `offered` counts for as long as its manifest is served.
pub async fn list(
    catalog: &mut Catalog,
    policies: BTreeSet<PolicyId>,
    offered: &BTreeMap<PolicyId, BTreeSet<String>>,
    registries: RememberedRegistries<'_>,
    progress: &ProgressBar,
) -> BTreeMap<Image, TagListing> {
    let by_image = grouped(&policies, |&&id| &catalog.policies[id].image);
    let listings = ask_all(by_image, progress, async |(image, ids): (&Image, Vec<&PolicyId>)| {
        let own = || ids.iter().map(|&&id| &catalog.policies[id].policy);
        let listing = match own().any(Policy::needs_listing) {
            true => {
                tags(
                    registries,
                    image,
                    ids.iter().filter_map(|id| offered.get(id)).flatten().collect(),
                )
                .await
            }
            false => Ok(own().filter_map(|policy| Some(policy.form()?.tag.clone())).collect()),
        };
        (image.clone(), listing)
    });
    let mut listings = listings.await.into_iter().collect();
    plan::pay(catalog, &policies, &mut listings);
    plan::learn_forms(catalog, &policies, &listings);
    let questions = plan::platform_questions(catalog, &policies, &listings);
    let platforms = ask_all(questions, progress, |(image, tag)| async move {
        let found = registries.platforms(&image, &tag).await;
        ((image, tag), found)
    });
    plan::exclude_other_platforms(
        catalog,
        &policies,
        &mut listings,
        &platforms.await.into_iter().collect(),
    );
    let undated = MissingBuildTimes::new(catalog, policies, &listings);
    let times = ask_all(undated.questions(catalog), progress, |(image, tag)| async move {
        let time = registries.created(&image, &tag).await;
        ((image, tag), time)
    });
    undated.date(catalog, &listings, &times.await.into_iter().collect());
    listings
}

async fn tags(
    registries: RememberedRegistries<'_>,
    image: &Image,
    offered: BTreeSet<&String>,
) -> TagListing {
    let mut listed = registries.tags(image).await?;
    for tag in offered {
        if !listed.contains(tag) && registries.manifest(image, tag).await?.is_some() {
            listed = listed.iter().chain([tag]).cloned().collect();
        }
    }
    Ok(listed)
}

pub(super) async fn ask_all<Q, F: Future>(
    questions: impl IntoIterator<Item = Q, IntoIter: ExactSizeIterator>,
    progress: &ProgressBar,
    ask: impl Fn(Q) -> F,
) -> Vec<F::Output> {
    let questions = questions.into_iter();
    progress.inc_length(questions.len() as u64);
    stream::iter(questions)
        .map(ask)
        .buffer_unordered(LOOKUPS_AT_ONCE)
        .inspect(|_| progress.inc(1))
        .collect()
        .await
}
