//! Random patches and targets. Most fit the object that they are made for; a few are wrong.

use serde_json::{Value, json};

use super::dice::Dice;

/// An object as a kustomization finds it, and as it stood in its file.
#[derive(Clone)]
pub struct Subject {
    pub now: Value,
    pub first: Value,
}

impl Subject {
    fn metadata(&self, dice: &mut Dice) -> &Value {
        &(if dice.percent(60) { &self.now } else { &self.first })["metadata"]
    }

    /// A narrow one selects no other kind or name.
    pub fn target(&self, dice: &mut Dice, is_narrow: bool) -> Value {
        let (kind, api) = (text(&self.now["kind"]), text(&self.now["apiVersion"]));
        let (group, version) = api.split_once('/').unwrap_or(("", api));
        let (name, namespace) =
            (text(&self.metadata(dice)["name"]), text(&self.metadata(dice)["namespace"]));
        let mut target = json!({});
        if is_narrow {
            target = json!({"kind": kind, "name": name});
        }
        let (start, either) = (format!("{}.*", &name[..2]), format!("{name}|db"));
        let selectors = [
            "tier=a",
            "tier == b",
            "tier!=a",
            "team in (a, 1)",
            "team notin (b),tier",
            "!tier",
            "example.com/track",
            "tier=",
            "tier in (a,)",
            "team>0",
            "team < 1",
            "!team, tier != b",
        ];
        for (key, chance, choices) in [
            ("kind", 70, &[kind, kind, "Image.*", "Image", "ConfigMap|GitRepository"][..]),
            ("name", 40, &[name, &start, &either, &name[1..], ".*-v2", "^web.*$"]),
            ("namespace", 25, &[namespace, namespace, "default", "flux.*", ".+", "shop|default"]),
            ("group", 20, &[group, group, ".*fluxcd.io", "toolkit"]),
            ("version", 20, &[version, version, "v1", "v1beta.", "v2"]),
            ("labelSelector", 20, &selectors),
            ("annotationSelector", 15, &selectors),
        ] {
            if target.get(key).is_none() && dice.percent(chance) {
                target[key] = dice.pick(choices).into();
            }
        }
        target
    }

    /// One that copies a text of this object into another.
    pub fn replacement(&self, to: &Self, dice: &mut Dice) -> Value {
        let field = |subject: &Self, dice: &mut Dice| {
            let mut all = Vec::new();
            for start in ["/spec", "/data", "/metadata/labels"] {
                pointers(&subject.now, start.to_owned(), &mut all);
            }
            all.retain(|path| {
                subject.now.pointer(path).is_some_and(|value| !["", "true"].contains(&text(value)))
            });
            let key =
                |key: &str| if key.contains('.') { format!("[{key}]") } else { key.to_owned() };
            let dotted = |path: String| {
                Vec::from_iter(path[1..].split('/').map(key))
                    .join(".")
                    .replace("~1", "/")
                    .replace("~0", "~")
            };
            (!all.is_empty()).then(|| dotted(dice.pick(&all)))
        };
        let mut source = json!({"kind": self.now["kind"], "name": self.metadata(dice)["name"]});
        field(self, dice)
            .filter(|_| dice.percent(70))
            .inspect(|path| source["fieldPath"] = json!(path));
        if dice.percent(20) {
            source["options"] = json!({"delimiter": dice.pick(&[".", "/", "e"])});
        }
        let mut target =
            json!({"select": {"kind": to.now["kind"], "name": to.metadata(dice)["name"]}});
        let made = dice.pick(&[
            "metadata.labels.[example.com/made]",
            "spec.made.0",
            "spec.picked.[name=a].value",
            r"data.a\.b",
        ]);
        let path = field(to, dice).filter(|_| dice.percent(70));
        target["options"] = json!({"create": path.is_none()});
        if path.is_some() && dice.percent(30) {
            target["options"] =
                json!({"delimiter": dice.pick(&[".", "/"]), "index": dice.pick(&[-1, 0, 1, 9])});
        }
        target["fieldPaths"] = json!([path.unwrap_or(made.to_owned())]);
        if dice.percent(15) {
            target["reject"] = json!([
                dice.pick(&[json!({"namespace": "shop"}), json!({"labelSelector": "tier=a"})])
            ]);
        }
        json!({"source": source, "targets": [target]})
    }

    /// A merge patch that names the object.
    pub fn merge_patch(&self, dice: &mut Dice) -> Value {
        let known = self.metadata(dice);
        let mut patch = json!({
            "apiVersion": self.now["apiVersion"],
            "kind": self.now["kind"],
            "metadata": {"name": known["name"]},
        });
        if let Some(namespace) = known.get("namespace").filter(|_| dice.percent(97)) {
            patch["metadata"]["namespace"] = namespace.clone();
        }
        if dice.percent(6) {
            patch["$patch"] = dice.pick(&["delete", "delete", "replace"]).into();
        }
        if dice.percent(30) {
            let pairs = [
                dice.pairs(),
                dice.pairs(),
                json!({"tier": null}),
                Value::Null,
                json!({"$patch": "replace", "team": "a"}),
            ];
            patch["metadata"][dice.pick(&["labels", "annotations"])] = dice.pick(&pairs);
        }
        if self.now["kind"] == "ConfigMap" {
            let data = [
                json!({"A": "patched"}),
                json!({"B": null}),
                json!({"$patch": "replace", "C": "c"}),
            ];
            patch["data"] = dice.pick(&data);
            return patch;
        }
        for _ in 0..=dice.below(2) {
            let (key, value) = dice.pick(&[
                ("interval", json!("9m")),
                ("interval", Value::Null),
                ("suspend", json!(true)),
                ("policy", json!({"semver": {"range": ">=2.0.0-0"}})),
                ("policy", json!({"numerical": {"order": "asc"}})),
                ("policy", json!({"semver": null, "alphabetical": {}})),
                ("policy", json!({"$patch": "replace", "numerical": {"order": "desc"}})),
                ("policy", json!({"semver": {"$patch": "delete"}})),
                ("policy", json!({"$patch": "merge", "semver": {"range": "3.x"}})),
                ("filterTags", json!({"pattern": "^rc-", "extract": null})),
                ("filterTags", json!({"$patch": "delete"})),
                ("filterTags", json!({})),
                ("exclusionList", json!(["^new$"])),
                ("exclusionList", json!([])),
                ("exclusionList", Value::Null),
                ("dependsOn", json!([{"name": "infra", "namespace": "other"}])),
                ("dependsOn", json!([{"$patch": "replace"}, {"name": "only"}])),
                ("postBuild", json!({"substitute": {"A": "patched", "B": null}})),
                ("postBuild", json!({"substituteFrom": [{"kind": "Secret", "name": "more"}]})),
            ]);
            patch["spec"][key] = value;
        }
        patch
    }

    pub fn json_patch(&self, dice: &mut Dice) -> Value {
        let mut all = Vec::new();
        for start in ["/spec", "/data", "/metadata/labels", "/metadata/annotations"] {
            pointers(&self.now, start.to_owned(), &mut all);
        }
        let top = if self.now["kind"] == "ConfigMap" { "/data" } else { "/spec" };
        let operation = |_| {
            let is_lost = all.is_empty() || dice.percent(3);
            let path =
                if is_lost { dice.pick(&["/spec/no", "/no/no"]).into() } else { dice.pick(&all) };
            let found = self.now.pointer(&path).cloned().unwrap_or_default();
            let (value, new) = (
                if found.is_string() { json!("set") } else { found.clone() },
                format!("{top}/new"),
            );
            let (index, key) =
                (dice.pick(&["-", "0", "1", "-1"]), dice.pick(&["a~1b", "c~0d", "tier"]));
            match dice.below(14) {
                0..=3 if found.is_array() => {
                    json!({"op": "add", "path": format!("{path}/{index}"), "value": found.get(0).unwrap_or(&json!("x"))})
                }
                0..=3 if found.is_object() => {
                    json!({"op": "add", "path": format!("{path}/{key}"), "value": "added"})
                }
                0 | 1 => json!({"op": "add", "path": path, "value": value}),
                4 | 5 => json!({"op": "remove", "path": path}),
                6 if found.is_string() => json!({"op": "move", "from": path, "path": new}),
                7 if found.is_string() => json!({"op": "copy", "from": path, "path": new}),
                8 if found.is_string() => json!({"op": "test", "path": path, "value": found}),
                9 => {
                    json!({"op": "replace", "path": "/metadata/name", "value": format!("renamed{}", dice.below(99))})
                }
                10 => {
                    json!({"op": dice.pick(&["add", "replace"]), "path": "/metadata/namespace", "value": dice.namespace()})
                }
                11 => {
                    json!({"op": "add", "path": format!("/metadata/{}/team", dice.pick(&["annotations", "annotations", "labels"])), "value": "b"})
                }
                _ => json!({"op": "replace", "path": path, "value": value}),
            }
        };
        [(), ()].into_iter().map(operation).take(1 + all.len() % 2).collect()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn pointers(object: &Value, path: String, all: &mut Vec<String>) {
    let keys: Vec<_> = match object.pointer(&path) {
        None | Some(Value::Null) => return,
        Some(Value::Object(map)) => {
            map.keys().map(|k| k.replace('~', "~0").replace('/', "~1")).collect()
        }
        Some(Value::Array(items)) => (0..items.len()).map(|index| index.to_string()).collect(),
        Some(_) => Vec::new(),
    };
    keys.iter().for_each(|key| pointers(object, format!("{path}/{key}"), all));
    all.push(path);
}
