//! Logins by path, where Docker and Podman keep theirs, and mirrors with a project.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::logins::{ANSWER, install_helper, with_entry};
use super::requests::{BASIC, BUMPED, behind, plan_with};
use crate::support::folder::Folder;
use crate::support::manifests::{ONE_X, app, policy_for};
use crate::support::registry::{Asked, reply};

const IMAGES: [&str; 4] = ["team/web", "team/deep/web", "team-b/web", "other/web"];

fn projects() -> Folder {
    let folder = Folder::empty();
    for (number, path) in IMAGES.iter().enumerate() {
        let name = format!("p{number}");
        let policy = policy_for(&name, &format!("registry.test/{path}"), ONE_X);
        folder.write(&format!("{name}.yaml"), policy + "---\n" + &app(&name, "1.0.0"));
        folder.registry.publish(path, "1.1.0");
    }
    folder.bot.write("etc/secret", "s3cret");
    folder
}

fn entry(user: &str) -> Value {
    json!({"auth": BASE64_STANDARD.encode(format!("{user}:s3cret"))})
}

/// The account that a request shows, by its password or by a token of [`issue_tokens`].
fn user(asked: &Asked) -> String {
    let pair = match asked.authorization.split_once(' ') {
        Some((_, encoded)) => BASE64_STANDARD.decode(encoded).unwrap(),
        None => Vec::new(),
    };
    String::from_utf8(pair).unwrap().split(':').next().unwrap().to_owned()
}

/// The accounts that the requests about a repository have shown, those for tokens among them.
fn users(folder: &Folder, path: &str) -> Vec<String> {
    let scope = Some(format!("repository:{path}:pull"));
    let all = folder.registry.asked("").into_iter().filter(|asked| {
        asked.url.path().starts_with(&format!("/v2/{path}/")) || asked.parameter("scope") == scope
    });
    Vec::from_iter(BTreeSet::from_iter(all.map(|asked| user(&asked))))
}

/// Gives every account a token that names it.
fn issue_tokens(folder: &Folder) {
    let challenge = format!(r#"Bearer realm="http://{}/token""#, folder.registry.host);
    folder.registry.quirk(move |asked| {
        if asked.is("/token") {
            let token = BASE64_STANDARD.encode(format!("{}:token", user(asked)));
            return Some(reply(200, &[], &json!({"token": token}).to_string()));
        }
        let refusal = || reply(401, &[("www-authenticate", &challenge)], "");
        (!asked.authorization.starts_with("Bearer ")).then(refusal)
    });
}

/// `registries`, with a password for each account. `HOST` stands for the registry.
fn logins(folder: &Folder, keys: &[(&str, &str)]) -> String {
    let line = |(key, user): &(&str, &str)| {
        format!("  '{key}': {{username: {user}, passwordFile: secret}}\n")
    };
    let lines: String = keys.iter().map(line).collect();
    format!("registries:\n{lines}").replace("HOST", &folder.registry.host)
}

#[test]
fn the_longest_path_wins_in_the_settings_and_in_dockers_file() {
    let keys = [("HOST", "all"), ("HOST/team", "team"), ("HOST/team/deep/", "deep")];
    for in_settings in [true, false] {
        let folder = projects();
        issue_tokens(&folder);
        let host = &folder.registry.host;
        let auths = keys.map(|(key, user)| (key.replace("HOST", host), entry(user)));
        let settings = if in_settings {
            logins(&folder, &keys)
        } else {
            folder.bot.write(
                ".docker/config.json",
                json!({"auths": Value::from_iter(auths)}).to_string(),
            );
            String::new()
        };
        assert_eq!(plan_with(&folder, &settings).exits(0).hides("s3cret").changes().len(), 4);
        assert_eq!(IMAGES.map(|path| users(&folder, path)), [["team"], ["deep"], ["all"], ["all"]]);
        assert_eq!(folder.registry.asked("").iter().filter(|asked| asked.is("/v2/")).count(), 1);
    }
}

#[test]
fn a_projects_login_serves_no_other_and_its_missing_secret_fails_no_other() {
    let folder = projects();
    issue_tokens(&folder);
    let host = &folder.registry.host;
    let docker = json!({"auths": {format!("https://{host}/team-b"): entry("b")}});
    folder.bot.write(".docker/config.json", docker.to_string());
    let settings = logins(&folder, &[("HOST/team", "team")])
        + &format!("  '{host}/team/deep': {{username: deep, passwordEnv: UNSET}}\n")
        + &format!("  '{host}': {{concurrency: 2}}");
    let outcome = plan_with(&folder, &settings).exits(1);
    assert_eq!(outcome.says(&format!("`registries.{host}/team/deep`")).changes().len(), 3);
    let expected = [vec!["team"], vec![], vec!["b"], vec![""]];
    assert_eq!(IMAGES.map(|path| users(&folder, path)), expected);
}

#[test]
fn a_redirect_takes_a_projects_login_along_only_within_that_project() {
    for (moved_to, expected) in [("other/moved", ""), ("team/moved", "team")] {
        let folder = projects();
        folder.registry.publish(moved_to, "1.1.0");
        issue_tokens(&folder);
        let location = format!("/v2/{moved_to}/tags/list?n=5");
        folder.registry.quirk(move |asked| {
            asked.is("/team/web/tags/list").then(|| reply(307, &[("location", &location)], ""))
        });
        let outcome = plan_with(&folder, &logins(&folder, &[("HOST/team", "team")])).exits(0);
        assert_eq!(outcome.changes().len(), 4);
        assert_eq!(users(&folder, moved_to), [expected]);
    }
}

#[test]
fn a_registry_that_hides_an_image_and_asks_for_nothing_gets_the_login() {
    for status in [403, 404] {
        let mut folder = behind();
        folder.bot = folder.bot.with("SECRET", "s3cret");
        folder.registry.quirk(move |asked| {
            let is_known = [BASIC, "Bearer s3cret"].contains(&asked.authorization.as_str());
            (!asked.is("/v2/") && !is_known).then(|| reply(status, &[], ""))
        });
        let outcome = with_entry(&folder, "username: user, passwordEnv: SECRET").exits(0);
        assert!(outcome.changes() == BUMPED && outcome.diagnostics().is_empty());
        let requests = folder.registry.asked("/web/");
        assert_eq!(requests.iter().filter(|asked| asked.authorization.is_empty()).count(), 1);
        assert_eq!(with_entry(&folder, "registryTokenEnv: SECRET").exits(0).changes(), BUMPED);
        with_entry(&folder, "username: wrong, passwordEnv: SECRET")
            .exits(1)
            .says("may list and pull");
        with_entry(&folder, "").exits(1).says("docker login");
    }
}

#[test]
fn logins_are_sought_in_dockers_order() {
    let own = |user| json!({"HOST": entry(user)});
    let (nothing, project) = (json!({}), json!({"HOST": entry("file"), "HOST/web": entry("path")}));
    let elsewhere = json!({"r.test": entry("stranger"), "HOST/webby": entry("stranger")});
    for (variable, named, dockers, expected) in [
        (
            own("inline"),
            own("named"),
            json!({"auths": own("file"), "credsStore": "test"}),
            "inline",
        ),
        (elsewhere.clone(), own("named"), json!({"credHelpers": {"HOST": "test"}}), "named"),
        (elsewhere.clone(), elsewhere, json!({"auths": own("file")}), "file"),
    ]
    .into_iter()
    .chain(
        [
            (json!({"auths": own("file"), "credsStore": "test"}), "user"),
            (json!({"auths": own("file"), "credsStore": "absent"}), "file"),
            (json!({"auths": project, "credsStore": "test"}), "path"),
            (json!({"auths": project, "credHelpers": {"HOST": "test"}}), "user"),
            (
                json!({"auths": own("file"), "credsStore": "test", "credHelpers": {"HOST": ""}}),
                "file",
            ),
        ]
        .map(|(dockers, expected)| (nothing.clone(), nothing.clone(), dockers, expected)),
    ) {
        let mut folder = behind();
        issue_tokens(&folder);
        install_helper(&mut folder, ANSWER);
        let text = |document: Value| document.to_string().replace("HOST", &folder.registry.host);
        folder.bot.write(".docker/config.json", text(dockers));
        folder.bot.write("auth.json", text(json!({"auths": named})));
        let bot = folder.bot.with("DOCKER_AUTH_CONFIG", &text(json!({"auths": variable})));
        folder.bot = bot.with("REGISTRY_AUTH_FILE", "auth.json");
        assert_eq!(plan_with(&folder, "").exits(0).hides("s3cret").changes(), BUMPED);
        assert_eq!(users(&folder, "web"), [expected]);
    }
}

#[test]
fn a_variable_that_holds_no_logins_is_named_and_not_quoted() {
    let mut folder = behind();
    folder.registry.demand_tokens(BASIC);
    folder.bot =
        folder.bot.with("DOCKER_AUTH_CONFIG", "{s3cret").with("REGISTRY_AUTH_FILE", "s3cret");
    let outcome = plan_with(&folder, "").exits(1).says("DOCKER_AUTH_CONFIG is not valid JSON");
    outcome.says("there is no file that REGISTRY_AUTH_FILE names").hides("s3cret");
}

#[test]
fn a_mirrors_project_goes_before_the_path_and_has_its_own_login() {
    for (url, project) in [("hub", "hub"), ("v2/hub/", "hub"), ("acme/hub", "acme/hub")] {
        let folder = projects();
        folder.registry.publish(&format!("{project}/team/web"), "1.2.0");
        folder
            .write("p0.yaml", policy_for("p0", "team/web", ONE_X) + "---\n" + &app("p0", "1.0.0"));
        // Harbor's answer to a path that it does not know.
        folder.registry.quirk(|asked| {
            let page = || reply(200, &[("content-type", "text/html")], "<html>");
            (!asked.is("/token") && !asked.url.path().starts_with("/v2/")).then(page)
        });
        issue_tokens(&folder);
        let keys =
            [(&*format!("HOST/{project}"), "cache"), ("HOST/team", "team"), ("docker.io", "hub")];
        let mirror = format!("mirrors: {{docker.io: 'http://{}/{url}'}}", folder.registry.host);
        let outcome = plan_with(&folder, &(logins(&folder, &keys) + &mirror)).exits(0);
        assert_eq!(outcome.changes()[0], "default p0.yaml 1.2.0");
        assert_eq!(users(&folder, &format!("{project}/team/web")), ["cache"]);
    }
}

#[test]
fn a_mirror_may_have_its_whole_api_below_a_path() {
    for place in ["/cache", "/repository/hub"] {
        let folder = behind();
        folder.registry.quirk(move |asked| {
            Some(match asked.url.path().strip_prefix(place) {
                Some("/v2/") => reply(200, &[], "{}"),
                Some("/v2/web/tags/list") => reply(200, &[], r#"{"tags": ["1.1.0"]}"#),
                _ => reply(404, &[], ""),
            })
        });
        folder.write(".imagebump.yaml", "platforms: false");
        let mirror =
            format!("mirrors: {{registry.test: 'http://{}{place}'}}", folder.registry.host);
        assert_eq!(plan_with(&folder, &mirror).exits(0).changes(), BUMPED);
    }
}
