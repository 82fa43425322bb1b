//! Feeds the pure planner with the answers of registries and of git.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use jiff::Timestamp;
use tokio::sync::Mutex;

use super::Origin;
use crate::diagnostic::Problem;
use crate::flux::Catalog;
use crate::gate::{Age, Answer, Facts, Question};
use crate::plan::{self, Choices, Plan, Undated};
use crate::registry::{Created, Image, Listing, Registries};
use crate::tree::Tree;

/// Each registry has a lower limit of its own.
const LOOKUPS_AT_ONCE: usize = 128;

/// `receipts` are those of the bumps that pull requests offer.
pub async fn make_plan(
    mut catalog: Catalog,
    tree: &Tree,
    origin: Origin<'_>,
    registries: &Registries,
    receipts: &BTreeSet<String>,
    progress: &ProgressBar,
) -> Plan {
    origin.supply(&mut catalog).await;
    let active = plan::active(&catalog);
    let listings = list(&mut catalog, active, registries, progress).await;
    let choices = Choices::new(&catalog, &listings);
    let mut facts = Facts { now: Timestamp::now(), receipts: receipts.clone(), ..Facts::default() };
    // Git deepens a cache for one caller at a time.
    let git = Mutex::new(());
    loop {
        let questions = match choices.decide(&catalog, &facts) {
            Ok(outcome) if !facts.has_news && !receipts.is_empty() && outcome.has_news() => {
                facts.has_news = true;
                continue;
            }
            Ok(outcome) => {
                return Plan::new(catalog, tree, outcome).within_windows(chrono::Utc::now());
            }
            Err(questions) => questions,
        };
        let (promotions, git, now) = (&catalog.promotions, &git, facts.now);
        let answers = ask_all(questions, progress, |question| async move {
            // Each question takes the room of the largest, so the rare ones are boxed.
            let answer = match &question {
                Question::Manifest(image, of) => {
                    Answer::Manifest(registries.manifest(image, of).await)
                }
                Question::Platforms(image, of) => {
                    Answer::Platforms(registries.platforms(image, of).await)
                }
                Question::Age(image, tag, digest) => {
                    Answer::Age(Box::pin(age(registries, image, tag, digest.as_deref())).await)
                }
                Question::Signatures(image, digest, only) => {
                    let found = Box::pin(registries.signatures(image, digest, only.as_ref()));
                    Answer::Signatures(found.await)
                }
                Question::History(automation) => {
                    let _turn = git.lock().await;
                    Answer::History(Box::pin(origin.history(&promotions[automation], now)).await)
                }
            };
            (question, answer)
        });
        facts.answers.extend(answers.await);
    }
}

async fn age(
    registries: &Registries,
    image: &Image,
    tag: &str,
    digest: Option<&str>,
) -> Result<Age, Problem> {
    if let Some(time) = registries.pushed(image, tag).await? {
        return Ok(Age::Pushed(time));
    }
    Ok(match registries.built(image, digest.unwrap_or(tag)).await? {
        Created::Unknown(why) => Age::Unknown(why),
        built => built.time().map_or(Age::Gone, Age::Built),
    })
}

/// Lists the tags of some of the catalog's policies, and gives those that order by time their times.
pub async fn list(
    catalog: &mut Catalog,
    policies: BTreeSet<usize>,
    registries: &Registries,
    progress: &ProgressBar,
) -> BTreeMap<Image, Listing> {
    let images: BTreeSet<_> =
        policies.iter().map(|&index| &catalog.policies[index].image).collect();
    let listings =
        ask_all(
            images,
            progress,
            |image| async move { (image.clone(), registries.tags(image).await) },
        );
    let listings = listings.await.into_iter().collect();
    let undated = Undated::new(catalog, policies, &listings);
    let times = ask_all(undated.questions(catalog), progress, |(image, tag)| async move {
        let time = registries.created(&image, &tag).await;
        ((image, tag), time)
    });
    undated.date(catalog, &times.await.into_iter().collect());
    listings
}

async fn ask_all<Q, F: Future>(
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
