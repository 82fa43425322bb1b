//! Each kind of identity logs in.

use std::fs;

use serde_json::json;
use walkdir::WalkDir;

use super::{Account, IDENTITIES, with_identity};
use crate::registry::requests::{BUMPED, add_image, log_in};
use crate::support::cloud::oidc_token;

fn each_identity_logs_in(provider: &str) {
    for (identity, requests) in IDENTITIES.into_iter().filter(|it| it.0.starts_with(provider)) {
        let account = Account::of(identity).with("PATH", "/nonexistent");
        let folder = &account.folder;
        add_image(folder, "api");
        log_in(folder, &folder.registry.host, json!({"username": "old", "password": "old"}));
        let files =
            || WalkDir::new(folder.bot.path("")).into_iter().map(|it| it.unwrap().into_path());
        let given: Vec<_> = files().collect();

        assert_eq!(account.plan().exits(0).says("logged in").changes().len(), 2, "{identity}");
        assert_eq!(account.cloud.take_names().join(" "), requests, "{identity}");
        for file in files().filter(|file| file.is_file() && !given.contains(file)) {
            let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
            assert!(!text.contains("s3cret"), "{identity}: {file:?}");
        }
    }
}

#[test]
fn each_identity_in_aws_logs_in_once_for_all_images_and_leaves_no_token() {
    each_identity_logs_in("aws");
}

#[test]
fn each_identity_at_google_logs_in_once_for_all_images_and_leaves_no_token() {
    each_identity_logs_in("gcp");
}

#[test]
fn each_identity_in_azure_logs_in_once_for_all_images_and_leaves_no_token() {
    each_identity_logs_in("azure");
}

#[test]
fn a_service_accounts_key_is_the_password_itself() {
    let account = Account::of("gcp machine").with("GOOGLE_APPLICATION_CREDENTIALS", "key.json");
    let key = format!("{:#}", json!({"type": "service_account", "private_key": "s3cret"}));
    account.folder.bot.write("key.json", format!("\u{feff}{key}\r\n"));
    account.cloud.accept("_json_key", &key);
    assert_eq!(account.plan().exits(0).changes(), BUMPED);
    assert_eq!(account.cloud.take_names(), [""; 0]);
}

#[test]
fn of_several_identities_the_one_that_the_vendors_sdk_prefers_is_used() {
    let mut account = Account::of("aws machine");
    for (identity, name) in [
        ("aws pod", "the role of the EKS pod"),
        ("aws profile", "the AWS profile `default`"),
        ("aws irsa", "the role in AWS_ROLE_ARN"),
        ("aws keys", "the keys in AWS_ACCESS_KEY_ID"),
    ] {
        account.folder.bot = with_identity(&account.folder.bot, &account.cloud, identity);
        account.plan().exits(0).says(name);
    }
}

#[test]
fn empty_variables_and_a_token_file_as_an_editor_saves_it_do_no_harm() {
    let account = Account::of("aws irsa").with("AWS_ACCESS_KEY_ID", "").with("AWS_PROFILE", "");
    account.folder.bot.write("token", format!("\u{feff}{}\r\n", oidc_token("sts.amazonaws.com")));
    assert_eq!(account.plan().exits(0).changes(), BUMPED);
    let account = Account::of("aws keys").with("AWS_SESSION_TOKEN", "");
    assert_eq!(account.plan().exits(0).changes(), BUMPED);
}
