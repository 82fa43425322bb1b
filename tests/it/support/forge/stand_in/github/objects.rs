//! GitHub's Git database: trees and commits that no reference leads to yet.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::Call;
use crate::support::forge::stand_in::LONG_AGO;
use crate::support::forge::wire::Reply;

/// In the form of GitHub's, which end in a line break. Nothing can verify it.
const SIGNATURE: &str =
    "-----BEGIN PGP SIGNATURE-----\n\nc3RhbmQtaW4=\n-----END PGP SIGNATURE-----\n";

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Call<'_> {
    pub(super) fn make_blob(&mut self, fields: &Value) -> Reply {
        assert_eq!(fields["encoding"], "base64");
        let id = self.store("blob", STANDARD.decode(text(&fields["content"])).unwrap());
        Reply::json(
            201,
            &json!({"sha": id, "url": format!("https://api.github.test/git/blobs/{id}")}),
        )
    }

    pub(super) fn make_tree(&mut self, fields: &Value) -> Reply {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let with_index = |args: &[&str]| {
            let mut git = self.site.repository.git().command();
            let output = git.env("GIT_INDEX_FILE", folder.path().join("index")).args(args).output();
            let output = output.expect("git on PATH");
            assert!(output.status.success(), "{output:?}");
            String::from_utf8_lossy(&output.stdout).trim().to_owned()
        };
        if let Some(base) = fields["base_tree"].as_str() {
            assert_eq!(with_index(&["cat-file", "-t", base]), "tree");
            with_index(&["read-tree", base]);
        }
        for entry in fields["tree"].as_array().into_iter().flatten() {
            let stored = entry["sha"].as_str().map(str::to_owned);
            let blob = stored.unwrap_or_else(|| self.store("blob", text(&entry["content"])));
            let info = format!("{},{blob},{}", text(&entry["mode"]), text(&entry["path"]));
            with_index(&["update-index", "--add", "--cacheinfo", &info]);
        }
        let tree = with_index(&["write-tree"]);
        let entry = |line: &str| {
            let [mode, kind, id, path] = line.splitn(4, [' ', '\t']).collect::<Vec<_>>()[..] else {
                panic!("an entry of a tree: {line}")
            };
            json!({"mode": mode, "type": kind, "sha": id, "path": path})
        };
        let entries: Vec<_> = with_index(&["ls-tree", &tree]).lines().map(entry).collect();
        Reply::json(201, &json!({"sha": tree, "truncated": false, "tree": entries}))
    }

    /// Only a bot's commit is signed, and only if the request says nothing of who made it.
    pub(super) fn make_commit(&mut self, fields: &Value) -> Reply {
        let anonymous =
            ["author", "committer", "signature"].iter().all(|f| fields.get(f).is_none());
        let signed = anonymous && self.account.is_app() && self.site.signs_commits;
        let login = self.account.login;
        let email = format!("{}+{login}@users.noreply.github.com", self.account.id);
        let parents: Vec<_> =
            fields["parents"].as_array().into_iter().flatten().map(text).collect();
        let (tree, message) = (text(&fields["tree"]), text(&fields["message"]).trim_end());
        let headers = format!(
            "tree {tree}\n{}author {login} <{email}> 1704067200 +0000\n\
             committer GitHub <noreply@github.com> 1704067200 +0000",
            parents.iter().map(|id| format!("parent {id}\n")).collect::<String>(),
        );
        let payload = format!("{headers}\n\n{message}");
        let with_signature =
            format!("{headers}\ngpgsig {}\n\n{message}", SIGNATURE.replace('\n', "\n "));
        let id = self.store("commit", if signed { &with_signature } else { &payload });
        let url = format!("{}/objects/{id}", self.site.origin);
        let link = |id: &str| json!({"sha": id, "url": url, "html_url": url});
        let commit = json!({
            "sha": id, "node_id": format!("C_{id}"), "url": url, "html_url": url,
            "author": {"name": login, "email": email, "date": LONG_AGO},
            "committer": {"name": "GitHub", "email": "noreply@github.com", "date": LONG_AGO},
            "message": message,
            "tree": {"sha": tree, "url": url},
            "parents": parents.into_iter().map(link).collect::<Vec<_>>(),
            "verification": {
                "verified": signed,
                "reason": if signed { "valid" } else { "unsigned" },
                "signature": signed.then_some(SIGNATURE),
                "payload": signed.then_some(payload),
                "verified_at": signed.then_some(LONG_AGO),
            },
        });
        Reply::json(201, &commit)
    }

    fn store(&self, kind: &str, content: impl AsRef<[u8]>) -> String {
        let file = tempfile::NamedTempFile::new().expect("a temporary file");
        fs::write(&file, content).expect("a writable file");
        let path = file.path().to_str().expect("a UTF-8 path");
        self.site.repository.git().run(&["hash-object", "-w", "--no-filters", "-t", kind, path])
    }
}
