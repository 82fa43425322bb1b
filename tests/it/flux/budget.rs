//! Past its budget of work a repository is refused as a whole, and the others are served.

use crate::support::folder::Folder;
use crate::support::forge::Git;
use crate::support::manifests::{ONE_X, app, automation, marked, policy, policy_for};

fn refused(objects: String, tags: usize) -> Folder {
    let folder = Folder::of(&[("flux.yaml", objects), ("a.yaml", app("web", "1.0.0"))]);
    folder.registry.set("web", &Vec::from_iter((0..tags).map(|n| format!("1.{n}.0"))));
    let outcome = folder.apply().exits(1).says("budget of work");
    assert!(outcome.diagnostics().iter().any(|one| one.starts_with("build-limit flux.yaml")));
    assert_eq!((outcome.changes().len(), folder.read("a.yaml")), (0, app("web", "1.0.0")));
    folder
}

fn web(spec: &str) -> String {
    policy_for("web", "registry.test/web", spec)
}

#[test]
fn patterns_that_are_large_together_are_refused() {
    let filtered = |n| {
        policy_for(
            &format!("p{n}"),
            "a",
            &format!(r"filterTags: {{pattern: '^{n}\pL{{4}}'}}, {ONE_X}"),
        )
    };
    refused(policy("web") + &(0..200).map(filtered).collect::<String>(), 2)
        .check()
        .exits(1)
        .says("compiling patterns");
}

#[test]
fn a_policy_that_is_costly_for_each_of_many_tags_is_refused() {
    let exclusions = format!("exclusionList: [{}], image:", "a,".repeat(20_000));
    for objects in [
        web(&format!(
            "filterTags: {{pattern: '.*', extract: {}}}, policy: {{alphabetical: {{}}}}",
            "a".repeat(200_000)
        )),
        web(&format!("policy: {{semver: {{range: '{}1.x'}}}}", "9.9.9||".repeat(100_000))),
        policy("web").replace("image:", &exclusions),
    ] {
        refused(objects, 20_000).run(&["explain", "a.yaml:1"]).exits(1).says("comparing tags");
    }
}

#[test]
fn many_looping_templates_are_refused() {
    let looping = |n| {
        automation(
            &format!("a{n}"),
            ".",
            "git: {commit: {messageTemplate: '{{ range 999 }}{{ $a := repeat 1000000 \"x\" }}{{ end }}'}}",
        )
    };
    refused(policy("web") + &(0..100).map(looping).collect::<String>(), 2);
}

#[test]
fn the_same_policy_in_many_places_is_paid_for_once() {
    let folder = Folder::empty();
    folder.registry.set("web", &Vec::from_iter((0..20_000).map(|n| format!("1.{n}.0"))));
    let names = || (0..1500).map(|n| format!("p{n}"));
    folder.write(
        "flux.yaml",
        names().map(|name| policy_for(&name, "registry.test/web", ONE_X)).collect::<String>(),
    );
    folder.write(
        "a.yaml",
        names().map(|name| marked(&name, "1.19999.0", &format!("{name}:tag"))).collect::<String>(),
    );
    assert!(folder.plan().exits(0).diagnostics().is_empty());
}

#[test]
fn of_many_definitions_that_differ_only_some_are_listed() {
    let folder = Folder::of(&[("a.yaml", app("web", "1.0.0"))]);
    for n in 10..40 {
        let range = if n == 39 { "2.x" } else { "1.x" };
        folder.write(&format!("team-{n}/flux.yaml"), policy("web").replace("1.x", range));
    }
    folder.check().exits(1).says("team-39/flux.yaml").says("; and 20 more").hides("team-38");
}

#[cfg(unix)]
#[test]
fn trees_that_name_too_many_paths_fail_their_repository_alone() {
    let folder = Folder::of(&[("flux.yaml", policy("web")), ("a.yaml", app("web", "1.0.0"))]);
    folder.dry_run().exits(0);
    folder.bot.write("vast/a", "");
    Git::at(&folder.bot.path("vast")).run(&["init", "--quiet", "--initial-branch=main"]);
    let script = r#"entry="100644 blob $(git hash-object -w a)"
        for level in 1 2 3 4; do
          tree=$(for n in $(seq 100); do printf '%s\tn%s\n' "$entry" "$n"; done | git mktree)
          entry="040000 tree $tree"
        done
        git update-ref refs/heads/main "$(git -c user.name=a -c user.email=a@b.test commit-tree -m a "$tree")""#;
    let made = std::process::Command::new("sh")
        .args(["-c", script])
        .current_dir(folder.bot.path("vast"))
        .status();
    assert!(made.unwrap().success());
    folder.bot.write("own.yaml", "repositories: [{url: vast}, {url: repo}]");
    let mirror = folder.registry.as_mirror();
    let outcome = folder.bot.run(&["run", "--config=own.yaml", "--dry-run", "--mirror", &mirror]);
    outcome.exits(1).says("budget of paths").says("1.1.0");
}
