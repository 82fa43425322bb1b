//! The images of Kubernetes objects, kustomizations and Helm values.

mod layered;

use super::pipeline::Pipeline;
use super::workflow::Workflow;
use super::{Followable, FormatContext, FormatFinder, Reference, ReferenceValue};
use crate::domain::catalog::inventory::{FoundImage, ImageField, ImageSearch};
use crate::domain::catalog::parsed_files::ParsedFiles;
use crate::domain::policy::Parts;
use crate::domain::types::tree::path;

pub struct Kubernetes;

impl FormatFinder for Kubernetes {
    fn reads(&self, file: &str) -> bool {
        path::is_yaml(file) && !Workflow.reads(file) && !Pipeline.reads(file)
    }

    fn references(&self, context: &FormatContext<'_>) -> Vec<Reference> {
        let search = ImageSearch::of_workloads(context.files, |file| self.reads(file));
        let alone = search
            .images()
            .into_iter()
            .chain(search.in_patches())
            .map(|image| reference(context.files, image).provisional());
        let layered = layered::values(context, &search).into_iter();
        let layered = layered.flat_map(|(file, values)| search.in_values(&file, &values));
        alone.chain(layered.map(|image| reference(context.files, image))).collect()
    }
}

fn reference(
    files: &ParsedFiles<'_>,
    FoundImage { location, shown, field, node, .. }: FoundImage,
) -> Reference {
    let followable =
        field.and_then(|ImageField { image_as_written, image, tag, nodes, .. }| {
            if nodes.windows(2).any(|pair| pair[0].1.file() != pair[1].1.file()) {
                return Err("its tag and its digest are in different files".to_owned());
            }
            let values =
                nodes.iter().map(|(part, node)| Ok(ReferenceValue::new(files.value(node)?, *part)));
            let values = values.collect::<Result<Vec<_>, &str>>()?;
            let has_tag =
                values.iter().any(|own| Parts::of(own.part, own.value.span.text()).tag.is_some());
            Ok(Followable {
                image_as_written,
                image,
                tag: has_tag.then_some(tag),
                fixed: Default::default(),
                values,
            })
        });
    match node {
        Some(node) => Reference::at(files, &node, shown, followable),
        None => Reference::unplaced(location, shown, followable),
    }
}
