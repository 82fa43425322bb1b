//! `policiesFrom`: other repositories that hold a repository's policies and automations.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::address::RepoLocation;
use super::forge_name::ForgeName;
use super::operator::RepoEntry;
use super::secrets::SecretSources;
use super::tokens::Access;
use super::{Keys, RepoConfig, tokens};
use crate::domain::types::diagnostic::Problem;

#[derive(Deserialize, JsonSchema)]
#[schemars(with = "PoliciesFromForm")]
pub struct PoliciesFrom(Vec<PolicyRepo>);

/// A URL, a map, or a list of those.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes the forms that `PoliciesFrom` reads")]
enum PoliciesFromForm {
    #[schemars(title = "URL")]
    Url(String),
    Many(Vec<Self>),
    One(PolicyRepo),
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PolicyRepo {
    /// The repository's HTTP or SSH URL, or a local path.
    url: String,
    /// The branch to read. Default: the repository's default branch.
    branch: Option<String>,
    /// The variable that holds a token that can read it.
    token_env: Option<String>,
    /// The file that holds that token.
    token_file: Option<PathBuf>,
}

impl PoliciesFrom {
    /// The repositories to read for `repository`. One that names no token gets the token or App that
    /// it has among `served`, else the repository's if it is on the same server, else none.
    pub fn locate(
        &self,
        repository: &RepoConfig,
        served: &[RepoConfig],
        sources: &SecretSources,
    ) -> Result<Vec<RepoConfig>, Problem> {
        let mut located = Vec::new();
        for PolicyRepo { url, branch, token_env, token_file } in self.0.clone() {
            let forge = Some(ForgeName::PlainGit);
            let entry =
                RepoEntry { url, branch, token_env, token_file, forge, ..RepoEntry::default() };
            let location = RepoLocation::of(&entry, sources.folder)
                .map_err(|problem| problem.about("`policiesFrom`"))?;
            if location.key == repository.key
                && entry
                    .branch
                    .as_ref()
                    .is_none_or(|branch| Some(branch) == repository.branch.as_ref())
            {
                continue;
            }
            let with_same_key = served.iter().filter(|served| served.key == location.key);
            let peer =
                with_same_key.chain([repository]).find(|peer| shares_server(peer, &location));
            let for_reading = |Access { credential, user }| Access {
                credential: credential.for_reading(&location.project),
                user,
            };
            let access = match peer {
                _ if entry.names_token() => tokens::find(&entry, &location, None, sources),
                Some(peer) => peer.keys.clone().map(|keys| keys.access.clone().map(for_reading)),
                None => Ok(None),
            };
            // An SSH key proves who we are without leaving the machine, so any host may be shown it.
            let ssh = peer.unwrap_or(repository).keys.clone().unwrap_or_default().ssh.clone();
            let keys = access.map(|access| Keys { access, ssh, ..Keys::default() });
            located.push(RepoConfig::new(&entry, location, keys));
        }
        Ok(located)
    }
}

/// A token never goes over plain HTTP unless the operator sent it that way already.
fn shares_server(repository: &RepoConfig, location: &RepoLocation) -> bool {
    let is_clear = |url: &str| url.starts_with("http://");
    repository.host() == location.host
        && (is_clear(&repository.git_url) || !is_clear(&location.git_url))
}
