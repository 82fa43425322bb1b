//! The operator's settings, from `--config` or from the flags of `run`.

use std::collections::BTreeMap;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::address::RepoLocation;
use super::discover::Discover;
use super::forge_name::ForgeName;
use super::keys::{AppSettings, SigningSettings, SshSettings};
use super::policy_repos::PoliciesFrom;
use super::registries::RegistryEntry;
use super::release_notes::{ReleaseNoteAccess, SourceForge};
use super::secrets::SecretSources;
use super::service::{Service, Timing};
use super::{Keys, RepoConfig, discover, keys, registries, service, tokens};
use crate::domain::settings;
use crate::domain::settings::PathPattern;
use crate::domain::types::cron::{Cron, Zone};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::versions::oci::{Mirror, Routes};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OperatorSettings {
    /// The repositories to serve, and the owners whose repositories to discover.
    #[serde(default)]
    repositories: Vec<RepoEntry>,
    /// For each registry's host, or `*`, the URL that gets its requests.
    #[serde(default)]
    mirrors: BTreeMap<String, String>,
    /// Registries that may be reached by plain HTTP.
    #[serde(default)]
    insecure_registries: Vec<String>,
    /// For each registry's host, its login, certificates and proxy.
    #[serde(default)]
    registries: BTreeMap<String, RegistryEntry>,
    /// The only images that a repository may name. With the key but no entries, none is allowed.
    #[serde(default, deserialize_with = "crate::domain::settings::present")]
    allowed_registries: Option<Vec<String>>,
    /// Accounts whose pull requests the bot takes over.
    #[serde(default)]
    former_authors: Vec<String>,
    /// Tries, pauses and timeouts.
    #[serde(default)]
    pub retries: crate::sys::retry::RetryPolicy,
    /// How many repositories are worked on at once. Default: 4.
    pub concurrency: Option<NonZeroU8>,
    /// Other repositories that hold policies and automations, for the entries that name none.
    policies_from: Option<PoliciesFrom>,
    /// The GitHub App of the entries that have no token or App.
    #[serde(rename = "githubApp")]
    app: Option<AppSettings>,
    /// Git's SSH key, for the entries that have none.
    ssh: Option<SshSettings>,
    /// The key that signs commits, for the entries that have none.
    signing: Option<SigningSettings>,
    /// Whether an App or workflow token commits through GitHub's API, which signs. Default: true.
    api_commits: Option<bool>,
    /// When `serve` makes a pass, for the entries that do not say. Default: `*/5 * * * *`.
    schedule: Option<Cron>,
    /// The time zone of schedules. Default: UTC.
    time_zone: Option<Zone>,
    /// Where `serve` listens, as HOST:PORT. Default: `127.0.0.1:8080`.
    listen: Option<String>,
    /// The variable that holds the secret of webhooks. Without a secret they are refused.
    webhook_secret_env: Option<String>,
    /// The file that holds the secret of webhooks.
    webhook_secret_file: Option<PathBuf>,
    /// The variable that holds the token which the status page and the metrics demand.
    status_token_env: Option<String>,
    /// The file that holds the token which the status page and the metrics demand.
    status_token_file: Option<PathBuf>,
    /// Whether the page and the metrics need no token, although `listen` is not loopback.
    #[serde(default)]
    status_public: bool,
    /// The file that these came from.
    #[serde(skip)]
    source: Option<PathBuf>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RepoEntry {
    /// An HTTP or SSH URL, or a local path. With `discover`, that of an organisation or group.
    pub url: String,
    /// Serves the repositories of the owner at `url`.
    #[serde(default, deserialize_with = "crate::domain::settings::present")]
    pub discover: Option<Discover>,
    /// The kind of forge, unless its host is well known.
    pub forge: Option<ForgeName>,
    /// The forge's API, unless it is at the usual address.
    pub api_url: Option<String>,
    /// The variable that holds the token.
    pub token_env: Option<String>,
    /// The file that holds the token.
    pub token_file: Option<PathBuf>,
    /// A GitHub App, in place of a token.
    #[serde(rename = "githubApp")]
    pub app: Option<AppSettings>,
    /// Git's SSH key.
    pub ssh: Option<SshSettings>,
    /// The key that signs commits.
    pub signing: Option<SigningSettings>,
    /// Whether an App or workflow token commits through GitHub's API, which signs.
    pub api_commits: Option<bool>,
    /// The branch that holds the Flux objects, if not the default one.
    #[schemars(extend("type" = ["string", "number", "null"]))]
    pub branch: Option<String>,
    /// Other repositories that hold this one's policies and automations.
    pub policies_from: Option<PoliciesFrom>,
    /// The only images that it may name, in place of the top's list.
    #[serde(default, deserialize_with = "crate::domain::settings::present")]
    pub allowed_registries: Option<Vec<String>>,
    /// When `serve` makes a pass.
    pub schedule: Option<Cron>,
    /// The time zone of the schedule.
    pub time_zone: Option<Zone>,
    /// Repositories of the same forge that are not public, but whose release notes it may quote.
    #[serde(default)]
    pub private_sources: Vec<PathPattern>,
}

impl RepoEntry {
    pub(super) fn names_token(&self) -> bool {
        self.token_env.is_some() || self.token_file.is_some()
    }
}

impl OperatorSettings {
    pub fn load(path: &Path) -> Result<Self, Diagnostic> {
        let name = path.display().to_string();
        let bytes = crate::sys::folder::read_settings(path).map_err(|error| {
            Problem::new(format!("cannot be read: {error}"), "check the path after `--config`")
                .in_file(Code::Settings, &name)
        })?;
        let remedy = "correct it; docs/settings.md lists the settings";
        let settings = settings::parse(&settings::document(&name, &bytes)?, remedy)?;
        Ok(Self { source: Some(path.to_owned()), ..settings })
    }

    pub fn of_one(entry: RepoEntry) -> Self {
        Self { repositories: vec![entry], ..Self::default() }
    }

    /// With `entry` as the repository, if these list none.
    pub fn or_serving(mut self, entry: Option<RepoEntry>) -> Self {
        if self.repositories.is_empty() {
            self.repositories.extend(entry);
        }
        self
    }

    /// Where relative paths start.
    fn folder(&self) -> &Path {
        self.source.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// `variable` reads the environment.
    pub fn service(
        &self,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Service, Diagnostic> {
        let sources = SecretSources { folder: self.folder(), variable: &variable };
        self.read_service(&sources).map_err(|problem| self.error(problem))
    }

    fn read_service(&self, sources: &SecretSources) -> Result<Service, Problem> {
        let readable = |key, variable, file| match sources.named(key, variable, file)? {
            Some(secret) => secret.text().map(|_| Some(secret)),
            None => Ok(None),
        };
        let listen = service::address(self.listen.as_deref())?;
        let webhook_secret =
            readable("webhookSecret", &self.webhook_secret_env, &self.webhook_secret_file)?;
        let status_token =
            readable("statusToken", &self.status_token_env, &self.status_token_file)?;
        Ok(Service { listen, webhook_secret, status_token, status_public: self.status_public })
    }

    fn error(&self, problem: Problem) -> Diagnostic {
        match &self.source {
            Some(path) => problem.in_file(Code::Settings, &path.display().to_string()),
            None => problem.general(Code::Settings),
        }
    }

    /// Flags give one entry only, which needs no name.
    fn entry_error(&self, index: usize, problem: Problem) -> Diagnostic {
        self.error(match self.source {
            Some(_) => problem.about(format!("`repositories[{index}]`")),
            None => problem,
        })
    }

    /// The file's routes, then those from flags, which win.
    pub fn routes(&self, mirrors: &[String], insecure: &[String]) -> Result<Routes, Diagnostic> {
        let remedy = "write a mirror as `ghcr.io` and `https://mirror.example.com`";
        let in_file = self.mirrors.iter().map(|(host, url)| {
            Mirror::new(host, url)
                .map_err(|why| self.error(Problem::new(why, remedy).about("`mirrors`")))
        });
        let in_flags = mirrors.iter().map(|flag| {
            let remedy = "write it as `--mirror ghcr.io=https://mirror.example.com`";
            flag.parse().map_err(|why: &str| {
                Problem::new(why, remedy).about("`--mirror`").general(Code::Settings)
            })
        });
        let mirrors = in_file.chain(in_flags).collect::<Result<_, _>>()?;
        let error = |problem| self.error(problem);
        let insecure = [&self.insecure_registries[..], insecure].concat();
        let mut routes = Routes::new(mirrors, insecure).map_err(error)?;
        let folder = self.folder();
        routes.hosts = registries::hosts(&self.registries, folder).map_err(error)?;
        let allowed = self.allowed_registries.as_deref().map(registries::allowed);
        routes.allowed = allowed.transpose().map_err(error)?;
        routes.retries = self.retries;
        Ok(routes)
    }

    fn keys(
        &self,
        entry: &RepoEntry,
        location: &RepoLocation,
        sources: &SecretSources,
    ) -> Result<Keys, Problem> {
        let signing = entry.signing.as_ref().or(self.signing.as_ref());
        Ok(Keys {
            access: tokens::find(entry, location, self.app.as_ref(), sources)?,
            ssh: keys::ssh(entry.ssh.as_ref().or(self.ssh.as_ref()), sources)?,
            signing: keys::signing(signing, entry.api_commits.or(self.api_commits), sources)?,
        })
    }

    /// The location of each entry. It is an error if a token could then go to the wrong host.
    fn locations(&self) -> Result<Vec<RepoLocation>, Diagnostic> {
        let mut locations = Vec::new();
        for (index, entry) in self.repositories.iter().enumerate() {
            let location = discover::locate(entry, self.folder());
            locations.push(location.map_err(|problem| self.entry_error(index, problem))?);
        }
        let has_app = self.app.is_some();
        if let Some(index) = tokens::first_in_doubt(&self.repositories, &locations, has_app) {
            let cause =
                "the repositories are on several hosts, and this one does not name its token";
            let remedy = "give each a `tokenEnv`, `tokenFile` or `githubApp`, so that no token goes to the wrong host";
            return Err(self.entry_error(index, Problem::new(cause, remedy)));
        }
        Ok(locations)
    }

    /// One entry's repository, still without what depends on the other entries.
    fn repository(
        &self,
        entry: &RepoEntry,
        location: RepoLocation,
        sources: &SecretSources,
    ) -> RepoConfig {
        let keys = self.keys(entry, &location, sources);
        let timing = Timing {
            schedule: entry.schedule.clone().or_else(|| self.schedule.clone()),
            zone: entry.time_zone.or(self.time_zone).unwrap_or_default(),
        };
        let former_authors = self.former_authors.clone();
        RepoConfig { former_authors, timing, ..RepoConfig::new(entry, location, keys) }
    }

    /// `variable` reads the environment.
    pub fn repositories(
        &self,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Vec<RepoConfig>, Diagnostic> {
        if self.repositories.is_empty() {
            let problem = Problem::new("`repositories` is empty", "add one, as `- url: https://…`");
            return Err(self.error(problem));
        }
        let sources = SecretSources { folder: self.folder(), variable: &variable };
        let located = self.repositories.iter().zip(self.locations()?);
        let mut repositories: Vec<_> =
            located.map(|(entry, location)| self.repository(entry, location, &sources)).collect();
        let forges = SourceForge::all(&repositories);
        for (index, entry) in self.repositories.iter().enumerate() {
            let allowed = entry.allowed_registries.as_deref().map(registries::allowed).transpose();
            repositories[index].allowed =
                allowed.map_err(|problem| self.entry_error(index, problem))?;
            let private = entry.private_sources.clone();
            repositories[index].release_notes =
                ReleaseNoteAccess { forges: forges.clone(), private };
            if let Some(from) = entry.policies_from.as_ref().or(self.policies_from.as_ref()) {
                repositories[index].policy_repos = from
                    .locate(&repositories[index], &repositories, &sources)
                    .map_err(|problem| self.entry_error(index, problem))?;
            }
        }
        // With no usable token at all, the fault is in how the command was started.
        let mut keys = repositories.iter().map(RepoConfig::usable_keys);
        if let Some(Err(problem)) = keys.next()
            && keys.all(|keys| keys.is_err())
        {
            return Err(self.entry_error(0, problem));
        }
        Ok(repositories)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_can_tell_this_file_by_each_of_its_keys() {
        let listed = settings::OPERATOR_KEYS.split(' ').map(str::to_owned).collect();
        assert_eq!(settings::top_level_keys::<OperatorSettings>(), listed);
    }
}
