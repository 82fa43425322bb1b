//! A registry whose certificate comes from `openssl req -x509`, and is named in `caFile`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::{env, thread};

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::requests::{BUMPED, behind, plan_with};
use crate::support::bot::Outcome;
use crate::support::folder::Folder;
use crate::support::manifests::{ONE_X, app, policy_for};

const NAMED: &str = "-subj /CN=registry -addext subjectAltName=IP:127.0.0.1";

/// Makes NAME.pem and NAME.key, good for two days from now, or from a time such as `-5d`.
fn make(folder: &Folder, name: &str, options: &str, from: Option<&str>) {
    let mut openssl = Command::new("openssl");
    let line = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
         -keyout {name}.key -out {name}.pem {options}"
    );
    if let Some(from) = from {
        openssl
            .env("LD_PRELOAD", env::var("IMAGEBUMP_TEST_LIBFAKETIME").unwrap())
            .env("FAKETIME", from);
    }
    let made = openssl.args(line.split(' ')).current_dir(folder.bot.path("")).output().unwrap();
    assert!(made.status.success(), "{made:?}");
}

/// Puts TLS before the folder's registry, and returns the host. The key need not fit.
fn front(folder: &Folder, certificate: &str, key: &str) -> String {
    let provider = Arc::new(default_provider());
    let chain = CertificateDer::from_pem_file(folder.bot.path(&format!("{certificate}.pem")));
    let key = PrivateKeyDer::from_pem_file(folder.bot.path(&format!("{key}.key"))).unwrap();
    let key = provider.key_provider.load_private_key(key).unwrap();
    let identity = SingleCertAndKey::from(CertifiedKey::new(vec![chain.unwrap()], key));
    let config =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config =
        Arc::new(config.unwrap().with_no_client_auth().with_cert_resolver(Arc::new(identity)));
    let (listener, registry) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), folder.registry.host.clone());
    let host = listener.local_addr().unwrap().to_string();
    let relay = move |client: TcpStream| -> io::Result<()> {
        let mut client = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), client);
        let mut server = TcpStream::connect(&registry)?;
        for line in BufReader::new(&mut client).lines() {
            match line?.as_str() {
                "" => break,
                line => write!(server, "{line}\r\n")?,
            }
        }
        server.write_all(b"connection: close\r\n\r\n")?;
        io::copy(&mut server, &mut client)?;
        client.conn.send_close_notify();
        client.flush()
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(relay(client))));
    host
}

/// `plan` through `host`, with `own.pem` as its `caFile`.
fn plan(folder: &Folder, host: &str, more_mirrors: &str) -> Outcome {
    let mirrors = format!("mirrors: {{registry.test: 'https://{host}', {more_mirrors}}}");
    plan_with(folder, &format!("{mirrors}\nregistries: {{'{host}': {{caFile: ../own.pem}}}}"))
}

fn plan_against(options: &str, from: Option<&str>) -> Outcome {
    let folder = behind();
    make(&folder, "own", options, from);
    plan(&folder, &front(&folder, "own", "own"), "")
}

#[test]
#[ignore = "needs the programs of tests/run"]
fn a_certificate_of_real_openssl_is_trusted_for_its_own_name_and_purpose() {
    for options in [NAMED, "-subj /CN=127.0.0.1"] {
        assert_eq!(plan_against(options, None).exits(0).changes(), BUMPED);
    }
    for options in ["-subj /CN=r.test", "-subj /CN=127.0.0.1 -addext subjectAltName=DNS:r.test"] {
        plan_against(options, None).exits(1).says("not valid for name");
    }
    let for_clients = format!("{NAMED} -addext extendedKeyUsage=clientAuth");
    plan_against(&for_clients, None).exits(1).says("InvalidPurpose");
}

#[test]
#[ignore = "needs the programs of tests/run"]
fn a_certificate_of_real_openssl_is_refused_outside_its_dates_by_real_libfaketime() {
    plan_against(NAMED, Some("-5d")).exits(1).says("certificate expired");
    plan_against(NAMED, Some("+1d")).exits(1).says("certificate not valid yet");
}

#[test]
#[ignore = "needs the programs of tests/run"]
fn a_certificate_of_real_openssl_vouches_for_no_other_certificate_key_or_registry() {
    let folder = behind();
    ["own", "other"].iter().for_each(|name| make(&folder, name, NAMED, None));
    for certificate in ["own", "other"] {
        let host = front(&folder, certificate, "other");
        plan(&folder, &host, "").exits(1).says("invalid peer certificate");
    }
    assert!(folder.registry.asked("").is_empty());

    folder.write("o.yaml", policy_for("o", "o.test/web", ONE_X) + "---\n" + &app("o", "1.0.0"));
    let [named, unnamed] = [(); 2].map(|()| front(&folder, "own", "own"));
    let outcome = plan(&folder, &named, &format!("o.test: 'https://{unnamed}'")).exits(1);
    assert_eq!(outcome.says(&format!("no answer from https://{unnamed}")).changes(), BUMPED);
}
