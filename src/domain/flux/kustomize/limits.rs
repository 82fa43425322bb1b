//! What builds may use. Overlays that list one another twice double the work at each level.

use std::collections::{BTreeSet, HashSet};

use super::build::Build;
use super::resource::Resource;
use crate::domain::flux::kind::ObjectKind;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};

/// Of one build.
pub const MAX_WEIGHT: usize = 50_000;
const MAX_REPEATS: usize = 1_000;
const MAX_COMPONENTS: usize = 500;
const BYTES_PER_OBJECT: usize = 4 << 10;
/// Real ones hold dashboards and scripts.
const BYTES_PER_CONFIG_MAP: usize = 64 << 10;

pub fn past_limit(cause: String, location: &Location) -> Diagnostic {
    let remedy = "find what is included many times; until then nothing that this builds is used";
    Problem::new(cause, remedy).at(Code::BuildLimit, location)
}

impl Build<'_> {
    /// The number of its objects, of which one that is large or often renamed counts as several.
    pub fn weight(&self) -> usize {
        let weight = |resource: &Resource| {
            let unit = if resource.is(ObjectKind::ConfigMap) {
                BYTES_PER_CONFIG_MAP
            } else {
                BYTES_PER_OBJECT
            };
            1 + resource.node().size() / unit + resource.every_id().count() / 4
        };
        self.resources.iter().map(weight).sum()
    }

    /// Past a limit it keeps one spoiled copy of each object, so that they are unknown, not absent.
    pub(super) fn keep_within_limits(&mut self, location: impl FnOnce() -> Location) {
        let cause = match &self.excess {
            Some(error) => return self.cut(error.clone()),
            None if self.components > MAX_COMPONENTS => {
                format!("a build applies components over {MAX_COMPONENTS} times")
            }
            None if self.weight() > MAX_WEIGHT => {
                format!("this build expands to over {MAX_WEIGHT} objects")
            }
            None if self.resources.len() > MAX_REPEATS && self.repeats() > MAX_REPEATS => {
                format!("this build has over {MAX_REPEATS} objects that it holds already")
            }
            None => return,
        };
        let error = past_limit(cause, &location());
        self.damage(error.clone());
        self.cut(error);
    }

    /// Kustomize refuses even one.
    fn repeats(&self) -> usize {
        let ids = self
            .resources
            .iter()
            .map(|resource| (resource.place(), &resource.id().namespace, &resource.id().name));
        self.resources.len() - ids.collect::<BTreeSet<_>>().len()
    }

    fn cut(&mut self, error: Diagnostic) {
        let mut seen = HashSet::new();
        self.resources.retain(|resource| {
            let (Location { file, line }, [first, last]) =
                (resource.place(), resource.first_and_last_id());
            seen.insert((file, line, first.name.clone(), last.namespace.clone()))
        });
        self.resources.iter_mut().for_each(Resource::keep_outline);
        self.spoil_all(&error);
        self.excess = Some(error);
    }
}
