//! A bare repository, its pull requests, and the rules that tie the two together.

use std::collections::BTreeMap;
use std::path::Path;

use super::pull::{PullRecord, Refusal};
use super::{Account, gitlab};
use crate::support::forge::git::{Git, Refs, configure};
use crate::support::forge::{Attachments, Check, Kind, MergeStyle, Proposal, Protection, State};

pub struct Repository {
    pub(super) kind: Kind,
    git: Git,
    refs: Refs,
    pulls: Vec<PullRecord>,
    changes: u64,
    pub protection: Protection,
    /// By commit and name.
    pub(super) reports: BTreeMap<(String, String), Check>,
    pub hides_check_runs: bool,
}

impl Repository {
    pub fn create(kind: Kind, folder: &Path) -> Repository {
        let git = Git::at(folder);
        git.run(&["init", "--quiet", "--bare", "--template=", "--initial-branch=main"]);
        configure(folder, "[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n");
        configure(folder, "[core]\nfsync = none\nalternateRefsCommand = /bin/true\n");
        configure(folder, &format!("[receive]\nautogc = false\nhideRefs = {}\n", pull_refs(kind)));
        let (refs, pulls, protection, reports) = Default::default();
        Repository {
            kind,
            git,
            refs,
            pulls,
            changes: 0,
            protection,
            reports,
            hides_check_runs: false,
        }
    }

    pub fn git(&self) -> &Git {
        &self.git
    }

    /// Oldest first.
    pub fn pulls(&self) -> &[PullRecord] {
        &self.pulls
    }

    /// The number in a route, if a pull request has it.
    pub fn known_number(&self, text: &str) -> Option<u64> {
        text.parse().ok().filter(|number| (1..=self.pulls.len() as u64).contains(number))
    }

    pub fn pull(&self, number: u64) -> &PullRecord {
        &self.pulls[number as usize - 1]
    }

    pub fn open(&mut self, author: Account, proposal: &Proposal) -> Result<u64, Refusal> {
        let head_commit = self.tip(proposal.head).ok_or(Refusal::NoHead)?;
        self.add(author, proposal, head_commit, false)
    }

    /// The fork is no more than a commit in this repository, as in a forge's shared storage.
    pub fn open_from_fork(&mut self, author: Account, proposal: &Proposal) -> Result<u64, Refusal> {
        let head_commit = self.git.in_clone(".", proposal.base, |clone| {
            let commit = clone.commit_fork_change();
            clone.run(&["push", "--quiet", "origin", "+HEAD:refs/fork/head"]);
            commit
        });
        self.git.run(&["update-ref", "-d", "refs/fork/head"]);
        self.add(author, proposal, head_commit, true)
    }

    pub fn edit(
        &mut self,
        number: u64,
        title: Option<&str>,
        body: Option<&str>,
    ) -> Result<(), Refusal> {
        self.check_text(title, body)?;
        self.write_text(number, title, body);
        Ok(())
    }

    pub fn retarget(&mut self, number: u64, base: &str) -> Result<(), Refusal> {
        let mut pull = self.pull(number).clone();
        pull.base_commit = self.tip(base).ok_or(Refusal::NoBase)?;
        pull.base = base.to_owned();
        self.check_branches(&pull)?;
        *self.pull_mut(number) = pull;
        Ok(())
    }

    pub fn close(&mut self, number: u64) {
        if self.pull(number).state == State::Open {
            self.pull_mut(number).state = State::Closed;
        }
    }

    pub fn reopen(&mut self, number: u64) -> Result<(), Refusal> {
        let pull = self.pull(number);
        let tip = self.head_tip(pull).ok_or(Refusal::CannotReopen)?;
        let rewritten = self.kind == Kind::GitHub && !self.git.contains(&tip, &pull.head_commit);
        if rewritten || pull.state == State::Merged {
            return Err(Refusal::CannotReopen);
        }
        self.check_branches(pull)?;
        self.pull_mut(number).state = State::Open;
        self.follow_branches();
        Ok(())
    }

    pub fn merge(&mut self, number: u64, style: MergeStyle, delete_branch: bool) {
        let pull = self.pull(number).clone();
        assert_eq!(pull.state, State::Open, "pull request {number} cannot be merged");
        let merged = self.git.in_clone(".", &pull.base, |clone| {
            pull.land(clone, style);
            clone.run(&["push", "--quiet", "origin", &format!("HEAD:refs/heads/{}", pull.base)]);
            clone.run(&["rev-parse", "HEAD"])
        });
        if delete_branch && !pull.from_fork {
            self.git.run(&["update-ref", "-d", &format!("refs/heads/{}", pull.head)]);
        }
        let pull = self.pull_mut(number);
        pull.state = State::Merged;
        pull.merge_commit = Some(merged);
        pull.merged_on = Some(jiff::Timestamp::now().strftime("%FT%TZ").to_string());
        self.set_queued(number, false);
        self.follow_branches();
    }

    pub fn rename_default_branch(&mut self, name: &str) {
        self.git.run(&["branch", "--move", name]);
        for pull in self.pulls.iter_mut().filter(|pull| pull.state == State::Open) {
            pull.base = name.to_owned();
        }
        self.follow_branches();
    }

    /// Brings the open pull requests in line with the branches.
    pub fn follow_branches(&mut self) {
        self.refs = self.git.refs();
        for number in 1..=self.pulls.len() as u64 {
            if self.pull(number).state == State::Open {
                self.follow(number);
            }
        }
    }

    fn follow(&mut self, number: u64) {
        let pull = self.pull(number);
        let (Some(head), Some(base)) = (self.head_tip(pull), self.tip(&pull.base)) else {
            return self.close(number);
        };
        let head_moved = head != pull.head_commit;
        if !head_moved && base == pull.base_commit {
            return;
        }
        let nothing_ahead = self.git.contains(&base, &head);
        let state = if nothing_ahead && head_moved && self.kind == Kind::GitHub {
            State::Closed
        } else if nothing_ahead && !head_moved && !self.git.contains(&pull.base_commit, &head) {
            State::Merged
        } else {
            State::Open
        };
        let cancels = head_moved && self.kind == Kind::GitLab;
        let pull = self.pull_mut(number);
        pull.is_armed &= !cancels;
        pull.merge_commit = (state == State::Merged).then(|| base.clone());
        (pull.state, pull.head_commit, pull.base_commit) = (state, head, base);
        self.publish_head(number);
    }

    fn add(
        &mut self,
        author: Account,
        proposal: &Proposal,
        head_commit: String,
        from_fork: bool,
    ) -> Result<u64, Refusal> {
        let pull = self.next_pull(author, proposal, head_commit, from_fork)?;
        let number = pull.number;
        self.check_branches(&pull)?;
        self.check_text(Some(proposal.title), Some(proposal.body))?;
        self.pulls.push(pull);
        self.publish_head(number);
        self.write_text(number, Some(proposal.title), Some(proposal.body));
        Ok(number)
    }

    fn next_pull(
        &self,
        author: Account,
        proposal: &Proposal,
        head_commit: String,
        from_fork: bool,
    ) -> Result<PullRecord, Refusal> {
        Ok(PullRecord {
            number: self.pulls.len() as u64 + 1,
            author,
            state: State::Open,
            title: String::new(),
            body: String::new(),
            head: proposal.head.to_owned(),
            base: proposal.base.to_owned(),
            from_fork,
            head_commit,
            base_commit: self.tip(proposal.base).ok_or(Refusal::NoBase)?,
            merge_commit: None,
            attached: Attachments::default(),
            is_armed: false,
            is_queued: false,
            approves: None,
            merged_on: None,
            checked: None,
            inspected: None,
            changed: 0,
        })
    }

    /// Adds a merged pull request from each of these branches, with no work for git.
    pub fn add_merged(&mut self, author: Account, heads: impl Iterator<Item = String>, body: &str) {
        for head in heads {
            let proposal = Proposal { head: &head, base: "main", title: "", body };
            let pull = self.next_pull(author, &proposal, self.tip("main").unwrap(), false).unwrap();
            let (number, title, body) = (pull.number, "Earlier work".to_owned(), body.to_owned());
            self.pulls.push(PullRecord { title, body, ..pull });
            self.pull_mut(number).state = State::Merged;
        }
    }

    fn check_branches(&self, pull: &PullRecord) -> Result<(), Refusal> {
        let twin = self.pulls.iter().find(|other| {
            other.number != pull.number
                && other.state == State::Open
                && (&other.head, &other.base, other.from_fork)
                    == (&pull.head, &pull.base, pull.from_fork)
        });
        if let Some(twin) = twin {
            Err(Refusal::Duplicate(twin.number))
        } else if self.kind == Kind::GitHub
            && self.git.contains(&pull.base_commit, &pull.head_commit)
        {
            Err(Refusal::NoCommits)
        } else {
            Ok(())
        }
    }

    fn check_text(&self, title: Option<&str>, body: Option<&str>) -> Result<(), Refusal> {
        let body = body.unwrap_or_default();
        let (max_title, max_body, body_length) = match self.kind {
            Kind::GitHub => (256, 65_536, body.chars().count()),
            _ => (255, 1 << 20, body.len()),
        };
        match title {
            Some(title) if title.trim().is_empty() => Err(Refusal::BlankTitle),
            Some(title) if title.chars().count() > max_title => Err(Refusal::LongTitle(max_title)),
            _ if body_length > max_body => Err(Refusal::LongBody(max_body)),
            _ => Ok(()),
        }
    }

    fn write_text(&mut self, number: u64, title: Option<&str>, body: Option<&str>) {
        if let Some(title) = title {
            self.pull_mut(number).title = title.trim().to_owned();
        }
        let Some(body) = body else { return };
        let (body, commands) = match self.kind {
            Kind::GitLab => gitlab::split_quick_actions(body),
            _ => (body.to_owned(), Vec::new()),
        };
        self.pull_mut(number).body = body;
        for command in commands {
            match (command, self.pull(number).state) {
                ("close", _) => self.close(number),
                ("merge", State::Open) => self.merge(number, MergeStyle::Merge, false),
                _ => {}
            }
        }
    }

    fn publish_head(&self, number: u64) {
        let name = format!("{}/{number}/head", pull_refs(self.kind));
        self.git.run(&["update-ref", &name, &self.pull(number).head_commit]);
    }

    fn tip(&self, branch: &str) -> Option<String> {
        self.refs.get(&format!("refs/heads/{branch}")).cloned()
    }

    fn head_tip(&self, pull: &PullRecord) -> Option<String> {
        if pull.from_fork { Some(pull.head_commit.clone()) } else { self.tip(&pull.head) }
    }

    pub fn pull_mut(&mut self, number: u64) -> &mut PullRecord {
        self.changes += 1;
        let pull = &mut self.pulls[number as usize - 1];
        pull.changed = self.changes;
        pull
    }
}

fn pull_refs(kind: Kind) -> &'static str {
    match kind {
        Kind::GitLab => "refs/merge-requests",
        _ => "refs/pull",
    }
}
