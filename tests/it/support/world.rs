//! A repository on a forge, a person with a clone of it, a registry and the bot.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::bot::{Bot, Outcome};
use super::forge::{Forge, Git, Kind, LocalRemote, Pull, Refs, State, configure};
use super::image::ago;
use super::manifests::{app, automation, policy};
use super::registry::Registry;

pub const MEMORY: &str = "refs/imagebump/memory";

/// Someone who pushes to a remote.
#[derive(Clone)]
pub struct Person {
    clone: Arc<TempDir>,
    local: Option<LocalRemote>,
    /// The remote's own folder. The clone borrows its objects, so a fetch is only a copy of its refs.
    bare: Option<PathBuf>,
}

impl Person {
    /// Makes the first commit of `main`.
    pub fn founds(remote: &str, files: &[(&str, String)]) -> Self {
        Self::founds_at(remote, None, files)
    }

    fn founds_at(remote: &str, forge: Option<&Forge>, files: &[(&str, String)]) -> Self {
        let (local, bare) = (forge.and_then(Forge::local_remote), forge.map(Forge::bare_folder));
        let person = Self { clone: Arc::new(TempDir::new().unwrap()), local, bare };
        person.git(&["init", "--quiet", "--template=", "--initial-branch=main"]);
        let (own, refspec) =
            (person.clone.path().join(".git"), "+refs/heads/*:refs/remotes/origin/*");
        configure(&own, &format!("[remote \"origin\"]\nurl = \"{remote}\"\nfetch = {refspec}\n"));
        if let Some(objects) = person.bare.as_ref().map(|bare| bare.join("objects")) {
            if person.local.is_some() {
                fs::remove_dir_all(own.join("objects")).unwrap();
                std::os::unix::fs::symlink(objects, own.join("objects")).unwrap();
            } else {
                fs::write(own.join("objects/info/alternates"), objects.to_str().unwrap()).unwrap();
            }
        }
        person.commit(files, &[]);
        person.push_head("main");
        person
    }

    pub fn git(&self, args: &[&str]) -> String {
        let run = || Git::at(self.clone.path()).run(args);
        match (&self.local, args) {
            (Some(local), ["push", ..]) => local.receive(run),
            _ => run(),
        }
    }

    /// The clone writes its objects into a stand-in's repository, where only the ref has to move.
    fn push_head(&self, branch: &str) {
        let name = format!("refs/heads/{branch}");
        let Some(local) = &self.local else {
            return drop(self.git(&[
                "push",
                "--quiet",
                "--force",
                "origin",
                &format!("HEAD:{name}"),
            ]));
        };
        let head = self.git(&["rev-parse", "HEAD"]);
        local.receive(|| Git::at(Path::new(&local.folder)).run(&["update-ref", &name, &head]));
    }

    fn remote_refs(&self) -> Refs {
        match &self.bare {
            Some(bare) => Git::at(bare).refs(),
            None => Git::at(self.clone.path()).remote_refs("origin"),
        }
    }

    fn fetch(&self) {
        if self.bare.is_none() {
            return drop(self.git(&["fetch", "--quiet", "--prune", "origin"]));
        }
        let line = |(name, commit): (String, String)| {
            Some(format!("{commit} refs/remotes/origin/{}\n", name.strip_prefix("refs/heads/")?))
        };
        let lines = String::from_iter(self.remote_refs().into_iter().filter_map(line));
        let _ = fs::remove_dir_all(self.clone.path().join(".git/refs/remotes/origin"));
        fs::write(self.clone.path().join(".git/packed-refs"), lines).unwrap();
    }

    pub fn commit(&self, files: &[(&str, String)], options: &[&str]) {
        for (file, text) in files {
            let path = self.clone.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        self.git(&["add", "--all"]);
        let options = if options.is_empty() { &["--message=A change"] } else { options };
        self.git(&[&["commit", "--quiet", "--allow-empty"], options].concat());
    }

    /// Checks out a branch, does `work` and pushes the result, by force if need be.
    pub fn works_on(&self, branch: &str, work: impl FnOnce(&Self)) {
        self.fetch();
        self.git(&["checkout", "--quiet", "--detach", &format!("origin/{branch}")]);
        work(self);
        self.push_head(branch);
    }

    pub fn pushes(&self, branch: &str, files: &[(&str, String)]) {
        self.works_on(branch, |person| person.commit(files, &[]));
    }

    /// Gives the last commit of a branch an earlier time, and changes nothing else.
    pub fn backdates(&self, branch: &str, hours: i64) {
        self.works_on(branch, |person| {
            let mut git = Git::at(person.clone.path()).command();
            git.args(["commit", "--quiet", "--amend", "--no-edit", "--allow-empty"]);
            assert!(git.env("GIT_COMMITTER_DATE", ago(hours)).status().unwrap().success());
        });
    }

    /// Pushes the branches of a file that `git fast-export` wrote, over what is there.
    pub fn imports(&self, export: &Path) {
        let mut git = Git::at(self.clone.path()).command();
        git.args(["fast-import", "--quiet", "--force"]).stdin(fs::File::open(export).unwrap());
        assert!(git.status().unwrap().success());
        self.git(&["reset", "--quiet", "--hard"]);
        self.git(&["push", "--quiet", "--force", "--all", "origin"]);
    }

    /// Makes a branch at the tip of `main`.
    pub fn creates(&self, branch: &str) {
        self.fetch();
        self.git(&["push", "--quiet", "origin", &format!("origin/main:refs/heads/{branch}")]);
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        self.remote_refs().remove(&format!("refs/heads/{branch}"))
    }

    /// The text of the bot's memory.
    pub fn reads_memory(&self) -> String {
        self.git(&["fetch", "--quiet", "origin", MEMORY]);
        self.git(&["show", "FETCH_HEAD:memory.json"])
    }

    /// Replaces the bot's memory.
    pub fn writes_memory(&self, text: &str) {
        self.git(&["checkout", "--quiet", "--detach"]);
        self.commit(&[("memory.json", text.to_owned())], &[]);
        self.git(&["push", "--quiet", "--force", "origin", &format!("HEAD:{MEMORY}")]);
    }

    pub fn deletes_memory(&self) {
        self.git(&["push", "--quiet", "origin", &format!(":{MEMORY}")]);
    }

    /// The value on the first line of a file.
    pub fn sees(&self, branch: &str, file: &str) -> String {
        self.fetch();
        self.git(&["show", &format!("origin/{branch}:{file}")])
            .split(' ')
            .nth(1)
            .unwrap()
            .to_owned()
    }
}

/// The policies `web` and `api`, both used at 1.0.0 below `apps`, under the automation `images`.
pub fn fleet() -> Vec<(&'static str, String)> {
    vec![
        ("flux/web.yaml", policy("web")),
        ("flux/api.yaml", policy("api")),
        ("flux/images.yaml", automation("images", "./apps", "")),
        ("apps/web.yaml", app("web", "1.0.0")),
        ("apps/api.yaml", app("api", "1.0.0")),
    ]
}

/// A registry in which the images of [`fleet`] have only the tag in use.
pub fn fleet_registry() -> Registry {
    let registry = Registry::start();
    registry.publish("web", "1.0.0");
    registry.publish("api", "1.0.0");
    registry
}

#[derive(Clone)]
pub struct World {
    pub forge: Forge,
    pub registry: Registry,
    pub person: Person,
    pub bot: Bot,
}

impl World {
    /// [`fleet`], up to date.
    pub fn new(kind: Kind) -> Self {
        Self::of(kind, &fleet())
    }

    pub fn of(kind: Kind, files: &[(&str, String)]) -> Self {
        let forge = Forge::start(kind);
        let remote =
            forge.local_remote().map_or_else(|| forge.person_remote(), |local| local.folder);
        let person = Person::founds_at(&remote, Some(&forge), files);
        let bot = Bot::new().with("IMAGEBUMP_TOKEN", &forge.token());
        let bot = if matches!(kind, Kind::Gitea) { bot } else { bot.without_pauses() };
        Self { forge, registry: fleet_registry(), person, bot }
    }

    /// [`fleet`], with the bot's pull request for web 1.1.0.
    pub fn with_open_pull(kind: Kind) -> (Self, Pull) {
        let world = Self::new(kind);
        world.registry.publish("web", "1.1.0");
        world.run().wrote(&["push", "open"]).exits(0);
        let pull = world.only_open_pull();
        (world, pull)
    }

    pub fn run(&self) -> Pass {
        self.run_with(&["--mirror", &self.registry.as_mirror()])
    }

    /// A pass, after which the invariants that every pass must keep are checked.
    pub fn run_with(&self, args: &[&str]) -> Pass {
        let (url, flag) = (self.forge.repo_url(), self.forge.flag());
        self.run_on(&[&["--repo", &url, "--forge", flag], args].concat())
    }

    /// A pass with an operator's file, which has an entry for this repository with each of `entries`.
    pub fn run_entries(&self, entries: &[&str]) -> Pass {
        self.run_settings("", entries)
    }

    /// The same, below the keys of `top`.
    pub fn run_settings(&self, top: &str, entries: &[&str]) -> Pass {
        let (url, flag) = (self.forge.repo_url(), self.forge.flag());
        let entry = |more: &&str| format!("- {{url: '{url}', forge: {flag}, {more}}}\n");
        let entries: String = entries.iter().map(entry).collect();
        self.bot.write("bot.yaml", format!("{top}\nrepositories:\n{entries}"));
        self.run_on(&["--config", "bot.yaml", "--mirror", &self.registry.as_mirror()])
    }

    fn run_on(&self, args: &[&str]) -> Pass {
        let own = ["run", "--output=json", "-vv"];
        let outcome = self.bot.run(&[&own, args].concat()).hides(&self.forge.token());
        let name = |write: &String| match write.split_once(' ').unwrap() {
            (verb @ ("push" | "delete"), name) if name.starts_with("refs/heads/imagebump/") => {
                verb.to_owned()
            }
            ("POST", path) if path.ends_with("/pulls") || path.ends_with("/merge_requests") => {
                "open".to_owned()
            }
            (_, path)
                if path
                    .trim_end_matches(|c: char| c.is_ascii_digit() || c == '/')
                    .ends_with("/issues") =>
            {
                "issue".to_owned()
            }
            ("POST", path) if path.ends_with("/git/blobs") => "blob".to_owned(),
            ("POST", path) if path.ends_with("/git/trees") => "tree".to_owned(),
            ("POST", path) if path.ends_with("/git/commits") => "commit".to_owned(),
            ("PATCH" | "PUT", path) if path.ends_with(|c: char| c.is_ascii_digit()) => {
                "edit".to_owned()
            }
            ("POST", path)
                if ["/labels", "/assignees", "/requested_reviewers"]
                    .iter()
                    .any(|end| path.ends_with(end)) =>
            {
                "attach".to_owned()
            }
            ("POST" | "PUT", path) if path.ends_with("/merge") => "merge".to_owned(),
            ("POST", path) if path.contains("/merge_trains/") || path.ends_with("#enqueue") => {
                "enqueue".to_owned()
            }
            ("DELETE", path) if path.ends_with("/merge") => "cancel".to_owned(),
            ("POST", path) if path.contains("/cancel_merge") || path.ends_with("#cancel") => {
                "cancel".to_owned()
            }
            _ => panic!("the bot may never do this: {write}"),
        };
        let mut writes = self.forge.take_writes();
        let mut remembered = 0;
        while let Some(at) = writes.iter().position(|write| *write == format!("push {MEMORY}")) {
            // A forge that signs the commit has made it and its tree just before.
            let is_signed = at >= 2 && writes[at - 1].ends_with("/git/commits");
            writes.drain(if is_signed { at - 2 } else { at }..=at);
            remembered += 1;
        }
        Pass { outcome, writes: writes.iter().map(name).collect(), remembered }
    }

    pub fn open_pulls(&self) -> Vec<Pull> {
        self.forge
            .pulls()
            .into_iter()
            .filter(|pull| pull.by_bot && pull.state == State::Open)
            .collect()
    }

    #[track_caller]
    pub fn only_open_pull(&self) -> Pull {
        let [pull] = self.open_pulls().try_into().unwrap();
        pull
    }

    /// The tags of web and api on a branch.
    pub fn tags_on(&self, branch: &str) -> [String; 2] {
        ["apps/web.yaml", "apps/api.yaml"].map(|file| self.person.sees(branch, file))
    }
}

#[must_use = "say what the pass should have written"]
pub struct Pass {
    pub outcome: Outcome,
    writes: Vec<String>,
    remembered: usize,
}

impl Pass {
    /// How often it pushed the memory. [`Self::wrote`] leaves those pushes out.
    #[track_caller]
    pub fn remembered(self, times: usize) -> Self {
        assert_eq!(self.remembered, times, "{}", self.outcome.text());
        self
    }

    /// Each write is `push`, `delete`, `open`, `edit`, `attach`, `merge`, `enqueue` or `cancel`; or
    /// `tree` or `commit`, made through the API.
    #[track_caller]
    pub fn wrote(self, writes: &[&str]) -> Outcome {
        assert_eq!(self.writes, writes, "{}", self.outcome.text());
        self.outcome
    }

    /// One merge and nothing else. GitLab deletes the branch itself.
    #[track_caller]
    pub fn merged(mut self) -> Outcome {
        self.writes.retain(|write| write != "delete");
        self.wrote(&["merge"])
    }
}
