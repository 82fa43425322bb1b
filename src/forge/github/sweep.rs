//! Sweeps GitHub with one GraphQL query for each 100 repositories.

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::client::graphql_in_parts;
use super::{GitHub, owner_and_name};
use crate::domain::types::git::{BRANCH_PREFIX, MEMORY_REF, Refs};
use crate::forge::api::Api;
use crate::forge::sweep::{PushEvidence, RepoActivity, SweepQuery, Sweeper};
use crate::sys::disk_cache::DiskCache;

const LARGEST_BATCH: usize = 100;
/// If a batch of this size fails too, its size is not the cause.
const SMALLEST_BATCH: usize = 12;

#[async_trait]
impl Sweeper for GitHub {
    /// GitHub ends a query after 10 seconds, so one that gets no data is halved.
    async fn sweep(
        &self,
        api: &Api,
        queries: &[SweepQuery],
        _: &DiskCache,
    ) -> Vec<Option<RepoActivity>> {
        let (mut found, mut size) = (Vec::new(), LARGEST_BATCH);
        while let Some(batch) = queries[found.len()..].chunks(size).next() {
            match graphql_in_parts(api, "sweep the repositories", query(batch)).await {
                Ok(reply) if reply["data"].is_object() => {
                    found.extend(
                        batch.iter().enumerate().map(|(at, asked)| activity(&reply, at, asked)),
                    );
                }
                Err(error)
                    if size <= SMALLEST_BATCH
                        || !error.reply_is(|reply| reply.status.is_server_error()) =>
                {
                    tracing::warn!(
                        error.problem.cause,
                        "the sweep failed, so the rest get a whole pass"
                    );
                    break;
                }
                Ok(_) if size <= SMALLEST_BATCH => {
                    tracing::warn!("the sweep got no data, so the rest get a whole pass");
                    break;
                }
                _ => size /= 2,
            }
        }
        found
    }
}

/// A string of JSON is one of GraphQL too.
fn query(batch: &[SweepQuery]) -> String {
    let tip = |alias: &str, name: &str| {
        format!(" {alias}: ref(qualifiedName: {}) {{ target {{ oid }} }}", json!(name))
    };
    let repository = |(at, asked): (usize, &SweepQuery)| {
        let (owner, name) = owner_and_name(&asked.project);
        let branch = |(at, name)| tip(&format!("b{at}"), &format!("refs/heads/{name}"));
        let mut fields: String = asked.branches.iter().enumerate().map(branch).collect();
        fields.extend(
            asked
                .dashboard
                .map(|number| format!(" issue(number: {number}) {{ updatedAt lastEditedAt }}")),
        );
        format!(
            "r{at}: repository(owner: {}, name: {}) {{ ...state{fields} }}\n",
            json!(owner),
            json!(name)
        )
    };
    format!(
        "query {{\n{}}}\nfragment state on Repository {{ isArchived defaultBranchRef {{ name target {{ oid }} }}{} \
         refs(refPrefix: \"refs/heads/{BRANCH_PREFIX}\", first: 50) {{ totalCount nodes {{ name target {{ oid }} }} }} \
         pullRequests(first: 3, orderBy: {{field: UPDATED_AT, direction: DESC}}) {{ nodes {{ number state updatedAt lastEditedAt }} }} }}",
        batch.iter().enumerate().map(repository).collect::<String>(),
        tip("memory", MEMORY_REF),
    )
}

/// A field that has failed is null, as is a ref that does not exist. So an error makes all unknown
/// that it may be about.
fn activity(reply: &Value, at: usize, asked: &SweepQuery) -> Option<RepoActivity> {
    let (alias, mut errors) = (format!("r{at}"), reply["errors"].as_array().into_iter().flatten());
    if errors.any(|error| error["path"][0].as_str().is_none_or(|field| field == alias)) {
        return None;
    }
    let own = &reply["data"][alias];
    let (pulls, issue) = (&own["pullRequests"]["nodes"], &own["issue"]);
    let times = pulls.as_array()?.iter().chain([issue]);
    Some(RepoActivity {
        changed: times
            .filter_map(|item| item["updatedAt"].as_str()?.parse::<Timestamp>().ok())
            .max(),
        stamp: json!([own["isArchived"], pulls, issue]).to_string(),
        pushes: refs(own, asked).map_or(PushEvidence::Unknown, PushEvidence::Refs),
    })
}

fn refs(own: &Value, asked: &SweepQuery) -> Option<Refs> {
    let tip = |name: &str, node: &Value| {
        Some((name.to_owned(), node["target"]["oid"].as_str()?.to_owned()))
    };
    let (default, listed) = (&own["defaultBranchRef"], own["refs"]["nodes"].as_array()?);
    let name = default["name"].as_str()?;
    let bots = listed.iter().map(|node| {
        let name = node["name"].as_str()?;
        tip(&format!("{BRANCH_PREFIX}{}", name.strip_prefix(BRANCH_PREFIX).unwrap_or(name)), node)
    });
    let bases = asked
        .branches
        .iter()
        .enumerate()
        .filter_map(|(at, name)| tip(name, &own[format!("b{at}")]));
    let branches =
        bots.chain([tip(name, default)]).chain(bases.map(Some)).collect::<Option<_>>()?;
    let memory = tip(MEMORY_REF, &own["memory"]).into_iter().collect();
    (own["refs"]["totalCount"] == listed.len()).then(|| Refs {
        default: Some(name.to_owned()),
        branches,
        own: memory,
    })
}
