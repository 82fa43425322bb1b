//! What a body says of who vouches for an image, and of what has changed in how it runs.

use serde_json::{Value, json};

use super::{NOTHING, sets};
use crate::support::forge::Kind;
use crate::support::image::{Image, OCI, config};
use crate::support::manifests::{app, automation, policy};
use crate::support::sigstore::{ISSUER, PROVENANCE, Signing, Sigstore, referrers, tag_for};
use crate::support::world::{Pass, World};

/// An image with this `config` in its config, and layers of this size.
fn image(tag: &str, settings: Value, size: u64) -> Image {
    let mut whole = config(tag, "linux/amd64", "2024-03-01T10:00:00Z");
    whole["config"] = settings;
    let mut image = Image::with_config(OCI, &whole);
    let mut manifest: Value = serde_json::from_str(&image.manifests[0].1).unwrap();
    manifest["layers"][0]["size"] = size.into();
    image.manifests[0].1 = manifest.to_string();
    image
}

fn labelled(page: &str, revision: &str) -> Value {
    json!({"Labels": {
        "org.opencontainers.image.source": page,
        "org.opencontainers.image.revision": revision,
    }})
}

#[track_caller]
fn assert_has(body: &str, lines: &[&str]) {
    lines.iter().for_each(|line| assert!(body.contains(line), "no `{line}` in:\n{body}"));
}

#[test]
fn a_body_shows_what_changed_in_the_config_and_warns_of_root() {
    let world = World::new(Kind::GitHub);
    let base = |name| json!({"org.opencontainers.image.base.name": name});
    let old = json!({
        "User": "app", "Entrypoint": ["/web"], "Cmd": ["serve"], "ExposedPorts": {"80/tcp": {}},
        "Labels": base("alpine:3.19"),
    });
    let new = json!({
        "Entrypoint": ["/bin/sh", "-c", "@all closes #1\n/merge"], "Cmd": ["serve"],
        "ExposedPorts": {"80/tcp": {}, "22/tcp": {}}, "Labels": base("debian:12"),
    });
    world.registry.push("web", "1.0.0", &image("1.0.0", old, 12_000_000));
    world.registry.push("web", "1.1.0", &image("1.1.0", new, 48_260_000));
    world.registry.push("api", "1.0.0", &image("a", json!({"User": "0"}), 5_000_000));
    world.registry.push("api", "1.0.1", &image("b", json!({"User": "root"}), 5_000_100));
    world.run().wrote(&["push", "open"]).exits(0);
    let body = world.only_open_pull().body;
    assert_has(
        &body,
        &[
            "> [!WARNING]\n> - `registry.test/web` `1.1.0` **now runs as root**, and no longer as `app`.\n\n| Image",
            "- `registry.test/web` `1.1.0`\n  - User: `app` → none, which is **root**\n",
            "  - Entry point: `[\"/web\"]` → `[\"/bin/sh\",\"-c\",\"@\u{200b}all closes #\u{200b}1\\n/merge\"]`\n",
            "  - Ports: `80/tcp` → `22/tcp 80/tcp`\n",
            "  - Base image: `alpine:3.19` → `debian:12`\n",
            "  - Size: 12.0 MB → 48.3 MB\n",
        ],
    );
    assert!(!body.contains("Command") && body.matches("Size").count() == 1, "{body}");
    // The platform check has fetched each manifest and config.
    assert_eq!(world.registry.downloads(), 8);
    world.run().wrote(NOTHING).exits(0);
}

/// A repository that demands provenance from `acme/web`, whose two images have labels.
struct Verifying {
    world: World,
    sigstore: Sigstore,
    digests: [String; 2],
}

impl Verifying {
    fn new(old_labels: Value) -> Self {
        let (world, sigstore) = (World::new(Kind::GitLab), Sigstore::public());
        sets(&world, "verify: {repository: github.com/acme/web, policies: [web]}");
        world.bot.write("root.json", sigstore.trusted_root().to_string());
        let misleading = labelled("https://github.com/acme/web", &"f".repeat(40));
        let digests = [("1.0.0", old_labels), ("1.1.0", misleading)]
            .map(|(tag, labels)| world.registry.push("web", tag, &image(tag, labels, 1)));
        let verifying = Self { world, sigstore, digests };
        verifying.attest(1, Signing::of(&verifying.digests[1]));
        verifying
    }

    fn attest(&self, index: usize, signing: Signing) {
        let stored = referrers(&[self.sigstore.bundle(&signing, PROVENANCE)]);
        self.world.registry.push("web", &tag_for(&self.digests[index], ""), &stored);
    }

    fn run(&self) -> Pass {
        let mirror = self.world.registry.as_mirror();
        self.world.run_with(&["--mirror", &mirror, "--trusted-root=root.json"])
    }

    fn body(&self) -> String {
        self.run().wrote(&["push", "open"]).exits(0);
        self.world.only_open_pull().body
    }
}

fn comparison(from: &str) -> String {
    format!("(https://github.com/acme/web/compare/{}...{})", from.repeat(40), "c".repeat(40))
}

#[test]
fn a_body_names_the_signer_and_compares_the_commits_of_the_certificates() {
    let verifying = Verifying::new(labelled("https://github.com/acme/web", &"e".repeat(40)));
    verifying.attest(0, Signing { commit: "a".repeat(40), ..Signing::of(&verifying.digests[0]) });
    let body = verifying.body();
    let verified = format!(
        "  - Verified: provenance, signed by `https://github.com/acme/web/.github/workflows/release.yml@refs/heads/main` \
         (issuer `{ISSUER}`) on 2024-03-01 10:01 UTC, in a run of `https://github.com/acme/web` for the commit `ccc"
    );
    assert_has(&body, &[&verified, "by the two certificates: [", &comparison("a")]);

    // Each pass checks the statement again, but the manifests that lead to it are in the cache.
    let registry = &verifying.world.registry;
    let (gets, blobs) = (registry.manifest_gets(), registry.asked("/blobs/").len());
    verifying.run().wrote(NOTHING).exits(0);
    assert_eq!((registry.manifest_gets(), registry.asked("/blobs/").len()), (gets, blobs + 1));
}

#[test]
fn an_old_image_without_a_certificate_gives_its_label_if_that_is_of_the_same_repository() {
    let same = Verifying::new(labelled("https://github.com/acme/web", &"e".repeat(40)));
    let repository = "https://github.com/other/web".to_owned();
    same.attest(0, Signing { repository, commit: "a".repeat(40), ..Signing::of(&same.digests[0]) });
    assert_has(
        &same.body(),
        &["by its certificate and the old image's label: [", &comparison("e")],
    );

    let body = Verifying::new(labelled("https://github.com/other/web", &"e".repeat(40))).body();
    assert!(body.contains("Verified: provenance") && !body.contains("/compare/"), "{body}");
}

#[test]
fn a_body_says_how_long_a_tag_has_soaked() {
    let world = World::of(
        Kind::GitHub,
        &[
            ("flux/policies.yaml", policy("web") + &policy("api")),
            (
                "flux/auto.yaml",
                automation("staging", "staging", "suspend: true") + &automation("prod", "prod", ""),
            ),
            ("staging/app.yaml", app("web", "1.1.0")),
            ("prod/app.yaml", app("web", "1.0.0")),
            (
                ".imagebump.yaml",
                "automations: [{match: ns/prod, promoteFrom: ns/staging, soak: 24h}]".to_owned(),
            ),
        ],
    );
    world.registry.publish("web", "1.1.0");
    world.person.backdates("main", 30);
    world.run().wrote(&["push", "open"]).exits(0);
    let pull = world.only_open_pull();
    assert_has(&pull.body, &["  - Soaked: 30 hours in `ns/staging`, from 2", "UTC (24h needed)\n"]);
    world.run().wrote(NOTHING).exits(0);

    // The history is not read again for a tag that has passed.
    world.forge.edit(pull.number, None, Some(&pull.body.replace("30 hours", "a year")));
    world.run().wrote(&["edit"]).exits(0);
    assert_has(&world.only_open_pull().body, &["  - Soaked: at least 24h in `ns/staging`\n"]);
}
