//! The state of a repository and its registry, and what people do to them.

use std::collections::{BTreeMap, BTreeSet};

use imagebump::testing::{PullRequest, PullState};

use super::fleet;
use super::fleet::{APPS, AUTOMATION, ENDS, IMAGES, Image, POLICIES, SLOTS};
use super::git::{Files, History};

pub const OWN_TITLE: &str = "A person's title";
pub const OWN_TEXT: &str = "A person's text\n\n";
pub const BREAKABLE: [&str; 5] = [APPS[0], APPS[1], POLICIES[0], POLICIES[1], AUTOMATION];

/// What happens between the bot's writes. One that does not apply is skipped.
#[derive(Clone, Copy, Debug)]
pub enum Act {
    /// An image and a minor version.
    Publish(usize, u8),
    RemoveNewestTag(usize),
    /// An image's newest tag, with other content.
    PushAgain(usize),
    /// Whether they pass, on each branch where they have not run yet.
    RunChecks(bool),
    ToggleDraft,
    ToggleOutage(usize),
    /// One of [`BREAKABLE`].
    ToggleBroken(usize),
    /// Its name, and whether it is suspended.
    Automation(&'static str, bool),
    /// On the base: a slot and a minor version.
    SetValue(usize, u8),
    EditNearby,
    Revert,
    Merge {
        squash: bool,
        delete: bool,
    },
    Close,
    DeleteBranch,
    Reopen,
    Commit,
    Amend,
    UpdateBranch,
    StartOver,
    Retitle,
    AddText,
    WipeBody,
    RemoveLabel,
    /// `split`, and whether minor bumps merge by themselves.
    Settings(&'static str, bool),
    /// People turn to the newest pull request of another branch.
    LookElsewhere,
    /// Before anything else.
    UseImageUpdater,
    LoseMemory,
    DamageMemory,
    /// Whether the forge refuses the memory's ref, which is lost then.
    RefuseMemory(bool),
}

#[derive(Clone)]
pub struct Request {
    pub pull: PullRequest,
    pub has_label: bool,
    /// All that it has offered. While it is paused, the table may leave out some that the branch has.
    pub has_shown: BTreeSet<(usize, u8)>,
    /// What people have done to it.
    pub retitled: bool,
    pub has_text: bool,
    pub unlabelled: bool,
    pub wiped: bool,
}

/// A version that a person ruled on: image, minor version, and whether they merged it.
pub type Ruling = (usize, u8, bool);

#[derive(Clone)]
pub struct World {
    pub history: History,
    pub main: usize,
    pub branches: BTreeMap<String, usize>,
    pub requests: Vec<Request>,
    pub images: [Image; 2],
    /// The text of the memory's ref.
    pub memory: Option<String>,
    pub refuses_memory: bool,
    /// By commit: the images that its checks passed with, or `None` if they failed.
    pub checks: BTreeMap<usize, Option<[Image; 2]>>,
    /// The tips at which a person finished a pull request.
    pub spent: BTreeSet<usize>,
    /// The tips at which one was closed whose box was ticked, before that or since.
    pub given_up: BTreeSet<usize>,
    /// From what people saw and did, never from the record: the rulings that must still count,
    /// those that may, and all.
    pub binding: BTreeSet<Ruling>,
    pub possible: BTreeSet<Ruling>,
    ever: BTreeSet<Ruling>,
    /// `split` has been set, so several records may have one ruling.
    pub was_split: bool,
    /// The automation has had another name, whose rulings it may have inherited.
    was_renamed: bool,
    /// The branch whose newest pull request people act on, if not on the newest of all.
    focus: Option<String>,
    before_merge: Option<usize>,
    edits: usize,
}

/// A pull request's place among all.
pub fn position(number: u64) -> usize {
    number as usize - 1
}

pub fn is_ticked(pull: &PullRequest) -> bool {
    pull.body.contains("- [x]")
}

/// The image and new minor version in each row of the table of offers.
pub fn shown(pull: &PullRequest) -> BTreeSet<(usize, u8)> {
    let offers = pull.body.split("**Waiting**").next().unwrap().split("**Held**").next().unwrap();
    let row = |line: &str| {
        let first = line.strip_prefix("| ")?.split(" |").next()?;
        let image = IMAGES.iter().position(|name| first.ends_with(&format!("/{name}`")))?;
        Some((image, fleet::minor_in(line.split('|').nth(3)?)))
    };
    offers.lines().filter_map(row).collect()
}

impl World {
    pub fn new() -> Self {
        let mut history = History::default();
        let image = Image { minors: [0].into(), pushes: [0; 4], is_down: false };
        Self {
            main: history.add(&[], fleet::files(), "Start", false),
            history,
            branches: BTreeMap::new(),
            requests: Vec::new(),
            images: [image.clone(), image],
            memory: None,
            refuses_memory: false,
            checks: BTreeMap::new(),
            spent: BTreeSet::new(),
            given_up: BTreeSet::new(),
            binding: BTreeSet::new(),
            possible: BTreeSet::new(),
            ever: BTreeSet::new(),
            was_split: false,
            was_renamed: false,
            focus: None,
            before_merge: None,
            edits: 0,
        }
    }

    pub fn base(&self) -> &Files {
        self.history.files(self.main)
    }

    pub fn open(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.pull.state == PullState::Open)
    }

    /// Whether the branch has commits of a person's that nobody has ruled on.
    pub fn is_edited(&self, branch: &str) -> bool {
        let is_open = self.open().any(|request| request.pull.head == branch);
        self.branches.get(branch).is_some_and(|&tip| {
            self.history.has_work(self.main, tip) && (is_open || !self.spent.contains(&tip))
        })
    }

    /// Whether the branch is where a pull request was merged.
    pub fn is_merged(&self, branch: &str) -> bool {
        let tip = self.branches.get(branch).map(usize::to_string);
        let mut pulls = self.requests.iter().map(|request| &request.pull);
        pulls.any(|pull| pull.state == PullState::Merged && Some(&pull.head_commit) == tip.as_ref())
    }

    pub fn is_healthy(&self) -> bool {
        let is_broken = |file: &&str| fleet::is_broken(self.base(), file);
        !self.images.iter().any(|image| image.is_down) && !BREAKABLE.iter().any(is_broken)
    }

    /// As its branches have it in their names.
    pub fn automation(&self) -> &'static str {
        if self.base()[AUTOMATION].contains("name: one") { "-one-" } else { "-two-" }
    }

    pub fn is_suspended(&self) -> bool {
        self.base()[AUTOMATION].contains("suspend: true")
    }

    pub fn heal(&mut self) {
        self.images.iter_mut().for_each(|image| image.is_down = false);
        self.on_base(|files| {
            BREAKABLE.iter().for_each(|file| fleet::replace(files, file, ENDS[1], ENDS[0]));
            fleet::replace(files, AUTOMATION, "suspend: true", "suspend: false");
        });
    }

    fn on_base(&mut self, edit: impl FnOnce(&mut Files)) {
        let mut files = self.base().clone();
        edit(&mut files);
        self.main = self.history.add(&[self.main], files, "A change", false);
    }

    pub fn act(&mut self, act: Act) {
        self.edits += 1;
        self.was_renamed |= matches!(act, Act::Automation("two", _));
        match act {
            Act::Publish(image, minor) => drop(self.images[image].minors.insert(minor)),
            Act::RemoveNewestTag(image) if self.images[image].choice() > 0 => {
                self.images[image].minors.pop_last();
            }
            Act::PushAgain(image) => {
                self.images[image].pushes[usize::from(self.images[image].choice())] += 1;
            }
            Act::RunChecks(pass) => {
                for &tip in self.branches.values() {
                    self.checks.entry(tip).or_insert_with(|| pass.then(|| self.images.clone()));
                }
            }
            Act::ToggleOutage(image) => self.images[image].is_down ^= true,
            Act::ToggleBroken(file) => self.on_base(|files| {
                let now = usize::from(fleet::is_broken(files, BREAKABLE[file]));
                fleet::replace(files, BREAKABLE[file], ENDS[now], ENDS[1 - now]);
            }),
            Act::Automation(name, suspend) => self.on_base(|files| {
                files.insert(AUTOMATION.to_owned(), fleet::automation(name, suspend));
            }),
            Act::SetValue(slot, minor) => {
                self.on_base(|files| fleet::set_value(files, slot, minor))
            }
            Act::EditNearby => {
                self.on_base(|files| fleet::replace(files, APPS[0], "note: ", "note: 1"))
            }
            Act::Revert => {
                let old = self.history.files(self.before_merge.unwrap_or(self.main)).clone();
                for slot in 0..SLOTS.len() {
                    self.on_base(|files| fleet::revert(files, &old, slot));
                }
            }
            Act::Settings(split, auto_merge) => {
                self.was_split |= split != "none";
                let text = fleet::settings(split, auto_merge);
                self.on_base(|files| drop(files.insert(fleet::SETTINGS.to_owned(), text)));
            }
            Act::LookElsewhere => {
                let now = self.in_focus().map(|index| &self.requests[index].pull.head);
                let mut heads = self.requests.iter().rev().map(|request| &request.pull.head);
                self.focus = heads.find(|head| Some(*head) != now).cloned();
            }
            Act::UseImageUpdater => self.on_base(fleet::use_image_updater),
            Act::LoseMemory => self.memory = None,
            Act::DamageMemory => self.memory = Some("{".to_owned()),
            Act::RefuseMemory(refuses) => {
                self.refuses_memory = refuses;
                self.memory.take_if(|_| refuses);
            }
            _ => drop(self.act_on_newest(act)),
        }
        self.end_rulings();
    }

    fn end_rulings(&mut self) {
        let base = self.history.files(self.main);
        let stands = |(image, minor, _): &Ruling| {
            fleet::slots(*image).any(|slot| fleet::value(base, slot) <= *minor)
        };
        self.binding.retain(stands);
    }

    /// `None` for a conflict.
    pub fn merge(&mut self, index: usize, squash: bool) -> Option<()> {
        let tip = *self.branches.get(&self.requests[index].pull.head)?;
        let (files, parents) = (self.history.merge(self.main, tip)?, [self.main, tip]);
        self.before_merge = Some(self.main);
        self.main = self.history.add(&parents[..2 - usize::from(squash)], files, "Merge", false);
        self.finish(index, PullState::Merged);
        self.end_rulings();
        Some(())
    }

    fn in_focus(&self) -> Option<usize> {
        let fits = |one: &Request| self.focus.as_ref().is_none_or(|head| *head == one.pull.head);
        self.requests.iter().rposition(fits)
    }

    fn act_on_newest(&mut self, act: Act) -> Option<()> {
        let index = self.in_focus()?;
        let request = &mut self.requests[index];
        let (branch, pull) = (request.pull.head.clone(), &mut request.pull);
        let (is_open, tip) = (pull.state == PullState::Open, self.branches.get(&branch).copied());
        match act {
            Act::StartOver if pull.body.contains("- [ ]") => {
                pull.body = pull.body.replace("- [ ]", "- [x]");
                self.given_up.extend(pull.head_commit.parse::<usize>().ok().filter(|_| !is_open));
                self.binding.clear();
                self.possible.retain(|_| self.was_split || self.was_renamed);
            }
            Act::Reopen if pull.state == PullState::Closed && tip.is_some() => {
                pull.state = PullState::Open;
                self.binding.clear();
            }
            Act::ToggleDraft => pull.is_draft ^= is_open,
            Act::Retitle if is_open => {
                (pull.title, request.retitled) = (OWN_TITLE.to_owned(), true)
            }
            Act::AddText if is_open => {
                (pull.body, request.has_text) = (OWN_TEXT.to_owned() + &pull.body, true);
            }
            Act::WipeBody if is_open => {
                (pull.body, request.has_text, request.wiped) = (OWN_TEXT.to_owned(), true, true);
                self.possible.clone_from(&self.ever);
            }
            // Between adding a label and noting it, the bot cannot tell its removal from a crash.
            Act::RemoveLabel if pull.body.contains("\"attached\"") => {
                (request.has_label, request.unlabelled) = (false, true);
            }
            Act::Close if is_open => self.finish(index, PullState::Closed),
            Act::DeleteBranch => {
                if is_open {
                    self.finish(index, PullState::Closed);
                }
                self.branches.remove(&branch);
            }
            Act::Merge { squash, delete } if is_open => {
                self.merge(index, squash)?;
                self.branches.retain(|name, _| !delete || *name != branch);
            }
            _ => {
                let tip = self.work_on(tip?, act)?;
                self.branches.insert(branch, tip);
            }
        }
        Some(())
    }

    /// The branch's new tip.
    fn work_on(&mut self, tip: usize, act: Act) -> Option<usize> {
        let (history, main) = (&mut self.history, self.main);
        let mut files = history.files(tip).clone();
        let note = format!("note: {}", self.edits);
        match act {
            Act::Commit => {
                files.insert("notes.txt".to_owned(), note + "\n");
                Some(history.add(&[tip], files, "Work", true))
            }
            Act::Amend => {
                fleet::replace(&mut files, APPS[0], "note: ", &note);
                Some(history.amend(tip, files))
            }
            // Where the base has some of the bumps, the rest no longer matches the hash of the edits.
            Act::UpdateBranch => {
                let (fork, base) = (history.fork(main, tip), history.files(main));
                let is_shared = |slot| {
                    let [fork, base, own] = [fork, base, &files].map(|all| fleet::value(all, slot));
                    own != fork && own == base
                };
                let merged =
                    history.merge(main, tip).filter(|_| !(0..SLOTS.len()).any(is_shared))?;
                Some(history.add(&[tip, main], merged, "Update", false))
            }
            _ => None,
        }
    }

    fn finish(&mut self, index: usize, state: PullState) {
        let others = self.open().filter(|open| position(open.pull.number) != index);
        let elsewhere: BTreeSet<_> = others.flat_map(|open| shown(&open.pull)).collect();
        let Request { pull, has_shown, .. } = &mut self.requests[index];
        let tip = self.branches[&pull.head];
        (pull.state, pull.head_commit) = (state, tip.to_string());
        let offers = shown(pull);
        // One that was reopened after the bot closed it, and closed again, looks as it did before.
        let is_withdrawn = state == PullState::Closed
            && offers.is_empty()
            && pull.body.contains(r#""offered":[],"#)
            && !pull.body.contains("**Paused:**");
        self.spent.extend((!is_withdrawn).then_some(tip));
        let hides_offers =
            pull.body.contains("**Paused:**") || !pull.body.contains("imagebump:record");
        for &(image, minor) in if hides_offers { &*has_shown } else { &offers } {
            let ruling = (image, minor, state == PullState::Merged);
            let is_twice = elsewhere.contains(&(image, minor));
            if !is_ticked(pull)
                && !is_twice
                && offers.iter().filter(|offer| offer.0 == image).eq([&(image, minor)])
            {
                self.binding.insert(ruling);
            }
            self.possible.insert(ruling);
            self.ever.insert(ruling);
        }
    }
}
