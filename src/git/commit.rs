//! Makes commits with `git fast-import`, which needs no index and none of the other files.

use std::collections::HashMap;
use std::path::Path;

use super::cache::GitCache;
use super::command::Git;
use super::known::TreeEntry;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::git::{Author, Commit};
use crate::domain::types::tree::FileEdit;

const BOT_NAME: &str = "imagebump";
const BOT_EMAIL: &str = "imagebump@noreply.invalid";
const DRAFT: &str = "refs/draft";
const PLAIN_FILE: &str = "100644";
const IMPORT: [&str; 5] = ["fast-import", "--quiet", "--force", "--done", "--date-format=now"];

impl GitCache {
    /// One commit on `parent`, in the cache only. The files keep their modes.
    pub async fn commit(
        &self,
        parent: &str,
        edits: &[FileEdit],
        message: &str,
        author: Option<&Author>,
    ) -> Result<Commit, Problem> {
        let entries = self.entries(parent).await?;
        let mut modes: HashMap<_, _> = edits.iter().map(|edit| (&*edit.file, PLAIN_FILE)).collect();
        for TreeEntry { path, mode, .. } in entries.iter() {
            if let Some(kept) = path.as_deref().ok().and_then(|path| modes.get_mut(path)) {
                *kept = mode;
            }
        }
        let files = edits
            .iter()
            .map(|edit| (modes[&*edit.file], &*edit.file, edit.encoding.encode(&edit.new)));
        self.import(&script(DRAFT, Some(parent), message, author, files)).await
    }

    /// A commit with no parent and one file, in the cache only.
    pub(super) async fn commit_alone(
        &self,
        (file, text): (&str, &str),
        message: &str,
        author: Option<&Author>,
    ) -> Result<Commit, Problem> {
        let files = [(PLAIN_FILE, file, text.into())].into_iter();
        self.import(&script(DRAFT, None, message, author, files)).await
    }

    async fn import(&self, script: &[u8]) -> Result<Commit, Problem> {
        let said = self.local(&IMPORT, script).await?;
        match String::from_utf8_lossy(&said).split_whitespace().collect::<Vec<_>>()[..] {
            [id, _, "tree", tree, ..] => Ok(Commit { id: id.to_owned(), tree: tree.to_owned() }),
            _ => Err(self.local_failure(&IMPORT, &said)),
        }
    }
}

/// Makes a bare repository whose branch `main` holds `files`, as pairs of path and text.
pub async fn create_repository(dir: &Path, files: &[(&str, &str)]) -> Result<(), Problem> {
    let git = Git::at(dir);
    let remedy = "check that git is 2.38 or later and that the temporary folder has free space";
    git.read(&["init", "--quiet", "--bare", "--template=", "--initial-branch=main"], b"", remedy)
        .await?;
    let files = files.iter().map(|&(file, text)| (PLAIN_FILE, file, text.into()));
    let script = script("refs/heads/main", None, "Add the example", None, files);
    git.read(&IMPORT, &script, remedy).await.map(drop)
}

/// `files` are mode, path and content. Git answers with the commit's id and its tree's entry.
fn script<'a>(
    reference: &str,
    parent: Option<&str>,
    message: &str,
    author: Option<&Author>,
    files: impl Iterator<Item = (&'a str, &'a str, Vec<u8>)>,
) -> Vec<u8> {
    let data = |bytes: &[u8]| [format!("data {}\n", bytes.len()).as_bytes(), bytes, b"\n"].concat();
    let tidy = |text: &str| text.replace(|c: char| c.is_control() || c == '<' || c == '>', "");
    let name = author.and_then(|author| author.name.as_deref()).unwrap_or(BOT_NAME);
    let email = author.map_or(BOT_EMAIL, |author| &author.email);
    let head =
        format!("commit {reference}\nmark :1\ncommitter {} <{}> now\n", tidy(name), tidy(email));
    let mut script = vec![head.into_bytes(), data(format!("{message}\n").as_bytes())];
    script.extend(parent.map(|parent| format!("from {parent}\n").into_bytes()));
    for (mode, file, content) in files {
        let quoted = file.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        script.extend([format!("M {mode} inline \"{quoted}\"\n").into_bytes(), data(&content)]);
    }
    script.push("\nget-mark :1\nls :1 \"\"\ndone\n".into());
    script.concat()
}
