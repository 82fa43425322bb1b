//! Cuts a repository into units: each kustomization that no other lists, and each folder's loose
//! files. So a patch is never taken for an object, nor a base for what its overlay makes of it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::domain::flux::kustomize::{Build, KustomizeBuilder};
use crate::domain::types::tree::path;

pub struct Unit<'t> {
    pub repository: usize,
    pub folder: &'t str,
    /// Whatever reads this file applies the whole unit.
    pub witness: &'t str,
    pub build: Rc<Build<'t>>,
    /// Loose files beside a kustomization that leaves them out.
    pub is_unlisted: bool,
}

pub fn of<'t>(repository: usize, builder: &mut KustomizeBuilder<'t>) -> Vec<Unit<'t>> {
    let overlays = Rc::clone(&builder.files.overlays);
    let listed = overlays.iter().flat_map(|(folder, (_, overlay))| {
        overlay.needs().filter_map(|entry| path::join(folder, entry))
    });
    let listed: BTreeSet<_> = listed.collect();
    let (mut units, mut read) = (Vec::new(), BTreeSet::new());
    // In a cycle every folder is listed, and none is built unless the listed ones get a turn too.
    let (inner, tops): (Vec<_>, Vec<_>) =
        overlays.iter().partition(|(folder, _)| listed.contains(**folder));
    for (&folder, &(witness, _)) in tops.into_iter().chain(inner) {
        if !read.contains(witness) {
            let build = builder.build(folder);
            read.extend(build.reads.iter().copied());
            units.push(Unit { repository, folder, witness, build, is_unlisted: false });
        }
    }
    let mut loose = BTreeMap::<_, (&str, Build<'t>)>::new();
    for (file, _) in builder.files.tree.yaml().filter(|(file, _)| !read.contains(file)) {
        let (_, build) = loose.entry(path::parent(file)).or_insert((file, Build::default()));
        build.add_file(&builder.files, file);
    }
    loose.retain(|_, (_, build)| !build.resources.is_empty());
    units.extend(loose.into_iter().map(|(folder, (witness, build))| Unit {
        repository,
        folder,
        witness,
        build: Rc::new(build),
        is_unlisted: overlays.contains_key(folder),
    }));
    units
}
