//! Commits and merges, in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use imagebump::testing::{Comparison, FileChange, TipCommit};
use jiff::Timestamp;

use super::fleet::in_git;

pub type Files = BTreeMap<String, String>;

struct Commit {
    parents: Vec<usize>,
    files: Files,
    message: String,
    /// It has work that only a person can make again.
    is_work: bool,
}

/// A commit's id is its position.
#[derive(Clone, Default)]
pub struct History(Vec<Arc<Commit>>);

pub fn tree_id(files: &Files) -> String {
    files.iter().flat_map(|(file, text)| [file, "\0", text, "\0"]).collect()
}

impl History {
    pub fn add(&mut self, parents: &[usize], files: Files, message: &str, is_work: bool) -> usize {
        let (parents, message) = (parents.to_vec(), message.to_owned());
        self.0.push(Arc::new(Commit { parents, files, message, is_work }));
        self.0.len() - 1
    }

    /// The same commit, with a person's `files`.
    pub fn amend(&mut self, id: usize, files: Files) -> usize {
        let old = Arc::clone(&self.0[id]);
        self.add(&old.parents, files, &old.message, true)
    }

    pub fn files(&self, id: usize) -> &Files {
        &self.0[id].files
    }

    pub fn tip_commit(&self, id: usize) -> TipCommit {
        let Commit { parents, files, message, .. } = &*self.0[id];
        let parents = parents.iter().map(usize::to_string).collect();
        TipCommit {
            parents,
            tree: tree_id(files),
            time: Timestamp::UNIX_EPOCH,
            message: message.clone(),
        }
    }

    fn ancestry(&self, id: usize) -> BTreeSet<usize> {
        let (mut found, mut queue) = (BTreeSet::new(), vec![id]);
        while let Some(id) = queue.pop() {
            if found.insert(id) {
                queue.extend(&self.0[id].parents);
            }
        }
        found
    }

    fn ahead(&self, base: usize, tip: usize) -> Vec<&Commit> {
        self.ancestry(tip).difference(&self.ancestry(base)).map(|&id| &*self.0[id]).collect()
    }

    pub fn has_work(&self, base: usize, tip: usize) -> bool {
        self.ahead(base, tip).iter().any(|commit| commit.is_work)
    }

    pub fn fork(&self, base: usize, tip: usize) -> &Files {
        self.files(*self.ancestry(base).intersection(&self.ancestry(tip)).max().unwrap())
    }

    /// `None` for a conflict. No file of the model gains or loses a line.
    pub fn merge(&self, base: usize, tip: usize) -> Option<Files> {
        let (fork, theirs) = (self.fork(base, tip), self.files(tip));
        let merge = |(file, ours): (&String, &String)| {
            Some((file.clone(), merge_text(&fork[file], ours, &theirs[file])?))
        };
        self.files(base).iter().map(merge).collect()
    }

    pub fn compare(&self, base: usize, tip: usize) -> Comparison {
        let own = self.ahead(base, tip).into_iter().filter(|commit| commit.parents.len() == 1);
        let fork = self.fork(base, tip);
        let changed = self.files(tip).iter().filter(|(file, new)| fork[*file] != **new);
        let change = |(file, new): (&String, &String)| {
            let (old, new) = (in_git(&fork[file]).into(), in_git(new).into());
            file.ends_with(".yaml").then(|| FileChange { file: file.clone(), old, new })
        };
        Comparison {
            messages: own.map(|commit| commit.message.clone()).collect(),
            changes: changed.map(change).collect(),
            merged_tree: self.merge(base, tip).as_ref().map(tree_id),
        }
    }
}

/// As in git, changes to neighbouring lines conflict too.
fn merge_text(fork: &str, ours: &str, theirs: &str) -> Option<String> {
    if theirs == fork || theirs == ours {
        return Some(ours.to_owned());
    }
    let lines: Vec<_> = fork.lines().zip(ours.lines().zip(theirs.lines())).collect();
    let mut merged = String::new();
    let is_changed = |(old, (ours, theirs)): &(&str, (&str, &str))| old != ours || old != theirs;
    for run in lines.chunk_by(|a, b| is_changed(a) == is_changed(b)) {
        let take_theirs = run.iter().all(|(old, (ours, _))| old == ours);
        let take_ours = run.iter().all(|(old, (_, theirs))| old == theirs)
            || run.iter().all(|(_, (ours, theirs))| ours == theirs);
        (take_ours || take_theirs).then_some(())?;
        for (_, (ours, theirs)) in run {
            merged.extend([if take_theirs { *theirs } else { *ours }, "\n"]);
        }
    }
    Some(merged)
}
