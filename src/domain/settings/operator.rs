//! What the operator sets for a repository: defaults below its own settings, and what is enforced
//! above them.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    ActiveSettings, Follow, Freeze, LayeredOptions, Options, RepositorySettings, UpdateRule,
};
use crate::domain::types::cron::Zone;
use crate::domain::types::diagnostic::{Diagnostic, Problem};
use crate::domain::types::tree::Tree;
use crate::domain::types::variables::Variables;

/// Enforcing one of these takes nothing from a repository's own value.
const ADDED_UP: [&str; 8] =
    ["labels", "reviewers", "assignees", "ignore", "window", "timeZone", "freeze", "together"];

/// The operator's `defaults` or `enforce`, with the keys that it names loaded.
#[derive(Debug, Default)]
pub struct OperatorLayer {
    settings: RepositorySettings,
    pub options: LayeredOptions,
}

#[derive(Clone, Debug, Default)]
pub struct OperatorLayers {
    pub defaults: Arc<OperatorLayer>,
    pub enforced: Arc<OperatorLayer>,
    pub freeze: Option<Freeze>,
    /// That of `freeze`.
    pub zone: Option<Zone>,
}

impl OperatorLayer {
    /// `read` gives the files that the gates name.
    pub fn new(
        settings: RepositorySettings,
        read: impl FnOnce(Vec<&str>) -> Result<Tree, Problem>,
    ) -> Result<Self, Problem> {
        let options = settings.layers();
        let tree = read(options.files().collect())?;
        Ok(Self { options: options.with_files(&tree).map_err(|error| error.problem)?, settings })
    }

    /// An error if it has a setting that a repository could dodge, or that could undo its limits.
    pub fn check_enforceable(&self) -> Result<(), Problem> {
        let own = &self.settings;
        let loosens = |rule: &UpdateRule| {
            rule.versions.is_some() || rule.pin == Some(false) || rule.majors == Some(true)
        };
        let keys = [
            ("`automations`, whose names a repository chooses,", own.automations.is_some()),
            ("`groups`", !own.groups.0.is_empty()),
            ("`variables`", own.variables.is_some()),
            ("`fluxV1`", own.flux_v1.is_some()),
            ("`argoCD`", own.argo_cd.is_some()),
            (
                "a rule with `versions`, `pin: false` or `majors: true`",
                own.rules.iter().any(loosens),
            ),
        ];
        keys.into_iter().find(|(_, is_set)| *is_set).map_or(Ok(()), |(key, _)| {
            Err(Problem::new(format!("{key} cannot be enforced"), "move it to `defaults`"))
        })
    }
}

impl OperatorLayers {
    /// Fills in what a repository leaves out, of the keys that are not an automation's.
    pub fn complete(&self, mut own: RepositorySettings) -> RepositorySettings {
        let defaults = &self.defaults.settings;
        own.follow = own.follow.or(defaults.follow);
        own.flux_v1 = own.flux_v1.or(defaults.flux_v1);
        own.argo_cd = own.argo_cd.or(defaults.argo_cd);
        let variables = defaults.variables.clone().into_iter().chain(own.variables).flatten();
        own.variables = Some(Variables::from_iter(variables));
        own
    }

    /// `own` is what the repository says.
    pub fn has_dashboard(&self, own: Option<bool>) -> bool {
        self.enforced.settings.dashboard.or(own).or(self.defaults.settings.dashboard) == Some(true)
    }

    /// Those of the keys that are not an automation's.
    fn origins_of_top_keys(
        &self,
        own: &RepositorySettings,
        follow: Option<Follow>,
        overruled: &[(&str, bool)],
    ) -> Vec<SettingOrigin> {
        let origin = |key: &str| {
            let has_key = |layer: &RepositorySettings| match key {
                "argoCD" => layer.argo_cd.is_some(),
                "dashboard" => layer.dashboard.is_some(),
                "fluxV1" => layer.flux_v1.is_some(),
                "follow" => layer.follow.is_some(),
                "groups" => !layer.groups.0.is_empty(),
                "rules" => !layer.rules.is_empty(),
                _ => layer.variables.is_some(),
            };
            let is_own = own.lines.has_key(key);
            let keeps_default = !is_own || matches!(key, "rules" | "variables");
            let from = [
                (has_key(&self.defaults.settings) && keeps_default)
                    .then(|| "the operator's `defaults`".to_owned()),
                is_own.then(|| own.lines.of_key(None, key).to_string()),
                has_key(&self.enforced.settings).then(|| "the operator's `enforce`".to_owned()),
                follow.filter(|_| key == "follow").map(|_| "`--follow`".to_owned()),
            ];
            let from = Vec::from_iter(from.into_iter().flatten());
            (!from.is_empty()).then(|| SettingOrigin {
                key: key.to_owned(),
                from,
                overruled: overruled.contains(&(key, true)),
            })
        };
        ["argoCD", "dashboard", "fluxV1", "follow", "groups", "rules", "variables"]
            .into_iter()
            .filter_map(origin)
            .collect()
    }

    /// `tree` holds the repository's files, and `follow` is that of the command line.
    pub fn over(
        &self,
        own: RepositorySettings,
        tree: &Tree,
        follow: Option<Follow>,
        now: Timestamp,
    ) -> Result<ActiveSettings, Diagnostic> {
        let (defaults, enforced) = (&self.defaults.settings, &self.enforced.settings);
        let is_own = |key: &str| own.lines.has_key(key);
        let overruled = [
            (
                "follow",
                is_own("follow") && enforced.follow.is_some_and(|value| Some(value) != own.follow),
            ),
            (
                "dashboard",
                own.dashboard.zip(enforced.dashboard).is_some_and(|(own, value)| own != value),
            ),
        ];
        let (lower, middle) = (defaults.rules_at(now), own.rules_at(now));
        Ok(ActiveSettings {
            options: own.layers().with_files(tree)?,
            from_policy_repos: Vec::new(),
            operator: self.clone(),
            flux_v1: own.flux_v1,
            overruled: overruled
                .into_iter()
                .filter_map(|(key, differs)| differs.then_some(key))
                .collect(),
            has_dashboard: self.has_dashboard(own.dashboard),
            follow: follow.or(enforced.follow).or(own.follow).unwrap_or_default(),
            origins: self.origins_of_top_keys(&own, follow, &overruled),
            rules_change: [defaults, &own, enforced]
                .iter()
                .filter_map(|layer| layer.rules_change(now))
                .min(),
            own_rules: lower.len()..lower.len() + middle.len(),
            rules: [lower, middle, enforced.rules_at(now)].concat(),
            has_own_groups: !own.groups.0.is_empty(),
            groups: if own.groups.0.is_empty() { defaults.groups.clone() } else { own.groups },
        })
    }
}

/// Where one of an automation's settings is set.
#[derive(Clone, Debug, serde::Serialize)]
pub struct SettingOrigin {
    pub key: String,
    /// The lowest layer comes first.
    pub from: Vec<String>,
    /// The repository sets it, and another value counts.
    pub overruled: bool,
}

impl ActiveSettings {
    /// The options of an automation, under the settings of these policy repositories.
    pub fn options_of(
        &self,
        name: &str,
        path: &str,
        suppliers: &[&(String, LayeredOptions)],
    ) -> Options {
        let OperatorLayers { defaults, enforced, freeze, zone } = &self.operator;
        let mut options = self.options.over(defaults.options.of(name, path), name, path);
        suppliers.iter().for_each(|(_, layers)| options.enforce(&layers.of(name, path)));
        let mut upper = enforced.options.of(name, path);
        upper.time_zone = upper.time_zone.or(*zone);
        // These are limits, and turn no merging on.
        upper.auto_merge.take_if(|_| options.auto_merge.is_none());
        upper.auto_merge_without_checks.take_if(|_| options.auto_merge_without_checks.is_none());
        options.enforce(&upper);
        options.add_freeze(freeze.as_ref(), *zone);
        options
    }

    /// For each key that is set for an automation, where. `active` are the options that count.
    pub fn origins(
        &self,
        (name, path): (&str, &str),
        suppliers: &[&(String, LayeredOptions)],
        active: &Options,
    ) -> Vec<SettingOrigin> {
        let OperatorLayers { defaults, enforced, freeze, .. } = &self.operator;
        let own = self.options.of(name, path);
        let (lower, own_values) = (defaults.options.of(name, path).values(), own.values());
        let upper = suppliers
            .iter()
            .map(|(label, layers)| (format!("{label}{}", layers.lines.file()), layers));
        let upper = upper.chain([("the operator's `enforce`".to_owned(), &enforced.options)]);
        let mut upper =
            Vec::from_iter(upper.map(|(source, layers)| (source, layers.of(name, path).values())));
        upper.push((
            "the operator's `freeze`".to_owned(),
            Options { freeze: freeze.clone(), ..Options::default() }.values(),
        ));
        let origin = |(key, value): (String, String)| {
            let own_value = own_values.get(&key);
            let is_default = lower.contains_key(&key) && (own_value.is_none() || key == "ignore");
            let mut from =
                Vec::from_iter(is_default.then(|| "the operator's `defaults`".to_owned()));
            from.extend(own_value.map(|_| self.options.place_of(&key, name, path).to_string()));
            from.extend(
                upper
                    .iter()
                    .filter(|(_, values)| values.contains_key(&key))
                    .map(|(source, _)| source.clone()),
            );
            let adds_up = ADDED_UP.contains(&&*key)
                || (key == "verify" && own.gates.verify.iter().any(|all| !all.0.is_empty()));
            let overruled = !adds_up && own_value.is_some_and(|own| *own != value);
            (!from.is_empty()).then_some(SettingOrigin { key, from, overruled })
        };
        active.values().into_iter().filter_map(origin).collect()
    }
}
