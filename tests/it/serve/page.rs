//! The status page, its JSON and the metrics.

use std::io::Write;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{announce, ready, settings, start};
use crate::support::forge::{Check, Kind};
use crate::support::manifests::{app, marked, policy};
use crate::support::world::World;

/// `web` is behind, `api` is ignored, `gone` has no tags, and a marker is misspelt.
fn mixed() -> World {
    let world = World::new(Kind::GitHub);
    let files = [
        (".imagebump.yaml", "ignore: {policies: [ns/api]}\n".to_owned()),
        ("flux/gone.yaml", policy("gone")),
        ("apps/gone.yaml", app("gone", "1.0.0")),
        ("apps/typo.yaml", app("wbe", "1.0.0")),
    ];
    world.person.pushes("main", &files);
    world.registry.publish("web", "1.1.0");
    world
}

#[test]
fn the_page_and_its_json_show_passes_pull_requests_images_holds_and_diagnostics() {
    let world = mixed();
    let served = ready(&world);
    let job = &served.jobs()[0];
    let url = job["automations"][0]["pullRequest"]["url"].as_str().unwrap();
    let web = job["targets"].as_array().unwrap().iter().find(|t| t["policy"] == "ns/web").unwrap();
    assert_eq!(
        json!([web["value"], web["wanted"], job["lastPass"]["ok"], job["lastSuccess"]]),
        json!(["1.0.0", "1.1.0", false, null])
    );
    assert_eq!(
        served.get_with("/", &[("accept", "application/json")]).body,
        served.get("/status.json").body
    );

    let page = served.get("/");
    for part in [
        "1 repository · 1 open pull request · 1 failing",
        "-02-29 00:00 UTC (in ",
        "<td>ns/images</td>",
        &format!(r#"<a href="{url}">#1 "#),
        "<td><code>1.0.0</code></td>\n<td><code>1.1.0</code></td>",
        "held</span><small><code>.imagebump.yaml</code> ignores the policy",
        "warning: unknown-policy</span> <code>apps/typo.yaml:1</code>",
        "error: registry",
    ] {
        assert!(page.body.contains(part), "no {part} in {}", page.body);
    }
    assert!(!page.body.contains("src=") && !page.body.contains("url("));
    assert!(
        page.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'")
    );
    assert_eq!(served.post("/", &[], "").status, 405);

    announce(&served, "web");
    assert_eq!(served.settled_passes(), 2);
    assert_eq!(served.logged("no ImagePolicy `ns:wbe`").len(), 1, "a warning is logged once");
}

#[test]
fn it_knows_why_and_since_when_an_update_waits_and_can_be_searched() {
    let world = World::new(Kind::GitHub);
    world.registry.publish("web", "1.1.0");
    let served = ready(&world);
    let wait = || served.jobs()[0]["waiting"][0].clone();
    let first = wait();
    world.person.pushes(&world.only_open_pull().head, &[("notes.txt", "mine".to_owned())]);
    announce(&served, "web");
    served.settled_passes();
    assert_eq!(
        json!([first["cause"], wait()["cause"], wait()["since"]]),
        json!(["review", "branch", first["since"]])
    );
    let metrics = served.get("/metrics").body;
    assert!(
        metrics.lines().any(|line| line.starts_with("imagebump_waiting_updates")
            && line.ends_with(r#"cause="branch"} 1"#)),
        "{metrics}"
    );
    for (query, part, is_there) in [
        ("", "0 failing · 1 stuck", true),
        ("state=stuck", "edited by hand", true),
        ("state=hold", "No repository fits", true),
        ("repository=other", "No repository fits", true),
        (
            "repository=FLEET&image=api",
            "<td>registry.test/api</td><td><code>1.0.0</code></td><td>127.0.0.1",
            true,
        ),
        ("image=api", "apps/web.yaml", false),
        ("image=%22%3E%3Cimg", "<img", false),
    ] {
        let page = served.get(&format!("/?{query}")).body;
        assert_eq!(page.contains(part), is_there, "{query}: {page}");
    }
}

#[test]
fn a_failed_check_shows_without_auto_merge() {
    for kind in [Kind::GitHub, Kind::GitLab] {
        let (world, pull) = World::with_open_pull(kind);
        world.forge.report(pull.number, Check::Failed);
        let served = ready(&world);
        let page = served.get("/?state=stuck").body;
        assert!(page.contains("1 stuck") && page.contains("a check has failed"), "{page}");
        world.forge.report(pull.number, Check::Passed);
        announce(&served, "web");
        assert_eq!(
            (served.settled_passes(), &served.jobs()[0]["waiting"][0]["cause"]),
            (2, &json!("review"))
        );
    }
}

#[test]
fn a_freeze_is_taken_on_a_reload() {
    let world = World::new(Kind::GitHub);
    let served = ready(&world);
    world.registry.publish("web", "1.1.0");
    served.reload(&format!("freeze: {{reason: an incident}}\n{}", settings(&world)));
    assert_eq!((served.settled_passes(), world.open_pulls().len()), (2, 0));
    assert!(served.get("/").body.contains("an incident"));
    served.reload(&settings(&world));
    assert_eq!((served.settled_passes(), world.open_pulls().len()), (3, 1));
}

/// `tests/browser/page.py` uses the search form, and checks the layout at two widths.
#[test]
#[ignore = "needs tests/run --clients"]
fn real_clients_a_browser_searches_the_page() {
    let served = ready(&mixed());
    let mut script = Command::new(std::env::var("IMAGEBUMP_TEST_BROWSER_PYTHON").unwrap());
    script.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/page.py")).arg(&served.origin);
    crate::support::bot::Outcome::of(&mut script).exits(0).says("the page works");
}

#[test]
fn a_probe_is_answered_behind_600_idle_connections() {
    let served = ready(&World::new(Kind::GitLab));
    let connect = |_| {
        std::net::TcpStream::connect(
            served.origin.trim_start_matches("http://").trim_end_matches('/'),
        )
        .unwrap()
    };
    let _idle = Vec::from_iter((0..600).map(connect));
    assert_eq!(served.get("/healthz").status, 200);
}

#[test]
fn foreign_text_stays_text() {
    let world = World::new(Kind::GitHub);
    let attack = "<img onerror=x>\"'&";
    let files = [
        (
            &*format!("apps/{attack}\n.yaml"),
            marked("tag", "'<img a>'", "web:tag")
                + &marked("b", "1", "<img b>")
                + &marked("c", "0.9.0", "web:tag"),
        ),
        ("flux/more.yaml", crate::support::manifests::automation("'<img c>'", "./<img d>", "")),
    ];
    world.person.pushes("main", &files);
    world.registry.quirk(|asked| {
        let body = r#"{"errors": [{"code": "DENIED", "message": "</li><img e>"}]}"#;
        asked.is("api/tags/list").then(|| crate::support::registry::reply(403, &[], body))
    });
    let served = ready(&world);
    world.forge.edit(world.only_open_pull().number, Some("<img f>"), None);
    served.reload("<img g>: 1");
    let page = served.get("/").body;
    assert!(!page.contains("<img"), "{page}");
    for shown in [
        "onerror=x&#62;&#34;&#39;&#38;\\n.yaml",
        "a&#62;",
        "b&#62;",
        "c&#62;",
        "d&#62;",
        "e&#62;",
        "g&#62;",
    ] {
        assert!(page.contains(&format!("&#60;img {shown}")), "no {shown} in {page}");
    }
}

#[test]
fn a_token_guards_what_names_repositories_and_not_the_probes() {
    let world = World::new(Kind::GitLab);
    world.bot.write("token", "let-me-in\n");
    let served = start(&world, &format!("statusTokenFile: token\n{}", settings(&world)));
    served.until("it is ready", |served| served.get("/readyz").status == 200);
    let basic = format!("Basic {}", BASE64_STANDARD.encode("anyone:let-me-in"));
    for route in ["/", "/status.json", "/metrics"] {
        let logins = ["", "Bearer let-me-", "Bearer let-me-in", &basic];
        let statuses =
            logins.map(|login| served.get_with(route, &[("authorization", login)]).status);
        assert_eq!(statuses, [401, 401, 200, 200], "{route}");
    }
    assert!(served.get("/").headers["www-authenticate"].to_str().unwrap().starts_with("Basic "));
    assert_eq!((served.get("/healthz").status, announce(&served, "web").status), (200, 202));
    std::fs::remove_file(world.bot.path("token")).unwrap();
    assert_eq!(served.get_with("/", &[("authorization", &basic)]).status, 401);
    assert!(!served.log().contains("let-me-in"));
}

#[test]
#[ignore = "needs the promtool of tests/run"]
fn real_promtool_accepts_the_metrics() {
    let world = mixed();
    let served = ready(&world);
    announce(&served, "unused");
    served.reload("bad");
    let text = served.get("/metrics").body;
    assert!(
        text.lines().all(|line| line.starts_with("# ") || line.starts_with("imagebump_")),
        "{text}"
    );
    let series = [
        "open_pull_requests",
        "values",
        r#"actions_total{action="open"}"#,
        "last_success",
        "webhooks",
    ];
    assert_eq!(
        series.map(|name| served.metric(&format!("imagebump_{name}"))),
        [1, 4, 1, 0, 1],
        "{text}"
    );

    let mut promtool = Command::new(std::env::var("IMAGEBUMP_TEST_PROMTOOL").unwrap());
    let mut promtool = promtool.args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success(), "{text}");
}

#[test]
fn gates_and_windows_show_what_they_hold_and_why() {
    let world = World::new(Kind::GitHub);
    let young = crate::support::image::ago(1);
    world.registry.publish_at("web", "1.1.0", &young);
    let served = ready(&world);
    for (settings, reason) in [
        ("minimumAge: 3d", "1.1.0 is younger than <code>minimumAge</code>"),
        ("window: '* * 29 2 *'", "-02-29 00:00"),
    ] {
        world.person.pushes("main", &[(".imagebump.yaml", settings.to_owned())]);
        announce(&served, "web");
        served.settled_passes();
        let page = served.get("/").body;
        let row = page.split("<tr>").find(|row| row.contains("apps/web.yaml")).unwrap();
        assert!(
            row.contains("<code>1.1.0</code>") && row.contains(">held<") && row.contains(reason),
            "{row}"
        );
        assert!(page.contains("0 failing"));
    }
}

#[test]
fn beyond_loopback_it_takes_a_token_or_the_word_that_it_is_public() {
    let world = World::new(Kind::GitLab);
    let settings = format!("listen: 0.0.0.0:0\n{}", settings(&world));
    let mut served = start(&world, &settings);
    served.origin = served.origin.replace("0.0.0.0", "127.0.0.1");
    served.until("it is ready", |served| served.get("/readyz").status == 200);
    for route in ["/", "/status.json", "/metrics"] {
        let answer = served.get(route);
        let names_both = ["statusTokenEnv", "statusPublic"].map(|key| answer.body.contains(key));
        assert_eq!((answer.status, names_both), (403, [true; 2]), "{route}");
    }
    assert_eq!((served.get("/healthz").status, announce(&served, "web").status), (200, 202));

    world.bot.write("bot.yaml", format!("statusPublic: true\n{settings}"));
    served.signal("HUP");
    served.until("it is public", |served| served.get("/metrics").status == 200);
}
