//! Signatures that the real cosign makes in the real registry, with no transparency log.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{NOTHING, settings, states};
use crate::support::distribution::Distribution;
use crate::support::folder::Folder;
use crate::support::forge::Kind;
use crate::support::manifests::{app, marked, policy};
use crate::support::registry::{Registry, reply};
use crate::support::world::World;

const FORMATS: [&str; 2] = ["--new-bundle-format=false", "--new-bundle-format=true"];

/// A repository with the tags 1.0.0 to 1.2.0, and the key pair `a`.
struct Publisher {
    registry: Distribution,
    path: String,
    digests: [String; 3],
    home: tempfile::TempDir,
    /// Stands in for every host that cosign might want to reach.
    outside: Registry,
}

impl Publisher {
    fn new() -> Self {
        let (registry, home) = (Distribution::open(), tempfile::tempdir().unwrap());
        let path = registry.unique("web");
        let digests = ["1.0.0", "1.1.0", "1.2.0"].map(|tag| registry.publish(&path, tag));
        let publisher = Self { registry, path, digests, home, outside: Registry::start() };
        publisher.cosign(&["generate-key-pair", "--output-key-prefix=a"]);
        publisher
    }

    fn cosign(&self, args: &[&str]) {
        let program = std::env::var("IMAGEBUMP_TEST_COSIGN").expect("tests/run finds cosign");
        let mut cosign = Command::new(program);
        cosign.args(args).current_dir(self.home.path()).env_clear().env("HOME", self.home.path());
        cosign
            .env("COSIGN_PASSWORD", "")
            .env("HTTPS_PROXY", format!("http://{}", self.outside.host));
        let output = cosign.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// `command` is `sign`, or `attest` with its flags.
    fn vouch(&self, command: &[&str], key: &str, format: &str, minor: usize) {
        let image = format!("{}/{}@{}", self.registry.host(), self.path, self.digests[minor]);
        let offline = ["--yes", "--tlog-upload=false", "--use-signing-config=false"];
        self.cosign(&[command, &offline, &[format, &format!("--key={key}.key"), &image]].concat());
    }

    fn key(&self, name: &str) -> String {
        fs::read_to_string(self.home.path().join(format!("{name}.pub"))).unwrap()
    }

    fn tag(&self, minor: usize, suffix: &str) -> String {
        self.digests[minor].replace(':', "-") + suffix
    }

    /// Sends the requests for `web` on to the real registry, so that they can be counted and failed.
    fn serve(&self, front: &Registry) {
        let real = format!("http://{}/v2/{}", self.registry.host(), self.path);
        front.quirk(move |asked| {
            let rest = asked.url.path().strip_prefix("/v2/web/")?;
            Some(reply(307, &[("location", &format!("{real}/{rest}"))], ""))
        });
    }

    /// `web` at 1.0.0, which must be signed by the key `a`.
    fn folder(&self) -> Folder {
        let folder = Folder::empty();
        self.serve(&folder.registry);
        folder.write("flux.yaml", policy("web"));
        folder.write("app.yaml", app("web", "1.0.0"));
        folder.write("keys/cosign.pub", self.key("a"));
        folder.write(".imagebump.yaml", "verify: {key: keys/cosign.pub}");
        folder
    }

    fn bump(&self, minor: usize) -> [String; 1] {
        [format!("bump 1.{minor}.0@{}", self.digests[minor])]
    }
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_registry_and_real_cosign_only_a_digest_that_the_key_signed_is_offered() {
    for (format, suffix) in FORMATS.into_iter().zip([".sig", ""]) {
        let publisher = Publisher::new();
        let Publisher { registry, path, .. } = &publisher;
        let folder = publisher.folder();
        assert!(folder.plan().exits(0).says("1.2.0 has no cosign signature").changes().is_empty());
        publisher.vouch(&["sign"], "a", format, 1);
        assert_eq!(states(&folder.plan().exits(0)), publisher.bump(1));

        // A good signature, but of another image.
        let signature = registry.manifest(path, &publisher.tag(1, suffix));
        registry.put_manifest(path, &publisher.tag(2, suffix), &signature);
        let invalid = "no signature of 1.2.0 is valid for a key of `verify`";
        assert_eq!(states(&folder.plan().exits(0).says(invalid)), publisher.bump(1));

        publisher.cosign(&["generate-key-pair", "--output-key-prefix=b"]);
        publisher.vouch(&["sign"], "b", format, 2);
        fs::write(publisher.home.path().join("scan.json"), "{}").unwrap();
        publisher.vouch(&["attest", "--predicate=scan.json"], "a", format, 2);
        assert_eq!(states(&folder.plan().exits(0).says(invalid)), publisher.bump(1));
        folder.run(&["explain", "ns:web"]).exits(0).says(invalid).says("1.1.0 is signed");

        let both = json!({"verify": ["keys/cosign.pub", {"key": publisher.key("b"), "policies": ["ns/w*"]}]});
        folder.write(".imagebump.yaml", both.to_string());
        assert_eq!(states(&folder.plan().exits(0)), publisher.bump(2));
        registry.publish_at(path, "1.2.0", super::OLD);
        assert_eq!(states(&folder.plan().exits(0)), publisher.bump(1));

        folder.registry.heal();
        folder.registry.fail("/manifests/sha256-", 503);
        publisher.serve(&folder.registry);
        assert_eq!(states(&folder.plan().exits(1)), ["unknown"]);
    }
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_registry_and_real_cosign_each_form_of_value_is_pinned_once() {
    let publisher = Publisher::new();
    publisher.vouch(&["sign"], "a", FORMATS[1], 2);
    let (folder, [old, _, new]) = (publisher.folder(), &publisher.digests);
    let values = |tag: &str, pin: &str, digest: &str| {
        let whole = marked("image", &format!("registry.test/web:{tag}{pin}"), "web");
        let apart = app("web", tag) + &marked("digest", digest, "web:digest");
        [whole + &app("web", tag), apart, app("web", &format!("{tag}{pin}"))].join("---\n")
    };
    folder.write("app.yaml", values("1.0.0", "", old));
    folder.apply().exits(0);
    assert_eq!(folder.read("app.yaml"), values("1.2.0", &format!("@{new}"), new));
    assert_eq!(states(&folder.plan().exits(0)), ["current"; 5]);

    let version = marked("  version", "1.0.0", "web:tag");
    folder.write("app.yaml", format!("kind: HelmChart\nspec:\n{version}"));
    assert_eq!(states(&folder.plan().exits(0).says("cannot be pinned")), ["held 1.2.0"]);
    let lax = "verify: keys/cosign.pub\nautomations: [{match: default, verify: false}]";
    folder.write(".imagebump.yaml", lax);
    assert_eq!(states(&folder.plan().exits(0)), ["bump 1.2.0"]);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_registry_and_real_cosign_bundles_are_found_by_the_referrers_api_with_any_type_of_key() {
    let publisher = Publisher::new();
    let folder = publisher.folder();
    let kinds: [&[&str]; 2] = [&["RSA"], &["EC", "-pkeyopt", "ec_paramgen_curve:P-384"]];
    for (kind, minor) in kinds.into_iter().zip([1, 2]) {
        let mut openssl = Command::new("openssl");
        openssl.current_dir(publisher.home.path()).args([
            "genpkey",
            "-out",
            "own.pem",
            "-algorithm",
        ]);
        assert!(openssl.args(kind).output().unwrap().status.success());
        let name = format!("own-{minor}");
        publisher.cosign(&["import-key-pair", "--key=own.pem", "--output-key-prefix", &name]);
        publisher.vouch(&["sign"], &name, FORMATS[1], minor);
        folder.write("keys/cosign.pub", publisher.key(&name));

        let mut index: Value =
            publisher.registry.manifest(&publisher.path, &publisher.tag(minor, ""));
        index["manifests"][0]["artifactType"] =
            "application/vnd.dev.sigstore.bundle.v0.3+json".into();
        let route = format!("/referrers/{}", publisher.digests[minor]);
        folder.registry.heal();
        folder
            .registry
            .quirk(move |asked| asked.is(&route).then(|| reply(200, &[], &index.to_string())));
        folder.registry.fail("/manifests/sha256-", 404);
        publisher.serve(&folder.registry);
        assert_eq!(states(&folder.plan().exits(0)), publisher.bump(minor));
    }
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_registry_and_real_cosign_receipts_save_the_gets_but_never_the_check() {
    for format in FORMATS {
        let (publisher, world) = (Publisher::new(), World::new(Kind::GitLab));
        publisher.serve(&world.registry);
        publisher.vouch(&["sign"], "a", format, 2);
        world.person.pushes("main", &[settings("verify: a.pub"), ("a.pub", publisher.key("a"))]);
        world.run().wrote(&["push", "open"]).exits(0);
        assert!(world.only_open_pull().body.contains("Verified: a signature by the key `a.pub`"));
        let gets = world.registry.manifest_gets();
        fs::remove_dir_all(world.bot.path(".cache")).unwrap();
        assert_eq!(states(&world.run().wrote(NOTHING).exits(0))[1..], publisher.bump(2));
        assert_eq!(world.registry.manifest_gets(), gets);

        // The pull request still says that it is signed, but the registry has nothing to show.
        world.registry.heal();
        world.registry.fail("/blobs/", 404);
        publisher.serve(&world.registry);
        assert!(world.run().outcome.exits(0).says("has no cosign signature").changes().is_empty());
    }
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_registry_and_real_cosign_every_image_is_pinned_but_no_label_and_no_name_slips_by() {
    let publisher = Publisher::new();
    publisher.vouch(&["sign"], "a", FORMATS[1], 1);
    let (folder, [old, new, _]) = (publisher.folder(), &publisher.digests);
    let values = |tag: &str, pin: &str, digest: &str| {
        let bare = |key: &str| marked(key, tag, "web:tag");
        let pinned = |key: &str| marked(key, &format!("{tag}{pin}"), "web:tag");
        let whole = marked("job:\n  image", &format!("registry.test/web:{tag}{pin}"), "web");
        [
            bare("metadata:\n  labels:\n    version") + &bare("selector:\n  version"),
            bare("labels:\n- pairs:\n    version") + &pinned("images:\n- newTag"),
            bare("patch: |\n  - op: add\n    path: /metadata/labels/version\n    value"),
            pinned("image:\n  tag") + &whole + &bare("env:\n- value"),
            bare("api:\n  tag")
                + &marked("  digest", digest, "web:digest")
                + &pinned("worker:\n  tag"),
        ]
        .join("---\n")
    };
    folder.write("app.yaml", values("1.0.0", "", old));
    folder.apply().exits(0);
    assert_eq!(folder.read("app.yaml"), values("1.1.0", &format!("@{new}"), new));

    let name = marked("repository", "old.test/web", "web:name");
    folder.write("app.yaml", name.clone() + "tag: 1.2.0\n");
    let outcome = folder.plan().exits(0).says("cannot check a new name");
    assert_eq!(states(&outcome), ["held registry.test/web"]);
    folder.write("app.yaml", name + &app("web", "1.2.0"));
    folder.write("other.yaml", app("web", "1.0.0"));
    assert_eq!(folder.plan().exits(0).changes(), [format!("default other.yaml 1.1.0@{new}")]);
}
