//! Someone who follows a guide: with a checkout, a repository on the real Gitea and a registry.

use std::fs;

use super::markdown::{Part, command_lines, file_name, words};
use crate::support::bot::Outcome;
use crate::support::forge::{Git, Kind};
use crate::support::served::Served;
use crate::support::world::World;

/// The repository that the guides speak of.
const REPOSITORY: &str = "https://git.example.com/acme/fleet";
const TAGS: [(&str, &str); 3] = [
    ("acme/web", "1.4.0 1.4.2 1.5.0 2.0.0 latest"),
    ("acme/worker", "main-3f2a9c1-1700000000 main-8d146f6-1700086400"),
    ("library/postgres", "16.4-alpine 16.9-alpine 16.10-alpine 17.2-alpine"),
];

pub struct Reader {
    pub world: World,
    /// The last command, and what it gave.
    last: Option<(String, Outcome)>,
    /// The `imagebump` commands that were run.
    pub ran: Vec<String>,
    /// The exit code that the guide expects of them.
    pub exit_code: i32,
}

impl Reader {
    pub fn with(kind: Kind, files: &[(&str, String)]) -> Self {
        let mut world = World::of(kind, files);
        for (image, tags) in TAGS {
            tags.split(' ').for_each(|tag| world.registry.publish(image, tag));
        }
        // Whatever a guide names, no request may leave this machine.
        world.bot = world.bot.with("HTTPS_PROXY", &format!("http://{}", world.registry.host));
        Git::at(&world.bot.path("")).run(&[
            "clone",
            "--quiet",
            &world.forge.person_remote(),
            "fleet",
        ]);
        Self { world, last: None, ran: Vec::new(), exit_code: 0 }
    }

    pub fn write(&self, file: &str, text: &str) {
        self.world.bot.write(&format!("fleet/{file}"), self.localised(text));
    }

    /// Pushes again those files that have the address of the guides' repository.
    pub fn name_own_repository(&self, files: &[(&str, String)]) {
        let naming =
            files.iter().filter(|(_, text)| text.contains(&format!("repoURL: {REPOSITORY}")));
        let naming = Vec::from_iter(naming.map(|(file, text)| (*file, self.localised(text))));
        if !naming.is_empty() {
            self.world.person.pushes("main", &naming);
            Git::at(&self.world.bot.path("fleet")).run(&["pull", "--quiet"]);
        }
    }

    /// With the guides' repository replaced by the test's, and no line about another on its forge.
    fn localised(&self, text: &str) -> String {
        let text = text.replace(REPOSITORY, &self.world.forge.repo_url());
        text.split_inclusive('\n').filter(|line| !line.contains("git.example.com")).collect()
    }

    fn mirrors(&self) -> Vec<String> {
        let mirror = self.world.registry.as_mirror();
        let each = ["*", "ghcr.io", "docker.io"].map(|host| mirror.replacen('*', host, 1));
        each.map(|mirror| format!("--mirror={mirror}")).into()
    }

    pub fn imagebump(&self, args: &[&str]) -> Outcome {
        let mut command = self.world.bot.command(args);
        Outcome::of(command.args(self.mirrors()).current_dir(self.world.bot.path("fleet")))
    }

    /// Saves a block that names its file, runs one of commands, and compares one of output with what
    /// the last command printed.
    pub fn follow(&mut self, part: &Part) {
        let Part::Block { language, text } = part else { return };
        match (*language, file_name(text)) {
            ("yaml", Some(file)) => self.write(file, text),
            ("sh", _) => command_lines(text).iter().for_each(|line| self.run(line)),
            ("text", _) => {
                let Some((command, outcome)) = self.last.take() else { return };
                assert_shows(&command, &outcome, text);
            }
            _ => {}
        }
    }

    /// Programs other than imagebump and git are not run.
    fn run(&mut self, line: &str) {
        let words = words(&self.localised(line));
        match &Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["export", setting] => {
                let (name, value) = setting.split_once('=').unwrap();
                let token = self.world.forge.token();
                self.world.bot = self.world.bot.with(name, &value.replace("...", &token));
            }
            ["git", args @ ..] => {
                Git::at(&self.world.bot.path("fleet")).run(args);
            }
            ["imagebump", "serve", "--config", file] => {
                let settings =
                    fs::read_to_string(self.world.bot.path(&format!("fleet/{file}"))).unwrap();
                let mirrors = self.mirrors();
                let mirrors = Vec::from_iter(mirrors.iter().map(String::as_str));
                let served = Served::ready(&self.world.bot, &settings, &mirrors);
                served.until("a pass has ended", |served| {
                    !served.logged("finished a pass").is_empty()
                });
                assert_eq!(served.jobs()[0]["lastPass"]["ok"], true, "{}", served.log());
                self.ran.push("serve".to_owned());
            }
            ["imagebump", args @ ..] => {
                let outcome = self.imagebump(args);
                assert_eq!(outcome.code, self.exit_code, "{line}\n{}", outcome.text());
                self.ran.push(args[0].to_owned());
                self.last = Some((line.to_owned(), outcome));
            }
            _ => self.last = None,
        }
    }
}

/// Each line of `shown` is in the output, however the columns are padded or the lines broken.
#[track_caller]
pub fn assert_shows(command: &str, outcome: &Outcome, shown: &str) {
    let plain = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let printed = outcome.text();
    for line in shown.lines().map(plain) {
        assert!(plain(&printed).contains(&line), "`{command}` does not print `{line}`:\n{printed}");
    }
}
