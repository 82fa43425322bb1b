//! Feeds the pure planner with the registries' answers.

use futures::{StreamExt, stream};
use indicatif::ProgressBar;

use crate::flux::Catalog;
use crate::plan::{self, Choices, Manifests, Plan};
use crate::registry::Registries;
use crate::tree::Tree;

/// Each registry has a lower limit of its own.
const LOOKUPS_AT_ONCE: usize = 128;

pub async fn make_plan(
    catalog: Catalog,
    tree: &Tree,
    registries: &Registries,
    progress: &ProgressBar,
) -> Plan {
    let listings = ask_all(plan::images(&catalog), progress, |image| async move {
        (image, registries.tags(image).await)
    });
    let choices = Choices::new(&catalog, &listings.await.into_iter().collect());
    let mut manifests = Manifests::new();
    loop {
        let questions = match choices.decide(&catalog, &manifests) {
            Ok(outcome) => return Plan::new(catalog, tree, outcome),
            Err(questions) => questions,
        };
        let answers = ask_all(questions, progress, |(image, tag)| async move {
            let answer = registries.manifest(&image, &tag).await;
            ((image, tag), answer)
        });
        manifests.extend(answers.await);
    }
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
