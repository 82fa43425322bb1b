//! One repository's run: load and plan each base, merge what qualifies, bring each automation's
//! branches up to date and close orphans. After a merge or a lost race it all starts again.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::attempts::{Attempts, NextAttempt};
use super::automation::sync_automation;
use super::bases::{Bases, LoadError, LoadedBase, home_branch};
use super::checks::note_checks;
use super::context::RepoContext;
use super::dashboard::Dashboard;
use super::environment::{Environment, SyncOptions};
use super::memory::RepoMemory;
use super::merge::merge_next;
use super::merge_queue::{dequeue, disarm};
use super::orphans::close_orphans;
use super::outcome::{ReplanReason, forge_failure, git_failure};
use crate::domain::catalog::Catalog;
use crate::domain::flux::BlindSpots;
use crate::domain::plan::{Offered, Plan};
use crate::domain::pull_request::{
    BaseHolds, BranchOwner, LiveAutomations, OpenPulls, PlannedBase, subject_prefix,
};
use crate::domain::report::{DeclinedVersion, Report};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::git::{BRANCH_PREFIX, Refs};
use crate::forge::Forge;

/// Brings a repository up to date. `refs` must be older than any tag that `env` knows, so that a
/// lease on them cannot overwrite a newer choice.
pub async fn sync_repository(env: &mut impl Environment, refs: Refs) -> Report {
    let mut attempts = Attempts::default();
    let memory = RepoMemory::new(env.memory_cache(), env.options().dry_run);
    let (mut dashboard, first_refs) = (Dashboard::default(), refs.clone());
    let failure =
        attempt_until_done(env, refs, &memory, (&mut attempts, &mut dashboard)).await.err();
    // What an outage hides is not known to be gone, so it leaves the dashboard alone.
    let is_outage = failure.as_ref().is_some_and(|error| error.code != Code::Settings);
    let is_unread = failure.is_some() && !is_outage && dashboard.forge.is_some();
    if is_unread && memory.load(env.git(), &first_refs).await.is_ok() {
        dashboard.read_without_settings(env.options().has_dashboard, &memory).await;
    }
    let mut report = attempts.into_report(failure);
    memory.save(env.git(), !report.has_errors()).await;
    if !is_outage && !env.options().dry_run {
        let number = memory.facts.lock().dashboard;
        memory.warn(dashboard.write(&report, &memory).await);
        if number != memory.facts.lock().dashboard {
            memory.save(env.git(), false).await;
        }
    }
    report.add_diagnostics(memory.into_warnings());
    report
}

async fn attempt_until_done(
    env: &mut impl Environment,
    mut refs: Refs,
    memory: &RepoMemory,
    (attempts, dashboard): (&mut Attempts, &mut Dashboard),
) -> Result<(), Diagnostic> {
    loop {
        attempts.begin();
        let outcome = attempt(env, &refs, memory, attempts, dashboard).await;
        let errors = outcome.as_ref().err().into_iter().chain(&attempts.report.diagnostics);
        let failures: Vec<_> =
            errors.filter(|error| error.code == Code::Git).map(|error| &error.problem).collect();
        if env.recover(&failures).await.map_err(git_failure)? {
            continue;
        }
        let merged_into = match attempts.end(outcome?) {
            NextAttempt::None => return Ok(()),
            NextAttempt::SameRefs => continue,
            NextAttempt::AfterMerge { base } => Some(base),
            NextAttempt::AfterRace => {
                tracing::info!(
                    branches = attempts.raced().join(", "),
                    "someone else wrote first; looking again"
                );
                None
            }
        };
        let before = std::mem::replace(&mut refs, env.git().refs().await.map_err(git_failure)?);
        let has_moved = |name: &String| before.branches.get(name) != refs.branches.get(name);
        // Tags may be older than the refs only while no one else has written a bot's branch.
        let mut bots_branches = refs.branches.keys().filter(|name| name.starts_with(BRANCH_PREFIX));
        if merged_into.is_none() || bots_branches.any(has_moved) {
            env.forget_tags();
        }
        if merged_into.is_some_and(|base| !has_moved(&base)) {
            tracing::info!("the base does not show the merge yet; the next pass goes on");
            return Ok(());
        }
    }
}

/// What the forge would merge by itself is called off, unless this attempt finds it still good.
async fn attempt(
    env: &impl Environment,
    refs: &Refs,
    memory: &RepoMemory,
    attempts: &mut Attempts,
    dashboard: &mut Dashboard,
) -> Result<Option<ReplanReason>, Diagnostic> {
    let SyncOptions { home, former_authors, other_inputs, dry_run, .. } = env.options();
    let (home, _) = home_branch(home.as_deref(), refs).map_err(git_failure)?;
    let forge = env.connect().await?.map(Rc::from);
    dashboard.forge.clone_from(&forge);
    let id = forge.as_deref().and_then(|forge: &dyn Forge| forge.listing_id());
    // The memory comes with the base's files. A failure counts once the forge's own merges are called off.
    let mut bases = None;
    if let Some(id) = id.filter(|_| refs.memory().is_some())
        && bases.insert(Bases::new(env, refs).await).is_ok()
        && memory.load(env.git(), refs).await.is_ok()
    {
        memory.facts.lock().project.into_iter().for_each(|known| id.suggest(known));
    }
    let all = match &forge {
        Some(forge) => {
            let names = refs.branches.keys().map(String::as_str);
            let branches: Vec<_> = names.filter(|name| name.starts_with(BRANCH_PREFIX)).collect();
            forge.open_pulls(&branches, former_authors).await.map_err(forge_failure)?
        }
        None => Vec::new(),
    };
    let (forge, evidence) = (forge.as_deref(), env.evidence(&memory.facts));
    let repo = RepoContext {
        git: env.git(),
        refs,
        forge,
        open: OpenPulls { all: &all, account: forge.map(|forge| forge.account()), former_authors },
        memory,
        cache: Default::default(),
        evidence: evidence.as_ref(),
        owner: BranchOwner::new(home, refs, other_inputs),
        dry_run: *dry_run,
        is_last_attempt: attempts.is_last(),
    };
    if !attempts.has_disarmed() {
        let (has_written, errors) = disarm(&repo).await;
        attempts.record_disarming(errors);
        if has_written {
            return Ok(Some(ReplanReason::RecordChanged));
        }
    }
    let bases = match bases {
        Some(bases) => bases,
        None => Bases::new(env, refs).await,
    };
    let outcome = async { sync_bases(env, &repo, bases?, attempts, dashboard).await }.await;
    if let Some(id) = id.and_then(|id| id.known()) {
        // With one account, its own pull requests tell the id.
        let facts = &mut *memory.facts.lock();
        facts.project = (facts.history.authors.len() > 1).then_some(id);
    }
    if matches!(outcome, Err(_) | Ok(Some(ReplanReason::Raced(_)))) {
        dequeue_unjudged(&repo, attempts).await;
    }
    outcome
}

async fn sync_bases<E: Environment>(
    env: &E,
    repo: &RepoContext<'_>,
    bases: Bases<'_, E>,
    attempts: &mut Attempts,
    dashboard: &mut Dashboard,
) -> Result<Option<ReplanReason>, Diagnostic> {
    repo.memory.load(repo.git, repo.refs).await?;
    repo.read_pulls().await;
    dashboard.read(bases.home.declared.settings.has_dashboard, repo.memory).await;
    let (home, others) = (&bases.home, bases.home.declared.other_bases(bases.home.name));
    let names: Vec<_> = [home.name].into_iter().chain(others.keys().map(String::as_str)).collect();
    let (mut has_lost_gates, mut followed) = (false, Vec::new());
    for &name in &names {
        let base = match bases.load_base(name).await {
            Ok(base) => base,
            Err(LoadError::Settings(error)) => return Err(error),
            Err(LoadError::Git(problem)) => {
                attempts.report.add_diagnostics([git_failure(problem)]);
                continue;
            }
            Err(LoadError::NoSuchBranch) => {
                let cause = format!("this automation's base branch `{name}` does not exist");
                let remedy = "create it, or name a branch: in `git.checkout.ref.branch` or the GitRepository, or in Image Updater's `git-branch`";
                let error = |place| Problem::new(cause, remedy).at(Code::InvalidAutomation, place);
                attempts.report.add_diagnostics(others.get(name).map(error));
                continue;
            }
        };
        if base.has_own_objects {
            attempts.report.add_diagnostics(base.declared.objects.errors());
            followed.push(Rc::clone(&base.declared));
        }
        // Only the branch that has the settings knows every automation.
        let mut catalog = bases.catalog(&base);
        if name == home.name {
            has_lost_gates = catalog.has_lost_gates;
        } else if has_lost_gates {
            catalog.hold_all();
        }
        let may_merge = !has_lost_gates;
        let base = BaseSync { env, repo, bases: &bases, base: &base, inputs: &names, may_merge };
        if let Some(reason) = base.run(catalog, attempts).await {
            return Ok(Some(reason));
        }
    }
    let is_list_outdated = dequeue_unjudged(repo, attempts).await;
    // With other values or another folder, another pass may find automations that this one cannot.
    if !is_list_outdated && !env.options().has_cli_overrides && attempts.raced().is_empty() {
        let blind_spots = followed.iter().map(|declared| declared.objects.blind_spots());
        let blind_spots = blind_spots.fold(home.declared.objects.blind_spots(), BlindSpots::and);
        sync_orphans(repo, &names, &blind_spots, attempts).await;
    }
    if let Some(settled) = env.settled_checks() {
        note_checks(repo, &settled, &mut attempts.report).await;
    }
    Ok(None)
}

/// One base's part in an attempt.
struct BaseSync<'a, E: Environment> {
    env: &'a E,
    repo: &'a RepoContext<'a>,
    bases: &'a Bases<'a, E>,
    base: &'a LoadedBase<'a, E::Files>,
    /// The names of all the bases.
    inputs: &'a [&'a str],
    may_merge: bool,
}

impl<E: Environment> BaseSync<'_, E> {
    async fn run(&self, catalog: Catalog, attempts: &mut Attempts) -> Option<ReplanReason> {
        let Self { env, repo, bases, base, inputs, may_merge } = *self;
        let make_plan = async |catalog: Catalog, offered: &Offered| {
            let sources = bases.promotion_sources(&catalog, base.tree()).await;
            let memory = &repo.memory.facts;
            env.plan(catalog, &sources, &base.files, offered, (repo.refs, repo.forge), memory).await
        };
        let replan = async |offered: &Offered| make_plan(bases.catalog(base), offered).await;
        let offered = repo.offered(base.commit, &catalog.automations.raw).await;
        let plan = &*make_plan(catalog, &offered).await;
        note_commit_style(repo.memory, plan);
        let (name, commit, holds) = (base.name, base.commit, &BaseHolds::default());
        let base = PlannedBase { name, commit, tree: base.tree(), plan, holds, inputs };
        let base = PlannedBase { holds: &repo.read_holds(&base, &offered).await, ..base };
        if may_merge
            && let Some(reason) = merge_next(repo, &base, &mut attempts.merges, &replan).await
        {
            return Some(reason);
        }
        let mut held = Vec::new();
        for automation in plan.catalog.automations.keys() {
            if !attempts.repeat_finished(plan, automation) {
                let mut outcomes = sync_automation(repo, &base, automation, &attempts.merges).await;
                for (change, reason) in
                    outcomes.iter_mut().flat_map(|outcome| outcome.held.drain(..))
                {
                    let holds = base.holds.on(automation, &change);
                    attempts.report.declined.push(DeclinedVersion::new(&change, &holds, &reason));
                    held.push((change, reason));
                }
                attempts.record_automation(plan, automation, outcomes);
            }
        }
        attempts.report.add_targets(plan, &held, env.options().lists_unmanaged);
        if env.options().lists_unmanaged {
            attempts.report.add_unmanaged(base.tree, &self.base.declared.objects, &plan.catalog);
        }
        None
    }
}

/// Has the memory's commit made like those of the first automation that sets an author, a message
/// or a prefix.
fn note_commit_style(memory: &RepoMemory, plan: &Plan) {
    let mut automations = plan.catalog.automations.iter_enumerated();
    let styled = automations.find(|(_, one)| {
        one.author.is_some() || one.message.is_some() || one.options.title_prefix.is_some()
    });
    if let Some((index, automation)) = styled {
        let prefix = subject_prefix(automation, &plan.changes_of(index));
        memory.write_like(automation.author.clone(), prefix);
    }
}

/// Takes out of the merge queue what this attempt has not judged. False if there was nothing.
async fn dequeue_unjudged(repo: &RepoContext<'_>, attempts: &mut Attempts) -> bool {
    let (has_written, errors) = dequeue(repo, |branch| attempts.merges.has_judged(branch)).await;
    attempts.report.add_diagnostics(errors);
    has_written
}

/// Clears away what automations that are gone have left.
async fn sync_orphans(
    repo: &RepoContext<'_>,
    bases: &[&str],
    blind_spots: &BlindSpots<'_>,
    attempts: &mut Attempts,
) {
    let branches: BTreeSet<_> =
        attempts.report.branch_statuses().map(|status| status.branch.clone()).collect();
    attempts.repeat_written_except(&branches);
    let live = LiveAutomations {
        branches: &branches,
        written: &attempts.written_branches(),
        bases,
        blind_spots,
        has_no_errors: !attempts.report.has_errors(),
        is_deferred: attempts.is_deferred(),
    };
    for outcome in close_orphans(repo, &live).await {
        attempts.record(outcome);
    }
}
