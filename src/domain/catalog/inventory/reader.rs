//! Finds the images of one object, in every shape that people write them in.

use super::context::{FileContext, image_entries};
use super::naming::Named;
use super::overrides::post_rendered;
use super::{FoundImage, ImageField, compose, naming};
use crate::domain::catalog::finders::flux_v1;
use crate::domain::catalog::finders::markers::Neighbours;
use crate::domain::catalog::helm_values::application_sources;
use crate::domain::catalog::image_fields;
use crate::domain::catalog::image_fields::{FoundFields, ImageFields};
use crate::domain::flux::ObjectKind;
use crate::domain::policy::{KeyMeaning, RefPart, role_of_key};
use crate::domain::types::image::{Image, is_digest};
use crate::domain::types::reason::HoldReason;
use crate::domain::yaml;
use crate::domain::yaml::{Node, Scalar, YamlFile};

#[derive(Clone, Copy)]
pub struct ImageReader<'a> {
    pub file: &'a str,
    /// `None` if the object is made of several files.
    pub places: Option<MarkerPlaces<'a>>,
    pub context: &'a FileContext<'a>,
    /// Why no image here can be managed.
    pub objection: Option<&'static str>,
    pub reads_charts: bool,
}

/// What tells whether a marker would fit a value of one file.
#[derive(Clone, Copy)]
pub struct MarkerPlaces<'a> {
    pub source: &'a YamlFile<'a>,
    pub neighbours: &'a Neighbours,
}

impl ImageReader<'_> {
    pub fn read(&self, object: &Node) -> Vec<FoundImage> {
        let values = object.at("spec.values").unwrap_or(object);
        let moved = values
            .text_at("global.imageRegistry")
            .map(|_| "`global.imageRegistry` may replace its registry");
        Self { objection: self.objection.or(flux_v1::objection(object)).or(moved), ..*self }
            .search(object)
    }

    fn search(&self, object: &Node) -> Vec<FoundImage> {
        if ObjectKind::of(object).is_some_and(ObjectKind::is_image)
            || object.text_at("kind") == Some("CustomResourceDefinition")
        {
            return Vec::new();
        }
        let container = |fields| self.found_under_images(fields, None, object);
        let mut found: Vec<_> =
            image_fields::in_containers(object).into_iter().map(container).collect();
        for (name, service) in compose::services(self.file, object) {
            let objection = self.context.builds.objection(self.file, name, service);
            found.extend(
                image_fields::in_map("", service).map(|fields| self.found_image(fields, objection)),
            );
        }
        for entry in image_entries(self.file, object) {
            let (image, tag) = (entry.get("newName").or(entry.get("name")), entry.get("newTag"));
            let digest = entry.get("digest").filter(|node| node.text().is_some_and(is_digest));
            let says_version = |image: &&Node| {
                tag.is_some()
                    || entry.get("digest").is_some()
                    || image.text().is_some_and(|text| text.contains(':'))
            };
            let fields = image.filter(says_version).map(|image| ImageFields {
                container: String::new(),
                registry: None,
                image,
                tag,
                digest,
            });
            let objection = (tag.is_none() && digest.is_some())
                .then_some("it has a digest and no tag to follow");
            let found_image = |fields| self.found_under_images(Ok(fields), objection, entry);
            found.extend(fields.map(found_image));
        }
        for dependency in object.items_at("dependencies").filter(|_| self.reads_charts) {
            let url = dependency.text_at("repository").and_then(|url| url.strip_prefix("oci://"));
            found.extend(url.and_then(|url| {
                self.chart_in(url, dependency.text_at("name"), dependency.get("version"))
            }));
        }
        application_sources(object)
            .into_iter()
            .for_each(|source| self.application(source, &mut found));
        if self.reads_charts {
            found.extend(self.artifact(object).into_iter().chain(self.chart(object)));
        }
        self.anywhere(object, self.context.registry_key(self.file, object).as_deref(), &mut found);
        for image in &mut found {
            let changed = image
                .field
                .as_ref()
                .ok()
                .and_then(|found| post_rendered(object, &found.image_as_written));
            changed.into_iter().for_each(|why| image.field = Err(why));
        }
        found
    }

    /// The image that an operation of a JSON patch gives a container.
    pub fn operation(&self, operation: &Node) -> Option<FoundImage> {
        let is_image = |path: &&str| path.ends_with("/image") && path.contains("ontainers/");
        operation
            .text_at("path")
            .filter(is_image)
            .filter(|_| matches!(operation.text_at("op"), Some("add" | "replace")))?;
        let container =
            operation.map([(operation.string("image"), operation.get("value")?.clone())]);
        image_fields::in_map("", &container)
            .map(|fields| self.found_under_images(fields, None, operation))
    }

    /// One source of an Argo CD Application.
    fn application(&self, source: &Node, found: &mut Vec<FoundImage>) {
        let url = source
            .text_at("repoURL")
            .map(|url| url.trim_start_matches("oci://"))
            .filter(|url| self.reads_charts && !url.contains("://"));
        found.extend(url.and_then(|url| {
            self.chart_in(url, source.text_at("chart"), source.get("targetRevision"))
        }));
        for entry in source.items_at("kustomize.images") {
            // `OLD=NEW:TAG`. A marker replaces what follows the `=`.
            let text = entry.text().unwrap_or_default();
            let (old, new) = text.split_once('=').unwrap_or(("", text));
            let image = entry.string(new);
            let fields = ImageFields {
                container: String::new(),
                registry: None,
                image: &image,
                tag: None,
                digest: None,
            };
            let field = fields.reference().map_err(|problem| problem.cause).and_then(
                |(image_as_written, image, tag)| {
                    let objection = old
                        .contains([':', '@'])
                        .then_some("the name before its `=` has a tag or port");
                    let name = (image_as_written, image, tag.ok_or("it has no tag")?.to_owned());
                    self.field(
                        name,
                        objection,
                        [(RefPart::Whole, Some(entry)), (RefPart::Digest, None)],
                    )
                },
            );
            found.push(self.at(entry, new.to_owned(), field));
        }
        let inline = Self {
            objection: Some("it lies in a block of text; `valuesObject` would do"),
            ..*self
        };
        for values in source
            .at("helm.values")
            .and_then(|text| yaml::parse_inner(text).ok())
            .unwrap_or_default()
        {
            let from = found.len();
            inline.anywhere(&values, None, found);
            found[from..].iter_mut().for_each(|image| image.offset = None);
        }
    }

    /// Helm values and custom resources have images at any depth. Only what has a tag counts
    /// there: many an `image` is a picture. `above` is a key further out that gives a registry.
    fn anywhere(&self, node: &Node, above: Option<&str>, found: &mut Vec<FoundImage>) {
        let found_image = |Named { found, doubt }, objection: Option<&str>| {
            self.found_image(found, objection.or(doubt.as_deref()))
        };
        let is_flat = node.get("tag").is_some()
            && node.text_at("repository").is_some_and(|name| Image::parse(name).is_ok());
        found.extend(is_flat.then(|| found_image(naming::at_key(node, "repository", above), None)));
        let own = naming::registry_key(node);
        let inner = own.as_deref().or(above);
        for (key, value) in node.entries() {
            let names_image = |key: &&str| {
                let is_part = |(_, meaning)| {
                    meaning == KeyMeaning::Name
                        || (meaning == KeyMeaning::Repository && key.contains("mage"))
                };
                !key.contains('/') && role_of_key(key).is_some_and(is_part)
            };
            let Some(key) = key.text().filter(names_image) else { continue };
            let is_tagged = |named: &Named<'_>| {
                let fields = named.found.as_ref();
                fields
                    .map_or(true, |fields| fields.reference().is_ok_and(|(.., tag)| tag.is_some()))
            };
            let name_key =
                ["repository", "name", "repo"].into_iter().find(|key| value.get(key).is_some());
            match (name_key, value.get("tag")) {
                _ if value.is_string() => {
                    let own = Some(naming::at_key(node, key, above)).filter(is_tagged);
                    found.extend(own.map(|named| found_image(named, None)));
                }
                (Some(name_key), tag) if tag.is_some() || name_key == "repository" => {
                    let own = naming::at_key(value, name_key, inner);
                    let objection =
                        (!is_tagged(&own)).then_some("it has no tag, so the chart decides");
                    found.push(found_image(own, objection));
                }
                (None, Some(tag)) if tag.text().is_some() => {
                    let shown = format!(":{}", tag.text().unwrap_or_default());
                    found.push(self.at(
                        tag,
                        shown,
                        Err("only the chart knows its name".to_owned()),
                    ));
                }
                _ => {}
            }
        }
        let entries = node.entries().into_iter().map(|(_, value)| value);
        entries
            .chain(node.items().into_iter().flatten())
            .filter(|value| value.text().is_none())
            .for_each(|value| self.anywhere(value, inner, found));
    }

    /// For a value that the `images` of a kustomization can change. `holder` is its object or entry.
    fn found_under_images(
        &self,
        found: FoundFields<'_>,
        objection: Option<&str>,
        holder: &Node,
    ) -> FoundImage {
        let name = found.as_ref().ok().and_then(|fields| fields.reference().ok());
        let overrides = &self.context.overrides;
        let changed = name.and_then(|(name, ..)| overrides.objection(&name, self.file, holder));
        self.found_image(found, objection.or(changed.as_deref()))
    }

    fn found_image(&self, found: FoundFields<'_>, objection: Option<&str>) -> FoundImage {
        let fields = match found {
            Ok(fields) => fields,
            Err(misfit) => {
                let field = Err(format!("{}: {}", misfit.problem.cause, misfit.problem.remedy));
                return FoundImage {
                    location: misfit.location,
                    offset: None,
                    node: None,
                    shown: misfit.container.into(),
                    field,
                };
            }
        };
        let parts = [
            (fields.registry, "/"),
            (Some(fields.image), if fields.tag.is_some() { ":" } else { "" }),
            (fields.tag, ""),
        ];
        let shown = parts
            .iter()
            .filter_map(|(node, after)| Some(format!("{}{after}", node.as_ref()?.text()?)))
            .collect();
        let field = fields.reference().map_err(|problem| problem.cause).and_then(
            |(image_as_written, image, tag)| {
                let is_pinned = fields.tagged().text().is_some_and(|text| text.contains('@'));
                let objection = objection.or(match (tag, fields.tag, fields.registry) {
                    (None, ..) if is_pinned => Some("it has a digest and no tag to follow"),
                    (None, Some(_), _) => Some("its tag is empty, so the chart decides"),
                    (_, None, Some(_)) => Some("its registry stands apart, and its tag does not"),
                    _ => None,
                });
                let part = if fields.tag.is_some() { RefPart::Tag } else { RefPart::Whole };
                let name = (image_as_written, image, tag.unwrap_or("latest").to_owned());
                self.field(
                    name,
                    objection,
                    [(part, Some(fields.tagged())), (RefPart::Digest, fields.digest)],
                )
            },
        );
        self.at(fields.tagged(), shown, field)
    }

    pub fn at(&self, node: &Node, shown: String, field: Result<ImageField, String>) -> FoundImage {
        FoundImage {
            location: node.place(),
            offset: self
                .places
                .and_then(|places| places.source.parsed.slot(node))
                .map(Scalar::offset),
            node: Some(node.clone()),
            shown,
            field,
        }
    }

    /// For an image with this name and tag, unless something speaks against it.
    pub fn field(
        &self,
        (image_as_written, image, tag): (String, Image, String),
        objection: Option<&str>,
        nodes: [(RefPart, Option<&Node>); 2],
    ) -> Result<ImageField, String> {
        self.objection.or(objection).map_or(Ok(()), Err)?;
        let nodes = Vec::from_iter(
            nodes.into_iter().filter_map(|(part, node)| Some((part, node?.clone()))),
        );
        let values =
            self.places.map(|places| places.values(&nodes)).transpose()?.unwrap_or_default();
        Ok(ImageField { image_as_written, image, tag, is_chart: false, nodes, values })
    }
}

impl MarkerPlaces<'_> {
    fn values(&self, nodes: &[(RefPart, Node)]) -> Result<Vec<(RefPart, Scalar)>, String> {
        let scalars =
            nodes.iter().map(|(part, node)| Some((*part, self.source.parsed.slot(node)?.clone())));
        let values: Vec<_> = scalars.collect::<Option<_>>().ok_or("its key is given twice")?;
        let marks =
            values.iter().map(|(part, scalar)| (scalar.offset(), (String::new(), *part))).collect();
        match values.iter().find_map(|(_, scalar)| self.neighbours.misfit(scalar, &marks)) {
            Some(misfit) => Err(match misfit.reason {
                HoldReason::DigestWouldStay => "an update would not move the digest beside it",
                HoldReason::TagWouldStay => "an update would not move the tag beside it",
                HoldReason::ImageOnTagKey => "a marker would replace its tag with a whole image",
                _ => "a marker would not fit the way that it is written",
            }
            .to_owned()),
            None => Ok(values),
        }
    }
}
