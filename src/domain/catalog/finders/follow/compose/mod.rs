//! The images of Compose's services, with the variables of the `.env` beside each file.

use std::collections::HashMap;

use super::dotenv::DotenvVariables;
use super::interpolation::Binding;
use super::{FormatContext, FormatFinder, Reference};
use crate::domain::catalog::inventory::compose::{Builds, is_compose, services};
use crate::domain::types::tree::path;
use crate::domain::yaml::mentions;

pub struct Compose;

impl FormatFinder for Compose {
    fn reads(&self, file: &str) -> bool {
        path::is_yaml(file)
    }

    fn references(&self, context: &FormatContext<'_>) -> Vec<Reference> {
        let files = context.yaml_files(|file, bytes| {
            let is_hidden = file.split('/').any(|part| part.starts_with('.'));
            path::name(file).contains("compose")
                || (!is_hidden && mentions(bytes, "services") && mentions(bytes, "image"))
        });
        let documents = files
            .iter()
            .flat_map(|(file, parsed)| parsed.objects().into_iter().map(|root| (*file, root)));
        let documents = documents.filter(|(file, root)| is_compose(file, root));
        let builds = Builds::new(documents.clone());
        let (mut found, mut folders) = (Vec::new(), HashMap::new());
        for (file, root) in documents {
            let folder = path::parent(file);
            let variables = &*folders.entry(folder).or_insert_with(|| variables(context, folder));
            let lookup =
                |name: &str| variables.as_ref().map_or(Binding::Unknown, |all| all.get(name));
            for (name, service) in services(file, root) {
                let reference =
                    service.get("image").and_then(|image| context.image_at(image, &lookup));
                found.extend(
                    reference.map(|reference| {
                        (reference, builds.objection(file, name, service), folder)
                    }),
                );
            }
        }
        // One service may run what another builds, under a name with a variable in it.
        let name = |reference: &Reference| Some(reference.followable.as_ref().ok()?.image.clone());
        let built = found
            .iter()
            .filter_map(|(reference, why, folder)| Some(((*folder, name(reference)?), (*why)?)));
        let built: HashMap<_, _> = built.collect();
        let settle = |(reference, why, folder): (Reference, Option<&str>, &str)| {
            let why = why.or_else(|| built.get(&(folder, name(&reference)?)).copied());
            reference.unless(why)
        };
        found.into_iter().map(settle).collect()
    }
}

/// `None` if the folder has a `.env` that cannot be read.
fn variables(context: &FormatContext<'_>, folder: &str) -> Option<DotenvVariables> {
    let file = path::join(folder, ".env")?;
    match context.tree.exists(&file) || context.tree.is_behind_link(&file) {
        true => context.in_text(&file, |file, text| Ok(DotenvVariables::read(file, text))),
        false => Some(DotenvVariables::default()),
    }
}
