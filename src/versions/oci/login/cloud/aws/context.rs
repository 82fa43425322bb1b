//! Lends reqsign this program's HTTP client, files, variables and hashes.

use std::error::Error as _;
use std::{env, fmt, fs};

use aws_lc_rs::hmac;
use hyper::body::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, Error, FileRead, HttpSend, Result, StaticEnv};
use sha2::Digest;
use url::Url;

use crate::domain::types::text::without_bom;
use crate::versions::oci::login::cloud::client::{CloudClient, variable};

/// How reqsign's requests travel.
#[derive(Clone, Copy, Debug)]
pub enum AwsRoute {
    Network,
    Metadata,
}

/// A context that can read AWS's files and sign, but sends nothing.
pub fn offline() -> Context {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let names = names.filter(|name| name.starts_with("AWS_"));
    let envs = names.filter_map(|name| variable(&name).map(|value| (name, value))).collect();
    let variables = StaticEnv { home_dir: env::home_dir(), envs };
    Context::new().with_env(variables).with_file_read(Files).with_crypto(Hashes)
}

pub fn online(client: &CloudClient, route: AwsRoute) -> Context {
    offline().with_http_send(Sender { client: client.clone(), route })
}

/// Why reqsign failed. Its parsers' errors are left out, as they may quote a reply with a key.
pub fn cause(client: &CloudClient, error: &Error) -> String {
    let unsent = error.source().and_then(|source| source.downcast_ref::<Error>());
    client.quote(&unsent.unwrap_or(error).to_string())
}

struct Sender {
    client: CloudClient,
    route: AwsRoute,
}

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.route.fmt(f)
    }
}

impl HttpSend for Sender {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let (head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string())
            .map_err(|_| Error::config_invalid("the service's address is not a URL"))?;
        let session = head.headers.get("x-aws-ec2-metadata-token");
        if let Some(token) = session.and_then(|token| token.to_str().ok()) {
            self.client.secret(token);
        }
        let reply = async {
            let request = match self.route {
                AwsRoute::Network => self.client.request(head.method, &url)?,
                AwsRoute::Metadata => self.client.metadata_request(head.method, &url)?,
            };
            self.client.send(request.headers(head.headers).body(body)).await
        };
        let reply = reply.await.map_err(|problem| Error::unexpected(problem.cause))?;
        Ok(http::Response::builder().status(reply.status).body(reply.body.into())?)
    }
}

#[derive(Debug)]
struct Files;

impl FileRead for Files {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(without_bom(&fs::read_to_string(path)?).into())
    }
}

#[derive(Debug)]
struct Hashes;

fn mac<const N: usize>(algorithm: hmac::Algorithm, key: &[u8], input: &[u8]) -> Result<[u8; N]> {
    let tag = hmac::sign(&hmac::Key::new(algorithm, key), input);
    tag.as_ref().try_into().map_err(|_| Error::unexpected("an HMAC has another length"))
}

impl CryptoProvider for Hashes {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        Ok(sha1::Sha1::digest(input).into())
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        Ok(sha2::Sha256::digest(input).into())
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        mac(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key, input)
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        mac(hmac::HMAC_SHA256, key, input)
    }
}
