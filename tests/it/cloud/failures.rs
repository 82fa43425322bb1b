//! A login that fails says what was tried, and nothing else is tried in its place.

use serde_json::json;

use super::{Account, IDENTITIES};
use crate::registry::requests::{add_image, log_in, plan_with};
use crate::support::cloud::{ROLE, endpoints};

/// Each request of each login is refused in turn, by a service that repeats all that it was sent.
fn each_refusal_ends_the_login(provider: &str) {
    for (identity, requests) in IDENTITIES.into_iter().filter(|it| it.0.starts_with(provider)) {
        let (account, requests) = (Account::of(identity), Vec::from_iter(requests.split(' ')));
        add_image(&account.folder, "api");
        for (index, refused) in requests.iter().enumerate() {
            account.cloud.heal();
            account.cloud.fail(refused, 403);
            let outcome =
                account.plan().exits(1).says(&format!("`login: {provider}` for 127.0.0.1"));
            assert_eq!(outcome.says("tried the").changes(), [""; 0]);
            assert_eq!(account.cloud.take_names(), requests[..=index], "{identity}");
        }
        assert_eq!(account.folder.registry.asked("/tags/list").len(), 0, "{identity}");
    }
}

#[test]
fn a_refusal_in_aws_ends_the_login_and_shows_no_secret() {
    each_refusal_ends_the_login("aws");
}

#[test]
fn a_refusal_at_google_ends_the_login_and_shows_no_secret() {
    each_refusal_ends_the_login("gcp");
}

#[test]
fn a_refusal_in_azure_ends_the_login_and_shows_no_secret() {
    each_refusal_ends_the_login("azure");
}

#[test]
fn a_refusal_gives_the_services_reason_and_the_remedy() {
    for (identity, (name, value), reason, remedy) in [
        ("aws irsa", ("AWS_ROLE_ARN", "other"), "AccessDenied: Not authorized", "trust policy"),
        (
            "aws keys",
            ("AWS_SECRET_ACCESS_KEY", "old"),
            "InvalidSignature",
            "`ecr:GetAuthorizationToken`",
        ),
        ("azure aks", ("AZURE_CLIENT_ID", "other"), "Identity not found", "federated credential"),
        ("azure machine", ("AZURE_CLIENT_ID", "other"), "Identity not found", "id-token: write"),
    ] {
        Account::of(identity).with(name, value).plan().exits(1).says(reason).says(remedy);
    }
    let account = Account::of("gcp token-file");
    account.folder.bot.write("token", "stale");
    account.plan().exits(1).says("invalid_grant").says("attribute condition");
}

#[test]
fn an_identity_that_is_half_set_up_never_gives_way_to_the_machines() {
    for (identity, name, value, words) in [
        ("aws machine", "AWS_ACCESS_KEY_ID", "id", "half of the key is missing"),
        ("aws machine", "AWS_ROLE_ARN", ROLE, "id-token: write"),
        ("aws machine", "AWS_WEB_IDENTITY_TOKEN_FILE", "token", "but no role"),
        ("aws machine", "AWS_PROFILE", "typo", "profile `typo`: it is missing"),
        ("aws machine", "AWS_CONFIG_FILE", "sso.ini", "export-credentials"),
        ("aws machine", "AWS_REGION", "", "set AWS_REGION"),
        ("aws machine", "AWS_EC2_METADATA_DISABLED", "true", "AWS_EC2_METADATA_DISABLED forbids"),
        ("aws irsa", "AWS_WEB_IDENTITY_TOKEN_FILE", "gone", "cannot be read"),
        ("gcp gcloud", "GOOGLE_APPLICATION_CREDENTIALS", "gone", "cannot be read"),
        ("gcp machine", "GOOGLE_APPLICATION_CREDENTIALS", "sso.ini", "is not JSON at line 1"),
        ("gcp machine", "GOOGLE_APPLICATION_CREDENTIALS", "other.json", "`other` is not supported"),
        (
            "gcp machine",
            "GOOGLE_APPLICATION_CREDENTIALS",
            "program.json",
            "neither a file nor a URL",
        ),
        ("azure secret", "AZURE_TENANT_ID", "", "AZURE_TENANT_ID is not set"),
        ("azure aks", "AZURE_FEDERATED_TOKEN_FILE", "gone", "cannot be read"),
        ("azure machine", "AZURE_CLIENT_CERTIFICATE_PATH", "app.pem", "is not supported"),
    ] {
        let account = Account::of(identity).with(name, value);
        let (bot, source) = (&account.folder.bot, json!({"executable": {"command": "true"}}));
        bot.write("sso.ini", "[default]\nsso_session = acme\n");
        bot.write("other.json", r#"{"type": "other"}"#);
        let program = json!({"type": "external_account", "credential_source": source});
        bot.write("program.json", program.to_string());
        account.plan().exits(1).says(words);
        assert_eq!(account.cloud.take_names(), [""; 0], "{name}");
    }
}

#[test]
fn outside_a_cloud_the_login_says_what_to_set_and_dockers_does_not_stand_in() {
    for (identity, remedy) in [
        ("aws machine", "set AWS_ACCESS_KEY_ID"),
        ("gcp machine", "set GOOGLE_APPLICATION_CREDENTIALS"),
        ("azure machine", "AZURE_FEDERATED_TOKEN_FILE"),
    ] {
        let nowhere = endpoints("127.0.0.1:0");
        let account =
            nowhere.iter().fold(Account::of(identity), |it, (name, url)| it.with(name, url));
        let folder = &account.folder;
        account.cloud.accept("docker", "password");
        log_in(
            folder,
            &folder.registry.host,
            json!({"username": "docker", "password": "password"}),
        );
        account.plan().exits(1).says("no answer from http://127.0.0.1:0").says(remedy);
    }
}

#[test]
fn a_service_that_is_down_is_asked_again() {
    let account = Account::of("azure aks");
    account.cloud.fail("token", 503);
    account.plan().exits(1).says("run again when that service is back");
    assert_eq!(account.cloud.take_names(), ["token"; 3]);
}

#[test]
fn a_registry_that_refuses_the_identity_names_it_and_the_right() {
    let account = Account::of("gcp machine");
    account.folder.registry.fail("/tags/list", 403);
    let outcome = account.plan().exits(1).says("`roles/artifactregistry.reader`");
    let remedy = outcome.report()["diagnostics"].to_string();
    assert!(remedy.contains("the metadata server's service account"), "{remedy}");
    assert_eq!(account.cloud.take_names(), ["token"]);
}

#[test]
fn an_unknown_cloud_or_a_second_login_is_a_mistake_in_the_settings() {
    let folder = Account::of("aws keys").folder;
    plan_with(&folder, "registries: {r.test: {login: gke}}").exits(2).says("gcp");
    plan_with(&folder, "registries: {r.test: {login: aws, credentialHelper: ecr-login}}")
        .exits(2)
        .says("more than one login");
}
