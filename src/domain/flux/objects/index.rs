//! The objects of one kind, found by name.

use std::collections::HashMap;
use std::ops::Deref;

use super::Object;
use crate::domain::flux::clusters::ScopeLikelihood;
use crate::domain::flux::kind::Name;

#[derive(Debug)]
pub struct Index<Spec> {
    objects: Vec<Object<Spec>>,
    by_name: HashMap<String, Namesakes>,
    /// Those with an unknown variable in their name or namespace.
    undetermined: Namesakes,
}

/// Positions among the objects.
#[derive(Debug, Default)]
struct Namesakes {
    all: Vec<usize>,
    by_scope: HashMap<usize, Vec<usize>>,
    best: Option<ScopeLikelihood>,
}

impl<Spec> Default for Index<Spec> {
    fn default() -> Self {
        Self { objects: Vec::new(), by_name: HashMap::new(), undetermined: Namesakes::default() }
    }
}

impl<Spec> Deref for Index<Spec> {
    type Target = [Object<Spec>];

    fn deref(&self) -> &Self::Target {
        &self.objects
    }
}

impl<Spec> Index<Spec> {
    /// `standing` is that of the object's scope.
    pub fn add(&mut self, object: Object<Spec>, standing: ScopeLikelihood) {
        let namesakes = match object.id.has_variable() {
            true => &mut self.undetermined,
            false => self.by_name.entry(object.id.name.clone()).or_default(),
        };
        namesakes.all.push(self.objects.len());
        namesakes.by_scope.entry(object.scope).or_default().push(self.objects.len());
        namesakes.best = namesakes.best.max(Some(standing));
        self.objects.push(object);
    }

    fn namesakes(&self, id: &Name) -> impl Iterator<Item = &Namesakes> + use<'_, Spec> {
        self.by_name.get(&id.name).into_iter().chain([&self.undetermined])
    }

    /// The positions of the objects that have this name, or might have it.
    pub fn possibly(&self, id: &Name) -> impl Iterator<Item = usize> {
        let all = self.namesakes(id).flat_map(|namesakes| &namesakes.all);
        all.copied().filter(|&index| self.objects[index].id.may_match(id))
    }

    /// Those of them that one scope has.
    pub fn possibly_in(&self, scope: usize, id: &Name) -> impl Iterator<Item = usize> {
        let own = self.namesakes(id).filter_map(move |namesakes| namesakes.by_scope.get(&scope));
        own.flatten().copied().filter(|&index| self.objects[index].id.may_match(id))
    }

    /// At least as many as there are of them, and a standing that none of them is above.
    pub fn bounds(&self, id: &Name) -> (usize, Option<ScopeLikelihood>) {
        let all = self.namesakes(id);
        all.fold((0, None), |(count, best), one| (count + one.all.len(), best.max(one.best)))
    }

    /// Each name once, in any namespace.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str).filter(|name| !name.is_empty())
    }
}
