//! A client for the real CNCF registries that `tests/run` starts.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use reqwest::{Client, RequestBuilder, Response, Url};
use tempfile::TempDir;

use super::image::{Image, OCI};
use super::{RUNTIME, digest_of};

/// The account in `tests/servers/htpasswd`.
pub const USER: &str = "bot";
pub const PASSWORD: &str = "registry-test-password";

#[derive(Clone)]
pub struct Distribution {
    client: Client,
    host: String,
    login: Option<(&'static str, String)>,
}

/// A registry that one test has started. It ends when this is dropped.
pub struct Process {
    child: Child,
    _folder: TempDir,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Distribution {
    /// A new, empty registry that sends its notifications to `url`.
    pub fn notifying(url: &str, secret: &str) -> (Distribution, Process) {
        let folder = TempDir::new().unwrap();
        let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let settings = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: data}}}}\nhttp: {{addr: '{host}'}}\n\
             notifications: {{endpoints: [{{name: imagebump, url: '{url}', timeout: 30s, \
             headers: {{Authorization: ['Bearer {secret}']}}}}]}}\n"
        );
        std::fs::write(folder.path().join("config.yml"), settings).unwrap();
        let mut command = Command::new(setting("IMAGEBUMP_TEST_REGISTRY_PROGRAM"));
        command.args(["serve", "config.yml"]).current_dir(folder.path()).env_clear();
        command.env("OTEL_TRACES_EXPORTER", "none").stdout(Stdio::null()).stderr(Stdio::null());
        let mut process = Process { child: command.spawn().unwrap(), _folder: folder };
        while TcpStream::connect(&host).is_err() {
            assert!(process.child.try_wait().unwrap().is_none(), "the registry did not start");
            std::thread::sleep(Duration::from_millis(20));
        }
        (Distribution::at(host, None), process)
    }

    /// The registry that lets anyone in.
    pub fn open() -> Distribution {
        Distribution::at(setting("IMAGEBUMP_TEST_REGISTRY"), None)
    }

    /// The registry that wants [`USER`] and [`PASSWORD`].
    pub fn with_password() -> Distribution {
        Distribution::at(
            setting("IMAGEBUMP_TEST_PASSWORD_REGISTRY"),
            Some((USER, PASSWORD.to_owned())),
        )
    }

    /// The container registry of the real Gitea, as the account `person`.
    pub fn of_gitea() -> Distribution {
        let host = setting("IMAGEBUMP_TEST_GITEA_URL").replace("http://", "");
        Distribution::at(host, Some(("person", setting("IMAGEBUMP_TEST_GITEA_PERSON_TOKEN"))))
    }

    pub fn login(&self) -> Option<(&str, &str)> {
        self.login.as_ref().map(|(user, password)| (*user, password.as_str()))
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
        let platforms = [("linux/amd64", ""), ("linux/arm64", "")];
        self.push(repository, tag, &Image::index(OCI, &format!("{repository}:{tag}"), &platforms))
    }

    /// Pushes a single image that was created at an RFC 3339 time. Returns its digest.
    pub fn publish_at(&self, repository: &str, tag: &str, created: &str) -> String {
        self.push(repository, tag, &Image::single(OCI, &format!("{repository}:{tag}"), created))
    }

    pub fn push(&self, repository: &str, tag: &str, image: &Image) -> String {
        image.blobs.iter().for_each(|blob| self.push_blob(repository, blob));
        let ((top_type, top), parts) = image.manifests.split_last().expect("a manifest");
        for (media_type, part) in parts {
            self.push_manifest(repository, &digest_of(part.as_bytes()), media_type, part);
        }
        self.push_manifest(repository, tag, top_type, top);
        image.digest()
    }

    /// An OCI manifest or index.
    pub fn manifest(&self, repository: &str, tag: &str) -> serde_json::Value {
        let request = self.client.get(self.url(repository, &format!("manifests/{tag}")));
        let reply = self.send(request.header("accept", OCI[..2].join(", ")));
        RUNTIME.block_on(reply.json()).expect("a manifest in JSON")
    }

    pub fn put_manifest(&self, repository: &str, tag: &str, manifest: &serde_json::Value) {
        let media_type = manifest["mediaType"].as_str().expect("a media type");
        self.push_manifest(repository, tag, media_type, &manifest.to_string());
    }

    fn at(host: String, login: Option<(&'static str, String)>) -> Distribution {
        let client =
            Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(60));
        Distribution { client: client.build().expect("an HTTP client"), host, login }
    }

    fn push_blob(&self, repository: &str, content: &[u8]) {
        let uploads = self.url(repository, "blobs/uploads/");
        let started = self.send(self.client.post(uploads.clone()));
        let location = started.headers()["location"].to_str().expect("an ASCII location");
        let mut upload = uploads.join(location).expect("an upload URL");
        upload.query_pairs_mut().append_pair("digest", &digest_of(content));
        self.send(self.client.put(upload).body(content.to_vec()));
    }

    fn push_manifest(&self, repository: &str, reference: &str, media_type: &str, content: &str) {
        let request = self.client.put(self.url(repository, &format!("manifests/{reference}")));
        self.send(request.header("content-type", media_type).body(content.to_owned()));
    }

    fn url(&self, repository: &str, rest: &str) -> Url {
        Url::parse(&format!("http://{}/v2/{repository}/{rest}", self.host)).expect("a registry URL")
    }

    fn send(&self, mut request: RequestBuilder) -> Response {
        if let Some((user, password)) = self.login() {
            request = request.basic_auth(user, Some(password));
        }
        RUNTIME.block_on(async {
            let response = request.send().await.expect("an answer from the registry");
            let (status, url) = (response.status(), response.url().clone());
            assert!(status.is_success(), "{url} answered {status}: {:?}", response.text().await);
            response
        })
    }
}

fn setting(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: tests/run starts the registry and sets it"))
}
