//! Each sender's proof and events, written from their manuals.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{QUIET, announce, entry, ready, start};
use crate::support::bot::Bot;
use crate::support::forge::{App, Check, Kind};
use crate::support::manifests::{ONE_X, app, automation, policy, policy_for};
use crate::support::served::{SECRET, Served};
use crate::support::world::World;

fn tag(key: &[u8], message: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message.as_bytes()).as_ref().to_vec()
}

fn signature(secret: &str, body: &str) -> String {
    tag(secret.as_bytes(), body).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Sends an event with its sender's proof, and returns how many jobs it woke.
fn send(served: &Served, sender: &str, event: &str, body: &Value) -> usize {
    let (body, bearer) = (body.to_string(), format!("Bearer {SECRET}"));
    let signed = signature(SECRET, &body);
    let headers = match sender {
        "github" => {
            [("x-hub-signature-256", &*format!("sha256={signed}")), ("x-github-event", event)]
                .map(|(n, v)| (n, v.to_owned()))
        }
        "gitea" => [("x-gitea-signature", signed), ("x-gitea-event", event.to_owned())],
        "gitlab" => [("x-gitlab-token", SECRET.to_owned()), ("x-gitlab-event", event.to_owned())],
        _ => [("authorization", bearer), ("content-type", "application/json".to_owned())],
    };
    let headers = headers.each_ref().map(|(name, value)| (*name, value.as_str()));
    let answer = served.post(&format!("/hooks/{sender}"), &headers, &body);
    assert_eq!(answer.status, 202, "{answer:?}");
    answer.body.split(' ').nth(1).unwrap().parse().unwrap()
}

fn push(url: &str, path: &str, git_ref: &str) -> Value {
    json!({"ref": git_ref, "repository": {"full_name": path, "html_url": url, "default_branch": "main"}})
}

#[test]
fn without_a_secret_every_route_refuses() {
    let world = World::new(Kind::GitHub);
    let served = start(&world, &format!("repositories:\n{}", entry(&world, "")));
    let of_nothing = format!("sha256={}", signature("", "{}"));
    let headers = [
        ("x-hub-signature-256", &*of_nothing),
        ("x-gitlab-token", ""),
        ("authorization", "Bearer "),
    ];
    for sender in ["github", "gitlab", "gitea", "registry"] {
        let answer = served.post(&format!("/hooks/{sender}?token="), &headers, "{}");
        assert!(answer.status == 403 && answer.body.contains("webhookSecretEnv"), "{answer:?}");
    }
}

#[test]
fn the_proof_comes_before_the_body_which_is_bounded() {
    let world = World::new(Kind::GitHub);
    let served = ready(&world);
    let (body, form) = ("not JSON", "payload=%7B%7D");
    let [right, wrong, of_other] =
        [(SECRET, body), ("other", body), (SECRET, "{}")].map(|(key, body)| signature(key, body));
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("anyone:{SECRET}")));
    let in_url = format!("registry?token={SECRET}");
    for (route, header, body, status) in [
        ("github", ("x-hub-signature-256", &*format!("sha256={right}")), body, 400),
        ("github", ("x-hub-signature-256", &format!("sha256={wrong}")), body, 401),
        ("github", ("x-hub-signature-256", &format!("sha256={of_other}")), body, 401),
        ("github", ("x-hub-signature-256", "sha256="), body, 401),
        (
            "github",
            ("x-hub-signature-256", &format!("sha256={}", signature(SECRET, form))),
            form,
            202,
        ),
        ("github", ("authorization", SECRET), body, 401),
        ("gitea", ("x-gitea-signature", &right), body, 400),
        ("gitea", ("x-gitea-signature", &of_other), form, 202),
        ("gitea", ("x-gitea-signature", &wrong), body, 401),
        ("gitlab", ("x-gitlab-token", SECRET), body, 400),
        ("gitlab", ("x-gitlab-token", &SECRET[1..]), body, 401),
        ("gitlab", ("webhook-signature", "v1,"), body, 401),
        ("registry", ("authorization", &basic), "{}", 202),
        ("registry", ("authorization", "Bearer other"), "{}", 401),
        ("registry", ("x-hub-signature-256", &format!("sha256={of_other}")), "{}", 202),
        (&in_url, ("accept", "*/*"), "[]", 202),
        ("registry?token=other", ("accept", "*/*"), "{}", 401),
        ("bitbucket", ("authorization", SECRET), "{}", 404),
    ] {
        let answer = served.post(&format!("/hooks/{route}"), &[header], body);
        assert_eq!(answer.status, status, "{route} {header:?}: {answer:?}");
    }
    let with = |framing: &str, body: &[u8]| {
        use std::io::{BufRead, BufReader, Write};
        let mut socket = std::net::TcpStream::connect(&served.origin["http://".len()..]).unwrap();
        let head = format!(
            "POST /hooks/github HTTP/1.1\r\nhost: a\r\nx-hub-signature-256: 0\r\n{framing}\r\n\r\n"
        );
        socket.write_all(&[head.as_bytes(), body].concat()).unwrap();
        BufReader::new(socket).lines().next().unwrap().unwrap()
    };
    let chunk = [&b"300000\r\n"[..], &vec![b' '; (2 << 20) + 1]].concat();
    assert_eq!(with("content-length: 9999999999", b""), "HTTP/1.1 413 Payload Too Large");
    assert_eq!(with("transfer-encoding: chunked", &chunk), "HTTP/1.1 413 Payload Too Large");
    assert_eq!(served.settled_passes(), 1);
    assert_eq!(served.metric(r#"imagebump_webhooks_total{sender="github",outcome="refused""#), 7);
}

#[test]
fn gitlab_may_sign_with_a_time_and_a_secret_file_is_read_at_each_use() {
    let world = World::new(Kind::GitLab);
    world.bot.write("secret", "first\r\n");
    let served =
        start(&world, &format!("webhookSecretFile: secret\nrepositories:\n{}", entry(&world, "")));
    assert_eq!(served.post("/hooks/gitlab", &[("x-gitlab-token", "first")], "{}").status, 202);
    world.bot.write("secret", format!("whsec_{}\n", BASE64_STANDARD.encode("key")));
    for (age, key, status) in [(0, "key", 202), (900, "key", 401), (0, "other", 401)] {
        let time = (jiff::Timestamp::now().as_second() - age).to_string();
        let signed = format!(
            "v1,old v1,{}",
            BASE64_STANDARD.encode(tag(key.as_bytes(), &format!("7.{time}.{{}}")))
        );
        let headers =
            [("webhook-id", "7"), ("webhook-timestamp", &time), ("webhook-signature", &signed)];
        assert_eq!(served.post("/hooks/gitlab", &headers, "{}").status, status);
    }
}

#[test]
fn a_push_wakes_its_repository_if_the_branch_matters_and_the_bots_own_doings_wake_nothing() {
    let (hub, lab) = (World::new(Kind::GitHub), World::new(Kind::GitLab));
    hub.person.creates("staging");
    let staging = automation("staging", "./apps", "git: {checkout: {ref: {branch: staging}}}");
    hub.person.pushes("main", &[("flux/staging.yaml", staging)]);
    let entries = [&hub, &lab].map(|world| entry(world, "tokenEnv: IMAGEBUMP_TOKEN")).concat();
    let served = start(&hub, &format!("{QUIET}repositories:\n{entries}"));
    assert_eq!(served.settled_passes(), 2);
    let url = hub.forge.repo_url();
    let pull = |branch: &str, sender: u64| {
        let mut event = push(&url, "acme/fleet", "");
        event["pull_request"] = json!({"head": {"ref": branch}, "user": {"id": 101}});
        event["sender"] = json!({"id": sender});
        event
    };
    let project = json!({"path_with_namespace": "acme/platform/fleet", "web_url": lab.forge.repo_url(), "default_branch": "main"});
    let request = |user: u64| {
        let attributes = json!({"source_branch": "imagebump/x", "author_id": 101});
        json!({"object_kind": "merge_request", "project": project, "user": {"id": user}, "object_attributes": attributes})
    };
    let lab_push = |git_ref| json!({"object_kind": "push", "ref": git_ref, "project": project});
    for (sender, event, body, woken) in [
        ("github", "ping", push(&url, "acme/fleet", "refs/heads/main"), 0),
        ("github", "push", push(&url, "acme/fleet", "refs/heads/imagebump/ns-images-0"), 0),
        ("github", "push", push(&url, "acme/fleet", "refs/heads/feature"), 0),
        ("github", "push", push(&url, "acme/fleet", "refs/tags/main"), 0),
        ("github", "push", push(&url, "acme/other", "refs/heads/main"), 0),
        ("github", "push", push(&lab.forge.repo_url(), "acme/fleet", "refs/heads/main"), 0),
        ("github", "pull_request", pull("imagebump/x", 101), 0),
        ("github", "pull_request", pull("feature", 102), 0),
        ("gitlab", "Merge Request Hook", request(101), 0),
        ("gitlab", "Push Hook", lab_push("refs/heads/imagebump/x"), 0),
        ("github", "push", push(&url, "Acme/Fleet", "refs/heads/main"), 1),
        ("github", "push", push(&url, "acme/fleet", "refs/heads/staging"), 1),
        ("github", "pull_request", pull("imagebump/x", 102), 1),
        (
            "gitea",
            "push",
            push("https://public.test/acme/fleet", "acme/fleet", "refs/heads/main"),
            1,
        ),
        ("gitlab", "Merge Request Hook", request(102), 1),
        ("gitlab", "Push Hook", lab_push("refs/heads/main"), 1),
    ] {
        assert_eq!(send(&served, sender, event, &body), woken, "{sender} {event} {body}");
    }
}

#[test]
fn a_push_to_a_lender_wakes_its_borrowers() {
    let world = World::of(Kind::GitHub, &[("web.yaml", app("web", "1.0.0"))]);
    let (url, folder) = world.forge.add_sibling();
    crate::support::world::Person::founds(&folder, &[("web.yaml", policy("web"))]);
    let served = start(
        &world,
        &format!("{QUIET}repositories:\n{}", entry(&world, &format!("policiesFrom: '{url}'"))),
    );
    assert_eq!(served.settled_passes(), 1);
    let woken = ["feature", "main"].map(|branch| {
        send(
            &served,
            "github",
            "push",
            &push(&url, "acme/policies", &format!("refs/heads/{branch}")),
        )
    });
    assert_eq!(woken, [0, 1]);
}

#[test]
fn a_push_to_an_image_wakes_only_the_repositories_that_use_it() {
    let images =
        [("hub", "redis"), ("ghcr", "ghcr.io/acme/shop"), ("own", "registry.test/team/app")];
    let policies = images.map(|(name, image)| policy_for(name, image, ONE_X)).concat();
    let apps = images.map(|(name, _)| format!("---\n{}", app(name, "1.0.0"))).concat();
    let (user, other) = (
        World::of(Kind::GitHub, &[("flux.yaml", policies), ("apps.yaml", apps)]),
        World::new(Kind::GitHub),
    );
    ["library/redis", "acme/shop", "team/app"]
        .iter()
        .for_each(|path| other.registry.publish(path, "1.0.0"));
    let entries = [&user, &other].map(|world| entry(world, "tokenEnv: IMAGEBUMP_TOKEN")).concat();
    let served = start(&other, &format!("{QUIET}repositories:\n{entries}"));
    assert_eq!(served.settled_passes(), 2);
    let distribution = |action: &str, host: &str, path: &str, tag: Option<&str>| json!({"events": [{"action": action, "target": {"repository": path, "tag": tag}, "request": {"host": host}}]});
    let package = |key: &str, name: &str, kind: &str| json!({"action": "published", key: {"namespace": "Acme", "name": name, "package_type": kind}});
    let hub = |name: &str| json!({"repository": {"repo_name": name}, "push_data": {"tag": "2"}});
    for (sender, event, body, woken) in [
        ("registry", "", distribution("pull", "registry.test", "team/app", Some("1")), 0),
        ("registry", "", distribution("push", "registry.test", "team/app", None), 0),
        ("registry", "", distribution("push", "registry.test", "team", Some("1")), 0),
        ("registry", "", distribution("push", "registry.test", "acme/shop", Some("1")), 0),
        ("registry", "", hub("acme/shop"), 0),
        ("github", "package", package("package", "shop", "npm"), 0),
        ("registry", "", distribution("push", "Registry.test:443", "team/app", Some("1")), 1),
        ("registry", "", distribution("push", &other.registry.host, "team/app", Some("1")), 1),
        ("registry", "", distribution("delete", "inner-name:5000", "team/app", Some("1")), 1),
        ("registry", "", hub("library/redis"), 1),
        ("registry", "", package("package", "shop", "CONTAINER"), 1),
        ("github", "registry_package", package("registry_package", "shop", "container"), 1),
    ] {
        assert_eq!(send(&served, sender, event, &body), woken, "{body}");
    }
    served.settled_passes();
    let passes = |world: &World| {
        let host = world.forge.repo_url().split('/').nth(2).unwrap().to_owned();
        served.metric(&format!(r#"imagebump_passes_total{{repository="{host}/"#))
    };
    let before = passes(&user);
    assert!(before > 1 && passes(&other) == 1);
    other.registry.publish("web", "1.1.0");
    announce(&served, "web");
    served.settled_passes();
    assert_eq!((passes(&user), passes(&other), other.open_pulls().len()), (before, 2, 1));
}

#[test]
fn a_check_that_ends_wakes_a_repository_whose_merge_waits() {
    for (kind, sender, event) in [
        (Kind::GitHub, "github", "check_suite"),
        (Kind::GitHub, "github", "status"),
        (Kind::GitLab, "gitlab", "Pipeline Hook"),
    ] {
        let world = World::new(kind);
        world.person.pushes("main", &[(".imagebump.yaml", "autoMerge: patch".to_owned())]);
        world.forge.require_checks();
        world.registry.publish("web", "1.0.1");
        let served = ready(&world);
        served.settled_passes();
        let (pull, url) = (world.only_open_pull(), world.forge.repo_url());
        let path = url.splitn(4, '/').last().unwrap().trim_end_matches(".git");
        let tell = |branch: &str, has_ended: bool| {
            let repository = json!({"full_name": path, "html_url": url});
            let state = if has_ended { "success" } else { "pending" };
            let body = match event {
                "status" => {
                    json!({"state": state, "branches": [{"name": branch}], "repository": repository})
                }
                "check_suite" => {
                    let status = if has_ended { "completed" } else { "queued" };
                    json!({"check_suite": {"status": status, "head_branch": branch}, "repository": repository})
                }
                _ => json!({
                    "object_kind": "pipeline",
                    "object_attributes": {"status": state, "ref": branch},
                    "project": {"path_with_namespace": path, "web_url": url},
                }),
            };
            send(&served, sender, event, &body)
        };
        world.forge.report(pull.number, Check::Passed);
        assert_eq!([tell("feature", true), tell(&pull.head, false)], [0, 0], "{event}");
        assert_eq!(tell(&pull.head, true), 1, "{event}");
        served.until("it is merged", |_| world.forge.is_merged(pull.number));
        served.settled_passes();
        assert_eq!(tell(&pull.head, true), 0, "{event}");
    }
}

#[test]
fn it_wakes_when_the_minute_for_slow_checks_is_over() {
    let world = World::new(Kind::GitHub);
    let settings = "autoMerge: patch\nautoMergeWithoutChecks: true";
    world.person.pushes("main", &[(".imagebump.yaml", settings.to_owned())]);
    world.registry.publish("web", "1.0.1");
    let served = ready(&world);
    served.settled_passes();
    let job = &served.jobs()[0];
    let [ended, next] = [&job["lastPass"]["finished"], &job["nextPass"]]
        .map(|time| time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second());
    assert!((1..=62).contains(&(next - ended)), "{job}");
}

#[test]
fn quay_acr_harbors_cloud_events_and_any_ci_job_can_tell_of_an_image() {
    let world = World::new(Kind::GitHub);
    let served = ready(&world);
    served.settled_passes();
    let quay = |name: &str, key: &str| json!({"repository": name, "docker_url": format!("registry.test/{name}"), key: ["2"]});
    let acr = |action: &str, name: &str| json!({"action": action, "target": {"repository": name, "tag": "2"}, "request": {"host": "registry.test"}});
    let harbor = |action: &str| {
        let data = json!({"resources": [{"tag": "2", "resource_url": "registry.test/web:2"}]});
        json!({"specversion": "1.0", "type": format!("harbor.artifact.{action}"), "data": data})
    };
    let plain = |image: &str| json!({"image": image});
    for (body, woken) in [
        (quay("other", "updated_tags"), 0),
        (quay("web", "docker_tags"), 0),
        (acr("push", "other"), 0),
        (acr("ping", "web"), 0),
        (harbor("pulled"), 0),
        (plain("elsewhere.test/web:2"), 0),
        (plain("no image"), 0),
        (quay("web", "updated_tags"), 1),
        (acr("push", "web"), 1),
        (harbor("pushed"), 1),
        (harbor("deleted"), 1),
        (plain("registry.test/web"), 1),
        (plain(&format!("{}/web", world.registry.host)), 1),
        (plain(&format!("registry.test/web:2@sha256:{}\n", "0".repeat(64))), 1),
    ] {
        assert_eq!(send(&served, "registry", "", &body), woken, "{body}");
    }
}

#[test]
fn a_repository_that_is_added_to_the_apps_installation_is_served_at_once() {
    let bot = Bot::new().with("IMAGEBUMP_APP_ID", App::ID);
    let bot = bot.with("IMAGEBUMP_APP_KEY", &App::private_key());
    let world = World { bot, ..World::new(Kind::GitHub) };
    world.registry.publish("web", "1.1.0");
    world.forge.with_app(|app| app.repositories.clear());
    let url = world.forge.repo_url().replace("/fleet.git", "");
    let entry = format!("{{url: '{url}', forge: github, discover: {{}}}}");
    let served = start(&world, &format!("{QUIET}repositories: [{entry}]"));
    assert_eq!(served.settled_passes(), 1);

    world.forge.with_app(|app| app.repositories.push("fleet"));
    let woken = ["other", "Acme"].map(|login| {
        let installation = json!({"account": {"login": login, "html_url": url}});
        let body = json!({"action": "added", "installation": installation});
        send(&served, "github", "installation_repositories", &body)
    });
    assert_eq!(woken, [0, 1]);
    served.until("a pull request is open", |_| world.open_pulls().len() == 1);
}
