//! Branches without a forge, and the git work below every forge.

use std::fs;

use walkdir::WalkDir;

use crate::support::bot::{Bot, Outcome};
use crate::support::forge::{Git, Kind};
use crate::support::manifests::{app, automation, object};
use crate::support::registry::{Registry, reply};
use crate::support::world::{Person, World, fleet, fleet_registry};

/// The fleet in a bare repository, with web 1.1.0 published.
pub struct Bare {
    pub bot: Bot,
    pub registry: Registry,
    pub person: Person,
    pub branch: String,
}

impl Bare {
    pub fn new() -> Self {
        let bot = Bot::new();
        Git::at(&bot.path("")).run(&[
            "init",
            "--quiet",
            "--bare",
            "--initial-branch=main",
            "fleet.git",
        ]);
        let person = Person::founds(bot.path("fleet.git").to_str().unwrap(), &fleet());
        let mut bare = Self { bot, registry: fleet_registry(), person, branch: String::new() };
        bare.branch = bare.run(&[]).exits(0).each("branch").remove(0);
        bare.registry.publish("web", "1.1.0");
        bare
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        let own =
            ["run", "--repo", "fleet.git", "--output=json", "--mirror", &self.registry.as_mirror()];
        self.bot.run(&[&own, args].concat())
    }

    #[track_caller]
    pub fn does(&self, action: &str) {
        assert_eq!(self.run(&[]).exits(0).each("action"), [action]);
    }

    fn server(&self) -> Git {
        Git::at(&self.bot.path("fleet.git"))
    }
}

#[test]
fn a_branch_follows_the_tags_and_goes_once_it_is_merged() {
    let bare = Bare::new();
    let base = bare.person.tip("main");
    bare.bot
        .run(&["run", "--repo", "fleet.git", "--dry-run", "--mirror", &bare.registry.as_mirror()])
        .exits(0)
        .says("would push")
        .says("+tag: 1.1.0");
    assert_eq!(bare.person.tip(&bare.branch), None);
    assert!(
        bare.run(&["--forge", "git"]).exits(0).report()["automations"][0]["pullRequest"].is_null()
    );
    bare.does("none");

    // With no forge there is nowhere to decline.
    bare.person.git(&["push", "--quiet", "origin", &format!(":{}", bare.branch)]);
    bare.does("push");

    bare.registry.publish("api", "1.3.0");
    bare.registry.fail("/web/", 500);
    bare.run(&[]).exits(1);
    assert_eq!(
        ["apps/web.yaml", "apps/api.yaml"].map(|file| bare.person.sees(&bare.branch, file)),
        ["1.1.0", "1.3.0"]
    );
    assert_eq!(bare.person.tip("main"), base);

    bare.registry.heal();
    bare.person.works_on("main", |person| {
        drop(person.git(&["merge", "--quiet", &format!("origin/{}", bare.branch)]))
    });
    bare.does("delete");
    bare.does("none");
}

#[test]
fn any_work_of_a_persons_makes_the_branch_edited() {
    let kinds: [fn(&Person); 5] = [
        |person| person.commit(&[], &[]),
        |person| {
            person.commit(&[("apps/web.yaml", app("web", "1.0.5"))], &["--amend", "--no-edit"])
        },
        |person| person.commit(&[("notes.txt", String::new())], &["--amend", "--no-edit"]),
        |person| {
            person.git(&["merge", "--quiet", "--no-commit", "origin/main"]);
            person.commit(&[("apps/api.yaml", app("api", "0.1.0"))], &[]);
        },
        |person| {
            person.git(&["checkout", "--quiet", "--orphan", "unrelated"]);
            person.commit(&[], &[]);
        },
    ];
    for work in kinds {
        let bare = Bare::new();
        bare.does("push");
        bare.person.pushes("main", &[("readme.txt", String::new())]);
        bare.person.works_on(&bare.branch, work);
        let tip = bare.person.tip(&bare.branch);
        bare.registry.publish("web", "1.2.0");
        assert_eq!(bare.run(&[]).exits(1).diagnostics(), ["edited-branch"]);
        assert_eq!(bare.person.tip(&bare.branch), tip);
    }
}

#[test]
fn the_commit_has_the_automations_author_and_keeps_modes_and_line_endings() {
    let bare = Bare::new();
    let author = "git: {commit: {author: {name: Image bot, email: bot@example.com}}}";
    let crlf = |tag| app("web", tag).replace('\n', "\r\n");
    bare.person.works_on("main", |person| {
        person.commit(
            &[
                ("flux/images.yaml", automation("images", "apps", author)),
                ("apps/web.yaml", crlf("1.0.0")),
            ],
            &[],
        );
        person.git(&["update-index", "--chmod=+x", "apps/web.yaml"]);
        person.git(&["commit", "--quiet", "--message=Mode"]);
    });
    bare.bot.write(
        ".gitconfig",
        "[core]\nautocrlf = true\n[commit]\ngpgSign = true\n[push]\ngpgSign = true\n",
    );
    bare.does("push");

    let (server, branch) = (bare.server(), &bare.branch);
    let log = server.run(&[
        "log",
        "-1",
        "--format=%an <%ae>%n%s%n%(trailers:key=Imagebump-Base,valueonly)",
        branch,
    ]);
    let base = bare.person.tip("main").unwrap();
    assert_eq!(
        log,
        format!("Image bot <bot@example.com>\nUpdate registry.test/web to 1.1.0 in apps\n{base}")
    );
    assert!(server.run(&["ls-tree", branch, "apps/web.yaml"]).starts_with("100755"));
    assert_eq!(server.run(&["show", &format!("{branch}:apps/web.yaml")]), crlf("1.1.0").trim_end());
}

#[test]
fn a_refused_push_is_an_error_with_the_reason() {
    let bare = Bare::new();
    bare.person.creates("imagebump");
    assert_eq!(bare.run(&[]).exits(1).says("'refs/heads/imagebump' exists").diagnostics(), ["git"]);
}

#[test]
fn the_branch_of_a_renamed_automation_goes_and_one_from_another_entry_stays() {
    let bare = Bare::new();
    bare.does("push");
    bare.person.creates("edge");
    let edge = bare.run(&["--branch=edge"]).exits(0).each("branch").remove(0);
    bare.person.pushes("main", &[("flux/images.yaml", automation("renamed", "apps", ""))]);
    assert_eq!(bare.run(&[]).exits(0).each("action"), ["push", "delete"]);
    assert!(bare.person.tip(&bare.branch).is_none() && bare.person.tip(&edge).is_some());
}

#[test]
fn only_yaml_is_fetched_and_an_old_protocol_still_works() {
    let bare = Bare::new();
    bare.server().run(&["config", "uploadpack.allowFilter", "true"]);
    bare.person.pushes("main", &[("big.bin", "not needed".to_owned())]);
    bare.does("push");
    let cache = fs::read_dir(bare.bot.path(".cache/imagebump/git"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let cache = cache.filter(|path| path.is_dir()).last().unwrap();
    let objects = Git::at(&cache).run(&["cat-file", "--batch-all-objects", "--batch-check"]);
    assert!(!objects.contains(&bare.server().run(&["rev-parse", "main:big.bin"])));

    bare.bot.write(".gitconfig", "[protocol]\nversion = 0\n");
    bare.person.pushes("main", &[("apps/web.yaml", app("web", "1.0.0") + "more: 1\n")]);
    assert_eq!(bare.run(&["--cache-dir", "another"]).exits(0).each("action"), ["none"]);
}

#[test]
fn the_token_reaches_git_over_http_and_never_the_disk() {
    let world = World::new(Kind::GitHub);
    world.registry.publish("web", "1.1.0");
    let (token, url) = (world.forge.token(), world.forge.repo_url());
    let args = ["run", "--repo", &url, "--forge", "git", "--mirror", &world.registry.as_mirror()];
    Bot::new().run(&args).exits(1).says("token");
    world
        .bot
        .with("GIT_TRACE_CURL", world.bot.path("trace").to_str().unwrap())
        .run(&args)
        .exits(0)
        .says("pushed");
    assert!(world.forge.pulls().is_empty());
    for entry in WalkDir::new(world.bot.path(""))
        .into_iter()
        .map(Result::unwrap)
        .filter(|e| e.file_type().is_file())
    {
        let content = String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into_owned();
        assert!(!content.contains(&token) && !content.contains("Authorization"), "{entry:?}");
    }
}

#[test]
fn a_merge_that_leads_around_the_branchs_start_does_not_make_it_edited() {
    let bare = Bare::new();
    bare.person.creates("feature");
    bare.person.pushes("feature", &[("feature.txt", String::new())]);
    bare.person.pushes("main", &[("start.txt", String::new())]);
    bare.does("push");
    bare.person.works_on("main", |person| {
        (0..5).for_each(|_| person.commit(&[], &[]));
        person.git(&["merge", "--quiet", "--no-ff", "origin/feature"]);
    });
    bare.does("none");
}

#[test]
fn a_file_that_cannot_be_edited_loses_no_bump_even_if_it_was_renamed() {
    for (file, fault) in [("apps/renamed.yaml", "bad: ["), ("apps/web.yaml", "bad: !!int text")] {
        let bare = Bare::new();
        bare.does("push");
        bare.person.works_on("main", |person| {
            person.git(&["rm", "--quiet", "apps/web.yaml"]);
            person.commit(&[(file, app("web", "1.0.0") + fault)], &[]);
        });
        bare.registry.publish("api", "1.3.0");
        let outcome = bare.run(&[]).exits(1);
        assert_eq!(
            (outcome.each("action"), outcome.diagnostics().len()),
            (vec!["hold".to_owned()], 1)
        );
        assert_eq!(bare.person.sees(&bare.branch, "apps/web.yaml"), "1.1.0");
    }
}

#[test]
fn a_base_is_not_taken_from_another_cluster_when_the_own_source_is_broken() {
    let bare = Bare::new();
    let source = |branch| object("GitRepository", "fleet", &format!("ref: {{branch: {branch}}}"));
    bare.person.pushes(
        "main",
        &[("flux/sync.yaml", source("prod") + "bad: ]"), ("other/sync.yaml", source("main"))],
    );
    assert!(
        bare.run(&[]).exits(1).says("has no address that can be read").each("action").is_empty()
    );
}

#[test]
fn markers_on_another_base_draw_their_warnings() {
    let bare = Bare::new();
    bare.person.pushes(
        "main",
        &[(
            "flux/images.yaml",
            automation("images", "apps", "git: {checkout: {ref: {branch: prod}}}"),
        )],
    );
    bare.person.creates("prod");
    bare.person.pushes("prod", &[("apps/more.yaml", app("web", "1.0.0").replace("ns:", "other:"))]);
    assert_eq!(bare.run(&[]).exits(0).diagnostics(), ["unknown-policy apps/more.yaml:1"]);
}

#[test]
fn a_submodule_is_no_update_path() {
    let bare = Bare::new();
    bare.person.works_on("main", |person| {
        person.commit(&[("flux/images.yaml", automation("images", "module", ""))], &[]);
        let entry = format!("160000,{},module", person.git(&["rev-parse", "HEAD"]));
        person.git(&["update-index", "--add", "--cacheinfo", &entry]);
        person.git(&["commit", "--quiet", "--message=Submodule"]);
    });
    bare.run(&[]).exits(1).says("missing-update-path");
}

#[test]
fn the_token_follows_no_redirect_but_a_missing_git_suffix_is_added() {
    let (server, elsewhere) = (Registry::start(), Registry::start());
    let target = format!("http://{}/a/b.git/info/refs?service=git-upload-pack", elsewhere.host);
    server.quirk(move |_| Some(reply(301, &[("location", &target)], "")));
    let url = format!("http://{}/a/b", server.host);
    let bot = Bot::new().with("IMAGEBUMP_TOKEN", "s3cret");
    bot.run(&["run", "--repo", &url, "--forge=git"]).exits(1).says("has moved");
    assert!(elsewhere.asked("").is_empty());
    assert_eq!(server.asked("/a/b.git/info/refs").len(), 1);
}
