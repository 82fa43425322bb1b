//! What a person's checkout says about itself.

use std::path::Path;

use super::command::Git;

/// Nothing is known of any other folder, or without git.
#[derive(Clone, Default)]
pub struct CheckoutOrigin {
    /// The URLs of `origin` and `upstream`.
    pub urls: Vec<String>,
    pub branch: Option<String>,
    pub default_branch: Option<String>,
}

const USUAL_REMOTES: [&str; 2] = ["origin", "upstream"];

/// The name and URL of `origin` and `upstream`. A checkout that has neither gives its first remote.
pub async fn remotes_of(folder: &Path) -> Vec<(String, String)> {
    let dir = folder.join(".git");
    if !dir.exists() {
        return Vec::new();
    }
    let args = ["config", "--local", "--get-regexp", r"^remote\.[^-].*\.url$"];
    let listing = Git::at(&dir).read(&args, b"", "").await.unwrap_or_default();
    let remote = |line: &str| {
        let (name, url) = line.strip_prefix("remote.")?.split_once(".url ")?;
        Some((name.to_owned(), url.to_owned()))
    };
    let listing = String::from_utf8_lossy(&listing);
    let (usual, others): (Vec<_>, Vec<_>) = listing.lines().filter_map(remote).partition(is_usual);
    if usual.is_empty() { others.into_iter().take(1).collect() } else { usual }
}

fn is_usual((name, _): &(String, String)) -> bool {
    USUAL_REMOTES.contains(&name.as_str())
}

pub async fn origin_of(folder: &Path) -> CheckoutOrigin {
    let dir = folder.join(".git");
    if !dir.exists() {
        return CheckoutOrigin::default();
    }
    let git = Git::at(&dir);
    let read = async |args: &[&str]| {
        String::from_utf8_lossy(&git.read(args, b"", "").await.unwrap_or_default()).into_owned()
    };
    let target = async |name: &str, prefix: &str| {
        read(&["symbolic-ref", name]).await.trim_end().strip_prefix(prefix).map(str::to_owned)
    };
    let (remotes, branch, default) = tokio::join!(
        remotes_of(folder),
        target("HEAD", "refs/heads/"),
        target("refs/remotes/origin/HEAD", "refs/remotes/origin/"),
    );
    let urls = remotes.into_iter().filter(is_usual).map(|(_, url)| url).collect();
    let usual = branch.clone().filter(|name| name == "main" || name == "master");
    CheckoutOrigin { urls, branch, default_branch: default.or(usual) }
}
