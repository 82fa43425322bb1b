//! Where requests go and how: `allowedRegistries`, proxies and TLS.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::{env, thread};

use serde_json::json;

use super::logins::with_entry;
use super::requests::{BASIC, BUMPED, add_image, behind, log_in, pinned_in, plan_with};
use crate::support::bot::Outcome;
use crate::support::distribution::{Distribution, PASSWORD, USER};
use crate::support::folder::Folder;
use crate::support::registry::{Registry, reply};

#[test]
fn an_image_outside_the_allowed_registries_is_never_asked_for() {
    let folder = behind();
    add_image(&folder, "webby");
    let outcome = plan_with(&folder, "allowedRegistries: [ghcr.io, registry.test/web]").exits(1);
    let outcome =
        outcome.says("`registry.test/webby` is outside the operator's `allowedRegistries`");
    assert_eq!(outcome.changes(), BUMPED);
    assert!(folder.registry.asked("webby").is_empty());
    for nothing in ["allowedRegistries: []", "allowedRegistries:"] {
        assert!(plan_with(&folder, nothing).exits(1).changes().is_empty());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn without_ca_certificates_plain_http_works_and_https_says_what_is_missing() {
    let mut folder = behind();
    folder.bot.write("empty/none.pem", "");
    folder.bot = folder.bot.with("SSL_CERT_FILE", "empty/none.pem").with("SSL_CERT_DIR", "empty");
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);

    let host = &folder.registry.host;
    let secure = folder.bot.run(&["plan", "repo", "--mirror", &format!("*=https://{host}")]);
    secure.exits(1).says("has no CA certificates").says("SSL_CERT_FILE");

    // A registry on loopback is tried by HTTPS first.
    folder.write("flux.yaml", folder.read("flux.yaml").replace("registry.test", host));
    folder.bot.run(&["plan", "repo"]).exits(0).says("1.1.0");
}

#[test]
fn a_login_goes_to_the_realm_that_its_host_names_and_not_where_that_redirects() {
    let (folder, realm, third) = (behind(), Registry::start(), Registry::start());
    log_in(&folder, &folder.registry.host, json!({"auth": &BASIC[6..]}));
    let challenge = format!(r#"Bearer realm="http://{}/token""#, realm.host);
    folder.registry.quirk(move |asked| {
        (asked.authorization != "Bearer t")
            .then(|| reply(401, &[("www-authenticate", &challenge)], ""))
    });
    realm
        .quirk(|asked| (asked.authorization == BASIC).then(|| reply(200, &[], r#"{"token":"t"}"#)));
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);

    realm.heal();
    let location = format!("http://{}/token", third.host);
    realm.quirk(move |_| Some(reply(307, &[("location", &location)], "")));
    folder.plan().exits(1).says("no token");
    assert!(third.asked("").is_empty());
}

#[test]
fn a_hosts_proxy_gets_its_requests_and_its_own_login() {
    let (mut folder, proxy) = (behind(), Registry::start());
    proxy.publish("web", "1.2.0");
    folder.bot = folder.bot.with("PROXY", &format!("http://user:s3cret@{}", proxy.host));
    for entry in [&format!("proxy: 'http://{}'", proxy.host), "proxyEnv: PROXY"] {
        let outcome = with_entry(&folder, entry).exits(0).hides("s3cret");
        assert_eq!(outcome.changes(), ["default app.yaml 1.2.0"]);
    }
    let logins: Vec<_> = proxy.asked("/list").into_iter().map(|a| a.proxy_authorization).collect();
    assert_eq!(logins, ["", BASIC]);
    assert!(folder.registry.asked("").is_empty());
}

#[test]
fn the_proxy_variables_apply_except_on_loopback_or_when_overruled() {
    let (mut folder, proxy) = (behind(), Registry::start());
    proxy.publish("web", "1.2.0");
    folder.bot = folder.bot.with("HTTP_PROXY", &format!("http://{}", proxy.host));
    assert_eq!(folder.plan().exits(0).changes(), BUMPED);

    // The same stand-in, spelt so that it is not taken for loopback.
    let host = folder.registry.host.replace("127.0.0.1", "[::ffff:7f00:1]");
    let mirror = format!("mirrors: {{registry.test: 'http://{host}'}}");
    assert_eq!(plan_with(&folder, &mirror).exits(0).changes(), ["default app.yaml 1.2.0"]);
    let before = proxy.asked("").len();
    // Whether this machine can connect to such an address does not matter.
    plan_with(&folder, &format!("{mirror}\nregistries: {{'{host}': {{proxy: none}}}}"));
    assert_eq!(proxy.asked("").len(), before);
}

#[test]
fn a_certificate_file_that_is_of_no_use_is_named() {
    let folder = behind();
    folder.bot.write("etc/junk.pem", "s3cret");
    for (entry, words) in [
        ("caFile: absent.pem", "`caFile` names cannot be read"),
        ("caFile: junk.pem", "junk.pem holds no certificate"),
        ("certFile: junk.pem, keyFile: junk.pem", "are no certificate and key"),
    ] {
        with_entry(&folder, entry).exits(1).says(words).hides("s3cret");
    }
    assert!(folder.registry.asked("").is_empty());
}

/// One of the real registries that speak TLS, as the mirror of the open one.
struct Secured {
    folder: Folder,
    expected: [String; 1],
    host: String,
}

impl Secured {
    fn named_by(variable: &str) -> Self {
        let (folder, expected) = pinned_in(&Distribution::open());
        let certificates = env::var("IMAGEBUMP_TEST_CERTIFICATES").unwrap();
        for name in ["ca.pem", "client.pem", "client.key", "server.key"] {
            folder.bot.write(name, std::fs::read(format!("{certificates}/{name}")).unwrap());
        }
        folder.bot.write("password", PASSWORD);
        Self { folder, expected, host: env::var(variable).unwrap() }
    }

    fn plan(&self, settings: &str) -> Outcome {
        self.folder.bot.write("settings.yaml", settings.replace("HOST", &self.host));
        let mirror = format!("--mirror=*=https://{}", self.host);
        let args = ["plan", "repo", "--output=json", "--config=settings.yaml", &mirror];
        self.folder.bot.with("RUST_LOG", "trace").run(&args).hides(PASSWORD)
    }

    fn with(&self, entry: &str) -> Outcome {
        self.plan(&format!("retries: {{pause: 1ms}}\nregistries: {{'HOST': {{{entry}}}}}"))
    }
}

/// Copies what each end sends to the other.
pub fn join(client: &TcpStream, server: &TcpStream) {
    for (from, into) in [(client, server), (server, client)] {
        let (mut from, mut into) = (from.try_clone().unwrap(), into.try_clone().unwrap());
        thread::spawn(move || (io::copy(&mut from, &mut into), into.shutdown(Shutdown::Write)));
    }
}

/// A proxy that answers CONNECT by joining the client to `to`. It reports each request line.
fn tunnel(to: String) -> (String, Receiver<String>) {
    let (listener, (sender, lines)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
            // The bot may give up a spare connection halfway.
            let Some(line) = head.first() else { continue };
            sender.send(line.clone()).unwrap();
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            join(&client, &TcpStream::connect(&to).unwrap());
        }
    });
    (address, lines)
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn the_real_registry_over_tls_needs_its_ca_and_its_password_also_through_a_proxy() {
    let registry = Secured::named_by("IMAGEBUMP_TEST_TLS_REGISTRY");
    let login = format!("username: {USER}, passwordFile: password");
    registry.with(&login).exits(1).says("certificate").says("caFile").hides("asking again");
    registry.with("caFile: ca.pem").exits(1).says("401");
    let entry = format!("{login}, caFile: ca.pem");
    assert_eq!(registry.with(&entry).exits(0).changes(), registry.expected);

    let (proxy, lines) = tunnel(registry.host.clone());
    let outcome = registry.with(&format!("{entry}, proxy: 'http://{proxy}'"));
    assert_eq!(outcome.exits(0).changes(), registry.expected);
    assert_eq!(lines.try_recv().unwrap(), format!("CONNECT {} HTTP/1.1", registry.host));
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn the_real_registry_over_tls_gets_the_client_certificate_unless_another_redirects_to_it() {
    let registry = Secured::named_by("IMAGEBUMP_TEST_MUTUAL_TLS_REGISTRY");
    let entry = "caFile: ca.pem, certFile: client.pem, keyFile: client.key";
    registry.with("caFile: ca.pem").exits(1).says("certFile");
    registry.with(&entry.replace("client.key", "server.key")).exits(1).says("its key");
    assert_eq!(registry.with(entry).exits(0).changes(), registry.expected);

    let (front, host) = (&registry.folder.registry, registry.host.clone());
    front.quirk(move |asked| {
        Some(reply(307, &[("location", &format!("https://{host}{}", asked.url.path()))], ""))
    });
    let (open, front) = (Distribution::open().host(), &front.host);
    let settings = format!("mirrors: {{'{open}': 'http://{front}'}}\nretries: {{pause: 1ms}}\n");
    let outcome = registry.plan(&format!("{settings}registries: {{'{front}': {{{entry}}}}}"));
    outcome.exits(1).says(&format!("no answer from https://{}", registry.host)).hides("Issuer");
}
