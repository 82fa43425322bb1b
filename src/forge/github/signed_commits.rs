//! Commits that GitHub makes and signs. It does so for Apps and workflows, if the request names no
//! author. No reference is written here: GitHub's API cannot move one under a lease.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use octocrab::models::git::CreateTreeEntry;
use serde::Deserialize;

use super::client::call;
use super::owner_and_name;
use crate::domain::types::diagnostic::{Problem, ProblemKind, WORKFLOW_RIGHT};
use crate::domain::types::tree::path;
use crate::forge::api::Api;
use crate::git::{CommitSigner, SignedCommit, UnsignedCommit};

pub struct GitHubSigner {
    pub api: Api,
    pub project: String,
}

/// octocrab's model of a tree demands a `url`, which GitHub's OpenAPI description does not.
#[derive(Deserialize)]
struct TreeReply {
    sha: String,
}

impl GitHubSigner {
    async fn blob(&self, content: &[u8]) -> Result<String, Problem> {
        let (owner, name) = owner_and_name(&self.project);
        let blob = call(&self.api, "make the blob through the API", |github| async move {
            github
                .git(owner, name)
                .create_blob(STANDARD.encode(content))
                .encoding("base64")
                .send()
                .await
        });
        Ok(blob.await?.sha)
    }

    async fn tree(&self, commit: &UnsignedCommit) -> Result<String, Problem> {
        let mut entries = Vec::new();
        for file in &commit.files {
            let mut entry = CreateTreeEntry::new(&file.path, &file.mode, "blob");
            // A tree takes only text, so UTF-16 goes ahead as a blob.
            match str::from_utf8(&file.content).ok().filter(|text| !text.contains('\0')) {
                Some(text) => entry.content = Some(text.to_owned()),
                None => entry.sha = Some(self.blob(&file.content).await?),
            }
            entries.push(entry);
        }
        let (owner, name) = owner_and_name(&self.project);
        let tree =
            call::<TreeReply, _>(&self.api, "make the tree through the API", |github| async move {
                let git = github.git(owner, name);
                let mut fields = git.create_tree(entries);
                if let Some((_, tree)) = &commit.parent {
                    fields = fields.base_tree(tree);
                }
                github.post(format!("/repos/{owner}/{name}/git/trees"), Some(&fields)).await
            });
        let has_workflow = commit.files.iter().any(|file| path::is_workflow(&file.path));
        tree.await.map(|tree| tree.sha).map_err(|error| {
            let is_refused = error
                .reply
                .as_ref()
                .is_some_and(|reply| matches!(reply.status.as_u16(), 403 | 404));
            match is_refused && has_workflow && error.problem.kind == ProblemKind::Other {
                true => Problem::new(error.problem.cause, WORKFLOW_RIGHT)
                    .of_kind(ProblemKind::NoWorkflowRight),
                false => error.problem,
            }
        })
    }
}

#[async_trait]
impl CommitSigner for GitHubSigner {
    async fn commit(&self, commit: &UnsignedCommit) -> Result<SignedCommit, Problem> {
        let tree = self.tree(commit).await?;
        let (owner, name) = owner_and_name(&self.project);
        let made = call(&self.api, "make the commit through the API", |github| async move {
            let request = github.git(owner, name).create_commit(&commit.message, tree);
            request.parents(commit.parent.iter().map(|(id, _)| id.clone()).collect()).send().await
        });
        let made = made.await?;
        Ok(SignedCommit {
            id: made.sha,
            signed: made.verification.payload.zip(made.verification.signature),
        })
    }
}
