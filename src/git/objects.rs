//! Reads trees and files out of the cache, fetching only the files that are needed.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::cache::{FETCH, GitCache};
use super::command::too_many_paths;
use super::errors::GitError;
use super::known::TreeEntry;
use super::remote::NAME;
use crate::domain::catalog::finders;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::tree::{FileContent, Tree, path};

const MAX_PATHS: usize = 500_000;
const FOLDER: &str = "040000";
const SYMLINK: &str = "120000";
const SUBMODULE: &str = "160000";

impl GitCache {
    pub async fn tree(&self, commit: &str) -> Result<Tree, Problem> {
        self.ensure(commit, 1).await?;
        let entries = self.entries(commit).await?;
        // Only a link with a YAML name is followed.
        let is_wanted = |entry: &&TreeEntry| {
            let has_name = if entry.mode == SYMLINK { path::is_yaml } else { finders::reads };
            entry.file().is_some_and(|(name, _)| has_name(name))
        };
        let wanted: Vec<_> = entries.iter().filter(is_wanted).filter_map(TreeEntry::file).collect();
        let mut contents = self.contents(&wanted, &[commit], 0).await?.into_iter();
        let mut tree = Tree::default();
        for entry @ TreeEntry { mode, path, .. } in entries.iter() {
            match (path, is_wanted(&entry).then(|| contents.next()).flatten()) {
                (Err(name), _) if finders::reads(name) => tree.add_misnamed(name),
                (Err(_), _) => {}
                (Ok(name), Some(FileContent::Loaded(target, _))) if mode == SYMLINK => {
                    tree.add_link(name, String::from_utf8_lossy(&target).into_owned());
                }
                (Ok(name), Some(content)) => tree.add_file(name, content),
                (Ok(name), _) if mode == SYMLINK => tree.add_other_link(name),
                (Ok(_), _) if mode == SUBMODULE => {}
                (Ok(name), _) if mode == FOLDER => tree.add_folder(name),
                (Ok(name), _) => tree.add_path(name),
            }
        }
        Ok(tree)
    }

    /// Adds the content of files of the commit that are not YAML.
    pub async fn add_referenced_files(
        &self,
        commit: &str,
        tree: &mut Tree,
        files: &[String],
    ) -> Result<(), Problem> {
        if files.is_empty() {
            return Ok(());
        }
        let entries = self.entries(commit).await?;
        let files: HashSet<_> = files.iter().map(String::as_str).collect();
        let named = entries.iter().filter_map(TreeEntry::file);
        let wanted: Vec<_> = named.filter(|(path, _)| files.contains(path)).collect();
        let contents = self.contents(&wanted, &[commit], tree.held()).await?;
        for ((path, _), content) in wanted.into_iter().zip(contents) {
            tree.add_referenced_file(path, content);
        }
        Ok(())
    }

    pub(super) async fn entries(&self, commit: &str) -> Result<Arc<[TreeEntry]>, Problem> {
        if let Some((_, entries)) = self.known().entries.as_ref().filter(|(of, _)| of == commit) {
            return Ok(entries.clone());
        }
        let listing =
            self.local(&["ls-tree", "-r", "-t", "-z", "--full-tree", commit], b"").await?;
        if memchr::memchr_iter(0, &listing).count() > MAX_PATHS {
            return Err(too_many_paths(format!("a commit has over {MAX_PATHS}")));
        }
        let entry = |record: &[u8]| {
            let tab = record.iter().position(|&byte| byte == b'\t')?;
            let (head, name) = (str::from_utf8(&record[..tab]).ok()?, &record[tab + 1..]);
            let [mode, kind, id] = head.split(' ').collect::<Vec<_>>()[..] else { return None };
            let path = String::from_utf8(name.to_vec())
                .map_err(|_| String::from_utf8_lossy(name).into_owned());
            Some(TreeEntry {
                mode: mode.to_owned(),
                blob: (kind == "blob").then(|| id.to_owned()),
                path,
            })
        };
        let entries: Arc<_> = listing.split(|&byte| byte == 0).filter_map(entry).collect();
        self.known().entries = Some((commit.to_owned(), entries.clone()));
        Ok(entries)
    }

    /// In one request: left to itself, git would make one for each file.
    pub(super) async fn fetch_missing(
        &self,
        ids: &BTreeSet<&str>,
        commits: &[&str],
    ) -> Result<(), Problem> {
        if ids.iter().all(|id| self.known().present.contains(*id)) {
            return Ok(());
        }
        let all = ["cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)"];
        let present = self.local_text(&all).await?;
        let present: HashSet<&str> = present.lines().collect();
        let foreseen = std::mem::take(&mut self.known().foreseen);
        let wanted: BTreeSet<_> =
            ids.iter().copied().chain(foreseen.iter().map(String::as_str)).collect();
        let missing = lines(wanted.iter().filter(|id| !present.contains(*id)));
        let fetch = [&["-c", "fetch.negotiationAlgorithm=noop"], &FETCH[..]].concat();
        let by_id = [&fetch[..], &["--filter=blob:none", "--stdin", NAME]].concat();
        let outcome = match missing.is_empty() {
            true => Ok(Vec::new()),
            false => self.remote().transfer(self.dir(), &by_id, &missing).await,
        };
        let outcome = match outcome {
            // Over the first version of git's protocol, a server may filter but serve only branch tips.
            Err(failure) if failure.error == GitError::Unknown => {
                let whole = [&fetch[..], &["--refetch", "--no-filter", "--stdin", NAME]].concat();
                self.remote().transfer(self.dir(), &whole, &lines(commits)).await
            }
            outcome => outcome
                .inspect(|_| self.known().present.extend(wanted.into_iter().map(str::to_owned))),
        };
        outcome.map(drop).map_err(|failure| self.judge(failure))
    }
}

pub fn lines<'a>(ids: impl IntoIterator<Item = &'a &'a str>) -> Vec<u8> {
    ids.into_iter().flat_map(|id| id.bytes().chain([b'\n'])).collect()
}
