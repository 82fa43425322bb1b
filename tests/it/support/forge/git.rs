//! System git, acting as the person and cut off from the user's configuration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// With a whole path, starting a program does not take a copy of this process.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&path).map(|folder| folder.join("git"));
    places.find(|place| place.is_file()).unwrap_or_else(|| "git".into())
});

/// Each saves a process, a request or a wait for the disk.
const SETTINGS: [&str; 4] =
    ["maintenance.auto=false", "gc.auto=0", "core.fsync=none", "protocol.version=0"];

/// Full ref names and their commits.
pub type Refs = BTreeMap<String, String>;

pub fn as_person(url: &str, token: &str) -> String {
    url.replacen("://", &format!("://person:{token}@"), 1)
}

fn read_refs(listing: &str) -> Refs {
    let lines = listing.lines().filter_map(|line| line.split_once('\t'));
    lines.map(|(commit, name)| (name.to_owned(), commit.to_owned())).collect()
}

/// Adds sections to a repository's `config`, with no process for each key.
pub fn configure(git_dir: &Path, sections: &str) {
    let file = git_dir.join("config");
    let before = std::fs::read_to_string(&file).expect("a repository's config");
    std::fs::write(file, before + sections).expect("a writable config");
}

/// Git in one folder.
pub struct Git {
    folder: PathBuf,
}

impl Git {
    pub fn at(folder: &Path) -> Git {
        Git { folder: folder.to_owned() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&*PROGRAM);
        command
            .current_dir(&self.folder)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .envs([
                ("GIT_CONFIG_NOSYSTEM", "1"),
                ("GIT_DEFAULT_REF_FORMAT", "files"),
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GIT_AUTHOR_NAME", "person"),
                ("GIT_AUTHOR_EMAIL", "person@example.com"),
                ("GIT_COMMITTER_NAME", "person"),
                ("GIT_COMMITTER_EMAIL", "person@example.com"),
            ])
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command
    }

    /// The trimmed output of a command that must succeed.
    pub fn run(&self, args: &[&str]) -> String {
        let output = self.command().args(args).output().expect("git on PATH");
        let stdout = String::from_utf8_lossy(&output.stdout);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "git {args:?} failed:\n{stdout}{stderr}");
        stdout.trim().to_owned()
    }

    pub fn remote_refs(&self, remote: &str) -> Refs {
        read_refs(&self.run(&["ls-remote", remote]))
    }

    /// Those of a bare repository, read from its files. This is asked too often for a process.
    pub fn refs(&self) -> Refs {
        let loose = |entry: walkdir::DirEntry| {
            let name = entry.path().strip_prefix(&self.folder).ok()?.to_str()?.to_owned();
            let commit = std::fs::read_to_string(entry.path()).ok()?.trim().to_owned();
            (!name.ends_with(".lock")).then_some((name, commit))
        };
        let packed = std::fs::read_to_string(self.folder.join("packed-refs")).unwrap_or_default();
        let mut refs = read_refs(&packed.replace(" refs/", "\trefs/"));
        let files = walkdir::WalkDir::new(self.folder.join("refs")).into_iter().flatten();
        refs.extend(files.filter_map(loose));
        refs
    }

    /// Whether `commit` is `tip` or one of its ancestors.
    pub fn contains(&self, tip: &str, commit: &str) -> bool {
        self.run(&["rev-list", "--max-count=1", commit, "--not", tip]).is_empty()
    }

    /// Runs `work` in a throw-away clone of `remote`, on `branch`.
    pub fn in_clone<T>(&self, remote: &str, branch: &str, work: impl FnOnce(&Git) -> T) -> T {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let target = folder.path().to_str().expect("a UTF-8 path");
        self.run(&["clone", "--quiet", "--template=", "--branch", branch, remote, target]);
        work(&Git::at(folder.path()))
    }

    /// Commits one new file, as the owner of a fork would, and returns the commit.
    pub fn commit_fork_change(&self) -> String {
        std::fs::write(self.folder.join("from-a-fork.txt"), "A change made in a fork.\n")
            .expect("a writable clone");
        self.run(&["add", "--all"]);
        self.run(&["commit", "--quiet", "--message", "Add a file in a fork"]);
        self.run(&["rev-parse", "HEAD"])
    }
}
