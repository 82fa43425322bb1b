//! One repository's turn in a pass: fetch, plan each base branch, reconcile each automation.

use std::collections::{BTreeMap, BTreeSet};

use super::automation::reconcile;
use super::closed_pulls::ClosedPullCache;
use super::context::{BranchOutcome, RepoContext};
use super::evidence::EvidenceFetcher;
use super::execute::git_failure;
use super::lookup::make_plan;
use super::merge::{MergeVerdicts, ReplanReason, merge_next};
use super::merge_queue::{dequeue, disarm};
use super::orphans::{LiveAutomations, close_orphans};
use super::promotion::{FileOrigin, SourceBranches};
use super::run::Pass;
use super::snapshot::Snapshot;
use crate::config::RepoConfig;
use crate::domain::catalog::{AutomationView, Catalog};
use crate::domain::flux::{BlindSpots, Objects};
use crate::domain::plan::Offered;
use crate::domain::pull_request::{BranchAction, PlannedBase, branch_name};
use crate::domain::report::{AutomationReport, Report};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::git::{BRANCH_PREFIX, Refs};
use crate::domain::types::tree::Tree;
use crate::forge;
use crate::forge::Forge;
use crate::git::{GitCache, Remote};
use crate::versions::oci::Registries;

/// How often to observe and decide when someone else keeps writing first.
const ATTEMPTS: usize = 3;

pub type RemoteRefs = Result<(Remote, Refs), Diagnostic>;

pub async fn locate(pass: &Pass, repository: &RepoConfig) -> RemoteRefs {
    repository.credentials()?;
    repository.remote(&pass.http).locate().await.map_err(git_failure)
}

pub async fn visit(
    pass: &Pass,
    registries: &Registries,
    repository: &RepoConfig,
    located: RemoteRefs,
    policy_repos: Result<Vec<&Snapshot>, Diagnostic>,
) -> Report {
    let mut visit = RepoSync {
        pass,
        registries,
        repository,
        policy_repos: policy_repos.as_deref().unwrap_or_default(),
        done: BTreeMap::new(),
        settled: BTreeMap::new(),
        is_deferred: false,
        report: Report::empty(),
        raced: Vec::new(),
        verdicts: MergeVerdicts::default(),
        merged: Vec::new(),
        attempts: 1,
        has_disarmed: false,
        has_lost_gates: false,
        errors: Vec::new(),
    };
    let failure = match policy_repos.clone().and(located) {
        Ok((remote, refs)) => visit.run(&remote, refs).await.err(),
        Err(error) => Some(error),
    };
    let lost_races = visit.raced.iter().map(|branch| {
        let cause =
            format!("`{branch}` or its pull request changed under the bot {ATTEMPTS} times");
        Problem::new(
            cause,
            "check that no other bot serves this repository; the next pass tries again",
        )
        .general(Code::Git)
    });
    let (mut report, merged) = (visit.report, visit.merged);
    report.add_diagnostics(lost_races.chain(failure).chain(visit.errors));
    let is_spent = |one: &AutomationReport| {
        let own = one.delivery.as_ref().filter(|own| own.action == BranchAction::None);
        let mut others = merged.iter().filter_map(|other| other.delivery.as_ref());
        one.changes.is_empty() && own.is_some_and(|own| others.any(|it| it.branch == own.branch))
    };
    report.automations.retain(|one| !is_spent(one));
    report.automations.splice(..0, merged);
    report
}

struct RepoSync<'a> {
    pass: &'a Pass,
    registries: &'a Registries,
    repository: &'a RepoConfig,
    policy_repos: &'a [&'a Snapshot],
    /// By branch, what an earlier attempt wrote.
    done: BTreeMap<String, AutomationReport>,
    /// By its own branch, each automation that an earlier attempt wrote for and had no failure with.
    settled: BTreeMap<String, Vec<AutomationReport>>,
    /// Outside its window, an automation has bumps and no pull request.
    is_deferred: bool,
    /// Of the latest attempt.
    report: Report,
    /// The branches for which the latest attempt lost a race.
    raced: Vec<String>,
    verdicts: MergeVerdicts,
    merged: Vec<AutomationReport>,
    /// Those that the bot's own writes call for are not counted.
    attempts: usize,
    has_disarmed: bool,
    /// Only the branch that has the settings knows every automation.
    has_lost_gates: bool,
    /// Those that no later attempt finds again.
    errors: Vec<Diagnostic>,
}

impl RepoSync<'_> {
    async fn run(&mut self, remote: &Remote, mut refs: Refs) -> Result<(), Diagnostic> {
        let mut cache = GitCache::open(self.pass.cache_dir.as_deref(), remote, &refs)
            .await
            .map_err(git_failure)?;
        let mut fresh = None;
        loop {
            let outcome =
                self.attempt(&cache, &refs, fresh.as_ref().unwrap_or(self.registries)).await;
            let errors = outcome.as_ref().err().into_iter().chain(&self.report.diagnostics);
            let failures: Vec<_> = errors
                .filter(|error| error.code == Code::Git)
                .map(|error| &error.problem)
                .collect();
            if cache.recover(&failures).await.map_err(git_failure)? {
                continue;
            }
            let merged = match outcome? {
                Some(ReplanReason::Noted) => continue,
                Some(ReplanReason::Merged(report)) => Some(*report),
                Some(ReplanReason::Raced(branch)) => {
                    self.raced.push(branch);
                    None
                }
                None => None,
            };
            let delivery = merged.as_ref().and_then(|report| report.delivery.clone());
            self.merged.extend(merged);
            if delivery.is_none() {
                if self.raced.is_empty() || self.attempts == ATTEMPTS {
                    return Ok(());
                }
                tracing::info!(branches = ?self.raced, "someone else wrote first; looking again");
                self.attempts += 1;
            }
            let before = std::mem::replace(&mut refs, remote.refs().await.map_err(git_failure)?);
            // Tags may be older than the refs only while no one else has written a bot's branch.
            let is_others = |(name, tip): (&String, &String)| {
                name.starts_with(BRANCH_PREFIX) && before.branches.get(name) != Some(tip)
            };
            if delivery.is_none() || refs.branches.iter().any(is_others) {
                fresh = Some(self.registries.without_cached_answers());
            }
            if delivery
                .is_some_and(|it| before.branches.get(&it.base) == refs.branches.get(&it.base))
            {
                tracing::info!("the base does not show the merge yet; the next pass goes on");
                return Ok(());
            }
        }
    }

    /// What the forge would merge by itself is called off, unless this attempt finds it still good.
    async fn attempt(
        &mut self,
        cache: &GitCache,
        refs: &Refs,
        registries: &Registries,
    ) -> Result<Option<ReplanReason>, Diagnostic> {
        (self.report, self.raced) = (Report::empty(), Vec::new());
        self.verdicts.expire();
        let (home, _) = home_branch(self.repository, refs)?;
        let forge = self.connect().await?;
        cache.sign_through(forge.as_ref().and_then(|forge| forge.signer()));
        let open_pulls = match &forge {
            Some(forge) => {
                forge.open_pulls().await.map_err(|problem| problem.general(Code::Forge))?
            }
            None => Vec::new(),
        };
        let Pass { http, cache_dir, .. } = self.pass;
        let (repository, cache_dir) = (self.repository, cache_dir.as_deref());
        let gatherer = EvidenceFetcher { http, registries, repository, cache_dir };
        let site = RepoContext {
            store: cache,
            refs,
            forge: forge.as_deref(),
            open_pulls: &open_pulls,
            closed_pulls: ClosedPullCache::default(),
            evidence: Some(&gatherer),
            former_authors: &self.repository.former_authors,
            source: &self.source(home, refs),
            dry_run: self.pass.dry_run,
            is_last_attempt: self.attempts == ATTEMPTS,
        };
        if !self.has_disarmed {
            let (has_written, errors) = disarm(&site).await;
            self.has_disarmed = true;
            self.errors.extend(errors);
            if has_written {
                return Ok(Some(ReplanReason::Noted));
            }
        }
        let outcome = self.serve(&site, cache, registries).await;
        if matches!(outcome, Err(_) | Ok(Some(ReplanReason::Raced(_)))) {
            self.dequeue(&site).await;
        }
        outcome
    }

    /// True if there was something, so that the list of pull requests is out of date.
    async fn dequeue(&mut self, site: &RepoContext<'_>) -> bool {
        let (any, errors) = dequeue(site, |branch| self.verdicts.has_judged(branch)).await;
        self.report.add_diagnostics(errors);
        any
    }

    async fn serve(
        &mut self,
        site: &RepoContext<'_>,
        cache: &GitCache,
        registries: &Registries,
    ) -> Result<Option<ReplanReason>, Diagnostic> {
        let (repository, policy_repos, refs) = (self.repository, self.policy_repos, site.refs);
        let (RepoConfig { url, key, .. }, Pass { extras, progress, .. }) = (repository, self.pass);
        let (home, commit) = home_branch(repository, refs)?;
        cache.prefetch(commit, refs).await.map_err(git_failure)?;
        let snapshot =
            Snapshot::of_commit(cache, (home, commit), url, key).await.map_err(git_failure)?;
        let mut objects = snapshot.objects(policy_repos, extras)?;
        objects.excuse(&repository.tenants);
        let branches = SourceBranches {
            repository,
            cache,
            refs,
            forge: site.forge,
            home: (home, &snapshot, &objects),
            policy_repos,
            extras,
        };
        let other_bases = objects.other_bases(home);
        let bases: Vec<_> =
            [home].into_iter().chain(other_bases.keys().map(String::as_str)).collect();
        let serve =
            async |visit: &mut Self, name: &str, commit: &str, tree: &Tree, objects: &Objects| {
                let catalog =
                    || Catalog::build(objects, tree, AutomationView::Branch { name, home });
                let (mut own, origin) = (catalog(), FileOrigin::Remote(&branches));
                if name == home {
                    visit.has_lost_gates = own.has_lost_gates;
                } else if visit.has_lost_gates {
                    own.hold_all();
                }
                let offered = site.offered(commit, &own.automations).await;
                let plan = make_plan(own, tree, origin, registries, &offered, progress).await;
                let replan = async |offered: &Offered| {
                    make_plan(
                        catalog(),
                        tree,
                        origin,
                        &registries.without_cached_answers(),
                        offered,
                        progress,
                    )
                    .await
                };
                let base = PlannedBase { name, commit, tree, plan: &plan, inputs: &bases };
                let upset = match visit.has_lost_gates {
                    true => None,
                    false => merge_next(site, &base, &mut visit.verdicts, &replan).await,
                };
                if upset.is_none() {
                    visit.deliver(site, &base).await;
                }
                upset
            };
        if let Some(upset) = serve(self, home, commit, &snapshot.tree, &objects).await {
            return Ok(Some(upset));
        }
        let mut followed = Vec::new();
        for (name, place) in &other_bases {
            let Some(commit) = refs.branches.get(name) else {
                let cause = format!("this automation's base branch `{name}` does not exist");
                let problem = Problem::new(
                    cause,
                    "create it, or correct `git.checkout.ref.branch` or the GitRepository",
                );
                self.report.add_diagnostics([problem.at(Code::InvalidAutomation, place)]);
                continue;
            };
            let base = match Snapshot::of_commit(cache, (name, commit), url, key).await {
                Ok(base) => base,
                Err(problem) => {
                    self.report.add_diagnostics([git_failure(problem)]);
                    continue;
                }
            };
            let own = objects
                .are_followed_on(name)
                .then(|| snapshot.objects_on(&base, self.policy_repos, &self.pass.extras))
                .transpose()?;
            self.report.add_diagnostics(own.iter().flat_map(Objects::errors));
            let upset =
                serve(self, name, commit, &base.tree, own.as_ref().unwrap_or(&objects)).await;
            if upset.is_some() {
                return Ok(upset);
            }
            followed.extend(own);
        }
        let doubts = followed.iter().map(Objects::doubts).fold(objects.doubts(), BlindSpots::and);
        if !self.dequeue(site).await {
            self.close_orphans(site, &doubts, &bases).await;
        }
        Ok(None)
    }

    /// All that decides which automations this entry sees, besides the files.
    fn source(&self, home: &str, refs: &Refs) -> Vec<String> {
        let home = if refs.default.as_deref() == Some(home) { "" } else { home };
        let lent = self.repository.policy_repos.iter().map(|RepoConfig { key, branch, .. }| {
            format!("{key}@{}", branch.as_deref().unwrap_or_default())
        });
        let others: BTreeSet<_> = lent.chain(self.pass.extras.names()).collect();
        [home.to_owned()].into_iter().chain(others).collect()
    }

    /// Clears away what automations that are gone have left.
    async fn close_orphans(
        &mut self,
        site: &RepoContext<'_>,
        doubts: &BlindSpots<'_>,
        bases: &[&str],
    ) {
        // With other values or another folder, another pass may find automations that this one cannot.
        if self.pass.extras.names().next().is_some() || !self.raced.is_empty() {
            return;
        }
        let branches: BTreeSet<_> =
            self.report.deliveries().map(|one| one.branch.clone()).collect();
        let earlier = self.done.iter().filter(|(branch, _)| !branches.contains(*branch));
        self.report.automations.extend(earlier.map(|(_, report)| report.clone()));
        let done = &self.done.keys().cloned().collect();
        let (has_no_errors, is_deferred) = (!self.report.has_errors(), self.is_deferred);
        let live_automations = LiveAutomations {
            branches: &branches,
            done,
            bases,
            doubts,
            has_no_errors,
            is_deferred,
        };
        for outcome in close_orphans(site, &live_automations).await {
            self.note(outcome);
        }
    }

    fn note(&mut self, mut outcome: BranchOutcome<'_>) {
        let branch = outcome.branch().to_owned();
        if let Some(done) = self.done.get(&branch).filter(|_| outcome.verb() == BranchAction::None)
        {
            outcome.report = done.clone();
        } else if outcome.raced {
            self.raced.push(branch);
        } else if outcome.wrote {
            self.done.insert(branch, outcome.report.clone());
        }
        self.report.automations.push(outcome.report);
        self.report.add_diagnostics(outcome.diagnostics);
    }

    async fn connect(&self) -> Result<Option<Box<dyn Forge>>, Diagnostic> {
        let Some((address, token)) = self.repository.credentials()? else { return Ok(None) };
        let forge = forge::connect(&self.pass.http, address, token).await;
        forge.map(Some).map_err(|problem| problem.general(Code::Forge))
    }

    async fn deliver(&mut self, site: &RepoContext<'_>, base: &PlannedBase<'_>) {
        let mut held = Vec::new();
        for (index, automation) in base.plan.catalog.automations.iter().enumerate() {
            let branch = branch_name(automation);
            if let Some(settled) = self.settled.get(&branch) {
                self.report.automations.extend_from_slice(settled);
                continue;
            }
            let outcomes = reconcile(site, base, index, &self.verdicts).await;
            self.is_deferred |= base.plan.closed(index).is_some()
                && outcomes.iter().any(|one| one.verb() == BranchAction::Hold && !one.has_pull());
            let is_sound = |one: &BranchOutcome<'_>| one.verb() != BranchAction::Fail;
            if outcomes.iter().any(|one| one.wrote) && outcomes.iter().all(is_sound) {
                self.settled
                    .insert(branch, outcomes.iter().map(|one| one.report.clone()).collect());
            }
            for mut outcome in outcomes {
                held.append(&mut outcome.held);
                self.note(outcome);
            }
        }
        self.report.add_targets(base.plan, &held);
    }
}

/// The name and tip of the branch that holds the Flux objects.
pub fn home_branch<'a>(
    repository: &'a RepoConfig,
    refs: &'a Refs,
) -> Result<(&'a str, &'a str), Diagnostic> {
    let remedy = "name an existing branch with `--branch`, or `branch` in the settings";
    let missing = |cause: String| git_failure(Problem::new(cause, remedy));
    let name = repository.branch.as_ref().or(refs.default.as_ref());
    let name = name
        .ok_or_else(|| missing("the repository is empty, or has no default branch".to_owned()))?;
    let commit =
        refs.branches.get(name).ok_or_else(|| missing(format!("there is no branch `{name}`")))?;
    Ok((name, commit))
}
