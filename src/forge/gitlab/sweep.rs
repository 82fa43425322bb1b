//! Sweeps GitLab by the lists of each top-level group: its projects, and the merge requests and
//! issues that have changed since the last sweep. No list shows a branch's tip.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use gitlab::api::common::SortOrder;
use gitlab::api::groups::projects::{GroupProjects, GroupProjectsOrderBy};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::GitLab;
use super::client::{PAGE_SIZE, built, fetch_page};
use super::endpoints::LatestInGroup;
use crate::domain::report::is_dashboard;
use crate::domain::types::collections::grouped;
use crate::domain::types::git::BRANCH_PREFIX;
use crate::domain::types::text::fingerprint;
use crate::forge::api::Api;
use crate::forge::errors::ApiError;
use crate::forge::sweep::{PushEvidence, RepoActivity, SweepQuery, Sweeper};
use crate::sys::disk_cache::DiskCache;

const TASK: &str = "sweep the group";
const LISTS: [&str; 2] = ["merge_requests", "issues"];
/// With more news than this, all projects count as changed.
const MAX_PAGES: u32 = 90;
/// A change may appear in a list later than a newer one.
const OVERLAP: SignedDuration = SignedDuration::from_mins(5);
/// GitLab notes a project's activity at most once an hour. The rest is for a clock that is off.
const UNNOTED: SignedDuration = SignedDuration::from_mins(70);

#[derive(Deserialize)]
struct ListedProject {
    id: u64,
    path_with_namespace: String,
    last_activity_at: Option<Timestamp>,
}

/// A merge request or an issue.
#[derive(Deserialize)]
struct ChangedItem {
    project_id: u64,
    updated_at: Timestamp,
    source_branch: Option<String>,
    description: Option<String>,
}

/// What the sweeps of one group have seen.
#[derive(Serialize, Deserialize)]
struct GroupChanges {
    /// Of the changes before this time, it may have missed any.
    began: Timestamp,
    /// The latest change in each of [`LISTS`].
    read_up_to: [Option<Timestamp>; 2],
    /// By project, when a merge request of the bot and when the dashboard changed last.
    projects: BTreeMap<u64, [Option<Timestamp>; 2]>,
}

#[async_trait]
impl Sweeper for GitLab {
    async fn sweep(
        &self,
        api: &Api,
        queries: &[SweepQuery],
        cache: &DiskCache,
    ) -> Vec<Option<RepoActivity>> {
        let paths = Vec::from_iter(queries.iter().map(|asked| asked.project.to_lowercase()));
        let mut found = BTreeMap::new();
        for (group, own) in grouped(paths.iter().map(String::as_str), |path| path.split('/').next())
        {
            match sweep_group(api, group.unwrap_or_default(), own.into_iter().collect(), cache)
                .await
            {
                Ok(projects) => found.extend(projects),
                // It is a person's namespace.
                Err(error) if error.has_status(404) => {}
                Err(error) => tracing::warn!(
                    group,
                    error.problem.cause,
                    "the sweep failed, so its projects get a whole pass"
                ),
            }
        }
        let activity = |path| {
            let (last_activity, began, changes): &(Option<Timestamp>, _, [_; 2]) =
                found.get(path)?;
            let quiet = last_activity.and_then(|time| time.checked_add(UNNOTED).ok());
            Some(RepoActivity {
                stamp: format!("{began} {changes:?}"),
                changed: changes[0].max(changes[1]),
                pushes: quiet.map_or(PushEvidence::Unknown, PushEvidence::NoneAfter),
            })
        };
        paths.iter().map(activity).collect()
    }
}

/// By path: the project's last activity, and what [`GroupChanges`] has of it.
type SweptProjects = BTreeMap<String, (Option<Timestamp>, Timestamp, [Option<Timestamp>; 2])>;

async fn sweep_group(
    api: &Api,
    group: &str,
    wanted: BTreeSet<&str>,
    cache: &DiskCache,
) -> Result<SweptProjects, ApiError> {
    // Another token may see other projects.
    let key = fingerprint([api.root(), group, &api.credential_name()], 32);
    let changes = GroupChanges::read(api, group, cache.get(&key)).await?;
    cache.put(&key, &changes);
    let (mut projects, mut found) = (GroupProjects::builder(), BTreeMap::new());
    projects.group(group).include_subgroups(true).with_shared(false).archived(false).simple(true);
    projects.order_by(GroupProjectsOrderBy::Id).sort(SortOrder::Ascending);
    // A large group is not searched for longer than whole passes would take.
    for number in (1..).take(wanted.len()) {
        let page = fetch_page::<ListedProject>(api, TASK, projects.build(), number).await?;
        let is_last = page.is_last(PAGE_SIZE);
        for ListedProject { id, path_with_namespace, last_activity_at } in page.content {
            let (path, own) = (path_with_namespace.to_lowercase(), changes.projects.get(&id));
            if wanted.contains(path.as_str()) {
                found.insert(
                    path,
                    (last_activity_at, changes.began, own.copied().unwrap_or_default()),
                );
            }
        }
        if is_last || found.len() == wanted.len() {
            break;
        }
    }
    Ok(found)
}

impl GroupChanges {
    /// Brings `known` up to date. Without it, one page of each list tells where to go on next time.
    async fn read(api: &Api, group: &str, known: Option<Self>) -> Result<Self, ApiError> {
        let is_new = known.is_none();
        let mut all = known.unwrap_or_else(|| Self {
            began: Timestamp::now(),
            read_up_to: [None; 2],
            projects: BTreeMap::new(),
        });
        for (at, list) in LISTS.into_iter().enumerate() {
            let after = all.read_up_to[at].and_then(|time| time.checked_sub(OVERLAP).ok());
            for number in 1..=MAX_PAGES {
                let page = fetch_page::<ChangedItem>(
                    api,
                    TASK,
                    built(LatestInGroup { group, list, after }),
                    number,
                )
                .await?;
                page.content.iter().for_each(|item| all.note(at, item));
                if is_new || page.is_last(PAGE_SIZE) {
                    break;
                } else if number == MAX_PAGES {
                    all.began = Timestamp::now();
                }
            }
        }
        Ok(all)
    }

    fn note(&mut self, list: usize, item: &ChangedItem) {
        let time = Some(item.updated_at);
        self.read_up_to[list] = self.read_up_to[list].max(time);
        let is_bots = match &item.source_branch {
            Some(branch) => branch.starts_with(BRANCH_PREFIX),
            None => item.description.as_deref().is_some_and(is_dashboard),
        };
        if is_bots {
            let last = &mut self.projects.entry(item.project_id).or_default()[list];
            *last = time.max(*last);
        }
    }
}
