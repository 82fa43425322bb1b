//! The operator's settings, from `--config` or from the flags of `run`.

use std::collections::BTreeMap;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::address::RepoLocation;
use super::discover::Discover;
use super::forge_name::ForgeName;
use super::keyless::{AttestationApiEntry, KeylessSettings};
use super::keys::{AppSettings, SigningSettings, SshSettings};
use super::notify::NotifyEntry;
use super::policy_repos::PoliciesFrom;
use super::registries::RegistryEntry;
use super::release_notes::{ReleaseNoteAccess, SourceForge};
use super::secrets::SecretSources;
use super::service::{Service, Timing};
use super::{Keys, RepoConfig, discover, keys, layers, registries, service, tokens};
use crate::domain::flux::key_of_url;
use crate::domain::settings;
use crate::domain::settings::{Freeze, OperatorLayers, PathPattern, RepositorySettings};
use crate::domain::types::cron::{Cron, Zone};
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::versions::oci::{Mirror, Routes};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OperatorSettings {
    /// The repositories to serve. A failure in one never stops another.
    ///
    /// If they are on several hosts, each entry needs its own `tokenEnv`, `tokenFile` or
    /// `githubApp`, so that no token goes to the wrong host.
    #[serde(default)]
    repositories: Vec<RepoEntry>,
    /// Sends a registry's requests to another URL, as in `docker.io: https://mirror.example.com`.
    /// The key `*` stands for every registry that has no mirror of its own. Your files keep the
    /// original image names. `--mirror` wins over this.
    #[serde(default)]
    mirrors: BTreeMap<String, String>,
    /// The hosts of registries that may be asked over plain HTTP if HTTPS fails.
    #[serde(default)]
    insecure_registries: Vec<String>,
    /// The login, certificates and proxy of each registry. The key is the registry's host, with its
    /// port unless that is 443. A path may follow, for a login to one project. A mirror uses the
    /// entry of its own host.
    ///
    /// Give at most one login in an entry. Without one, imagebump looks where Docker and Podman
    /// keep their logins. See docs/reference/registries.md#logins.
    #[serde(default)]
    registries: BTreeMap<String, RegistryEntry>,
    /// The only registries that a repository may name, each as a host (`ghcr.io`), a host with a
    /// path (`docker.io/library`) or a domain (`*.example.com`). Any other image is an error, and
    /// no request is sent for it. An empty list allows nothing. In a path, `{repo}` stands for the
    /// repository's name. Default: every registry.
    ///
    /// Set this if you serve repositories that you do not control. A repository found by `discover`
    /// gets your registry logins only if it is set.
    #[serde(default, deserialize_with = "crate::domain::settings::present")]
    allowed_registries: Option<Vec<String>>,
    /// Settings for every repository, with the keys of `.imagebump.yaml`. A repository's own value
    /// wins. See docs/guides/fleet.md.
    defaults: Option<Box<RepositorySettings>>,
    /// Settings that a repository can only tighten, with the keys of `.imagebump.yaml`. See
    /// docs/guides/fleet.md.
    enforce: Option<Box<RepositorySettings>>,
    /// Nothing is opened, pushed or merged in any repository while a freeze is on. `true` starts
    /// one now. Default: `false`.
    freeze: Option<Freeze>,
    /// The chats that are told once when something fails or is stuck, and again when it clears. See
    /// docs/guides/fleet.md#get-told-in-a-chat.
    #[serde(default)]
    notify: Vec<NotifyEntry>,
    /// Accounts that imagebump used before. It takes over their pull requests, so list the old
    /// account when you move to another token or to an App.
    #[serde(default)]
    former_authors: Vec<String>,
    /// A file with the Sigstore trusted roots that keyless signatures are checked against, in JSON.
    /// It replaces the built-in roots of the public instance and of GitHub.
    trusted_root: Option<PathBuf>,
    /// The GitHub hosts to ask for attestations that are not in the registry. The hosts of served
    /// repositories are asked anyway.
    #[serde(default)]
    attestation_apis: BTreeMap<String, Option<AttestationApiEntry>>,
    /// How often and how long imagebump tries a registry, a forge or a git server. Each duration
    /// must be above zero and at most `24h`.
    #[serde(default)]
    pub retries: crate::sys::retry::RetryPolicy,
    /// How many repositories are worked on at once, from 1 to 255. Default: 4.
    pub concurrency: Option<NonZeroU8>,
    /// Other repositories that hold the policies and automations. Give a URL, a map with these
    /// keys, or a list. See docs/concepts/finding-the-policy.md#policies-in-another-repository.
    ///
    /// If you name no token, imagebump uses the one that this URL has under `repositories`. Failing
    /// that, it uses the served repository's token if both are on the same host.
    policies_from: Option<PoliciesFrom>,
    /// The GitHub App that logs in for every entry with no token or App of its own. Default: the
    /// variables `IMAGEBUMP_APP_ID` and `IMAGEBUMP_APP_KEY`.
    #[serde(rename = "githubApp")]
    app: Option<AppSettings>,
    /// The key and known hosts for git over SSH. Default: the variables `IMAGEBUMP_SSH_KEY` and
    /// `IMAGEBUMP_KNOWN_HOSTS`, else `~/.ssh` and the agent.
    ssh: Option<SshSettings>,
    /// The key that signs commits, on any forge. It needs `ssh-keygen` or `gpg`. If signing fails,
    /// nothing is pushed. Default: the variable `IMAGEBUMP_SIGNING_KEY`.
    signing: Option<SigningSettings>,
    /// With a GitHub App or a workflow's token, lets GitHub make the commit and sign it. The App or
    /// `github-actions[bot]` is then the author. `false` keeps the automation's author, and the
    /// commit is unsigned. A `signing` key wins over this. Default: `true`.
    api_commits: Option<bool>,
    /// When `serve` makes a pass over each repository. Default: `*/5 * * * *`.
    schedule: Option<Cron>,
    /// The time zone in which `schedule` and `freeze` are read. Default: `UTC`.
    time_zone: Option<Zone>,
    /// The address of the status page, metrics and webhooks of `serve`, as `HOST:PORT`. In a
    /// container, use `0.0.0.0:8080`. A change takes a restart. Default: `127.0.0.1:8080`.
    listen: Option<String>,
    /// The variable that holds the secret which senders of webhooks must know. Without a secret,
    /// `serve` refuses webhooks. See docs/guides/bot.md.
    webhook_secret_env: Option<String>,
    /// The file that holds the secret of webhooks, in place of `webhookSecretEnv`.
    webhook_secret_file: Option<PathBuf>,
    /// The variable that holds a token for the status page and the metrics of `serve`. Visitors
    /// send it as `Authorization: Bearer TOKEN`, or type it as the password in a browser.
    status_token_env: Option<String>,
    /// The file that holds the status token, in place of `statusTokenEnv`.
    status_token_file: Option<PathBuf>,
    /// Shows the status page and the metrics to anyone. Otherwise they need a status token unless
    /// `listen` is a loopback address. Default: `false`.
    #[serde(default)]
    status_public: bool,
    /// The file that these came from.
    #[serde(skip)]
    source: Option<PathBuf>,
    #[serde(skip)]
    root_from_flag: Option<PathBuf>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RepoEntry {
    /// The repository's HTTP or SSH URL, or a local path. With `discover`, the URL of an
    /// organisation or group.
    pub url: String,
    /// Serves the repositories of the organisation or group at `url`, except archived ones. `{}`
    /// takes them all. The entry's other keys apply to each. See docs/reference/serve.md#discovery.
    #[serde(default, deserialize_with = "crate::domain::settings::present")]
    pub discover: Option<Discover>,
    /// The kind of forge. `git` pushes branches and opens no pull requests. Default: the forge of a
    /// well-known host such as github.com.
    pub forge: Option<ForgeName>,
    /// The URL of the forge's API. Default: the usual address on the repository's host.
    pub api_url: Option<String>,
    /// The variable that holds the forge's token. See docs/guides/tokens.md. Default:
    /// `IMAGEBUMP_TOKEN`, else the forge's usual variable, such as `GITHUB_TOKEN`.
    pub token_env: Option<String>,
    /// The file that holds the token, in place of `tokenEnv`.
    pub token_file: Option<PathBuf>,
    /// A GitHub App for this entry, in place of a token. It has the keys of `githubApp` at the top.
    #[serde(rename = "githubApp")]
    pub app: Option<AppSettings>,
    /// Replaces the top-level `ssh` for this entry, and has the same keys.
    pub ssh: Option<SshSettings>,
    /// Replaces the top-level `signing` for this entry, and has the same keys.
    pub signing: Option<SigningSettings>,
    /// Whether GitHub makes and signs this entry's commits. Default: the top-level value.
    pub api_commits: Option<bool>,
    /// The branch that holds the policies and `.imagebump.yaml`. Default: the repository's default
    /// branch.
    #[schemars(extend("type" = ["string", "number", "null"]))]
    pub branch: Option<String>,
    /// The repositories that hold this entry's policies and automations. Default: the top-level value.
    pub policies_from: Option<PoliciesFrom>,
    /// The only registries that this entry may name. Default: the top-level list.
    #[serde(default, deserialize_with = "crate::domain::settings::present")]
    pub allowed_registries: Option<Vec<String>>,
    /// Replaces the top-level `defaults` for this entry.
    pub defaults: Option<Box<RepositorySettings>>,
    /// Replaces the top-level `enforce` for this entry.
    pub enforce: Option<Box<RepositorySettings>>,
    /// A freeze of this entry, beside the top's. `false` exempts the entry from the top's. Default:
    /// the top-level value.
    pub freeze: Option<Freeze>,
    /// Replaces the top-level `notify` for this entry.
    pub notify: Option<Vec<NotifyEntry>>,
    /// When `serve` makes a pass over this entry. Default: the top-level value.
    pub schedule: Option<Cron>,
    /// The time zone of this entry's schedule and freeze. Default: the top-level value.
    pub time_zone: Option<Zone>,
    /// Private repositories on the same forge whose release notes may be quoted in this entry's
    /// pull requests, as `OWNER/NAME`.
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
        let remedy = "correct it; docs/reference/settings.md lists the settings";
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

    /// With the file of `--trusted-root`, which wins over `trustedRoot`.
    pub fn with_trusted_root(self, flag: Option<&Path>) -> Self {
        Self { root_from_flag: flag.map(Path::to_owned), ..self }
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

    /// `variable` reads the environment.
    pub fn keyless(
        &self,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<KeylessSettings, Diagnostic> {
        let sources = SecretSources { folder: self.folder(), variable: &variable };
        let in_file = || Some(self.folder().join(self.trusted_root.as_ref()?));
        let root = self.root_from_flag.clone().or_else(in_file);
        KeylessSettings::new(root.as_deref(), &self.attestation_apis, &sources)
            .map_err(|problem| self.error(problem))
    }

    /// Those for the checkout with these remotes: its entry's, or else the top's.
    pub fn layers_for(&self, urls: &[String]) -> Result<OperatorLayers, Diagnostic> {
        let has = |entry: &&RepoEntry| {
            let key = key_of_url(&entry.url);
            urls.iter().map(|url| key_of_url(url)).any(|own| {
                own == key || (entry.discover.is_some() && own.starts_with(&format!("{key}/")))
            })
        };
        let top = self.top_layers()?;
        let entry =
            self.repositories.iter().filter(has).min_by_key(|entry| entry.discover.is_some());
        entry
            .map_or(Ok(top.clone()), |entry| self.layers(entry, &top))
            .map_err(|problem| self.error(problem))
    }

    fn top_layers(&self) -> Result<OperatorLayers, Diagnostic> {
        let (defaults, enforce, freeze) =
            (self.defaults.clone(), self.enforce.clone(), self.freeze.clone());
        let top = RepoEntry {
            defaults,
            enforce,
            freeze,
            time_zone: self.time_zone,
            ..RepoEntry::default()
        };
        self.layers(&top, &OperatorLayers::default()).map_err(|problem| self.error(problem))
    }

    fn layers(&self, entry: &RepoEntry, top: &OperatorLayers) -> Result<OperatorLayers, Problem> {
        let top = top.clone();
        Ok(OperatorLayers {
            defaults: layers::load("defaults", entry.defaults.as_deref(), self.folder())?
                .unwrap_or(top.defaults),
            enforced: layers::load("enforce", entry.enforce.as_deref(), self.folder())?
                .unwrap_or(top.enforced),
            freeze: entry
                .freeze
                .clone()
                .map(|own| own.over(top.freeze.clone(), top.zone))
                .or(top.freeze),
            zone: entry.time_zone.or(top.zone),
        })
    }

    /// For a command that posts nothing, and so needs no chat's address.
    pub fn without_chats(mut self) -> Self {
        self.notify.clear();
        self.repositories.iter_mut().for_each(|entry| entry.notify = None);
        self
    }

    pub fn has_repositories(&self) -> bool {
        !self.repositories.is_empty()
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
        let (keyless, top) = (self.keyless(&variable)?, self.top_layers()?);
        for (index, entry) in self.repositories.iter().enumerate() {
            repositories[index].operator =
                self.layers(entry, &top).map_err(|problem| self.entry_error(index, problem))?;
            let allowed = entry.allowed_registries.as_deref().map(registries::allowed).transpose();
            repositories[index].allowed =
                allowed.map_err(|problem| self.entry_error(index, problem))?;
            repositories[index].keyless = keyless.clone();
            let chats =
                entry.notify.as_ref().unwrap_or(&self.notify).iter().map(|own| own.chat(&sources));
            repositories[index].chats = chats
                .collect::<Result<_, _>>()
                .map_err(|problem| self.entry_error(index, problem))?;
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
