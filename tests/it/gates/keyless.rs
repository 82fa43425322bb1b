//! Keyless signatures and provenance from an authority of the test's own. The real cosign judges
//! the same statements in the real registry.

use std::process::Command;

use serde_json::{Value, json};

use super::{BOTH, OLD, push, states, web};
use crate::support::bot::Outcome;
use crate::support::distribution::Distribution;
use crate::support::folder::Folder;
use crate::support::image::Image;
use crate::support::registry::{Registry, reply};
use crate::support::sigstore::{
    ISSUER, PROVENANCE, SIGNATURE, Signing, Sigstore, WORKFLOW, referrers, tag_for,
};

const SUBJECT: &str =
    r"https://github\.com/acme/web/\.github/workflows/release\.yml@refs/heads/main";
const BY_REPOSITORY: &str = "verify: {repository: github.com/acme/web}";
const UNKNOWN: &str = "1.1.0 is signed under an unknown authority";
const BAD: &str = "1.1.0 has a bad signature";
const STRANGER: &str = "which `verify` does not accept";

fn by_subject(subject: &str) -> String {
    format!("verify:\n- issuer: {ISSUER}\n  subject: '{subject}'\n")
}

/// `web` at 1.0.0 with 1.1.0 waiting, and the file `root.json` that trusts one instance.
pub(super) struct Release {
    pub folder: Folder,
    pub digest: String,
}

impl Release {
    pub fn new(settings: &str, trusted: &Sigstore) -> Self {
        let folder = web(settings);
        folder.bot.write("root.json", trusted.trusted_root().to_string());
        Self { digest: push(&folder.registry, "1.1.0", BOTH, OLD), folder }
    }

    fn attach(&self, bundles: &[Value]) {
        self.folder.registry.push("web", &tag_for(&self.digest, ""), &referrers(bundles));
    }

    fn plan(&self) -> Outcome {
        self.folder.run(&["plan", "--output=json", "--trusted-root=root.json"])
    }

    #[track_caller]
    pub fn is_offered_by(&self, outcome: Outcome) {
        let outcome = outcome.exits(0);
        assert_eq!(states(&outcome), [format!("bump 1.1.0@{}", self.digest)], "{}", outcome.text());
    }

    #[track_caller]
    fn is_held(&self, words: &str) -> Outcome {
        let outcome = self.plan().exits(0).says(words);
        assert!(outcome.changes().is_empty(), "{}", outcome.text());
        outcome
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    SignatureTag,
    Bundle(&'static str),
}

/// Whether cosign accepts what the real registry has for an image.
fn cosign_accepts(release: &Release, image: &str, form: Form, is_public: bool) -> (bool, String) {
    let (home, outside) = (release.folder.bot.path(""), Registry::start());
    let mut cosign =
        Command::new(std::env::var("IMAGEBUMP_TEST_COSIGN").expect("tests/run finds cosign"));
    cosign.current_dir(&home).env_clear().env("HOME", &home);
    cosign.env("HTTPS_PROXY", format!("http://{}", outside.host));
    cosign.args(match form {
        Form::SignatureTag => ["verify", "--new-bundle-format=false"],
        Form::Bundle(SIGNATURE) => ["verify", "--new-bundle-format=true"],
        Form::Bundle(_) => ["verify-attestation", "--type=slsaprovenance1"],
    });
    cosign.args(["--trusted-root=root.json", "--certificate-oidc-issuer", ISSUER]);
    cosign.arg(format!("--certificate-identity-regexp=^{SUBJECT}$"));
    if !is_public {
        cosign.args(["--insecure-ignore-tlog", "--insecure-ignore-sct", "--use-signed-timestamps"]);
    }
    let output = cosign.arg(image).output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
}

fn agrees_with_cosign(instance: fn() -> Sigstore, form: Form) {
    let (trusted, other, registry) = (instance(), instance(), Distribution::open());
    let release = Release::new(&(by_subject(SUBJECT) + "platforms: false"), &trusted);
    let (good, image) = (Signing::of(&release.digest), Image::described("1.1.0", BOTH, OLD, &[]));
    let wrong = |change: fn(&mut Signing)| {
        let mut signing = good.clone();
        change(&mut signing);
        signing
    };
    for (sigstore, signing, reason) in [
        (&trusted, good.clone(), None),
        (&trusted, wrong(|it| it.subject += "-fork"), Some(STRANGER)),
        (&trusted, wrong(|it| it.issuer += ".test"), Some(STRANGER)),
        (
            &trusted,
            wrong(|it| it.digest = format!("sha256:{}", "0".repeat(64))),
            Some("another digest"),
        ),
        (
            &trusted,
            wrong(|it| it.signed += jiff::SignedDuration::from_hours(1)),
            Some("not valid at the time"),
        ),
        (&trusted, wrong(|it| it.is_forged = true), Some("not made with the key")),
        (&other, good.clone(), Some(UNKNOWN)),
    ] {
        let (suffix, stored) = match form {
            Form::SignatureTag => (".sig", sigstore.signature_tag(&signing)),
            Form::Bundle(predicate) => ("", referrers(&[sigstore.bundle(&signing, predicate)])),
        };
        let path = registry.unique("web");
        registry.push(&path, "1.1.0", &image);
        registry.push(&path, &tag_for(&release.digest, suffix), &stored);
        let reference = format!("{}/{path}@{}", registry.host(), release.digest);
        let (accepts, said) = cosign_accepts(&release, &reference, form, trusted.is_public);
        assert_eq!(accepts, reason.is_none(), "{reason:?}: {said}");

        let real = format!("http://{}/v2/{path}", registry.host());
        release.folder.registry.heal();
        release.folder.registry.quirk(move |asked| {
            let rest = asked.url.path().strip_prefix("/v2/web/")?;
            Some(reply(307, &[("location", &format!("{real}/{rest}"))], ""))
        });
        match reason {
            None => release.is_offered_by(release.plan()),
            Some(UNKNOWN) => drop(release.is_held(UNKNOWN).says("--trusted-root").hides(BAD)),
            Some(words) => drop(release.is_held(words).hides(UNKNOWN)),
        }
    }
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_registry_and_real_cosign_agree_on_a_bundle() {
    agrees_with_cosign(Sigstore::public, Form::Bundle(SIGNATURE));
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_registry_and_real_cosign_agree_on_a_signature_tag() {
    agrees_with_cosign(Sigstore::public, Form::SignatureTag);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_registry_and_real_cosign_agree_on_a_signature_tag_with_a_timestamp() {
    agrees_with_cosign(Sigstore::private, Form::SignatureTag);
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_registry_and_real_cosign_agree_on_public_provenance() {
    agrees_with_cosign(Sigstore::public, Form::Bundle(PROVENANCE));
}

#[test]
#[ignore = "needs the servers of tests/run"]
fn real_registry_and_real_cosign_agree_on_private_provenance() {
    agrees_with_cosign(Sigstore::private, Form::Bundle(PROVENANCE));
}

#[test]
fn a_repository_is_the_one_that_ran_and_not_the_one_whose_workflow_was_called() {
    let sigstore = Sigstore::public();
    let release = Release::new(BY_REPOSITORY, &sigstore);
    let good = Signing::of(&release.digest);
    let attach = |signing| release.attach(&[sigstore.bundle(&signing, PROVENANCE)]);
    for caller in ["https://github.com/other/web", "https://github.com/acme/web-fork", ""] {
        attach(Signing { repository: caller.to_owned(), ..good.clone() });
        release.is_held(STRANGER).says(WORKFLOW).says(caller);
    }
    attach(Signing { issuer: "https://issuer.test".to_owned(), ..good.clone() });
    release.is_held(STRANGER);

    let shared = "https://github.com/shared/ci/.github/workflows/build.yml@refs/tags/v1";
    attach(Signing { subject: shared.to_owned(), ..good });
    release.is_offered_by(release.plan());
    let explain = ["explain", "ns:web", "--trusted-root=root.json"];
    release.folder.run(&explain).exits(0).says("1.1.0 has provenance signed by");
    let both = json!({"verify": {"repository": "github.com/acme/web", "subject": SUBJECT}});
    release.folder.write(".imagebump.yaml", both.to_string());
    release.is_held(STRANGER);
}

#[test]
fn a_subject_matches_the_whole_name() {
    let sigstore = Sigstore::public();
    let release = Release::new(&by_subject("ci@example.com|release@example.com"), &sigstore);
    let attach = |subject: &str| {
        let signing = Signing { subject: subject.to_owned(), ..Signing::of(&release.digest) };
        release.attach(&[sigstore.bundle(&signing, SIGNATURE)]);
    };
    for subject in ["ci@example.com.test", "no-release@example.com"] {
        attach(subject);
        release.is_held(STRANGER).says(subject);
    }
    attach("release@example.com");
    release.is_offered_by(release.plan());
}

#[test]
fn only_a_signature_or_provenance_counts_and_one_good_one_is_enough() {
    let sigstore = Sigstore::public();
    let release = Release::new(&by_subject(SUBJECT), &sigstore);
    let good = Signing::of(&release.digest);
    let mut bundles =
        vec![sigstore.bundle(&good, "https://cosign.sigstore.dev/attestation/vuln/v1")];
    release.attach(&bundles);
    release.is_held("1.1.0 has no keyless signature or provenance");

    bundles.push(Sigstore::public().bundle(&good, SIGNATURE));
    bundles.push(sigstore.bundle(&Signing { is_forged: true, ..good.clone() }, SIGNATURE));
    bundles.push(sigstore.bundle(&good, PROVENANCE));
    release.attach(&bundles);
    release.is_offered_by(release.plan());

    release.folder.registry.fail("/manifests/sha256-", 403);
    assert_eq!(states(&release.plan().exits(1)), ["unknown"]);
}

#[test]
fn an_instance_demands_its_log_and_always_a_signed_time() {
    let (mut public, private) = (Sigstore::public(), Sigstore::private());
    let release = Release::new(BY_REPOSITORY, &public);
    let roots = format!("{}\n{}\n", private.trusted_root(), public.trusted_root());
    release.folder.bot.write("root.json", roots);
    let good = Signing::of(&release.digest);
    let [logged, stamped] = [&public, &private].map(|sigstore| sigstore.bundle(&good, PROVENANCE));
    for bundle in [&logged, &stamped] {
        release.attach(std::slice::from_ref(bundle));
        release.is_offered_by(release.plan());
    }

    let is_bad = |bundle: &Value, (part, value): (&str, Value), words| {
        let mut bundle = bundle.clone();
        *bundle["verificationMaterial"].pointer_mut(part).unwrap() = value;
        release.attach(&[bundle]);
        release.is_held(BAD).says(words);
    };
    let earlier = json!((good.signed.as_second() - 1).to_string());
    is_bad(&logged, ("/tlogEntries/0/integratedTime", earlier), "log entry does not prove it");
    is_bad(&logged, ("/tlogEntries", json!([])), "no signed time");
    is_bad(&logged, ("/tlogEntries/0/kindVersion/version", json!("9")), "cannot read");
    let times = "timestampVerificationData";
    let borrowed = private.bundle(&good, PROVENANCE)["verificationMaterial"][times].take();
    is_bad(&stamped, (&format!("/{times}"), borrowed), "for another signature");
    is_bad(&stamped, (&format!("/{times}"), json!({})), "no signed time");

    // The public authority's own timestamp does not make up for its logs.
    public.is_public = false;
    release.attach(&[public.bundle(&good, PROVENANCE)]);
    release.is_held(BAD).says("certificate is faulty");
    let mut root = public.trusted_root();
    root["tlogs"] = Sigstore::public().trusted_root()["tlogs"].take();
    release.folder.bot.write("root.json", root.to_string());
    release.is_held(BAD).says("in no transparency log");
}

#[test]
fn a_good_log_entry_does_not_make_up_for_an_unknown_certificate_authority() {
    let sigstore = Sigstore::public();
    let release = Release::new(BY_REPOSITORY, &sigstore);
    release.attach(&[sigstore.bundle(&Signing::of(&release.digest), PROVENANCE)]);
    for (part, name) in [
        ("certificateAuthorities", "its certificate authority"),
        ("ctlogs", "its log of certificates"),
        ("tlogs", "its transparency log"),
    ] {
        let mut root = sigstore.trusted_root();
        root[part] = Sigstore::public().trusted_root()[part].take();
        release.folder.bot.write("root.json", root.to_string());
        release.is_held(UNKNOWN).says(name);
    }
}

#[test]
fn only_the_operator_replaces_the_embedded_root() {
    let sigstore = Sigstore::public();
    let release = Release::new(BY_REPOSITORY, &sigstore);
    release.attach(&[sigstore.bundle(&Signing::of(&release.digest), PROVENANCE)]);
    let folder = &release.folder;
    assert!(folder.plan().exits(0).says(UNKNOWN).changes().is_empty());

    let plan = |more: &[&str]| {
        folder.run(&[&["plan", "--output=json", "--config=etc/bot.yaml"], more].concat())
    };
    folder.bot.write("etc/bot.yaml", "trustedRoot: roots.json");
    folder.bot.write("etc/roots.json", format!("\u{feff}{:#}\r\n", sigstore.trusted_root()));
    release.is_offered_by(plan(&[]));
    for (content, words) in [
        ("", "names no certificate authority"),
        ("-----BEGIN CERTIFICATE-----", "is no Sigstore trusted root"),
    ] {
        folder.bot.write("etc/roots.json", content);
        plan(&[]).exits(2).says("roots.json").says(words);
    }
    release.is_offered_by(plan(&["--trusted-root=root.json"]));
    plan(&["--trusted-root=absent.json"]).exits(2).says("`absent.json` cannot be read");

    folder.write("root.json", sigstore.trusted_root().to_string());
    for settings in [
        format!("{BY_REPOSITORY}\ntrustedRoot: root.json"),
        "verify: {repository: github.com/acme/web, trustedRoot: root.json}".to_owned(),
    ] {
        folder.write(".imagebump.yaml", settings);
        folder.plan().exits(2).says("trustedRoot");
    }
}

#[test]
fn an_identity_that_would_accept_anyone_is_refused() {
    let folder = web("");
    let issuer = format!("issuer: '{ISSUER}'");
    for (entry, words) in [
        (issuer.clone(), "`issuer` alone would accept anyone"),
        ("subject: ci@example.com".to_owned(), "`subject` needs `issuer`"),
        (format!("{issuer}, subject: '.*'"), "`subject` would accept anyone"),
        (
            format!("{issuer}, subject: 'https://github.com/acme.*'"),
            "`subject` would accept anyone",
        ),
        (format!("{issuer}, subject: ''"), "`subject` must be a text"),
        (format!("{issuer}, subject: '('"), "`subject` is no regular expression"),
        ("issuer: '.*', subject: ci@example.com".to_owned(), "`issuer` must be one URL"),
        ("repository: acme/web".to_owned(), "one repository with its host"),
        ("repository: 'github.com/acme/*'".to_owned(), "one repository with its host"),
        ("repository: git.example.com/acme/web".to_owned(), "needs `issuer`"),
        ("repository: github.com/acme/web, key: a.pub".to_owned(), "either a `key` or"),
        ("repositry: github.com/acme/web".to_owned(), "did you mean `repository`?"),
    ] {
        folder.write(".imagebump.yaml", format!("draft: true\nverify: [{{{entry}}}]\n"));
        folder.run(&["check"]).exits(2).says(words).says(".imagebump.yaml:2");
    }
}
