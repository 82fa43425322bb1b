//! A repository's own `.imagebump.yaml`.

mod gates;
mod layers;
mod location;
mod parse;
mod pull_requests;
mod reader;
mod tighten;

use schemars::JsonSchema;
use serde::Deserialize;

pub use gates::{HumanDuration, Platforms};
use gates::{PromoteFrom, Together, Verify};
use layers::{Ignore, Layer};
pub use layers::{Names, PathPattern};
use location::SettingLines;
pub use location::has_settings_name;
#[cfg(test)]
pub use location::{OPERATOR_KEYS, top_level_keys};
pub use parse::{document, parse, present};
pub use pull_requests::Split;
use pull_requests::{MergedKinds, Window};

use crate::domain::types::cron::Zone;
use crate::domain::types::diagnostic::{Code, Diagnostic, Problem};
use crate::domain::types::forge::MergeMethod;
use crate::domain::types::tree::{Tree, path};
use crate::domain::types::variables::Variables;

/// Declares each key once. serde's `flatten` would share keys too, but cannot refuse unknown ones.
macro_rules! keys {
    (
        repository { $($(#[$own_meta:meta])* $own:ident: $own_type:ty,)* }
        both { $($(#[$meta:meta])* $key:ident: $type:ty,)* }
    ) => {
        /// A key that is not understood could be meant to hold an update back, so it is refused
        /// rather than ignored.
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        pub struct RepositorySettings {
            $($(#[$own_meta])* pub $own: $own_type,)*
            /// Settings for single automations, over the repository's.
            automations: Option<Vec<Entry>>,
            #[serde(skip)]
            lines: SettingLines,
            $($(#[$meta])* $key: $type,)*
        }

        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        struct Entry {
            /// The automation, as NS/NAME or NS/NAME@UPDATE-PATH.
            #[serde(rename = "match")]
            choice: AutomationSelector,
            $($(#[$meta])* #[serde(default)] $key: $type,)*
        }

        /// The keys that a repository and an automation can both set.
        #[derive(Clone, Debug, Default)]
        pub struct Options {
            $(pub $key: $type,)*
        }

        impl Layer for Options {
            fn override_with(&mut self, upper: &Self) {
                $(self.$key.override_with(&upper.$key);)*
            }
        }

        impl RepositorySettings {
            pub fn levels(&self) -> LayeredOptions {
                let level = |entry: &Entry| (entry.choice.clone(), Options { $($key: entry.$key.clone(),)* });
                LayeredOptions {
                    repository: Options { $($key: self.$key.clone(),)* },
                    automations: self.automations.iter().flatten().map(level).collect(),
                    lines: self.lines.clone(),
                }
            }
        }
    };
}

keys! {
    repository {
        /// postBuild variables to which Git gives no value.
        #[schemars(extend("additionalProperties" = {"type": ["string", "number", "boolean"]}))]
        variables: Option<Variables>,
        /// Whether Flux v1 annotations count in a repository that has ImagePolicies.
        flux_v1: Option<bool>,
    }
    both {
        /// Labels for the pull request.
        labels: Option<Names>,
        /// Accounts or teams that are asked for a review.
        reviewers: Option<Names>,
        /// Accounts to which the pull request is assigned.
        assignees: Option<Names>,
        /// Whether the pull request is opened as a draft.
        draft: Option<bool>,
        /// Which bumps get a pull request of their own.
        split: Option<Split>,
        /// The kinds of change that the bot merges, if a pull request has no others.
        auto_merge: Option<MergedKinds>,
        /// Whether a commit that has no checks at all may be merged.
        auto_merge_without_checks: Option<bool>,
        /// How the bot merges. The default is a method that the base branch allows.
        merge_method: Option<MergeMethod>,
        /// Cron lines outside whose minutes nothing is opened or updated.
        window: Option<Window>,
        /// The time zone of `window`, by its IANA name. The default is UTC.
        time_zone: Option<Zone>,
        /// Policies and paths whose values stay.
        ignore: Ignore,
        /// The platforms whose loss holds a tag. `true`, the default, is linux/amd64 and linux/arm64.
        platforms: Option<Platforms>,
        /// How old an image must be before it is offered, such as `72h`.
        minimum_age: Option<HumanDuration>,
        /// The automation that must have a tag on its base branch first, as NAMESPACE/NAME.
        promote_from: Option<PromoteFrom>,
        /// How long the automation of `promoteFrom` must have had it, such as `24h`.
        soak: Option<HumanDuration>,
        /// Policies that move only to the same version: one list, or a list of lists.
        together: Option<Together>,
        /// The cosign public key that must have signed an image's digest.
        verify: Option<Verify>,
    }
}

/// `NS/NAME`, or `NS/NAME@UPDATE-PATH`. A colon may stand for the first slash, as in a marker.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct AutomationSelector {
    pub written: String,
    pub name: String,
    path: Option<String>,
}

impl TryFrom<String> for AutomationSelector {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let (name, path) = written.split_once('@').map_or((&*written, None), |(a, b)| (a, Some(b)));
        let leaves = || format!("the path in `{written}` leaves the repository");
        let path = path.map(|path| path::clean(path).ok_or_else(leaves)).transpose()?;
        Ok(Self { name: name.replacen(':', "/", 1), path, written })
    }
}

impl AutomationSelector {
    pub fn picks(&self, name: &str, path: &str) -> bool {
        self.name == name && self.path.as_deref().is_none_or(|own| own == path)
    }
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
        let mut entries: Vec<_> =
            self.automations.iter().filter(|(choice, _)| choice.picks(name, path)).collect();
        entries.sort_by_key(|(choice, _)| choice.path.is_some());
        let mut options = self.repository.clone();
        for (_, upper) in entries {
            options.override_with(upper);
        }
        options
    }

    /// Its entries, as another repository gets them with the automations. Of the top level they
    /// keep only what gives their own keys a meaning.
    pub fn lent(mut self) -> Self {
        let Options { time_zone, promote_from, .. } = std::mem::take(&mut self.repository);
        for (_, entry) in self.automations.iter_mut().filter(|(_, entry)| entry.soak.is_some()) {
            entry.promote_from = entry.promote_from.take().or_else(|| promote_from.clone());
        }
        self.repository.time_zone = time_zone;
        self
    }

    /// Whether an entry for this automation sets `autoMerge`.
    pub fn names_auto_merge(&self, name: &str, path: &str) -> bool {
        let mut entries = self.automations.iter();
        entries.any(|(choice, options)| choice.picks(name, path) && options.auto_merge.is_some())
    }

    /// The files that hold the keys of `verify`.
    pub fn key_files(&self) -> impl Iterator<Item = &String> {
        self.all().filter_map(|options| options.verify.as_ref()).flat_map(Verify::files)
    }

    pub fn with_keys(mut self, tree: &Tree) -> Result<Self, Diagnostic> {
        let entries = self.automations.iter_mut().map(|(_, options)| options);
        for options in entries.chain([&mut self.repository]) {
            options.verify.iter_mut().try_for_each(|verify| verify.load(tree, &self.lines))?;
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
        let remedy = "correct it, or upgrade imagebump; docs/settings.md lists the settings";
        let settings = Self { lines: SettingLines::of(&root), ..parse::parse(&root, remedy)? };
        for name in settings.variables.iter().flat_map(Variables::keys) {
            let place = || settings.lines.of_value("variables", name);
            check_name(name).map_err(|it| it.about("`variables`").at(Code::Settings, &place()))?;
        }
        Ok(settings)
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
