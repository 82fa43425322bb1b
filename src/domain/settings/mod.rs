//! A repository's own `.imagebump.yaml`.

mod follow;
mod freeze;
mod layers;
mod location;
mod operator;
mod parse;
mod pull_requests;
mod reader;
mod rules;
mod tighten;

use std::collections::BTreeMap;
use std::ops::Range;

use heck::ToLowerCamelCase;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

pub use follow::{Follow, Groups};
pub use freeze::Freeze;
use layers::{Ignore, Layer, Settable, join};
pub use layers::{Names, PathPattern};
use location::SettingLines;
pub use location::has_settings_name;
#[cfg(test)]
pub use location::{OPERATOR_KEYS, top_level_keys};
pub use operator::{OperatorLayer, OperatorLayers, SettingOrigin};
pub use parse::{document, parse, present};
pub use pull_requests::Split;
use pull_requests::{MaxOpen, MergedKinds, TitlePrefix, Window};
pub use rules::{IgnoredVersions, RuleSubject, UpdateRule, last_setting};

use crate::domain::gates;
use crate::domain::gates::{GateSetting, GateSettings, with_gate_keys};
use crate::domain::types::cron::Zone;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::forge::MergeMethod;
use crate::domain::types::setting::AutomationSelector;
use crate::domain::types::tree::Tree;
use crate::domain::types::variables::Variables;

/// Declares each key once. serde's `flatten` would share keys too, but cannot refuse unknown ones.
macro_rules! keys {
    (
        repository { $($(#[$own_meta:meta])* $own:ident: $own_type:ty,)* }
        both { $($(#[$meta:meta])* $key:ident: $type:ty,)* }
        gates { $($module:ident { $($name:literal $gate:ident: $setting:ident),* })* }
    ) => {
        /// A key that is not understood could be meant to hold an update back, so it is refused
        /// rather than ignored.
        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        pub struct RepositorySettings {
            $($(#[$own_meta])* pub $own: $own_type,)*
            /// Settings for single automations. A value in an entry replaces the value at the top
            /// of the file, but `ignore` lists add up. If several entries match, one with `@PATH`
            /// wins. Otherwise the last one does.
            automations: Option<Vec<Entry>>,
            #[serde(skip)]
            lines: SettingLines,
            $($(#[$meta])* $key: $type,)*
            $($(
                #[serde(rename = $name)]
                #[schemars(description = gates::$module::$setting::description())]
                $gate: Option<gates::$module::$setting>,
            )*)*
        }

        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        struct Entry {
            /// The automation, as `NAMESPACE/NAME`. If several have that name,
            /// `NAMESPACE/NAME@UPDATE-PATH` picks one. Write `default` if the repository has no
            /// ImageUpdateAutomation. A name that fits nothing is a mistake that can stop updates.
            /// See docs/reference/gates.md#mistakes.
            #[serde(rename = "match")]
            selector: AutomationSelector,
            $($(#[$meta])* #[serde(default)] $key: $type,)*
            $($(
                #[serde(default, rename = $name)]
                #[schemars(description = gates::$module::$setting::description())]
                $gate: Option<gates::$module::$setting>,
            )*)*
        }

        /// The keys that a repository and an automation can both set.
        #[derive(Clone, Debug, Default)]
        pub struct Options {
            $(pub $key: $type,)*
            pub gates: GateSettings,
        }

        impl Layer for Options {
            fn override_with(&mut self, upper: &Self) {
                $(self.$key.override_with(&upper.$key);)*
                $($(self.gates.$gate.override_with(&upper.gates.$gate);)*)*
            }
        }

        impl Options {
            /// The keys that are set, each with a text by which two values can be compared.
            fn values(&self) -> BTreeMap<String, String> {
                let own = [$(self.$key.is_set().then(|| (stringify!($key).to_lower_camel_case(), format!("{:?}", self.$key))),)*];
                let gates = [$($(self.gates.$gate.as_ref().map(|value| ($name.to_owned(), format!("{value:?}"))),)*)*];
                own.into_iter().chain(gates).flatten().collect()
            }
        }

        fn tighten_gates(gates: &mut GateSettings, enforced: &GateSettings) {
            $($(join(&mut gates.$gate, &enforced.$gate, GateSetting::tighten);)*)*
        }

        impl RepositorySettings {
            pub fn layers(&self) -> LayeredOptions {
                let entry_options = |entry: &Entry| {
                    let gates = GateSettings { $($($gate: entry.$gate.clone(),)*)* };
                    (entry.selector.clone(), Options { $($key: entry.$key.clone(),)* gates })
                };
                let gates = GateSettings { $($($gate: self.$gate.clone(),)*)* };
                LayeredOptions {
                    repository: Options { $($key: self.$key.clone(),)* gates },
                    automations: self.automations.iter().flatten().map(entry_options).collect(),
                    lines: self.lines.clone(),
                }
            }
        }
    };
}

with_gate_keys!(keys! {
    repository {
        /// Updates every image or chart that has no marker, by a rule that is inferred from its
        /// current tag. `--follow` wins over this. Default: `false`.
        follow: Option<Follow>,
        /// Divides the followed values among automations. Each key names a group, and lists its
        /// files, folders or globs. The first group that has a file gets its values, in the
        /// automation `follow/GROUP`. Other files are in `follow/default`, and GitHub's workflow
        /// files are always in `follow/workflows`.
        groups: Groups,
        /// Rules for certain images, charts and files. All that match a value apply, and a key of a
        /// later rule replaces that of an earlier one.
        rules: Vec<UpdateRule>,
        /// The values of Flux postBuild variables that are not in Git, such as those from a Secret
        /// in the cluster. `--var` wins over this. See docs/reference/layouts.md#variables.
        #[schemars(extend("additionalProperties" = {"type": ["string", "number", "boolean"]}))]
        variables: Option<Variables>,
        /// Whether to follow Flux v1 annotations. `true` follows them beside ImagePolicies, and
        /// `false` ignores them without a warning. Default: they are followed only if the
        /// repository has no ImagePolicy.
        flux_v1: Option<bool>,
        /// Whether to obey the annotations and objects of Argo CD Image Updater. See
        /// docs/reference/argo-cd.md. Default: `true`.
        #[serde(rename = "argoCD")]
        argo_cd: Option<bool>,
        /// Keeps one issue with all that is held, declined, waiting or broken. See
        /// docs/guides/fleet.md#keep-a-dashboard. Default: `false`.
        dashboard: Option<bool>,
    }
    both {
        /// Labels to put on the pull request. GitHub and GitLab create a missing label; on Gitea it
        /// must exist.
        ///
        /// Each label, reviewer and assignee is added once. If a person takes one off, it stays
        /// off.
        labels: Option<Names>,
        /// Users, and teams as `ORG/TEAM`, who are asked for a review. A name that is not a user is
        /// tried as a team. GitLab has no teams.
        reviewers: Option<Names>,
        /// Users to whom the pull request is assigned.
        assignees: Option<Names>,
        /// Opens pull requests as drafts, which imagebump never merges. If a person marks one as
        /// ready, it stays ready. On GitLab the title starts with `Draft: `, and on Gitea with
        /// `WIP: `. Default: `false`.
        draft: Option<bool>,
        /// How an automation's updates are divided among pull requests. See
        /// docs/reference/pull-requests.md#splitting. Default: `none`.
        split: Option<Split>,
        /// The most pull requests that are open at once. At the top of the file it counts all of
        /// imagebump's pull requests in the repository; in an entry, only that automation's. Other
        /// updates wait, and the report says so. Default: no limit.
        max_open: Option<MaxOpen>,
        /// Starts each pull request's title and each commit's subject, such as `chore(deps):`.
        title_prefix: Option<TitlePrefix>,
        /// The kinds of change that imagebump merges by itself once the checks pass. Every update
        /// in the pull request must be of a listed kind. List each kind that you want: `minor` does
        /// not include `patch`. See docs/reference/merging.md. Default: `false`.
        auto_merge: Option<MergedKinds>,
        /// Lets `autoMerge` merge a commit that has no checks at all. Set it only where no CI runs,
        /// because a check that takes over a minute to appear looks the same as none. Default:
        /// `false`.
        auto_merge_without_checks: Option<bool>,
        /// How `autoMerge` merges. Default: on GitHub the first of these that the base branch
        /// allows; on GitLab and Gitea the repository's default.
        merge_method: Option<MergeMethod>,
        /// The times at which pull requests may be opened, updated, merged or closed. The window is
        /// open in every minute that a line matches, so start each line with `*`: `* 9-16 * * 1-5`
        /// is office hours. `apply` obeys it too. In an entry of `automations`, `[]` lifts the
        /// repository's window. Default: always open.
        window: Option<Window>,
        /// Nothing is opened, pushed or merged while a freeze is on, and `apply` obeys it too.
        /// `true` starts one now. In an entry of `automations`, `false` lifts the repository's
        /// freeze, but not the operator's. Default: `false`.
        freeze: Option<Freeze>,
        /// The time zone in which `window` and `freeze` are read. Default: `UTC`.
        time_zone: Option<Zone>,
        /// Values that imagebump leaves alone. They are reported as held, and they leave any open
        /// pull request.
        ignore: Ignore,
    }
});

impl Options {
    /// Whether they can hold a bump back. Those that only lift a gate cannot.
    pub fn sets_gate(&self) -> bool {
        self.gates.iter().any(|(_, setting)| setting.can_hold())
            || !self.window_lines().is_empty()
            || self.may_freeze()
    }

    /// The automation that must have a value first, and the key that names it.
    pub fn source(&self) -> Option<(&'static str, &AutomationSelector)> {
        self.gates.iter().find_map(|(key, setting)| Some((key, setting.source()?)))
    }
}

/// All the settings that count for a repository.
#[derive(Debug, Default)]
pub struct ActiveSettings {
    pub options: LayeredOptions,
    /// The entries of each policy repository that supplies an automation, by its label.
    pub from_policy_repos: Vec<(String, LayeredOptions)>,
    /// Whether Flux v1 annotations count, if the repository says.
    pub flux_v1: Option<bool>,
    pub follow: Follow,
    pub has_dashboard: bool,
    /// The keys of the repository as a whole for which the operator enforces another value.
    pub overruled: Vec<&'static str>,
    pub groups: Groups,
    /// Otherwise they are the operator's.
    pub has_own_groups: bool,
    /// Those that are in force: the operator's defaults, the repository's, and the enforced ones.
    pub rules: Vec<UpdateRule>,
    pub own_rules: Range<usize>,
    /// Where the keys are set that are not an automation's.
    pub origins: Vec<SettingOrigin>,
    /// When the first rule ends.
    pub rules_change: Option<Timestamp>,
    pub operator: OperatorLayers,
}

#[derive(Debug, Default)]
pub struct LayeredOptions {
    repository: Options,
    pub automations: Vec<(AutomationSelector, Options)>,
    pub lines: SettingLines,
}

impl LayeredOptions {
    /// The options of an automation: the repository's, over them those of the entries with its name,
    /// and over those the ones with its path too.
    pub fn of(&self, name: &str, path: &str) -> Options {
        self.over(Options::default(), name, path)
    }

    fn over(&self, mut options: Options, name: &str, path: &str) -> Options {
        options.override_with(&self.repository);
        options.max_open =
            self.repository.max_open.map(MaxOpen::for_repository).or(options.max_open);
        self.entries_of(name, path).for_each(|(_, upper)| options.override_with(upper));
        options
    }

    /// With their positions. The last one wins.
    fn entries_of(
        &self,
        name: &str,
        path: &str,
    ) -> impl Iterator<Item = (usize, &Options)> + use<'_> {
        let all = self.automations.iter().enumerate();
        let mut entries =
            Vec::from_iter(all.filter(|(_, (selector, _))| selector.matches(name, path)));
        entries.sort_by_key(|(_, (selector, _))| selector.path.is_some());
        entries.into_iter().map(|(position, (_, options))| (position, options))
    }

    /// Where a key gets its value for an automation.
    pub fn place_of(&self, key: &str, name: &str, path: &str) -> Location {
        let entry = self
            .entries_of(name, path)
            .filter(|(_, options)| options.values().contains_key(key))
            .last();
        self.lines.of_key(entry.map(|(position, _)| position), key)
    }

    /// Its entries, as another repository gets them with the automations. Of the top level they
    /// keep only what gives their own keys a meaning.
    pub fn for_other_repos(mut self) -> Self {
        let Options { time_zone, gates: shared, .. } = std::mem::take(&mut self.repository);
        let sets_trust =
            self.automations.iter().filter(|(_, it)| it.gates.trust_build_time.is_some());
        let sets_trust = Vec::from_iter(sets_trust.map(|(selector, _)| selector.name.clone()));
        for (selector, Options { gates, .. }) in &mut self.automations {
            if gates.minimum_age.is_some() && !sets_trust.contains(&selector.name) {
                gates.trust_build_time.clone_from(&shared.trust_build_time);
            }
            if gates.soak.is_some() && gates.promote_from.is_none() {
                gates.promote_from.clone_from(&shared.promote_from);
            }
        }
        self.repository.time_zone = time_zone;
        self
    }

    /// Whether an entry for this automation sets `autoMerge`.
    pub fn names_auto_merge(&self, name: &str, path: &str) -> bool {
        let mut entries = self.automations.iter();
        entries
            .any(|(selector, options)| selector.matches(name, path) && options.auto_merge.is_some())
    }

    /// The files that the gates name, such as those with keys.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.all().flat_map(|options| options.gates.iter()).flat_map(|(_, setting)| setting.files())
    }

    /// `tree` holds [`Self::files`], as far as they exist.
    pub fn with_files(mut self, tree: &Tree) -> Result<Self, Diagnostic> {
        let entries = self.automations.iter_mut().map(|(_, options)| options);
        for options in entries.chain([&mut self.repository]) {
            for (key, setting) in options.gates.iter_mut() {
                setting.load(tree).map_err(|(file, problem)| {
                    problem.at(Code::Settings, &self.lines.of_value(key, &file))
                })?;
            }
        }
        Ok(self)
    }

    /// The repository's come first.
    pub fn all(&self) -> impl Iterator<Item = &Options> {
        [&self.repository].into_iter().chain(self.automations.iter().map(|(_, options)| options))
    }
}

impl RepositorySettings {
    pub fn read(tree: &Tree) -> Result<Self, Diagnostic> {
        let found = location::find(tree)?.and_then(|name| Some((name, tree.bytes(name)?)));
        let Some((name, content)) = found else { return Ok(Self::default()) };
        let bytes = content.map_err(|problem| problem.clone().in_file(Code::Settings, name))?;
        let root = parse::document(name, bytes)?;
        let remedy =
            "correct it, or upgrade imagebump; docs/reference/settings.md lists the settings";
        let settings = Self { lines: SettingLines::of(&root), ..parse::parse(&root, remedy)? };
        for name in settings.variables.iter().flat_map(Variables::keys) {
            let location = || settings.lines.of_value("variables", name);
            check_name(name)
                .map_err(|problem| problem.about("`variables`").at(Code::Settings, &location()))?;
        }
        Ok(settings)
    }

    /// The rules whose last day has not passed.
    pub fn rules_at(&self, now: Timestamp) -> Vec<UpdateRule> {
        let today = self.time_zone.unwrap_or_default().date(now);
        self.rules.iter().filter(|rule| rule.is_in_force(today)).cloned().collect()
    }

    /// When the next of its rules ends.
    fn rules_change(&self, now: Timestamp) -> Option<Timestamp> {
        let end = |rule: &UpdateRule| {
            self.time_zone.unwrap_or_default().start_of(rule.last_day()?.tomorrow().ok()?)
        };
        self.rules.iter().filter_map(end).filter(|time| *time > now).min()
    }

    /// The file's variables, and over them those of the command line.
    pub fn variables(&self, flags: &Variables) -> Variables {
        let all = self.variables.iter().flatten().chain(flags);
        all.map(|(name, value)| (name.clone(), value.replace('\n', ""))).collect()
    }
}

/// Reads `NAME=VALUE` flags. No error repeats a value.
pub fn variables_of(flags: &[String]) -> Result<Variables, Diagnostic> {
    let read = |flag: &String| {
        let (name, value) = flag
            .split_once('=')
            .ok_or_else(|| Problem::new("it has no `=`", "write it as `--var NAME=VALUE`"))?;
        check_name(name).map(|()| (name.to_owned(), value.to_owned()))
    };
    let variables: Result<_, Problem> = flags.iter().map(read).collect();
    variables.map_err(|problem| problem.about("`--var`").general(Code::Settings))
}

fn check_name(name: &str) -> Result<(), Problem> {
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_name {
        let remedy = "use letters, digits and `_`, and start with no digit";
        return Err(Problem::new(format!("`{name}` is no variable's name"), remedy));
    }
    Ok(())
}
