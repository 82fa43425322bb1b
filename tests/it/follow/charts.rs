//! Charts of HTTP repositories: their index, their logins and Chart.lock.

use std::fmt::Write;
use std::fs;

use super::following;
use crate::support::folder::Folder;
use crate::support::helm::{chart_with_db, index, real_helm};
use crate::support::registry::reply;

const INDEX: &str = "/stable/index.yaml";

fn shop() -> Folder {
    let folder =
        following(&[("shop/Chart.yaml", &chart_with_db("https://charts.test/stable", "1.0.0"))]);
    folder.registry.put_file(INDEX, index("db", &["1.0.0", "1.1.0", "1.2.0-rc.1", "2.0.0"]));
    folder
}

#[test]
fn an_index_is_fetched_once_a_pass_and_again_only_if_it_changed() {
    let folder = shop();
    folder.write("other/Chart.yaml", chart_with_db("https://charts.test/stable/", "2.0.0"));
    assert_eq!([folder.verdict(), folder.verdict()], ["1.1.0", "1.1.0"]);
    let conditions =
        || Vec::from_iter(folder.registry.asked("").iter().map(|it| !it.if_none_match.is_empty()));
    assert_eq!(conditions(), [false, true]);

    let files = walkdir::WalkDir::new(folder.bot.path("")).into_iter().flatten();
    let kept = files
        .map(|entry| entry.into_path())
        .find(|path| path.parent().unwrap().ends_with("charts-1"))
        .unwrap();
    fs::write(&kept, fs::read_to_string(&kept).unwrap().replace("1.1.0", "1.9.0")).unwrap();
    assert_eq!(folder.verdict(), "1.1.0");
    folder.registry.put_file(INDEX, index("db", &["1.3.0"]));
    assert_eq!(folder.verdict(), "1.3.0");
    assert_eq!(conditions(), [false, true, false, true]);
}

#[test]
fn an_index_may_be_json_and_what_helm_could_not_install_is_left_out() {
    let folder = shop();
    let json = r#"{"entries": {"db": [null, {"version": "1.4.0"}, {"version": "1.1.0", "urls": ["a"], "appVersion": 2.5},
        {"version": "1.5.0", "urls": ["a"], "removed": true}, {"version": "1.6.0 x", "urls": ["a"]}]}, "apiVersion": "v1"}"#;
    for text in [json.to_owned(), format!("\u{feff}# as YAML\n{json}")] {
        folder.registry.put_file(INDEX, text);
        assert_eq!(folder.verdict(), "1.1.0");
    }
    for (text, words) in [
        ("<html>Sign in</html>", "is no index of charts"),
        (&json[..90], "is no index of charts"),
        (&index("other", &["1.0.0"]), "has no chart `db`"),
    ] {
        folder.registry.put_file(INDEX, text);
        folder.run(&["apply"]).exits(1).says(words).says("shop/Chart.yaml:5");
    }
}

#[test]
fn a_login_goes_to_its_repository_and_to_no_place_that_it_redirects_to() {
    let folder = shop();
    let host = &folder.registry.host;
    folder.registry.put_file("/public/index.yaml", index("db", &["1.0.1"]));
    folder.registry.quirk(|asked| match asked.authorization.as_str() {
        _ if !asked.is(INDEX) => None,
        "Basic Ym90OnNlY3JldA==" => Some(reply(302, &[("location", "/public/index.yaml")], "")),
        _ => Some(reply(401, &[("www-authenticate", "Basic realm=charts")], "")),
    });
    folder.run(&["plan"]).exits(1).says("401").says("under `registries`");
    let folder =
        Folder { bot: folder.bot.with("PASSWORD", "secret"), registry: folder.registry.clone() };
    folder.bot.write(
        "bot.yaml",
        format!("registries: {{'{host}/stable': {{username: bot, passwordEnv: PASSWORD}}}}"),
    );
    folder.run(&["plan", "--config", "bot.yaml"]).exits(0).says("1.0.1").hides("secret");
    assert_eq!(folder.registry.asked("/public/")[0].authorization, "");
}

#[test]
fn a_committed_archive_of_any_version_keeps_its_dependency() {
    let folder = shop();
    folder.write("shop/charts/db-backup-0.9.0.tgz", "");
    assert_eq!(folder.verdict(), "1.1.0");
    folder.write("shop/charts/db-0.9.0.tgz", "");
    assert!(folder.apply().exits(0).says("shop/charts/db-0.9.0.tgz").changes().is_empty());
}

#[test]
fn k3s_names_the_repository_in_its_own_helm_chart() {
    let folder = shop();
    let spec = "spec: {repo: 'https://charts.test/stable', chart: db, version: 1.0.0}";
    folder.write(
        "shop/Chart.yaml",
        format!("apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {{name: db}}\n{spec}\n"),
    );
    assert_eq!(folder.verdict(), "1.1.0");
}

#[test]
fn the_operators_limits_cover_chart_repositories() {
    let folder = shop();
    folder.bot.write("bot.yaml", "allowedRegistries: [charts.test/incubator]");
    folder
        .run(&["plan", "--config", "bot.yaml"])
        .exits(1)
        .says("outside the operator's `allowedRegistries`");
    assert!(folder.registry.asked("").is_empty());
    folder.bot.write("bot.yaml", "allowedRegistries: [charts.test/stable]");
    folder.run(&["plan", "--config", "bot.yaml"]).exits(0).says("1.1.0");
}

#[test]
fn a_chart_ages_from_first_sight_whatever_its_index_says() {
    let folder = shop();
    folder.registry.put_file(INDEX, index("db", &["1.1.0, created: '2020-01-01T00:00:00Z'"]));
    folder.write(".imagebump.yaml", "follow: all\nminimumAge: 3d");
    assert_eq!(folder.verdict(), "held: ");
}

#[cfg(target_os = "linux")]
#[test]
fn the_memory_for_an_index_does_not_grow_with_it() {
    let folder = shop();
    let peak = |charts: usize| {
        let mut text = index("db", &["1.1.0"]);
        for (chart, version) in
            (0..charts).flat_map(|chart| (0..100).map(move |version| (chart, version)))
        {
            text.extend((version == 0).then(|| format!("  c{chart}:\n")));
            let changes = "a change. ".repeat(300);
            writeln!(text, "  - {{urls: [a], version: 1.0.{version}, annotations: {{artifacthub.io/changes: {changes}}}}}").unwrap();
        }
        folder.registry.put_file(INDEX, text);
        let mirror = folder.registry.as_mirror();
        let mut plan = folder.bot.command(&["plan", "repo", "--mirror", &mirror]);
        let (mut plan, mut peak) = (plan.stdout(std::process::Stdio::null()).spawn().unwrap(), 0);
        while plan.try_wait().unwrap().is_none() {
            let status =
                fs::read_to_string(format!("/proc/{}/status", plan.id())).unwrap_or_default();
            let kib = status.lines().find_map(|line| {
                line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse().ok()
            });
            peak = peak.max(kib.unwrap_or(0));
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        assert!(plan.wait().unwrap().success());
        peak
    };
    // The index has 15 MB.
    let (small, large): (usize, usize) = (peak(2), peak(50));
    assert!(large < small + 5000, "{small} KiB, then {large} KiB");
}

#[test]
#[ignore = "needs the programs of tests/run"]
fn real_helm_builds_from_the_rewritten_lock() {
    let folder = following(&[]);
    let url = format!("http://{}/stable", folder.registry.host);
    let publish = |version: &str| {
        folder.write("../db/Chart.yaml", format!("apiVersion: v2\nname: db\nversion: {version}\n"));
        real_helm(&folder, &["package", "../db", "--destination", "../site"]);
        real_helm(&folder, &["repo", "index", "../site"]);
        for file in fs::read_dir(folder.bot.path("site")).unwrap().flatten() {
            let path = format!("/stable/{}", file.file_name().display());
            folder.registry.put_file(&path, fs::read(file.path()).unwrap());
        }
    };
    publish("1.0.0");
    let others = format!(
        "- {{name: db, alias: b, repository: '{url}', version: '>=1.0.0 <1.1.0', tags: [x], condition: b.on,\n\
         \x20  import-values: [data, {{parent: p, child: c}}]}}\n"
    );
    folder.write("shop/Chart.yaml", chart_with_db(&url, "1.0.0") + &others);
    real_helm(&folder, &["repo", "add", "stable", &url]);
    real_helm(&folder, &["dependency", "update", "shop"]);
    publish("1.1.0");
    folder.run(&["apply"]).exits(0).says("chart-lock").says("charts/db-1.0.0.tgz").hides("Edited");

    fs::remove_dir_all(folder.bot.path("repo/shop/charts")).unwrap();
    folder.run(&["apply"]).exits(0).says("Edited 2 files");
    assert_eq!(folder.read("shop/Chart.yaml"), chart_with_db(&url, "1.1.0") + &others);
    real_helm(&folder, &["dependency", "build", "shop"]);
    assert!(folder.bot.path("repo/shop/charts/db-1.1.0.tgz").exists());
}
