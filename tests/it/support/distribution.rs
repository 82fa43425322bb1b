//! A client for the real CNCF registries that `tests/run` starts.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use reqwest::{Client, RequestBuilder, Response, Url};
use serde_json::{Value, json};

use super::{RUNTIME, digest_of};

/// The account in `tests/servers/htpasswd`.
pub const USER: &str = "bot";
pub const PASSWORD: &str = "registry-test-password";

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar";

/// Two blocks of zeros end a tar archive.
const EMPTY_TAR: [u8; 1024] = [0; 1024];

#[derive(Clone)]
pub struct Distribution {
    client: Client,
    host: String,
    needs_password: bool,
}

impl Distribution {
    /// The registry that lets anyone in.
    pub fn open() -> Distribution {
        Distribution::named_by("IMAGEBUMP_TEST_REGISTRY", false)
    }

    /// The registry that wants [`USER`] and [`PASSWORD`].
    pub fn with_password() -> Distribution {
        Distribution::named_by("IMAGEBUMP_TEST_PASSWORD_REGISTRY", true)
    }

    /// `127.0.0.1:PORT`.
    pub fn host(&self) -> String {
        self.host.clone()
    }

    /// A repository path that ends in `name` and that no other test uses.
    pub fn unique(&self, name: &str) -> String {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let now = SystemTime::UNIX_EPOCH.elapsed().expect("a clock after 1970").as_secs();
        let count = NEXT.fetch_add(1, Ordering::Relaxed);
        format!("test-{now:x}-{}-{count}/{name}", std::process::id())
    }

    /// Pushes an index of two platforms, different for each repository and tag. Returns its digest.
    pub fn publish(&self, repository: &str, tag: &str) -> String {
        let layer = self.push_blob(repository, LAYER, &EMPTY_TAR);
        let manifests = ["amd64", "arm64"]
            .map(|architecture| self.push_image(repository, tag, architecture, &layer));
        let index =
            json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}).to_string();
        self.push_manifest(repository, tag, INDEX, &index);
        digest_of(index.as_bytes())
    }

    fn named_by(variable: &str, needs_password: bool) -> Distribution {
        let host = std::env::var(variable).unwrap_or_else(|_| {
            panic!("{variable} is not set: tests/run starts the registry and sets it")
        });
        let client = Client::builder().no_proxy().timeout(Duration::from_secs(60));
        Distribution { client: client.build().expect("an HTTP client"), host, needs_password }
    }

    fn push_image(&self, repository: &str, tag: &str, architecture: &str, layer: &Value) -> Value {
        let config = json!({
            "os": "linux",
            "architecture": architecture,
            "config": {"Labels": {"org.opencontainers.image.ref.name": format!("{repository}:{tag}")}},
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        });
        let config = self.push_blob(repository, CONFIG, config.to_string().as_bytes());
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]});
        let manifest = manifest.to_string();
        self.push_manifest(repository, &digest_of(manifest.as_bytes()), MANIFEST, &manifest);
        let mut entry = descriptor(MANIFEST, manifest.as_bytes());
        entry["platform"] = json!({"os": "linux", "architecture": architecture});
        entry
    }

    fn push_blob(&self, repository: &str, media_type: &str, content: &[u8]) -> Value {
        let uploads = self.url(repository, "blobs/uploads/");
        let started = self.send(self.client.post(uploads.clone()));
        let location = started.headers()["location"].to_str().expect("an ASCII location");
        let mut upload = uploads.join(location).expect("an upload URL");
        upload.query_pairs_mut().append_pair("digest", &digest_of(content));
        self.send(self.client.put(upload).body(content.to_vec()));
        descriptor(media_type, content)
    }

    fn push_manifest(&self, repository: &str, reference: &str, media_type: &str, content: &str) {
        let request = self.client.put(self.url(repository, &format!("manifests/{reference}")));
        self.send(request.header("content-type", media_type).body(content.to_owned()));
    }

    fn url(&self, repository: &str, rest: &str) -> Url {
        Url::parse(&format!("http://{}/v2/{repository}/{rest}", self.host)).expect("a registry URL")
    }

    fn send(&self, mut request: RequestBuilder) -> Response {
        if self.needs_password {
            request = request.basic_auth(USER, Some(PASSWORD));
        }
        RUNTIME.block_on(async {
            let response = request.send().await.expect("an answer from the registry");
            let (status, url) = (response.status(), response.url().clone());
            assert!(status.is_success(), "{url} answered {status}: {:?}", response.text().await);
            response
        })
    }
}

fn descriptor(media_type: &str, content: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest_of(content), "size": content.len()})
}
