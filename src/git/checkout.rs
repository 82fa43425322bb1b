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
        read(&["config", "--local", "--get-regexp", r"^remote\.(origin|upstream)\.url$"]),
        target("HEAD", "refs/heads/"),
        target("refs/remotes/origin/HEAD", "refs/remotes/origin/"),
    );
    let urls =
        remotes.lines().filter_map(|line| Some(line.split_once(' ')?.1.to_owned())).collect();
    let usual = branch.clone().filter(|name| name == "main" || name == "master");
    CheckoutOrigin { urls, branch, default_branch: default.or(usual) }
}
