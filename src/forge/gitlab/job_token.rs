//! The token of a GitLab CI job, which serves git but not merge requests.

use secrecy::ExposeSecret;

use crate::domain::types::diagnostic::Problem;
use crate::forge::ReadVariable;
use crate::sys::secret::Secret;

const VARIABLE: &str = "CI_JOB_TOKEN";
const PREFIX: &str = "glcbt-";

pub fn is_of_job(token: &Secret, variable: ReadVariable) -> bool {
    token.word().is_ok_and(|word| {
        let word = word.expose_secret();
        word.starts_with(PREFIX) || variable(VARIABLE).is_some_and(|job| job == word)
    })
}

/// An error if the only token at hand is a job's.
pub fn refuse(token: Option<&Secret>, variable: ReadVariable) -> Result<(), Problem> {
    let finding = match token {
        Some(token) if is_of_job(token, variable) => {
            format!("{} holds a job's {VARIABLE}", token.origin)
        }
        None if variable(VARIABLE).is_some() => format!("there is no token but {VARIABLE}"),
        _ => return Ok(()),
    };
    Err(Problem::new(
        format!("{finding}, which GitLab does not let create or edit merge requests"),
        "put a project, group or personal access token with the scope `api` and the Developer role in GITLAB_TOKEN",
    ))
}
