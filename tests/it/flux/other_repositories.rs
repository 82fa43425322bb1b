//! Sources that are another repository, and policies that another repository holds.

use crate::support::bot::Outcome;
use crate::support::folder::Folder;
use crate::support::forge::{Git, Kind};
use crate::support::manifests::{
    app, automation, bare, bootstrap, policy, range_patch, source, sync,
};
use crate::support::world::{Person, World};

/// The same objects, with the GitRepository `name` as their source.
fn from(name: &str, objects: &str) -> String {
    objects.replace("name: fleet}", &format!("name: {name}}}"))
}

#[test]
fn an_automation_for_another_repository_edits_nothing_here() {
    let foreign = source("shop", "acme/shop") + &from("shop", &automation("theirs", ".", ""));
    let folder = Folder::cluster(&[("c/all.yaml", foreign + &policy("web"))]);
    let outcome = folder.apply().exits(0).says("`ns/theirs` is skipped").says("`acme/shop`");
    assert_eq!(
        outcome.diagnostics(),
        ["foreign-automation c/all.yaml:7", "uncovered-marker c/app.yaml:1"]
    );
    assert_eq!(folder.read("c/app.yaml"), app("web", "1.0.0"));
}

#[test]
fn a_second_git_repository_for_this_one_is_this_one_however_it_is_spelt() {
    let writable =
        source("rw", "x").replace("https://git.test/x", "ssh://git@mirror.test:22/Acme/Fleet.git");
    let folder = Folder::cluster(&[(
        "c/all.yaml",
        writable + &from("rw", &automation("a", ".", "")) + &policy("web"),
    )]);
    assert_eq!(folder.plan().exits(0).changes(), ["ns/a c/app.yaml 1.1.0"]);
}

#[test]
fn a_foreign_kustomization_at_the_root_does_not_apply_this_tree() {
    let patched = format!("patches: [{}]", range_patch("2.x"));
    let foreign = source("shop", "acme/shop") + &from("shop", &sync("shop", "./", &patched));
    for foreign in
        [foreign.clone(), foreign.replace("{kind: GitRepository", "{kind: OCIRepository")]
    {
        let outcome = Folder::cluster(&[("c/all.yaml", foreign + &policy("web"))]).plan().exits(0);
        assert_eq!(outcome.changes(), ["default c/app.yaml 1.1.0"]);
        assert!(outcome.diagnostics().is_empty());
    }
}

#[test]
fn without_bootstrap_files_the_only_source_or_the_remote_is_this_repository() {
    let own = source("fleet", "acme/fleet") + &policy("web");
    let folder = Folder::of(&[
        ("flux.yaml", own.clone() + &automation("a", "apps", "")),
        ("apps/a.yaml", app("web", "1.0.0")),
    ]);
    assert_eq!(folder.plan().exits(0).changes().len(), 1);

    folder.write("other.yaml", source("shop", "acme/shop"));
    assert!(
        folder
            .plan()
            .exits(0)
            .says("nothing shows that this is that repository")
            .changes()
            .is_empty()
    );

    let git = Git::at(&folder.bot.path("repo"));
    git.run(&["init", "--quiet"]);
    git.run(&["remote", "add", "origin", "https://bot:hush@git.test/acme/fleet.git"]);
    assert_eq!(folder.plan().exits(0).hides("hush").changes().len(), 1);

    let elsewhere = Folder::of(&[("flux.yaml", own + &automation("a", "deploy", ""))]);
    assert_eq!(elsewhere.plan().exits(0).diagnostics(), ["foreign-automation flux.yaml:17"]);
}

fn plan_with_fleet(folder: &Folder, files: &[(&str, String)]) -> Outcome {
    files.iter().for_each(|(file, text)| folder.bot.write(&format!("fleet/{file}"), text));
    folder.run(&["apply", "--output=json", "--policies-from", "fleet"])
}

#[test]
fn policies_from_a_folder_serve_this_one_and_their_own_markers_stay() {
    let folder = Folder::of(&[("a.yaml", app("web", "1.0.0"))]);
    folder.plan().exits(0).says("--policies-from");
    let unrelated = policy("idle").replace("1.x", "nonsense");
    let outcome = plan_with_fleet(
        &folder,
        &[("p/all.yaml", policy("web") + &unrelated), ("a.yaml", app("web", "1.0.0"))],
    )
    .exits(0);
    assert_eq!(
        (outcome.changes(), outcome.diagnostics()),
        (vec!["default a.yaml 1.1.0".to_owned()], vec![])
    );
    assert_eq!(
        std::fs::read_to_string(folder.bot.path("fleet/a.yaml")).unwrap(),
        app("web", "1.0.0")
    );

    let outcome =
        plan_with_fleet(&folder, &[("p/all.yaml", policy("web").replace("1.x", "nonsense"))])
            .exits(1);
    assert_eq!(outcome.diagnostics(), ["invalid-policy fleet:p/all.yaml:10"]);
    folder.run(&["check", "--policies-from", "fleet"]).exits(1).says("10 | spec:");
    folder.bot.write("empty/README.md", "");
    folder.run(&["plan", "--policies-from", "empty"]).exits(2).says("holds no YAML file");
    folder.run(&["plan", "--policies-from", "gone"]).exits(2).says("--policies-from");
}

#[test]
fn a_fleets_kustomization_and_automation_reach_into_the_repository_that_they_name() {
    let more = format!("targetNamespace: ns, patches: [{}]", range_patch("2.x"));
    let tenant = source("shop", "acme/shop")
        + &from("shop", &(sync("shop", "deploy", &more) + &automation("shop", "deploy", "")));
    let others = source("blog", "acme/blog")
        + &from("blog", &automation("blog", "site", ""))
        + &automation("own", ".", "");
    let folder = Folder::of(&[
        ("deploy/web.yaml", bare(&policy("web"))),
        ("deploy/a.yaml", app("web", "1.0.0")),
        ("docs/a.yaml", app("web", "1.0.0")),
    ]);
    let outcome = plan_with_fleet(
        &folder,
        &[("c/gotk-sync.yaml", bootstrap("c")), ("c/all.yaml", tenant + &others)],
    )
    .exits(0);
    assert_eq!(outcome.changes(), ["ns/shop deploy/a.yaml 2.0.0"]);
    assert_eq!(outcome.diagnostics(), ["uncovered-marker docs/a.yaml:1"]);
}

#[test]
fn of_two_tenants_that_could_be_this_one_neither_is_guessed() {
    let tenant = |name: &str| {
        source(name, &format!("acme/{name}")) + &from(name, &automation(name, ".", ""))
    };
    let folder = Folder::of(&[("a.yaml", app("web", "1.0.0"))]);
    let outcome = plan_with_fleet(
        &folder,
        &[("all.yaml", tenant("shop") + &tenant("blog") + &policy("web"))],
    );
    assert!(outcome.exits(0).says("foreign-automation").changes().is_empty());
}

#[test]
fn policies_from_in_the_settings_is_fetched_and_its_absence_closes_nothing() {
    let world = World::of(Kind::GitHub, &[("apps/web.yaml", app("web", "1.0.0"))]);
    world.registry.publish("web", "1.1.0");
    let (fleet, url) = (world.bot.path("fleet.git"), world.forge.repo_url());
    Git::at(&world.bot.path("")).run(&[
        "init",
        "--quiet",
        "--bare",
        "--initial-branch=main",
        "fleet.git",
    ]);
    let own = source("shop", "x").replace("https://git.test/x", &url)
        + &from("shop", &automation("shop", "apps", ""));
    Person::founds(
        fleet.to_str().unwrap(),
        &[("all.yaml", own + &policy("web") + &source("blog", "acme/blog"))],
    );
    let run = |lender: &str| {
        world.bot.write(
            "bot.yaml",
            format!("repositories:\n- {{url: '{url}', forge: github, policiesFrom: {lender}}}\n"),
        );
        let outcome = world.bot.run(&[
            "run",
            "--output=json",
            "--config=bot.yaml",
            "--mirror",
            &world.registry.as_mirror(),
        ]);
        (outcome, world.forge.take_writes().len())
    };

    let (outcome, writes) = run("fleet.git");
    assert_eq!(
        (outcome.exits(0).changes(), writes),
        (vec!["ns/shop apps/web.yaml 1.1.0".to_owned()], 3)
    );
    assert_eq!(run("[{url: fleet.git}]").1, 0);

    let (outcome, writes) = run("{url: fleet.git, branch: gone}");
    outcome.exits(1).says("which `policiesFrom` names");
    assert_eq!((writes, world.open_pulls().len()), (0, 1));
    run("{uri: fleet.git}").0.exits(2).says("policiesFrom");
}

#[test]
fn a_lender_on_the_same_server_gets_the_token_and_one_elsewhere_does_not() {
    let world = World::of(Kind::GitHub, &[("apps/web.yaml", app("web", "1.0.0"))]);
    world.person.creates("policies");
    world.person.pushes("policies", &[("all.yaml", policy("web"))]);
    world.registry.publish("web", "1.1.0");
    let (url, elsewhere) =
        (world.forge.repo_url(), World::of(Kind::GitHub, &[("all.yaml", policy("web"))]));
    let run = |lender: &str| {
        world.bot.write(
            "bot.yaml",
            format!("policiesFrom: {lender}\nrepositories: [{{url: '{url}', forge: github}}]\n"),
        );
        let bot = world.bot.with("OTHER", &elsewhere.forge.token());
        bot.run(&[
            "run",
            "--dry-run",
            "--output=json",
            "--config=bot.yaml",
            "--mirror",
            &world.registry.as_mirror(),
        ])
    };
    assert_eq!(run(&format!("{{url: '{url}', branch: policies}}")).exits(0).changes().len(), 1);
    run(&elsewhere.forge.repo_url()).exits(1).says("which `policiesFrom` names");
    assert_eq!(
        run(&format!("{{url: '{}', tokenEnv: OTHER}}", elsewhere.forge.repo_url()))
            .exits(0)
            .changes()
            .len(),
        1
    );
}

#[test]
fn a_fleet_with_no_automation_for_this_repository_draws_a_note() {
    let tenant = source("shop", "acme/old-name") + &from("shop", &automation("shop", ".", ""));
    let folder = Folder::cluster(&[]);
    let outcome = plan_with_fleet(&folder, &[("all.yaml", tenant + &policy("web"))]).exits(0);
    assert_eq!(outcome.says("`acme/old-name`").diagnostics(), ["nothing-lent"]);
}
