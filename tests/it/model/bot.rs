//! The world as the bot's environment, and one pass of the real code over it.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use imagebump::testing::{
    Account, Added, Author, BRANCH_PREFIX, Catalog, CheckState, Commit, Comparison, Declarations,
    Diagnostic, Environment, FileEdit, FileUrls, Forge, ForgeError, GitStore, LabelOrPerson,
    LatestPulls, MEMORY_REF, Memory, Merge, MergeMethod, MergeStatus, Mergeable, Merged, Offered,
    Plan, Problem, PromotionSources, PullRequest, PullRequestText, PullRequestUpdate, PullState,
    Purpose, PushError, Refs, SyncOptions, TipCommit, sync_repository,
};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use super::fleet;
use super::fleet::{Checkout, Image, Planner, make_plan};
use super::git::tree_id;
use super::rules;
use super::world::{Act, Request, World, is_ticked, position, shown};

#[derive(Clone, Copy, Debug)]
pub enum Fate {
    Undisturbed,
    /// After this many writes, no more arrive.
    Dies(usize),
    /// After this many writes, someone acts before the next.
    Races(usize, Act),
    CannotListFinished,
    /// Just before it writes the memory, someone acts and another pass runs to its end.
    Overtaken(Act),
}

pub struct Trace {
    pub world: World,
    pub writes: usize,
    /// The bot closed a pull request or deleted a branch.
    pub removed: bool,
    pub merges: usize,
    was_overtaken: bool,
    /// The invariants that a write broke.
    pub breaches: Vec<&'static str>,
}

/// The git server and the forge.
#[derive(Clone)]
struct Server {
    trace: Arc<Mutex<Trace>>,
    fate: Fate,
    account: Account,
}

struct Model<'a> {
    server: Server,
    planner: &'a Planner,
    options: SyncOptions,
    /// The images as they were when the registry was asked.
    listed: OnceCell<[Image; 2]>,
}

pub fn pass(planner: &Planner, world: &World, fate: Fate) -> Trace {
    let (world, breaches) = (world.clone(), Vec::new());
    let trace =
        Trace { world, writes: 0, removed: false, merges: 0, was_overtaken: false, breaches };
    let account = Account { id: None, login: "bot".to_owned() };
    let server = Server { trace: Arc::new(trace.into()), fate, account };
    let mut model =
        Model { server, planner, options: SyncOptions::default(), listed: OnceCell::new() };
    let run = async {
        let refs = model.server.refs().await.unwrap();
        sync_repository(&mut model, refs).await
    };
    run.now_or_never().expect("nothing in the model waits");
    Arc::into_inner(model.server.trace).unwrap().into_inner()
}

#[async_trait(?Send)]
impl Environment for Model<'_> {
    type Files = Checkout;

    fn options(&self) -> &SyncOptions {
        &self.options
    }

    fn git(&self) -> &dyn GitStore {
        &self.server
    }

    async fn connect(&self) -> Result<Option<Box<dyn Forge>>, Diagnostic> {
        Ok(Some(Box::new(self.server.clone())))
    }

    async fn prefetch(&self, _: &str, _: &Refs) -> Result<(), Problem> {
        Ok(())
    }

    async fn read_files(&self, _: &str, commit: &str) -> Result<Checkout, Problem> {
        Ok(Checkout::of(self.server.trace().world.history.files(id(commit))))
    }

    fn read_declarations(
        &self,
        home: &Checkout,
        _: Option<&Checkout>,
    ) -> Result<Rc<Declarations>, Diagnostic> {
        Ok(self.planner.declarations(home))
    }

    async fn plan(
        &self,
        catalog: Catalog,
        _: &PromotionSources,
        files: &Checkout,
        offered: &Offered,
        _: (&Refs, Option<&dyn Forge>),
        _: &Mutex<Memory>,
    ) -> Rc<Plan> {
        let images = || self.server.trace().world.images.clone();
        match offered.purpose {
            Purpose::Merge => make_plan(catalog, files, &images(), offered).into(),
            _ => self.planner.plan(catalog, files, self.listed.get_or_init(images), offered),
        }
    }

    fn forget_tags(&mut self) {
        self.listed.take();
    }

    async fn recover(&mut self, _: &[&Problem]) -> Result<bool, Problem> {
        Ok(false)
    }
}

impl Server {
    fn trace(&self) -> MutexGuard<'_, Trace> {
        self.trace.lock()
    }

    fn all_pulls(&self) -> Result<Vec<PullRequest>, Problem> {
        let all = self.trace().world.requests.iter().map(|request| request.pull.clone()).collect();
        if matches!(self.fate, Fate::CannotListFinished) { Err(down()) } else { Ok(all) }
    }

    fn write(&self) -> Result<MutexGuard<'_, Trace>, Problem> {
        let mut trace = self.trace();
        match self.fate {
            Fate::Dies(after) if trace.writes == after => return Err(down()),
            Fate::Races(after, act) if trace.writes == after => trace.world.act(act),
            _ => {}
        }
        trace.writes += 1;
        Ok(trace)
    }
}

fn down() -> Problem {
    Problem::new("no answer", "wait")
}

fn id(text: &str) -> usize {
    text.parse().unwrap()
}

#[async_trait]
impl GitStore for Server {
    async fn refs(&self) -> Result<Refs, Problem> {
        let world = &self.trace().world;
        let tips = world.branches.iter().map(|(name, &tip)| (name.as_str(), tip));
        let tips = tips.chain([("main", world.main)]);
        let branches = tips.map(|(name, tip)| (name.to_owned(), tip.to_string())).collect();
        let own = world.memory.iter().map(|text| (MEMORY_REF.to_owned(), text.clone())).collect();
        Ok(Refs { default: Some("main".to_owned()), branches, own })
    }

    async fn tip_commit(&self, tip: &str) -> Result<TipCommit, Problem> {
        Ok(self.trace().world.history.tip_commit(id(tip)))
    }

    async fn compare(&self, base: &str, tip: &str) -> Result<Comparison, Problem> {
        Ok(self.trace().world.history.compare(id(base), id(tip)))
    }

    async fn compare_deeply(&self, base: &str, tip: &str) -> Result<Comparison, Problem> {
        self.compare(base, tip).await
    }

    async fn commit(
        &self,
        parent: &str,
        edits: &[FileEdit],
        message: &str,
        _: Option<&Author>,
    ) -> Result<Commit, Problem> {
        let history = &mut self.trace().world.history;
        let mut files = history.files(id(parent)).clone();
        files.extend(
            edits.iter().map(|edit| (edit.file.clone(), fleet::in_model(&edit.file, &edit.new))),
        );
        let tree = tree_id(&files);
        Ok(Commit { id: history.add(&[id(parent)], files, message, false).to_string(), tree })
    }

    async fn push(
        &self,
        branch: &str,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<Option<String>, PushError> {
        let Trace { world, removed, breaches, .. } =
            &mut *self.write().map_err(PushError::Failed)?;
        if world.branches.get(branch).copied() != from.map(id) {
            return Err(PushError::Moved);
        }
        let open = world.open().find(|request| request.pull.head == branch);
        let is_asked = open.is_some_and(|request| is_ticked(&request.pull))
            || from.is_some_and(|tip| world.given_up.contains(&id(tip)));
        breaches.extend((!branch.starts_with(BRANCH_PREFIX)).then_some("wrote to another branch"));
        breaches
            .extend((world.is_edited(branch) && !is_asked).then_some("overwrote a person's work"));
        breaches
            .extend((to.is_none() && open.is_some()).then_some("deleted an open request's branch"));
        *removed |= to.is_none() && !world.is_merged(branch);
        world.branches.remove(branch);
        world.branches.extend(to.map(|tip| (branch.to_owned(), id(tip))));
        Ok(to.map(str::to_owned))
    }

    /// The memory's text is its commit's id too.
    async fn read_memory(&self, tip: &str) -> Result<Vec<u8>, Problem> {
        Ok(tip.into())
    }

    async fn write_memory(
        &self,
        from: Option<&str>,
        text: &str,
        _: &str,
        _: Option<&Author>,
    ) -> Result<Option<String>, PushError> {
        if self.trace().world.refuses_memory {
            return Err(PushError::Failed(Problem::new("a rule refuses it", "lift it")));
        }
        let trace = &mut *self.write().map_err(PushError::Failed)?;
        if let Fate::Overtaken(act) = self.fate
            && !std::mem::replace(&mut trace.was_overtaken, true)
        {
            trace.world.act(act);
            let other = pass(&Planner::default(), &trace.world, Fate::Undisturbed);
            trace.world = other.world;
            trace.breaches.extend(other.breaches);
        }
        if trace.world.memory.as_deref() != from {
            return Err(PushError::Moved);
        }
        trace.world.memory = Some(text.to_owned());
        Ok(Some(text.to_owned()))
    }
}

#[async_trait]
impl Forge for Server {
    fn account(&self) -> &Account {
        &self.account
    }

    async fn open_pulls(&self, _: &[&str], _: &[String]) -> Result<Vec<PullRequest>, Problem> {
        Ok(self.trace().world.open().map(|request| request.pull.clone()).collect())
    }

    async fn finished_pulls(&self, branch: &str) -> Result<Vec<PullRequest>, Problem> {
        Ok(self.all_pulls()?.into_iter().filter(|pull| pull.head == branch).collect())
    }

    async fn latest_pulls(&self, _: bool, _: u32) -> Result<LatestPulls, Problem> {
        Ok(LatestPulls { pulls: self.all_pulls()?, are_all: true })
    }

    async fn pull(&self, number: u64) -> Result<Option<PullRequest>, Problem> {
        Ok(self.all_pulls()?.into_iter().find(|pull| pull.number == number))
    }

    async fn open(
        &self,
        head: &str,
        base: &str,
        text: &PullRequestText,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let world = &mut self.write()?.world;
        if world.open().any(|request| request.pull.head == head) {
            return Ok(None);
        }
        let pull = PullRequest {
            number: world.requests.len() as u64 + 1,
            url: String::new(),
            state: PullState::Open,
            title: text.title.clone(),
            body: text.body.clone(),
            head: head.to_owned(),
            head_commit: world.branches.get(head).ok_or_else(down)?.to_string(),
            base: base.to_owned(),
            from_fork: false,
            is_draft: text.draft,
            author: self.account.clone(),
        };
        let [has_label, retitled, has_text, unlabelled, wiped] = [false; 5];
        let request = Request {
            pull: pull.clone(),
            has_shown: shown(&pull),
            has_label,
            retitled,
            has_text,
            unlabelled,
            wiped,
        };
        world.requests.push(request);
        Ok(Some(pull))
    }

    async fn update(
        &self,
        number: u64,
        revision: &PullRequestUpdate,
    ) -> Result<PullRequest, ForgeError> {
        let Trace { world, removed, .. } = &mut *self.write()?;
        let Request { pull, has_shown, .. } = &mut world.requests[position(number)];
        let tip = world.branches.get(&pull.head).copied();
        if revision.close && pull.state == PullState::Open {
            (pull.state, pull.head_commit) = (PullState::Closed, tip.unwrap().to_string());
            world.given_up.extend(tip.filter(|_| is_ticked(pull)));
            *removed = true;
        } else if revision.close && pull.state == PullState::Closed {
            // A person closed it in the same instant, which no reply can show.
            world.binding.clear();
        }
        pull.title = revision.title.as_ref().unwrap_or(&pull.title).clone();
        pull.body.clone_from(&revision.body);
        has_shown.extend(shown(pull));
        Ok(pull.clone())
    }

    async fn file_urls(&self) -> Option<&FileUrls> {
        None
    }

    async fn merge_status(&self, number: u64, commit: &str) -> Result<MergeStatus, Problem> {
        let world = &self.trace().world;
        let Request { pull, .. } = &world.requests[position(number)];
        let checks = match world.checks.get(&id(commit)) {
            Some(Some(_)) => CheckState::Passed,
            Some(None) => CheckState::Failed,
            None => CheckState::Pending,
        };
        Ok(MergeStatus {
            is_open: pull.state == PullState::Open,
            base: pull.base.clone(),
            is_draft: pull.is_draft,
            checks,
            requires_checks: true,
            mergeable: Mergeable::Yes,
            methods: vec![MergeMethod::Squash],
            ..MergeStatus::default()
        })
    }

    /// Like a forge that lets this account bypass every rule.
    async fn merge(&self, merge: Merge<'_>) -> Result<Merged, Problem> {
        let base_when_asked = self.trace().world.main;
        let Trace { world, merges, breaches, .. } = &mut *self.write()?;
        let request = &world.requests[position(merge.number)];
        let is_at_commit = world.branches.get(&request.pull.head) == Some(&id(merge.commit));
        if request.pull.state != PullState::Open || !is_at_commit {
            return Ok(Merged::Later);
        }
        // No forge lets a merge name its base, so the bot cannot see a conflict that arises just then.
        let has_conflict = world.history.merge(world.main, id(merge.commit)).is_none();
        if !(has_conflict && world.main != base_when_asked) {
            breaches.extend(rules::qualifies(world, request).err());
        }
        if world.merge(position(merge.number), true).is_none() {
            return Ok(Merged::No("it has conflicts".to_owned()));
        }
        *merges += 1;
        Ok(Merged::Yes)
    }

    async fn cancel_merge(&self, _: u64) -> Result<bool, Problem> {
        Ok(false)
    }

    async fn merged_at(&self, _: &str, _: &str) -> Result<Option<Timestamp>, Problem> {
        Ok(None)
    }

    async fn add_label_or_person(&self, number: u64, _: &LabelOrPerson) -> Result<Added, Problem> {
        self.write()?.world.requests[position(number)].has_label = true;
        Ok(Added::Yes)
    }
}
