//! What Flux gives a commit message's template.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::catalog::OwnerObject;
use crate::go::template::{Members, Struct, Value};

pub struct TemplateData<'a> {
    /// `NS/NAME`.
    pub automation: &'a str,
    pub values: &'a BTreeMap<String, String>,
    /// In file order.
    pub edits: Vec<TemplateEdit<'a>>,
}

pub struct TemplateEdit<'a> {
    /// Relative to the update path.
    pub file: &'a str,
    pub object: &'a OwnerObject,
    pub setter: String,
    pub old: &'a str,
    pub new: &'a str,
    pub image: TemplateImage<'a>,
}

/// A policy's whole result.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct TemplateImage<'a> {
    /// `NS/NAME`.
    pub policy: &'a str,
    pub image_as_written: &'a str,
    pub registry: &'a str,
    pub repository: &'a str,
    pub tag: Option<&'a str>,
    pub digest: Option<&'a str>,
}

type Edits<'a> = [&'a TemplateEdit<'a>];

impl TemplateData<'_> {
    pub fn to_value(&self) -> Value {
        let mut edits: Vec<_> = self.edits.iter().collect();
        edits.sort_by_key(|edit| (edit.file, edit.object));
        let updated = updated(&edits);
        let changed = Struct {
            noun: "`.Changed`",
            fields: vec![(
                "FileChanges",
                by_file(&edits, by_object(&[], changes), |edits| by_object(edits, changes)),
            )],
            methods: vec![
                ("Changes", changes(&distinct(&edits, |edit| (edit.old, edit.new, &edit.setter)))),
                ("Objects", by_object(&edits, changes)),
                ("ImageResult", updated.clone()),
            ],
            ..Struct::default()
        };
        let values = self.values.iter().map(|(key, text)| (key[..].into(), text[..].into()));
        let fields = vec![
            ("AutomationObject", namespaced(self.automation)),
            ("Changed", changed.into()),
            ("Values", Value::dict(values, "".into())),
        ];
        let methods = vec![("Updated", updated)];
        Struct { noun: "the template's data", fields, methods, ..Struct::default() }.into()
    }
}

fn updated(edits: &Edits<'_>) -> Value {
    let file = |edits: &Edits<'_>| plain("a file", vec![("Objects", by_object(edits, images))]);
    Value::from(Struct {
        noun: "`.Updated`",
        fields: vec![("Files", by_file(edits, file(&[]), file))],
        methods: vec![("Images", images(edits)), ("Objects", by_object(edits, images))],
        ..Struct::default()
    })
}

/// `edits` are sorted by file.
fn by_file(edits: &Edits<'_>, zero: Value, each: impl Fn(&Edits<'_>) -> Value) -> Value {
    let files = edits.chunk_by(|a, b| a.file == b.file);
    Value::dict(files.map(|edits| (edits[0].file.into(), each(edits))), zero)
}

fn by_object(edits: &Edits<'_>, each: fn(&Edits<'_>) -> Value) -> Value {
    let mut edits = edits.to_vec();
    edits.sort_by_key(|edit| edit.object);
    let objects = edits.chunk_by(|a, b| a.object == b.object);
    Value::Table(objects.map(|edits| (object(edits[0].object), each(edits))).collect())
}

fn distinct<'a, K: Ord>(
    edits: &Edits<'a>,
    key: impl Fn(&'a TemplateEdit<'a>) -> K,
) -> Vec<&'a TemplateEdit<'a>> {
    let mut seen = BTreeSet::new();
    edits.iter().copied().filter(|edit| seen.insert(key(edit))).collect()
}

fn changes(edits: &Edits<'_>) -> Value {
    let change = |edit: &&TemplateEdit<'_>| {
        let fields = [("OldValue", edit.old), ("NewValue", edit.new), ("Setter", &edit.setter)];
        plain("a change", texts(&fields))
    };
    edits.iter().map(change).collect()
}

fn images(edits: &Edits<'_>) -> Value {
    distinct(edits, |edit| &edit.image).iter().map(|edit| image(&edit.image)).collect()
}

fn image(image: &TemplateImage<'_>) -> Value {
    let TemplateImage { policy, image_as_written, registry, repository, tag, digest } = *image;
    let after = |mark, part: Option<&str>| part.map(|part| format!("{mark}{part}"));
    let (with_tag, with_digest) = (after(':', tag), after('@', digest));
    let suffix = with_digest.as_deref().or(with_tag.as_deref()).unwrap_or_default();
    let name = format!("{registry}/{repository}{suffix}");
    let text = format!(
        "{image_as_written}{}{}",
        with_tag.unwrap_or_default(),
        with_digest.unwrap_or_default()
    );
    let mut fields = texts(&[
        ("String", &text),
        ("Name", &name),
        ("Registry", registry),
        ("Repository", repository),
        ("Identifier", digest.or(tag).unwrap_or_default()),
    ]);
    fields.push(("Policy", namespaced(policy)));
    Struct { noun: "an image", fields, text: Some(text), ..Struct::default() }.into()
}

/// Kustomize's identifier, which is structs embedded in structs.
fn object(host: &OwnerObject) -> Value {
    let OwnerObject { api_version, kind, name, namespace } = host;
    let of_type = texts(&[("APIVersion", api_version), ("Kind", kind)]);
    let of_name = texts(&[("Name", name), ("Namespace", namespace)]);
    let inner = vec![
        ("TypeMeta", plain("an object's type", of_type.clone())),
        ("NameMeta", plain("an object's name", of_name.clone())),
    ];
    let mut json = texts(&[
        ("apiVersion", api_version),
        ("kind", kind),
        ("name", name),
        ("namespace", namespace),
    ]);
    json.retain(|(_, value)| value.is_true());
    Value::from(Struct {
        noun: "an object",
        methods: [of_type, of_name].concat(),
        fields: vec![("ResourceIdentifier", plain("an object's identifier", inner))],
        text: None,
        json: Some(json),
    })
}

fn namespaced(text: &str) -> Value {
    let (namespace, name) = text.split_once('/').unwrap_or(("", text));
    Value::from(Struct {
        noun: "a namespaced name",
        fields: texts(&[("Namespace", namespace), ("Name", name)]),
        methods: texts(&[("String", text)]),
        text: Some(text.to_owned()),
        json: None,
    })
}

fn plain(noun: &'static str, fields: Members) -> Value {
    Struct { noun, fields, ..Struct::default() }.into()
}

fn texts(members: &[(&'static str, &str)]) -> Members {
    members.iter().map(|&(name, text)| (name, text.into())).collect()
}
