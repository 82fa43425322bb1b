//! Adds labels, reviewers and assignees, each once in a pull request's life. The record lists those
//! that are done, so a pass that dies is finished by the next, and what a person removes stays away.

use super::execute::{BranchWriter, WriteError, forge_failure};
use crate::domain::pull_request::receipt;
use crate::domain::types::diagnostic::{Code, Problem};
use crate::domain::types::forge::LabelOrPerson;
use crate::forge::{Added, Forge};

impl BranchWriter<'_> {
    /// One that fails stops no other, and is left for the next pass.
    pub(super) async fn attach(
        &mut self,
        forge: &dyn Forge,
        items: &[LabelOrPerson],
    ) -> Result<(), WriteError> {
        let Some(pull) = self.pull.clone() else { return Ok(()) };
        let (mut done, mut failure) = (Vec::new(), None);
        for item in items {
            match add(forge, pull.number, item).await {
                Ok(verdict) => {
                    tracing::info!(url = pull.url, %item, ?verdict, "attached");
                    done.push(receipt(item));
                    if let Added::No(cause) = verdict {
                        let remedy = "correct the name in `.imagebump.yaml`, or create it and give it \
                                      access to the repository; it is tried again on the next pull request";
                        self.warnings
                            .push(Problem::new(cause, remedy).general(Code::RefusedSetting));
                    }
                }
                Err(problem) => failure = failure.or(Some(problem)),
            }
        }
        self.note(forge, |record| record.attached.extend(done)).await?;
        failure.map_or(Ok(()), |problem| Err(forge_failure(problem).into()))
    }
}

/// A reviewer that is no user may be a team.
async fn add(forge: &dyn Forge, number: u64, item: &LabelOrPerson) -> Result<Added, Problem> {
    match (forge.add_label_or_person(number, item).await?, item) {
        (refusal @ Added::No(_), LabelOrPerson::Reviewer(name)) => {
            let team =
                forge.add_label_or_person(number, &LabelOrPerson::Team(name.clone())).await?;
            Ok(if team == Added::Yes { team } else { refusal })
        }
        (verdict, _) => Ok(verdict),
    }
}
