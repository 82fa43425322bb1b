//! Commits that GitHub makes and signs. It does so for Apps and workflows, if the request names no
//! author. No reference is written here: GitHub's API cannot move one under a lease.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::domain::types::diagnostic::Problem;
use crate::forge::api::Api;
use crate::git::{CommitSigner, SignedCommit, UnsignedCommit};

pub struct GitHubSigner {
    pub api: Api,
    pub project: String,
}

#[derive(Deserialize)]
struct Object {
    sha: String,
    verification: Option<Verification>,
}

#[derive(Deserialize)]
struct Verification {
    payload: Option<String>,
    signature: Option<String>,
}

impl GitHubSigner {
    async fn make<T: DeserializeOwned>(&self, kind: &str, body: Value) -> Result<T, Problem> {
        let path = format!("repos/{}/git/{kind}s", self.project);
        let reply = self.api.send(self.api.request(Method::POST, &path).json(&body)).await?;
        self.api.read(&format!("make the {kind} through the API"), &reply)
    }
}

#[async_trait]
impl CommitSigner for GitHubSigner {
    async fn commit(&self, draft: &UnsignedCommit) -> Result<SignedCommit, Problem> {
        let mut files = Vec::new();
        for file in &draft.files {
            let mut entry = json!({ "path": file.path, "mode": file.mode, "type": "blob" });
            // A tree takes only text, so UTF-16 goes ahead as a blob.
            match str::from_utf8(&file.content).ok().filter(|text| !text.contains('\0')) {
                Some(text) => entry["content"] = text.into(),
                None => {
                    let blob =
                        json!({ "content": STANDARD.encode(&file.content), "encoding": "base64" });
                    entry["sha"] = self.make::<Object>("blob", blob).await?.sha.into();
                }
            }
            files.push(entry);
        }
        let tree = json!({ "base_tree": draft.parent_tree, "tree": files });
        let tree: Object = self.make("tree", tree).await?;
        let commit =
            json!({ "message": draft.message, "tree": tree.sha, "parents": [draft.parent] });
        let Object { sha, verification } = self.make("commit", commit).await?;
        let signed = verification.and_then(|proof| proof.payload.zip(proof.signature));
        Ok(SignedCommit { id: sha, signed })
    }
}
