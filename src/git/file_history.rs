//! What some files held on a branch, back to a given time. Only first parents count, so a change
//! dates from its merge.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use jiff::Timestamp;

use super::cache::{GitCache, LOCAL};
use super::command::Git;
use super::history::DEPTHS;
use super::objects::lines;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::{FileVersion, ObjectId};
use crate::domain::types::tree::{FileContent, MAX_FILE};

/// Of one file. What is older counts as not known.
const MAX_VERSIONS: usize = 2000;

impl GitCache {
    /// Newest first, up to the one that each file had at `horizon`. `commit` has been read with
    /// [`GitCache::tree`].
    pub async fn versions(
        &self,
        commit: &str,
        files: &[&str],
        horizon: Timestamp,
    ) -> Result<Vec<FileVersion>, Problem> {
        for depth in DEPTHS {
            let line =
                self.local_text(&["rev-list", "--first-parent", "--timestamp", commit]).await?;
            let line: Vec<_> = dated(&line).collect();
            let Some((last, _)) = line.last() else { break };
            // Where history is cut off, only the commit's own text tells that it has a parent.
            let text = self.local_text(&["cat-file", "commit", last]).await?;
            let is_root = !text.lines().nth(1).is_some_and(|line| line.starts_with("parent "));
            if is_root || line.iter().any(|(_, time)| *time <= horizon) {
                break;
            }
            if line.len() < depth as usize {
                self.fetch(&[commit], depth).await?;
            }
        }
        let edits = edits(&self.git().await?, commit, files, horizon).await;
        let edits = edits.map_err(|problem| self.suspect_cache(problem))?;
        let blobs: BTreeMap<_, _> =
            edits.iter().filter_map(|(v, blob)| Some((blob.as_deref()?, &*v.file))).collect();
        let wanted: Vec<_> = blobs.iter().map(|(id, file)| (*file, *id)).collect();
        let contents = self.contents(&wanted, &[commit], 0).await?;
        let loaded = wanted.iter().zip(contents).filter_map(|((_, id), content)| match content {
            FileContent::Loaded(bytes, _) => Some(((*id).to_owned(), bytes)),
            _ => None,
        });
        let loaded = loaded.collect();
        Ok(filled(edits, &loaded))
    }
}

/// The same for a person's checkout, from `HEAD`. `None` if `folder` is in none, or has no commit.
pub async fn versions_in(
    folder: &Path,
    files: &[&str],
    horizon: Timestamp,
) -> Result<Option<Vec<FileVersion>>, Problem> {
    let folder = folder.canonicalize().unwrap_or_default();
    let Some(root) = folder.ancestors().find(|above| above.join(".git").exists()) else {
        return Ok(None);
    };
    let dir = root.join(".git");
    let git = Git::at(&dir);
    if !git.run(&["rev-parse", "--verify", "--quiet", "HEAD"], b"").await?.status.success() {
        return Ok(None);
    }
    let below = folder.strip_prefix(root).into_iter().flatten();
    let prefix: String = below.map(|part| format!("{}/", part.to_string_lossy())).collect();
    let paths: Vec<_> = files.iter().map(|file| format!("{prefix}{file}")).collect();
    let paths: Vec<_> = paths.iter().map(String::as_str).collect();
    let mut edits = edits(&git, "HEAD", &paths, horizon).await?;
    let ids: BTreeSet<_> = edits.iter().filter_map(|(_, blob)| blob.as_deref()).collect();
    let sizes = git.read(&["cat-file", "--batch-check"], &lines(&ids), LOCAL).await?;
    let sizes = String::from_utf8_lossy(&sizes);
    let sized = sizes.lines().filter_map(|line| {
        let (id, size) = line.split_once(" blob ")?;
        Some((id, size.parse::<usize>().ok().filter(|size| *size as u64 <= MAX_FILE)?))
    });
    let sized: Vec<_> = sized.collect();
    let all =
        git.read(&["cat-file", "--batch"], &lines(sized.iter().map(|(id, _)| id)), LOCAL).await?;
    let (mut loaded, mut offset) = (HashMap::new(), 0);
    for (id, size) in sized {
        offset += format!("{id} blob {size}\n").len();
        let stored = all.get(offset..offset + size).unwrap_or_default().to_vec();
        loaded.insert(id.to_owned(), crate::domain::types::text::Encoding::decode(stored).0);
        offset += size + 1;
    }
    for (version, _) in &mut edits {
        version.file = version.file.strip_prefix(&prefix).unwrap_or_default().to_owned();
    }
    Ok(Some(filled(edits, &loaded)))
}

/// Each version without its bytes, and its blob. The commit at which history is cut off seems to
/// add every file, which errs on the side of waiting.
async fn edits(
    git: &Git<'_>,
    commit: &str,
    files: &[&str],
    horizon: Timestamp,
) -> Result<Vec<(FileVersion, Option<ObjectId>)>, Problem> {
    let paths: Vec<_> = files.iter().map(|file| format!(":(top,literal){file}")).collect();
    let paths: Vec<_> = paths.iter().map(String::as_str).collect();
    let list = [&["rev-list", "--first-parent", "--timestamp", commit, "--"], &paths[..]].concat();
    let commits = git.read(&list, b"", LOCAL).await?;
    let commits = String::from_utf8_lossy(&commits);
    let commits: Vec<_> = dated(&commits).collect();
    let diff = ["diff-tree", "--stdin", "-r", "-z", "--root", "--no-renames", "--raw"];
    let diff = [&diff[..], &["--diff-merges=first-parent", "--"], &paths].concat();
    let raw = git.read(&diff, &lines(commits.iter().map(|(id, _)| id)), LOCAL).await?;
    let (raw, times): (_, HashMap<_, _>) =
        (String::from_utf8_lossy(&raw), commits.into_iter().collect());
    let (mut fields, mut commit) = (raw.split_terminator('\0'), "");
    let (mut found, mut versions_left) = (Vec::new(), HashMap::new());
    while let Some(field) = fields.next() {
        let [_, mode, _, blob, _] = field.split(' ').collect::<Vec<_>>()[..] else {
            commit = field;
            continue;
        };
        let time = times.get(commit).copied().unwrap_or(Timestamp::MAX);
        let file = fields.next().unwrap_or_default();
        let left = versions_left.entry(file).or_insert(MAX_VERSIONS);
        if *left > 0 {
            *left = if time <= horizon { 0 } else { *left - 1 };
            let (file, commit) = (file.to_owned(), commit.to_owned());
            let version = FileVersion { file, commit, time, bytes: Vec::new() };
            found.push((version, mode.starts_with("100").then(|| blob.to_owned())));
        }
    }
    Ok(found)
}

/// Reads lines of `TIME COMMIT`.
fn dated(listing: &str) -> impl Iterator<Item = (&str, Timestamp)> {
    listing.lines().filter_map(|line| line.split_once(' ')).map(|(time, id)| {
        let time = time.parse().ok().and_then(|time| Timestamp::from_second(time).ok());
        (id, time.unwrap_or(Timestamp::MAX))
    })
}

fn filled(
    edits: Vec<(FileVersion, Option<ObjectId>)>,
    blobs: &HashMap<ObjectId, Vec<u8>>,
) -> Vec<FileVersion> {
    let fill = |(version, blob): (FileVersion, Option<ObjectId>)| FileVersion {
        bytes: blob.and_then(|id| blobs.get(&id)).cloned().unwrap_or_default(),
        ..version
    };
    edits.into_iter().map(fill).collect()
}
