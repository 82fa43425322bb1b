//! Logins from the operator's settings and from credential helpers.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::requests::{BASIC, BUMPED, behind, log_in, plan_with};
use crate::support::bot::Outcome;
use crate::support::folder::Folder;
use crate::support::manifests::{ONE_X, app, object, policy_for};
use crate::support::registry::{Registry, reply};

pub const ANSWER: &str = r#"echo '{"Username": "user", "Secret": "s3cret"}'"#;

pub fn with_entry(folder: &Folder, entry: &str) -> Outcome {
    plan_with(folder, &format!("registries: {{'{}': {{{entry}}}}}", folder.registry.host))
}

/// Puts `docker-credential-test` on the bot's PATH.
pub fn install_helper(folder: &mut Folder, script: &str) {
    folder.bot.write("bin/docker-credential-test", format!("#!/bin/sh\n{script}\n"));
    let program = folder.bot.path("bin/docker-credential-test");
    fs::set_permissions(program, Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.bot.path("bin").display(), std::env::var("PATH").unwrap());
    folder.bot = folder.bot.with("PATH", &path);
}

#[test]
fn each_kind_of_login_comes_from_a_variable_or_a_file_and_beats_dockers() {
    let mut folder = behind();
    folder.bot = folder.bot.with("SECRET", "s3cret").with("BEARER", "for-repository:web:pull");
    folder.bot.write("etc/secret", "\u{feff}s3cret\r\n");
    folder.bot.write("etc/bearer", "for-repository:web:pull\n");
    log_in(&folder, &folder.registry.host, json!({"username": "old", "password": "old"}));
    folder.registry.quirk(|asked| {
        let token = || reply(200, &[], r#"{"access_token": "for-repository:web:pull"}"#);
        asked.body.contains("&refresh_token=s3cret&").then(token)
    });
    folder.registry.demand_tokens(BASIC);
    for entry in [
        "username: user, passwordEnv: SECRET",
        "username: user, passwordFile: secret",
        "identityTokenEnv: SECRET",
        "identityTokenFile: secret",
        "registryTokenEnv: BEARER",
        "registryTokenFile: bearer",
    ] {
        let outcome = with_entry(&folder, entry).exits(0).says("registry answered");
        let outcome = outcome.hides("s3cret").hides(&BASIC[6..]).hides("for-repository");
        assert_eq!(outcome.changes(), BUMPED, "{entry}");
    }
    let explain = ["explain", "ns:web", "--config=etc/settings.yaml"];
    folder.run(&explain).exits(0).says("1.1.0");
    folder.run(&["apply", "--config=etc/settings.yaml"]).exits(0);
    assert_eq!(folder.read("app.yaml"), app("web", "1.1.0"));
}

#[test]
fn a_secret_that_is_missing_fails_its_host_only_and_the_other_never_sees_one() {
    let (mut folder, other) = (behind(), Registry::start());
    other.publish("api", "1.1.0");
    other.demand_tokens("");
    folder
        .write("api.yaml", policy_for("api", "o.test/api", ONE_X) + "---\n" + &app("api", "1.0.0"));
    folder.bot = folder.bot.with("SECRET", "s3cret").with("EMPTY", "");
    folder.registry.demand_tokens(BASIC);
    let plan = |source: &str| {
        let (host, other) = (&folder.registry.host, &other.host);
        let entry = format!("registries: {{'{host}': {{username: user, {source}}}}}");
        plan_with(&folder, &format!("{entry}\nmirrors: {{o.test: 'http://{other}'}}"))
            .hides("s3cret")
    };
    for (source, words) in [
        ("passwordEnv: s3cret", "`passwordEnv` names is not set"),
        ("passwordEnv: EMPTY", "is empty"),
        ("passwordFile: s3cret", "`passwordFile` names cannot be read"),
    ] {
        assert_eq!(plan(source).exits(1).says(words).changes(), ["default api.yaml 1.1.0"]);
    }
    assert_eq!(plan("passwordEnv: SECRET").exits(0).changes().len(), 2);
    assert!(other.asked("").iter().all(|asked| asked.authorization != BASIC));
}

#[test]
fn a_wrong_setting_is_named_and_no_secret_in_it_is_repeated() {
    let folder = behind();
    for (settings, words) in [
        ("registries: {r.test: {password: s3cret}}", "unknown field `password`"),
        ("registries: {r.test: s3cret}", "registries.r.test"),
        ("registries: {'https://u:s3cret@r.test': {}}", "not a host"),
        ("registries: {'r.test/team/*': {}}", "not a host"),
        ("registries: {r.test/a: {}, R.test/a/: {}}", "the same host and path"),
        ("registries: {docker.io: {}, index.docker.io: {}}", "the same host"),
        ("registries: {r.test: {username: u}}", "half of the login"),
        ("registries: {r.test: {identityTokenEnv: A, credentialHelper: b}}", "more than one login"),
        ("registries: {r.test: {credentialHelper: ../x}}", "not a helper's name"),
        ("registries: {r.test: {certFile: a}}", "go together"),
        ("registries: {r.test: {proxy: 'http://u:s3cret@p.test'}}", "proxyEnv"),
        ("registries: {r.test: {concurrency: 0}}", "concurrency"),
        ("allowedRegistries: [r.test, 'https://u:s3cret@r.test']", "allowedRegistries[1]"),
        ("retries: {hostTimeout: 30}", "such as `500ms`"),
    ] {
        plan_with(&folder, settings).exits(2).says("settings.yaml").says(words).hides("s3cret");
    }
}

#[test]
fn a_helper_is_asked_once_wherever_it_is_named() {
    let mut folder = behind();
    install_helper(&mut folder, &format!("echo \"$* $(cat)\" >>calls; {ANSWER}"));
    folder.registry.demand_tokens(BASIC);
    let host = &folder.registry.host;
    assert_eq!(with_entry(&folder, "credentialHelper: test").exits(0).changes(), BUMPED);
    for config in [
        json!({"credHelpers": {host: "test"}, "credsStore": "x", "auths": {host: {"auth": "eDp5"}}}),
        json!({"credHelpers": {"r.test": "x"}, "credsStore": "test", "auths": {host: {}}}),
    ] {
        folder.bot.write(".docker/config.json", config.to_string());
        assert_eq!(plan_with(&folder, "").exits(0).hides("s3cret").changes(), BUMPED);
    }
    let calls = fs::read_to_string(folder.bot.path("calls")).unwrap();
    assert_eq!(calls, format!("get {host}\n").repeat(3));
}

#[test]
fn a_helper_can_give_an_identity_token() {
    let mut folder = behind();
    install_helper(&mut folder, &ANSWER.replace(r#""user""#, r#""<token>""#));
    folder.registry.quirk(|asked| {
        let token = || reply(200, &[], r#"{"access_token": "for-repository:web:pull"}"#);
        asked.body.contains("&refresh_token=s3cret&").then(token)
    });
    folder.registry.demand_tokens(BASIC);
    assert_eq!(with_entry(&folder, "credentialHelper: test").exits(0).changes(), BUMPED);
}

#[test]
fn a_helper_that_fails_or_hangs_is_named_and_not_quoted() {
    let mut folder = behind();
    folder.registry.demand_tokens(BASIC);
    with_entry(&folder, "credentialHelper: test").exits(1).says("credential-test` is not on PATH");
    for script in [&format!("{ANSWER}; echo s3cret >&2; exit 1"), "echo s3cret"] {
        install_helper(&mut folder, script);
        with_entry(&folder, "credentialHelper: test").exits(1).says("gave none").hides("s3cret");
    }
    install_helper(&mut folder, "exec sleep 600");
    folder.bot.write(".docker/config.json", r#"{"credsStore": "test"}"#);
    folder.bot.skip_waits();
    plan_with(&folder, "retries: {hostTimeout: 3s}")
        .exits(1)
        .says("did not answer within 1s 500ms");

    folder.registry.heal();
    folder.registry.demand_tokens("");
    install_helper(&mut folder, "exit 1");
    assert_eq!(folder.plan().exits(0).changes(), BUMPED, "a public image needs no helper");
}

#[cfg(target_os = "linux")]
#[test]
fn a_helper_can_ask_at_the_terminal() {
    use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};

    let mut folder = behind();
    let answer = ANSWER.replace("s3cret", r#"'"$typed"'"#);
    install_helper(&mut folder, &format!("read -r typed </dev/tty; {answer}"));
    folder.bot.write(".docker/config.json", r#"{"credsStore": "test"}"#);
    folder.registry.demand_tokens(BASIC);

    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let keyboard = openpt(flags).unwrap();
    grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
    let terminal = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
    rustix::io::write(&keyboard, b"s3cret\n").unwrap();
    let mirror = folder.registry.as_mirror();
    let plan = folder.bot.command(&["plan", "repo", "--output=json", "--mirror", &mirror]);
    let mut session = std::process::Command::new("setsid");
    session.args(["--ctty", "--wait"]).arg(plan.get_program()).args(plan.get_args());
    session.env_clear().envs(plan.get_envs().filter_map(|(name, value)| Some((name, value?))));
    session.current_dir(folder.bot.path("")).stdin(terminal);
    assert_eq!(Outcome::of(&mut session).exits(0).changes(), BUMPED);
}

#[test]
fn only_a_clouds_provider_without_a_login_points_to_login() {
    let folder = behind();
    folder.registry.demand_tokens(BASIC);
    let plan = |provider: &str| {
        let spec = format!("image: registry.test/web, provider: {provider}");
        let policy = format!("imageRepositoryRef: {{name: web}}, {ONE_X}");
        let objects =
            object("ImageRepository", "web", &spec) + &object("ImagePolicy", "web", &policy);
        folder.write("flux.yaml", objects);
        folder.plan().exits(1)
    };
    plan("aws").says("sets `login: aws` for this host");
    plan("generic").hides("`login:");
    log_in(&folder, &folder.registry.host, json!({"auth": "eDp5"}));
    plan("aws").hides("`login:");
}

#[test]
fn an_echoed_token_or_form_is_not_shown() {
    let mut folder = behind();
    folder.bot = folder.bot.with("SECRET", "s3cret/+=");
    let echo = |status, text: &str| {
        reply(status, &[], &json!({"errors": [{"message": format!("bad: {text}")}]}).to_string())
    };
    folder.registry.quirk(move |asked| (asked.method == "POST").then(|| echo(400, &asked.body)));
    folder.registry.demand_tokens("");
    folder.registry.quirk(move |asked| Some(echo(403, &asked.authorization)));
    with_entry(&folder, "identityTokenEnv: SECRET").exits(1).says("token=***").hides("s3cret");
    with_entry(&folder, "").exits(1).says("bad: Bearer ***");
}
