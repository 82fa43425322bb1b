//! Compares a branch with its base, fetching as much history as that takes.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::cache::{GitCache, LOCAL};
use super::objects::lines;
use crate::domain::catalog::finders;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::{Comparison, FileChange, ObjectId, TipCommit};

/// The last one is git's own word for all of it.
pub const DEPTHS: [u32; 4] = [4, 64, AMPLE_DEPTH, 0x7fff_ffff];
const AMPLE_DEPTH: u32 = 2048;
pub const DIFF: [&str; 5] = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"];
const SHOW: [&str; 5] = [
    "rev-list",
    "--no-walk",
    "--stdin",
    "--no-commit-header",
    "--format=%H%x00%P%x00%T%x00%ct%x00%B%x00",
];

impl GitCache {
    pub async fn tip_commit(&self, tip: &str) -> Result<TipCommit, Problem> {
        self.ensure(tip, 2).await?;
        // A deeper fetch may show the parents of a commit that seemed to have none.
        if self.known().commits.get(tip).is_none_or(|commit| commit.parents.is_empty()) {
            self.read_commits(&[tip].into()).await?;
        }
        let commit = self.known().commits.get(tip).cloned();
        commit.ok_or_else(|| self.local_failure(&SHOW, format!("{tip} is no commit").as_bytes()))
    }

    /// Git ends a message at its first NUL, so none can pass for another commit's fields.
    pub(super) async fn read_commits(&self, tips: &BTreeSet<&str>) -> Result<(), Problem> {
        let said = self.local(&SHOW, &lines(tips)).await?;
        let said = String::from_utf8_lossy(&said);
        for [id, parents, tree, time, message] in Vec::from_iter(said.split('\0')).as_chunks().0 {
            let time = time.parse().ok().and_then(|time| Timestamp::from_second(time).ok());
            let commit = TipCommit {
                parents: parents.split_whitespace().map(str::to_owned).collect(),
                tree: (*tree).to_owned(),
                time: time.unwrap_or(Timestamp::MAX),
                message: message.trim_end().to_owned(),
            };
            self.known().commits.insert(id.trim().to_owned(), commit);
        }
        Ok(())
    }

    /// `base` has been read with [`GitCache::tree`], or is the parent of `tip`.
    pub async fn compare(&self, base: &str, tip: &str) -> Result<Comparison, Problem> {
        self.read_tips(base).await?;
        let TipCommit { parents, tree, message, .. } = self.tip_commit(tip).await?;
        // Straight on the base, as the bot leaves it, a branch merges to its own tree.
        if parents == [base] {
            let changes = self.changes(base, base, tip).await?;
            let merged_tree = changes.is_some().then_some(tree);
            return Ok(Comparison { messages: vec![message], changes, merged_tree });
        }
        let range = format!("{base}..{tip}");
        if !self.connect(base, tip, &range).await? {
            return Ok(Comparison::default());
        }
        let log = self
            .local_text(&[
                "rev-list",
                "--no-merges",
                "--no-commit-header",
                "--format=%B%x00",
                &range,
            ])
            .await?;
        let messages = log.split_terminator('\0').map(str::to_owned).collect();
        let fork = self.local_text(&["merge-base", base, tip]).await?;
        let changes = self.changes(&fork, base, tip).await?;
        let merged_tree = if changes.is_some() { self.merge(base, tip).await? } else { None };
        Ok(Comparison { messages, changes, merged_tree })
    }

    /// The same, with far more history. A merge on the base can lead around the commit that the
    /// branch starts from, and while that is cut off from the base it seems to be the branch's own.
    pub async fn compare_deeply(&self, base: &str, tip: &str) -> Result<Comparison, Problem> {
        self.fetch(&[base, tip], AMPLE_DEPTH).await?;
        self.compare(base, tip).await
    }

    /// Deepens until every line of the branch's history runs into the base's. Where history is
    /// cut off, a commit looks as if it had no parents.
    async fn connect(&self, base: &str, tip: &str, range: &str) -> Result<bool, Problem> {
        let mut depths = DEPTHS.into_iter();
        while !self.local_text(&["rev-list", "--max-parents=0", range]).await?.is_empty() {
            let Some(depth) = depths.next() else { return Ok(false) };
            self.fetch(&[base, tip], depth).await?;
        }
        Ok(true)
    }

    async fn changes(
        &self,
        fork: &str,
        base: &str,
        tip: &str,
    ) -> Result<Option<Vec<FileChange>>, Problem> {
        let is_parent =
            self.known().commits.get(tip).is_some_and(|commit| commit.parents == [fork]);
        let known = self.known().diffs.get(tip).filter(|_| is_parent).cloned();
        let raw = match known {
            Some(raw) => raw,
            None => self.local_text(&[&DIFF[..], &[fork, tip]].concat()).await?,
        };
        let Some(edited) = edited_yaml(&raw).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let both: Vec<_> = edited
            .iter()
            .flat_map(|&(file, a, b)| a.into_iter().chain([b]).map(move |id| (file, id)))
            .collect();
        let Some(blobs) = self.blobs(&both, &[base, tip]).await? else { return Ok(None) };
        let change = |(file, old, new): (&str, Option<&str>, &str)| FileChange {
            file: file.to_owned(),
            old: old.map(|old| blobs[old].clone()).unwrap_or_default(),
            new: blobs[new].clone(),
        };
        Ok(Some(edited.into_iter().map(change).collect()))
    }

    async fn merge(&self, base: &str, tip: &str) -> Result<Option<ObjectId>, Problem> {
        let args = ["merge-tree", "--write-tree", "--no-messages", base, tip];
        let git = self.git().await?;
        let output = git.run(&args, b"").await?;
        match (output.status.code(), String::from_utf8_lossy(&output.stdout).lines().next()) {
            (Some(0), Some(tree)) => Ok(Some(tree.to_owned())),
            (Some(1), Some(_)) => Ok(None),
            _ => Err(self.suspect_cache(git.failure(&args, &output.stderr, LOCAL))),
        }
    }
}

/// For each record of `diff-tree -z`, the path and both blobs if only the text of a finder's file
/// changed, or such a file was added.
pub fn edited_yaml(raw: &str) -> impl Iterator<Item = Option<(&str, Option<&str>, &str)>> {
    let mut fields = raw.split_terminator('\0');
    std::iter::from_fn(move || fields.next().zip(fields.next())).map(|(record, file)| match record
        .trim_start_matches(':')
        .split(' ')
        .collect::<Vec<_>>()[..]
    {
        [was, mode, old, new, "M"]
            if was == mode && mode.starts_with("100") && finders::reads(file) =>
        {
            Some((file, Some(old), new))
        }
        [_, "100644", _, new, "A"] if finders::reads(file) => Some((file, None, new)),
        _ => None,
    })
}
