//! Where kustomize does not do what one would expect. `real_kustomize` checks these against it.

use serde_json::{Value, json};

use super::{Texts, build, tree_of};

const POLICY: &str = "apiVersion: image.toolkit.fluxcd.io/v1, kind: ImagePolicy";
const WEB: &str = "{POLICY, metadata: {name: web, labels: {tier: '2'}}, spec: {rule: {a: old}}}";
const MARK: &str = "{POLICY, metadata: {name: web}, spec: {mark: set}}";
const VARS: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: vars}, data: {A: a}, immutable: true}";
const HIDE: &str = "commonAnnotations: {config.kubernetes.io/local-config: 'true'}";

pub enum Outcome {
    /// A JSON pointer into the list of objects, and what is there. Null stands for nothing.
    Has(&'static str, Value),
    /// Words of the complaint.
    Refused(&'static str),
}

/// `base` and `top` complete two kustomizations, one above the other.
fn layers(base: &str, top: &str) -> Texts {
    let files = [
        ("base/objects.yaml", format!("---\n{WEB}\n---\n{VARS}\n")),
        ("base/kustomization.yaml", format!("resources: [objects.yaml]\n{base}\n")),
        ("top/twin.yaml", WEB.to_owned()),
        ("top/kustomization.yaml", format!("bases: [../base]\n{top}\n")),
    ];
    let spelt = |text: String| text.replace("MARK", MARK).replace("POLICY", POLICY);
    files.into_iter().map(|(file, text)| (file.to_owned(), spelt(text))).collect()
}

fn targeted(patch: &str) -> String {
    format!("patches: [{{target: {{kind: ImagePolicy}}, patch: '{patch}'}}]")
}

fn merges() -> Vec<(Texts, Outcome)> {
    use Outcome::*;
    let spec = |spec: &str| layers("", &targeted(&MARK.replace("{mark: set}", spec)));
    let unlabel = "{POLICY, metadata: {name: web, labels: {tier: null}}}";
    let tier = "/0/metadata/labels/tier";
    let rekind = "patches: [{target: {name: web}, options: {allowKindChange: true}, \
        patch: '{kind: ImageRepository, metadata: {name: any}}'}]";
    vec![
        (layers("", &format!("patches: [{{patch: '{unlabel}'}}]")), Has(tier, Value::Null)),
        (layers("", &targeted(unlabel)), Has(tier, json!("null"))),
        (layers("", &format!("patchesStrategicMerge: ['{unlabel}']")), Has(tier, json!("null"))),
        (layers("", &targeted(&unlabel.replace("{tier: null}", "null"))), Has(tier, json!("2"))),
        (
            layers(
                "",
                &targeted("{POLICY, $patch: replace, metadata: {name: web}, spec: {b: new}}"),
            ),
            Has("/0/spec", json!({"rule": {"a": "old"}})),
        ),
        (spec("{list: [{$patch: replace}]}"), Has("/0/spec/list", json!([{"$patch": "replace"}]))),
        (spec("{rule: {$patch: remove}}"), Refused("`$patch` is `remove`")),
        (spec("{rule: [a]}"), Refused("a list in place of a map")),
        (spec("{rule: {a: {b: c}}}"), Refused("a map in place of a single value")),
        (layers("", rekind), Has("/0/kind", json!("ImageRepository"))),
        (
            layers("", r#"patches: [{target: {name: web}, patch: "MARK\n---\nMARK"}]"#),
            Refused("a second document"),
        ),
    ]
}

fn json_patches() -> Vec<(Texts, Outcome)> {
    use Outcome::*;
    let annotate = r#"[{"op": "add", "path": "/metadata/annotations/a", "value": "b"}]"#;
    let copy = r#"[{"op": "copy", "from": "/spec/none", "path": "/spec/rule"}]"#;
    vec![
        (layers("", &targeted(annotate)), Has("/0/metadata/annotations", json!({"a": "b"}))),
        (layers("", &targeted(copy)), Has("/0/spec/rule", Value::Null)),
        (layers("", &targeted(&copy.replace("copy", "move"))), Refused("does not exist")),
    ]
}

fn targets() -> Vec<(Texts, Outcome)> {
    use Outcome::*;
    let selecting = |target| format!("patches: [{{target: {{{target}}}, patch: 'MARK'}}]");
    let (by_name, untargeted) = (selecting("name: web"), "patches: [{patch: 'MARK'}]");
    let rename = r#"[{target: {name: web}, patch: '[{"op": "add", "path": "/metadata/name", "value": "new"}]'}]"#;
    let wipe = "patches: [{patch: '{POLICY, metadata: {name: web, annotations: null}}'}, \
        {target: {name: web}, patch: 'MARK'}]";
    let (marked, unmarked) =
        (|| Has("/0/spec/mark", json!("set")), || Has("/0/spec/mark", Value::Null));
    vec![
        (layers("", &selecting("labelSelector: tier>1")), marked()),
        (layers("", &selecting("labelSelector: tier < 2")), unmarked()),
        (layers(&format!("patches: {rename}"), &by_name), marked()),
        (layers(&format!("patchesJson6902: {rename}"), &by_name), unmarked()),
        (layers("namePrefix: my-", wipe), unmarked()),
        (
            layers("namePrefix: my-", &format!("resources: [twin.yaml]\n{untargeted}")),
            Refused("names both"),
        ),
        (layers(HIDE, ""), Has("", json!([]))),
        (layers(HIDE, &HIDE.replace("true", "false")), Has("/0/metadata/name", json!("web"))),
    ]
}

fn generators() -> Vec<(Texts, Outcome)> {
    use Outcome::*;
    let generate = |entry| layers("", &format!("configMapGenerator: [{{{entry}}}]"));
    let merged = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "vars"}, "data": {"A": "a", "B": "b"}});
    vec![
        (generate("name: vars, behavior: merge, literals: [B=b]"), Has("/1", merged)),
        (generate("name: vars, literals: [B=b]"), Refused("exists already")),
        (generate("name: other, behavior: replace"), Refused("finds 0 objects")),
        (generate("name: other, literals: [B=b, B=c]"), Refused("sets `B` twice")),
    ]
}

fn configurations() -> Vec<(Texts, Outcome)> {
    use Outcome::*;
    let configured = |configuration: &str, top: &str| {
        let patch =
            targeted(&MARK.replace("{mark: set}", "{ref: {name: vars}, all: [{name: vars}]}"));
        let mut texts = layers(&format!("configurations: [c.yaml]\n{patch}"), top);
        texts.insert("base/c.yaml".to_owned(), configuration.to_owned());
        texts
    };
    let reference = |path: &str| {
        format!(
            "nameReference: [{{kind: ConfigMap, fieldSpecs: [{{kind: ImagePolicy, path: {path}}}]}}]"
        )
    };
    let field = |section: &str, path: &str| {
        format!("{section}: [{{kind: ImagePolicy, path: spec/{path}, create: true}}]")
    };
    vec![
        (
            configured(&reference("spec/ref/name"), "nameSuffix: -b"),
            Has("/0/spec/ref/name", json!("vars-b")),
        ),
        (
            configured(&reference("spec/all/name"), "namePrefix: a-"),
            Has("/0/spec/all/0/name", json!("a-vars")),
        ),
        (configured(&reference("spec/ref/name"), ""), Has("/0/spec/ref/name", json!("vars"))),
        (
            configured(&field("namespace", "ref/namespace"), "namespace: n1"),
            Has("/0/spec/ref/namespace", json!("n1")),
        ),
        (
            configured(&field("namePrefix", "ref/name"), "namePrefix: a-"),
            Has("/0/spec/ref/name", json!("a-vars")),
        ),
        (
            configured(&field("commonLabels", "pick"), "commonLabels: {a: b}"),
            Has("/0/spec/pick/a", json!("b")),
        ),
    ]
}

fn replacements() -> Vec<(Texts, Outcome)> {
    use Outcome::*;
    let replacing = |source: &str, target: &str| {
        layers(
            "",
            &format!(
                "replacements: [{{{source}, targets: [{{select: {{kind: ImagePolicy}}, {target}}}]}}]"
            ),
        )
    };
    let (vars, rule) =
        ("source: {kind: ConfigMap, fieldPath: data.A}", "fieldPaths: [spec.rule.a]");
    vec![
        (replacing(vars, rule), Has("/0/spec/rule/a", json!("a"))),
        (replacing("sourceValue: given", rule), Has("/0/spec/rule/a", json!("given"))),
        (replacing(vars, "fieldPaths: [metadata.name]"), Has("/0/metadata/name", json!("a"))),
        (
            replacing("source: {name: vars, fieldPath: data}", "fieldPaths: [spec.rule]"),
            Has("/0/spec/rule", json!({"A": "a"})),
        ),
        (
            replacing(vars, &format!("{rule}, reject: [{{name: web}}]")),
            Has("/0/spec/rule/a", json!("old")),
        ),
        (replacing(vars, "fieldPaths: [spec.absent]"), Refused("does not fit")),
        (replacing("source: {kind: ConfigMap, fieldPath: data.B}", rule), Refused("finds no")),
        (replacing("source: {version: v1}", rule), Refused("finds 2 objects")),
    ]
}

fn transformers() -> Vec<(Texts, Outcome)> {
    let moved = |base: &str, more: &str, namespace: &str| {
        let plugin =
            "apiVersion: builtin, kind: NamespaceTransformer, metadata: {name: a, namespace: n2}";
        let texts = layers(base, &format!("transformers: [\"{{{plugin}, {more}}}\"]"));
        (texts, Outcome::Has("/0/metadata/namespace", json!(namespace)))
    };
    vec![
        moved("namespace: n1", "", "n2"),
        moved("namespace: n1", "unsetOnly: true", "n1"),
        moved("", "unsetOnly: true", "n2"),
    ]
}

pub fn all() -> impl Iterator<Item = (Texts, Outcome)> {
    [
        merges(),
        json_patches(),
        targets(),
        generators(),
        configurations(),
        replacements(),
        transformers(),
    ]
    .into_iter()
    .flatten()
}

#[test]
fn every_example_has_its_outcome() {
    for (texts, outcome) in all() {
        let built = build(&tree_of(&texts), "top", &json!({}));
        let (objects, complaints) = (Value::from(built.objects), built.complaints.join("\n"));
        match outcome {
            Outcome::Has(pointer, value) => {
                assert_eq!(complaints, "", "{texts:#?}");
                assert_eq!(objects.pointer(pointer).unwrap_or(&Value::Null), &value, "{texts:#?}");
            }
            Outcome::Refused(words) => {
                assert!(complaints.contains(words), "{complaints}\n{texts:#?}")
            }
        }
    }
}

#[test]
fn values_merged_into_a_remote_base_are_not_taken_for_all_of_them() {
    let top =
        "resources: [https://git.test/base]\nconfigMapGenerator: [{name: far, behavior: merge}]";
    let tree = tree_of(&layers("", top));
    let files = crate::domain::flux::kustomize::files::Files::new(
        &tree,
        "",
        &crate::domain::flux::kind::ObjectKind::ALL,
    );
    let build = crate::domain::flux::kustomize::KustomizeBuilder::new(files, &Default::default())
        .build("top");
    let far = build.resources.last().unwrap();
    assert!(far.is_guess && far.faults.is_empty() && far.id().name == "far");
}
