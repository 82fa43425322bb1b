use std::path::Path;
use std::process::Command;

use super::{BOTH, NOTHING, OLD, push, settings, states};
use crate::support::folder::Folder;
use crate::support::forge::{Git, Kind};
use crate::support::image::ago;
use crate::support::manifests::{app, automation, marked, policy, policy_for};
use crate::support::world::World;

const PROMOTE: &str = "automations: [{match: ns/prod, promoteFrom: ns/staging}]";
const SOAK: &str = "automations: [{match: ns/prod, promoteFrom: ns/staging, soak: 24h}]";

/// Staging takes any version, by the policy `next`; production takes 1.x. Its value comes first.
pub fn stages(text: &str) -> Vec<(&'static str, String)> {
    let next = policy_for("next", "registry.test/web", "policy: {semver: {range: '>=1.0.0'}}");
    vec![
        ("flux/policies.yaml", policy("web") + &next),
        ("flux/auto.yaml", automation("staging", "staging", "") + &automation("prod", "prod", "")),
        ("prod/app.yaml", app("web", "1.0.0")),
        ("staging/app.yaml", app("next", "1.0.0")),
        settings(text),
    ]
}

fn prod(folder: &Folder) -> String {
    states(&folder.plan().exits(0)).remove(0)
}

/// Runs git in a checkout as if so many hours ago.
fn git_at(dir: &Path, hours: i64, args: &[&str]) {
    let mut git = Command::new("git");
    git.current_dir(dir).args(["-c", "user.name=a", "-c", "user.email=a@example.test"]).args(args);
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_COMMITTER_DATE", ago(hours));
    let output = git.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn commit_at(dir: &Path, hours: i64) {
    git_at(dir, hours, &["add", "--all"]);
    git_at(dir, hours, &["commit", "--allow-empty", "--message=A change"]);
}

#[test]
fn production_gets_only_what_staging_has_and_its_own_policy_accepts() {
    let folder = Folder::of(&stages(PROMOTE));
    let reason = "1.1.0 waits for `promoteFrom`: `ns/staging` has 1.0.0";
    assert_eq!(states(&folder.plan().exits(0).says(reason)), ["held 1.1.0", "bump 2.0.0"]);
    folder.run(&["explain", "ns:web"]).exits(0).says(reason);
    for (staged, state) in
        [("1.0.5", "bump 1.0.5"), ("1.1.0", "bump 1.1.0"), ("2.0.0", "held 1.1.0")]
    {
        folder.write("staging/app.yaml", app("next", staged));
        assert_eq!(prod(&folder), state);
    }
    folder.write("prod/app.yaml", app("web", "1.0.5"));
    folder.write("staging/app.yaml", app("next", "1.0.0"));
    assert_eq!(prod(&folder), "held 1.1.0");
    folder.write("staging/app.yaml", marked("image", "registry.test/other:1.1.0", "next"));
    folder.plan().exits(0).says("`ns/staging` has no tag of `registry.test/web`");

    folder.write("staging/app.yaml", app("next", "1.1.0") + "broken: [");
    assert_eq!(states(&folder.plan().exits(1)), ["unknown"]);
    folder.write("staging/app.yaml", app("next", "1.1.0"));
    folder.write(".imagebump.yaml", "promoteFrom: ns/staging@staging");
    assert_eq!(states(&folder.plan().exits(0)), ["bump 1.1.0", "bump 2.0.0"]);
}

#[test]
fn the_digest_that_staging_pins_is_the_one_that_is_promoted() {
    let folder = Folder::of(&stages(PROMOTE));
    let first = push(&folder.registry, "1.0.0", BOTH, OLD);
    let staged = push(&folder.registry, "1.1.0", BOTH, OLD);
    push(&folder.registry, "1.1.0", BOTH, &ago(1));
    folder.write("staging/app.yaml", app("next", "1.1.0") + &marked("d", &staged, "next:digest"));
    folder.plan().exits(0).says("1.1.0 has moved from the digest that `ns/staging` has");
    assert_eq!(prod(&folder), "held 1.1.0");
    folder.write("prod/app.yaml", app("web", &format!("1.0.0@{first}")));
    assert_eq!(prod(&folder), format!("bump 1.1.0@{staged}"));
}

#[test]
fn soak_counts_from_the_merge_that_brought_the_tag() {
    let folder = Folder::of(&stages(SOAK));
    let dir = &folder.bot.path("repo");
    let both = |state: &str| {
        assert_eq!(prod(&folder), state);
        let run = folder.run(&["run", "--dry-run", "--output=json", "--repo"]).exits(0);
        assert_eq!(states(&run)[0], state);
    };
    folder.write("staging/app.yaml", app("next", "1.0.5"));
    folder.plan().exits(0).says("no commit shows since when `ns/staging` has 1.0.5");
    git_at(dir, 0, &["init", "--initial-branch=main"]);
    commit_at(dir, 100);
    for hours in (1..8).rev() {
        folder.write("staging/app.yaml", app("next", "1.0.5") + &format!("other: {hours}\n"));
        commit_at(dir, hours);
    }
    both("bump 1.0.5");

    git_at(dir, 0, &["checkout", "-b", "topic"]);
    folder.write("staging/app.yaml", app("next", "1.1.0"));
    commit_at(dir, 90);
    git_at(dir, 0, &["checkout", "main"]);
    git_at(dir, 1, &["merge", "--no-ff", "--message=Merge", "topic"]);
    both("bump 1.0.5");
    folder.plan().says("1.1.0 must `soak` (24h) in `ns/staging` until 2");

    // Going below a tag starts its time again.
    folder.write("staging/app.yaml", app("next", "1.0.0"));
    commit_at(dir, 1);
    folder.write("staging/app.yaml", app("next", "1.0.5"));
    commit_at(dir, 1);
    both("held 1.1.0");
    folder.write(".imagebump.yaml", SOAK.replace("24h", "30m"));
    commit_at(dir, 0);
    both("bump 1.0.5");
}

#[test]
fn soak_reads_a_checkout_of_which_the_folder_is_a_part() {
    let folder = Folder::of(&stages(SOAK));
    folder.write("staging/app.yaml", app("next", "1.1.0"));
    let home = folder.bot.path("");
    git_at(&home, 0, &["init"]);
    commit_at(&home, 25);
    assert_eq!(prod(&folder), "bump 1.1.0");
}

#[test]
fn staging_can_be_another_branch_and_can_be_suspended() {
    for more in ["", ", suspend: true"] {
        let on_branch = format!("git: {{checkout: {{ref: {{branch: next}}}}}}{more}");
        let automations =
            automation("staging", "prod", &on_branch) + &automation("prod", "prod", "");
        let folder = Folder::of(&stages(SOAK));
        folder.write("flux/auto.yaml", automations);
        let dir = &folder.bot.path("repo");
        git_at(dir, 0, &["init", "--initial-branch=main"]);
        commit_at(dir, 100);
        git_at(dir, 0, &["checkout", "-b", "next"]);
        folder.write("prod/app.yaml", app("web", "1.0.5"));
        commit_at(dir, 30);
        Git::at(dir).run(&["checkout", "--quiet", "main"]);
        assert!(folder.plan().exits(0).says("on another branch").changes().is_empty());
        assert_eq!(states(&folder.dry_run().exits(0))[0], "bump 1.0.5");
    }
}

#[test]
fn production_follows_each_merge_into_staging_and_a_rollback_withdraws_it() {
    let world = World::of(Kind::GitHub, &stages(PROMOTE));
    world.registry.publish("web", "1.1.0");
    let outcome = world.run().wrote(&["push", "open"]).exits(0);
    assert_eq!(outcome.changes(), ["ns/staging staging/app.yaml 1.1.0"]);
    world.person.pushes("main", &[("staging/app.yaml", app("next", "1.1.0"))]);
    assert_eq!(world.run().outcome.exits(0).changes(), ["ns/prod prod/app.yaml 1.1.0"]);
    world.run().wrote(NOTHING).exits(0);
    world.person.pushes("main", &[("staging/app.yaml", app("next", "1.0.0"))]);
    assert_eq!(world.run().outcome.exits(0).each("action")[0], "close");
}

#[test]
fn a_digest_that_staging_has_not_soaked_is_held_whatever_bare_tags_it_has() {
    let folder = Folder::of(&stages(SOAK));
    let dir = &folder.bot.path("repo");
    let always = "policy: {semver: {range: 1.x}}, digestReflectionPolicy: Always, interval: 1m";
    folder.write("flux/policies.yaml", policy_for("web", "registry.test/web", always));
    let pinned = |hours| {
        app("web", &format!("1.1.0@{}", push(&folder.registry, "1.1.0", BOTH, &ago(hours))))
    };
    folder.write("prod/app.yaml", pinned(300));
    folder.write("staging/app.yaml", app("web", "1.1.0"));
    git_at(dir, 0, &["init"]);
    commit_at(dir, 100);
    let staged = pinned(2);
    folder.plan().exits(0).says("cannot `soak` because `ns/staging` does not pin it");
    assert!(prod(&folder).starts_with("held"));

    folder.write("staging/pinned.yaml", staged);
    commit_at(dir, 1);
    pinned(0);
    folder.plan().exits(0).says("1.1.0 must `soak` (24h)");
    assert!(prod(&folder).starts_with("held"));
}

#[test]
fn together_never_makes_staging_wait_for_production() {
    let folder = Folder::of(&stages(&format!("together: [ns/web, ns/next]\n{PROMOTE}")));
    assert_eq!(states(&folder.plan().exits(0)), ["held 1.1.0", "bump 2.0.0"]);
    folder.write("staging/web.yaml", app("web", "1.0.0"));
    assert_eq!(states(&folder.plan().exits(0)), ["held 1.1.0", "bump 1.1.0", "bump 1.1.0"]);
    folder.apply().exits(0);
    assert_eq!(prod(&folder), "bump 1.1.0");
}

#[test]
fn a_broken_marker_in_staging_leaves_production_unknown() {
    let folder = Folder::of(&stages(PROMOTE));
    for text in [app("nxt", "1.1.0"), app("next", "1.1.0").replace('}', "")] {
        folder.write("staging/app.yaml", text);
        let outcome = folder.plan().exits(1).says("because of a fault in `staging/app.yaml`");
        assert_eq!(states(&outcome)[0], "unknown");
    }
}

#[test]
fn a_match_that_loses_its_gates_stops_every_base() {
    let entry = |text: &str| format!("automations: [{{match: ns/production, {text}}}]");
    let folder = Folder::of(&stages(&entry("minimumAge: 0")));
    assert_eq!(folder.plan().exits(0).diagnostics(), ["unmatched-setting .imagebump.yaml:1"]);
    for gate in ["promoteFrom: ns/staging", "window: '* 9 * * *'", "minimumAge: 1h"] {
        folder.write(".imagebump.yaml", entry(gate));
        assert_eq!(folder.check().exits(1).diagnostics(), ["invalid-gate .imagebump.yaml:1"]);
        assert_eq!(states(&folder.plan().exits(1)), ["unknown", "unknown"]);
    }

    let (dir, live) = (&folder.bot.path("repo"), "git: {checkout: {ref: {branch: live}}}");
    let automations = automation("staging", "staging", "") + &automation("prod", "prod", live);
    folder.write("flux/auto.yaml", automations);
    git_at(dir, 0, &["init", "--initial-branch=main"]);
    commit_at(dir, 1);
    git_at(dir, 0, &["branch", "live"]);
    assert_eq!(states(&folder.dry_run().exits(1)), ["unknown", "unknown"]);
    folder.write(".imagebump.yaml", PROMOTE);
    commit_at(dir, 0);
    assert!(folder.dry_run().exits(0).diagnostics().is_empty());
}
