//! A folder for `plan` and `apply`, with a registry that stands for every host.

use std::collections::BTreeSet;
use std::fs;

use super::bot::{Bot, Outcome};
use super::forge::Git;
use super::manifests::{app, bootstrap, policy};
use super::registry::Registry;

pub struct Folder {
    pub bot: Bot,
    pub registry: Registry,
}

impl Folder {
    pub fn empty() -> Self {
        // A checkout's remote is asked for its memory, and the tests' remotes have made-up hosts.
        Self {
            bot: Bot::new().without_pauses().with("GIT_ALLOW_PROTOCOL", "file"),
            registry: Registry::start(),
        }
    }

    /// With the policy `web` in `flux.yaml`, which chooses 1.1.0.
    pub fn with_web() -> Self {
        let folder = Self::empty();
        folder.registry.set("web", &["1.0.0", "1.1.0", "2.0.0"]);
        folder.write("flux.yaml", policy("web"));
        folder
    }

    /// These files, and a registry in which `web` has 1.0.0, 1.0.5, 1.1.0 and 2.0.0.
    pub fn of(files: &[(&str, String)]) -> Self {
        let folder = Self::empty();
        folder.registry.set("web", &["1.0.0", "1.0.5", "1.1.0", "2.0.0"]);
        files.iter().for_each(|(file, text)| folder.write(file, text));
        folder
    }

    /// The same, with the cluster `c` bootstrapped and `web` marked at 1.0.0 in `c/app.yaml`.
    pub fn cluster(files: &[(&str, String)]) -> Self {
        let own = [("c/gotk-sync.yaml", bootstrap("c")), ("c/app.yaml", app("web", "1.0.0"))];
        Self::of(&[&own, files].concat())
    }

    pub fn check(&self) -> Outcome {
        self.run(&["check", "--output", "json"])
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        self.bot.write(&format!("repo/{file}"), content);
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.bot.path(&format!("repo/{file}"))).unwrap()
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        self.bot.run(&[args, &["repo", "--mirror", &self.registry.as_mirror()]].concat())
    }

    pub fn plan(&self) -> Outcome {
        self.run(&["plan", "--output", "json"])
    }

    /// What the first value becomes; or its state and the codes of the warnings and errors, as in
    /// `held: unknown-policy`.
    pub fn verdict(&self) -> String {
        let outcome = self.plan();
        if let Some(change) = outcome.changes().first() {
            return change.rsplit(' ').next().unwrap().to_owned();
        }
        let report = outcome.report();
        let found =
            report["diagnostics"].as_array().unwrap().iter().filter(|it| it["severity"] != "note");
        let codes: BTreeSet<_> = found.map(|it| it["code"].as_str().unwrap()).collect();
        let state = report["targets"][0]["state"].as_str().unwrap_or_else(|| panic!("{report}"));
        format!("{state}: {}", Vec::from_iter(codes).join(" "))
    }

    /// Commits the folder, and makes a dry run over it as a repository.
    pub fn dry_run(&self) -> Outcome {
        let git = Git::at(&self.bot.path("repo"));
        git.run(&["init", "--quiet", "--initial-branch=main"]);
        git.run(&["add", "--all"]);
        let author = ["-c", "user.name=test", "-c", "user.email=test@example.test"];
        git.run(&[&author[..], &["commit", "--quiet", "--allow-empty", "--message=Add"]].concat());
        self.run(&["run", "--dry-run", "--output=json", "--repo"])
    }

    pub fn apply(&self) -> Outcome {
        self.run(&["apply", "--output", "json"])
    }
}
