//! What `check` says about the gates' settings, offline.

use super::promotion::stages;
use super::states;
use crate::support::folder::Folder;
use crate::support::manifests::automation;

#[test]
fn a_name_that_fits_nothing_is_an_error_and_stops_only_what_it_guards() {
    for (setting, words) in [
        ("promoteFrom: ns/stagin", "name one, such as `ns/staging`"),
        ("promoteFrom: ns/prod", "circular: `ns/prod` from `ns/prod`"),
        ("together: [ns/web, ns/nxt]", "did you mean `ns/next`?"),
    ] {
        let folder = Folder::of(&stages(&format!("automations:\n- match: ns/prod\n  {setting}\n")));
        let outcome = folder.check().exits(1).says(words);
        assert_eq!(outcome.diagnostics(), ["invalid-gate .imagebump.yaml:3"]);
        assert!(folder.registry.asked("").is_empty());
        assert_eq!(states(&folder.plan().exits(1)), ["unknown", "bump 2.0.0"]);
        folder.run(&["explain", "ns:web"]).exits(1).says(words);
    }
}

#[test]
fn a_circle_and_an_ambiguous_source_are_errors() {
    let circle =
        "promoteFrom: ns/staging\nautomations: [{match: ns/staging, promoteFrom: ns/prod}]";
    let folder = Folder::of(&stages(circle));
    folder.check().exits(1).says("circular: `ns/prod` from `ns/staging` from `ns/prod`");

    folder.write("lab/auto.yaml", automation("staging", "lab", ""));
    folder.write(".imagebump.yaml", "automations: [{match: ns/prod, promoteFrom: ns/staging}]");
    folder.check().exits(1).says("ambiguous: it fits `ns/staging@lab` and `ns/staging@staging`");
    folder.write(".imagebump.yaml", "automations: [{match: ns/prod, promoteFrom: ns/staging@lab}]");
    assert!(folder.check().exits(0).diagnostics().is_empty());
    folder.write(".imagebump.yaml", "soak: 1d");
    assert_eq!(folder.check().exits(0).diagnostics(), ["unmatched-setting .imagebump.yaml:1"]);
}

#[test]
fn a_value_of_the_wrong_form_stops_everything_and_names_its_line() {
    let pem = |kind: &str| format!("-----BEGIN {kind} KEY----- c2VjcmV0 -----END {kind} KEY-----");
    let folder = Folder::of(&stages(""));
    folder.write("bad.pub", pem("PUBLIC"));
    for (setting, words) in [
        ("minimumAge: 3", "minimumAge: expected a time such as"),
        ("soak: -1h", "soak: expected a time such as"),
        ("platforms: [amd64]", "`amd64` is no platform such as"),
        ("mergeMethod: ff", "expected one of `merge`, `squash`, `rebase`"),
        ("together: [ns/web]", "at least two"),
        ("together: [a/b/c, api]", "`a/b/c` is not NAMESPACE/NAME"),
        ("promoteFrom: true", "expected an automation"),
        ("verify: true", "expected `key`"),
        ("verify: {key: a.pub, policy: x}", "`policy` is none of"),
        ("verify: [a.pub, {policies: []}]", "verify: in entry 2, expected `key`"),
        ("verify: ../cosign.pub", "file of this repository"),
        ("verify: 'env://KEY'", "file of this repository"),
        ("verify: absent.pub", "`absent.pub` of `verify` is no plain text file"),
        ("verify: {key: bad.pub}", "is no ECDSA, RSA or Ed25519 public key"),
        (&format!("verify: '{}'", pem("PUBLIC")), "is no ECDSA"),
        (&format!("verify: '{}'", pem("ENCRYPTED SIGSTORE PRIVATE")), "is a private key"),
    ] {
        folder.write(".imagebump.yaml", format!("draft: true\n{setting}\n"));
        folder.run(&["check"]).exits(2).says(words).says(".imagebump.yaml:2").hides("c2VjcmV0");
    }
}
