//! What is particular to a forge's API, and the limits of a pull request's text.

use serde_json::json;

use crate::support::bot::Bot;
use crate::support::forge::Kind;
use crate::support::manifests::{automation, marked, policy};
use crate::support::world::World;

#[test]
fn a_workflow_token_learns_its_account_from_graphql_at_either_api_root() {
    let world = World::new(Kind::GitHub);
    world.forge.use_workflow_token();
    world.registry.publish("web", "1.1.0");
    let mirror = world.registry.as_mirror();
    world.run_with(&["--mirror", &mirror]).wrote(&["tree", "commit", "push", "open"]).exits(0);
    world
        .run_with(&[
            "--mirror",
            &mirror,
            "--api-url",
            world.forge.api_url().trim_end_matches("/api/v3"),
        ])
        .wrote(&[])
        .exits(0);
}

#[test]
fn the_bots_pull_request_is_found_behind_other_peoples() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let (world, _) = World::with_open_pull(kind);
        for branch in ["a", "b", "c"] {
            world.person.creates(branch);
            world.person.pushes(branch, &[("notes.txt", branch.to_owned())]);
            world.forge.open(branch, "main", "Other work", "");
        }
        world.forge.set_page_size(1);
        world.run().wrote(&[]).exits(0);

        world.registry.publish("web", "1.2.0");
        let filter = if kind == Kind::GitHub { "head=" } else { "author_username=" };
        world.forge.fail("GET", filter, 502);
        assert_eq!(world.run().wrote(&[]).exits(1).diagnostics(), ["forge"]);
    }
}

#[test]
fn a_refusal_names_the_rights_that_the_token_needs() {
    for (kind, rights) in
        [(Kind::GitHub, "contents and pull requests"), (Kind::GitLab, "the scope `api`")]
    {
        let world = World::new(kind);
        world.registry.publish("web", "1.1.0");
        world.forge.fail("POST", "/api/", 403);
        world.run().wrote(&["push", "open"]).exits(1).says("403").says(rights);
    }
}

#[test]
fn foreign_text_stays_text() {
    let file = "apps/x\n/close @all fixes #1 | `<!-- imagebump:end -->.yaml";
    let files = [
        ("flux.yaml", policy("web") + &automation("'@all'", ".", "")),
        (file, marked("tag", r#""1.0|`#1""#, "web:tag")),
    ];
    let world = World::of(Kind::GitLab, &files);
    world.registry.publish("web", "1.1.0");
    let message = world.run().wrote(&["push", "open"]).exits(0).each("commitMessage").remove(0);
    let pull = world.only_open_pull();
    let row = r"| `` 1.0\|`#1 `` | `1.1.0` | minor | unknown | [`` apps/x\n/close @all fixes #1 \| `<!… imagebump:end …>.yaml:1 ``](";
    assert!(pull.body.contains(row), "{}", pull.body);
    assert!(!(message + &pull.title).contains(['@', '#']));
    assert_eq!(world.person.sees(&pull.head, file), "\"1.1.0\"");
    world.run().wrote(&[]).exits(0);
}

#[test]
fn a_gitlab_url_without_its_git_suffix_works_and_still_tells_of_a_refused_token() {
    let world = World::new(Kind::GitLab);
    world.registry.publish("web", "1.1.0");
    world.forge.fail("GET", "/fleet/info/refs", 301);
    let (url, mirror) = (world.forge.repo_url(), world.registry.as_mirror());
    let args =
        ["run", "--repo", url.trim_end_matches(".git"), "--forge=gitlab", "--mirror", &mirror];
    world.bot.run(&args).exits(0).says("opened pull request");

    world.forge.fail("GET", "/fleet.git/info/refs", 401);
    world.bot.run(&args).exits(1).says("refused the token").hides("has moved");
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn a_token_that_may_not_ask_for_its_account_works_on_real_gitea() {
    let token = std::env::var("IMAGEBUMP_TEST_GITEA_NARROW_TOKEN").unwrap();
    let world =
        World { bot: Bot::new().with("IMAGEBUMP_TOKEN", &token), ..World::new(Kind::Gitea) };
    let access = json!({"permission": "write"});
    world.forge.gitea("PUT", "/repos/{owner}/fleet/collaborators/narrow", access);
    world.forge.create_label("images");
    world.person.pushes("main", &[(".imagebump.yaml", "labels: [images]".to_owned())]);
    let action = |tag| {
        world.registry.publish("web", tag);
        world.run().outcome.exits(0).each("action").remove(0)
    };
    assert_eq!(["1.1.0", "1.1.0", "1.2.0"].map(action), ["open", "none", "update"]);
    assert_eq!(world.forge.attachments(1).labels.len(), 1);
    world.forge.close(1);
    assert_eq!(action("1.2.0"), "hold");

    world.forge.open(&world.forge.pulls()[0].head, "main", "Mine", "");
    assert_eq!(world.run().outcome.exits(1).diagnostics(), ["foreign-pull-request"]);
}
