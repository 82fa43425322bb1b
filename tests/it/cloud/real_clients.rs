//! The vendors' Python SDKs and moto, so that the stand-in holds more than our own beliefs.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;

use super::push_times::BY_PUSH;
use super::{Account, IDENTITIES};
use crate::registry::requests::BUMPED;
use crate::support::bot::{Bot, Outcome};
use crate::support::cloud::CloudRequest;
use crate::support::registry::reply;

/// The SDKs leave a job's token to the vendors' login actions.
const WITHOUT_SDK: [&str; 2] = ["aws actions", "azure actions"];
/// The fields in which an SDK repeats a default, or asks for facts that the bot has no use for.
const OPTIONAL: [&str; 4] = ["client_info", "delegates", "lifetime", "scopes"];
/// The headers that bear on a service's answer.
const HEADERS: [&str; 8] = [
    "x-amz-target",
    "x-amz-security-token",
    "x-aws-ec2-metadata-token",
    "x-aws-ec2-metadata-token-ttl-seconds",
    "metadata",
    "metadata-flavor",
    "x-identity-header",
    "authorization",
];

/// `tests/cloud/log_in.py`, in the bot's folder and environment.
fn sdk(bot: &Bot, args: &[&str]) -> Command {
    let python = std::env::var_os("IMAGEBUMP_TEST_CLOUD_PYTHON");
    let mut command = Command::new(python.expect("`tests/run --clients` installs the SDKs"));
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cloud/log_in.py")).args(args);
    let own = bot.command(&[]);
    command.env_clear().envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.current_dir(bot.path(""));
    command
}

/// What a request says, less what differs each time: a signature, a new token, a session's name.
fn gist(request: &CloudRequest) -> BTreeMap<String, String> {
    let mut gist = request.parameters.clone();
    gist.insert("request".into(), format!("{} {}", request.method, request.path));
    gist.entry("RoleSessionName".into()).and_modify(String::clear);
    for (name, value) in request.headers.iter().filter(|(name, _)| HEADERS.contains(&name.as_str()))
    {
        let lasting = value.split(", SignedHeaders").next().unwrap();
        gist.insert(name.clone(), lasting.trim_end_matches(char::is_numeric).to_owned());
    }
    if let Ok(Value::Object(fields)) = serde_json::from_str(&request.body) {
        gist.extend(fields.into_iter().map(|(name, value)| (name, value.to_string())));
    }
    gist
}

fn the_bot_asks_as_the_sdk_does(provider: &str) {
    let has_sdk = |name: &str| name.starts_with(provider) && !WITHOUT_SDK.contains(&name);
    for (identity, _) in IDENTITIES.into_iter().filter(|it| has_sdk(it.0)) {
        let account = Account::of(identity);
        let Account { cloud, folder, .. } = &account;
        let login = Outcome::of(&mut sdk(&folder.bot, &[provider, &folder.registry.host])).exits(0);
        assert_eq!(cloud.logins(), [login.stdout], "{identity}");
        let mut theirs: Vec<_> = cloud.take_requests().iter().map(gist).collect();
        for request in &mut theirs {
            request.retain(|name, _| !OPTIONAL.contains(&name.as_str()));
        }

        assert_eq!(account.plan().exits(0).changes(), BUMPED);
        // The SDKs ask for more, such as the project's name.
        let mut rest = theirs.iter();
        for ours in cloud.take_requests().iter().map(gist) {
            assert!(rest.any(|it| *it == ours), "{identity}: {ours:#?} is none of {theirs:#?}");
        }
    }
}

#[test]
#[ignore = "needs botocore"]
fn the_bot_asks_as_botocore_does() {
    the_bot_asks_as_the_sdk_does("aws");
}

#[test]
#[ignore = "needs google-auth"]
fn the_bot_asks_as_google_auth_does() {
    the_bot_asks_as_the_sdk_does("gcp");
}

#[test]
#[ignore = "needs azure-identity"]
fn the_bot_asks_as_azure_identity_does() {
    the_bot_asks_as_the_sdk_does("azure");
}

#[test]
#[ignore = "needs botocore"]
fn the_bot_asks_for_a_push_time_as_botocore_does() {
    let account = Account::of("aws keys");
    let (digest, pushed) = (account.publish_backdated("1.1.0"), 1_746_421_500);
    account.cloud.describe("web", "1.1.0", &digest, jiff::Timestamp::from_second(pushed).unwrap());
    let described = Outcome::of(&mut sdk(&account.folder.bot, &["describe", "web", "1.1.0"]));
    assert_eq!(described.exits(0).stdout, format!("{digest} {pushed}"));
    let theirs = gist(&account.cloud.take_requests()[0]);
    account.plan().exits(0).says("2025-05-05 05:05");
    assert!(account.cloud.take_requests().iter().any(|ours| gist(ours) == theirs), "{theirs:#?}");
}

/// A running moto, which has the image `web:1.1.0`.
struct Moto {
    child: Child,
    output: BufReader<ChildStdout>,
    /// Its URL, the ID and the secret of a user's key, and the image's digest.
    facts: Vec<String>,
}

impl Moto {
    fn start(bot: &Bot) -> Self {
        let mut command = sdk(bot, &["moto"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut moto = Self { child, output, facts: Vec::new() };
        moto.facts = moto.line().split_whitespace().map(String::from).collect();
        moto
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(self.output.read_line(&mut line).unwrap(), 0, "moto has ended");
        line
    }

    /// Has it check the signature and the rights of each request after the next `unsigned`.
    fn check_after(&mut self, unsigned: usize) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{unsigned}").unwrap();
        self.line();
    }

    fn account(&self, identity: &'static str) -> Account {
        let mut account = Account::of(identity).with("AWS_ENDPOINT_URL", &self.facts[0]);
        account.cloud.accept("AWS", "123456789012-auth-token");
        if identity == "aws keys" {
            account = account.with("AWS_ACCESS_KEY_ID", &self.facts[1]);
            account = account.with("AWS_SECRET_ACCESS_KEY", &self.facts[2]);
        }
        account
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
#[ignore = "needs moto"]
fn moto_accepts_the_bots_signatures_and_the_bot_reads_its_answers() {
    let home = Account::of("aws machine");
    let mut moto = Moto::start(&home.folder.bot);
    moto.check_after(0);
    assert_eq!(moto.account("aws keys").plan().exits(0).changes(), BUMPED);
    moto.account("aws keys").with("AWS_SECRET_ACCESS_KEY", "wrong").plan().exits(1).says("403");
    for identity in ["aws irsa", "aws actions"] {
        moto.check_after(1);
        assert_eq!(moto.account(identity).plan().exits(0).changes(), BUMPED);
    }

    let (account, digest) = (moto.account("aws keys"), moto.facts[3].clone());
    account.folder.write(".imagebump.yaml", "{minimumAge: 3d, platforms: false}");
    account.folder.registry.quirk(move |asked| {
        asked.is("/manifests/1.1.0").then(|| reply(200, &[("docker-content-digest", &digest)], ""))
    });
    assert_eq!(account.plan().exits(0).says(BY_PUSH).changes(), [""; 0]);
}
