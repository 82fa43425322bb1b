//! Each way in which a forge says no has a remedy of its own.

use serde_json::{Value, json};

use crate::support::forge::{Kind, Reply, Rule};
use crate::support::world::World;

fn with_bump(kind: Kind) -> World {
    let world = World::new(kind);
    world.registry.publish("web", "1.1.0");
    world
}

fn a_branch_in_the_way_is_named_and_stays(kind: Kind) {
    let world = with_bump(kind);
    let dry = world.run_with(&["--dry-run", "--mirror", &world.registry.as_mirror()]);
    let own = dry.wrote(&[]).each("branch").remove(0);
    for other in ["imagebump".to_owned(), format!("{own}/x")] {
        world.person.creates(&other);
        let outcome = world.run().wrote(&["push"]).exits(1);
        outcome.says(&format!("'refs/heads/{other}' exists; rename or delete that branch"));
        assert!(world.person.tip(&other).is_some());
        world.person.git(&["push", "--quiet", "origin", &format!(":{other}")]);
    }
    world.run().wrote(&["push", "open"]).exits(0);
}

fn a_rule_is_quoted_with_its_remedy(kind: Kind) {
    for (rule, quoted, remedy) in [
        (
            Rule::Protected,
            ["being restricted", "protected branches", "protected branch"],
            "exempt the bot",
        ),
        (
            Rule::SignedCommits,
            ["verified signatures", "must be signed", "unverified"],
            "set `signing`",
        ),
        (Rule::Archived, ["archived"; 3], "unarchive the repository"),
    ] {
        let world = with_bump(kind);
        world.forge.enforce(rule);
        world.run().outcome.exits(1).says(quoted[kind as usize]).says(remedy);
        assert!(world.forge.pulls().is_empty());
    }
}

#[test]
fn the_stand_ins_refuse_a_push() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        a_branch_in_the_way_is_named_and_stays(kind);
        a_rule_is_quoted_with_its_remedy(kind);
    }
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_gitea_refuses_a_push() {
    a_branch_in_the_way_is_named_and_stays(Kind::Gitea);
    a_rule_is_quoted_with_its_remedy(Kind::Gitea);
}

#[test]
fn a_refused_push_is_made_once_and_leaves_the_pull_request_as_it_was() {
    let (world, pull) = World::with_open_pull(Kind::GitHub);
    world.registry.publish("web", "1.2.0");
    for (words, remedy) in [
        (
            "refusing to allow a GitHub App to create or update workflow `.github/workflows/a.yml` without `workflows` permission",
            "`workflows: write`",
        ),
        ("error: GH006: Protected branch update failed for $ref.", "force-push"),
        ("GitLab: Commit message does not follow the pattern '^JIRA'", "`messageTemplate`"),
        ("GitLab: Author 'a@example.com' is not a member of team", "`git.commit.author`"),
        ("GitLab: You are not allowed to push code to this project.", "write access"),
    ] {
        world.forge.refuse_pushes(words);
        world.run().wrote(&["push"]).exits(1).says(remedy);
    }
    assert_eq!(world.only_open_pull(), pull);
}

#[test]
fn a_refused_create_is_made_once_and_has_its_remedy() {
    let said = |message: &str| json!({"message": message});
    let invalid = |error: Value| json!({"message": "Validation Failed", "errors": [error]});
    let github = vec![
        (
            403,
            said("GitHub Actions is not permitted to create or approve pull requests."),
            "Settings > Actions > General",
        ),
        (403, said("Resource not accessible by integration"), "pull-requests: write"),
        (403, said("Resource not accessible by personal access token"), "fine-grained token"),
        (403, said("Resource protected by organization SAML enforcement."), "single sign-on"),
        (401, said("Bad credentials"), "has not expired"),
        (422, invalid(json!({"field": "head", "code": "invalid"})), "the bot's branch is gone"),
        (422, invalid(json!({"field": "base", "code": "invalid"})), "the base branch is gone"),
        (422, invalid(said("No commits between main and x")), "has the change by now"),
        (422, invalid(said("body is too long (maximum is 65536 characters)")), "shorten"),
        (422, invalid(said("state cannot be changed.")), "finished meanwhile"),
    ];
    let gitlab = vec![
        (403, json!({"error": "insufficient_scope"}), "`read_api` serves only dry runs"),
        (403, said("403 Forbidden"), "the Developer role"),
    ];
    for (kind, cases) in [(Kind::GitHub, github), (Kind::GitLab, gitlab)] {
        let world = with_bump(kind);
        for (status, body, remedy) in cases {
            let posts =
                world.forge.meddle(("POST", "/api/"), 9, move |_| Reply::json(status, &body));
            world.run().outcome.exits(1).says(remedy);
            assert_eq!(posts.count(), 1, "{remedy}");
            world.forge.heal();
        }
    }
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_gitea_refuses_a_create_whose_branch_is_gone() {
    let world = with_bump(Kind::Gitea);
    let person = world.person.clone();
    world.forge.before_next("POST", "/pulls", move || {
        let listing = person.git(&["ls-remote", "origin", "refs/heads/imagebump/*"]);
        person.git(&["push", "--quiet", "origin", "--delete", listing.split('\t').nth(1).unwrap()]);
    });
    world.run().wrote(&["push", "open"]).exits(1).says("deletes `imagebump/` branches");
    world.run().wrote(&["push", "open"]).exits(0);
}
