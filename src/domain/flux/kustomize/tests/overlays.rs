//! Random trees of overlays. Our own build of the lower layers only suggests what to patch.

use serde_json::{Value, json};

use super::changes::Subject;
use super::dice::Dice;
use super::{Texts, data, tree_of};
use crate::domain::flux::kind::ObjectKind;
use crate::domain::flux::kustomize::KustomizeBuilder;
use crate::domain::flux::kustomize::files::Files;

pub const TOP: &str = "top";

const ANCHORED: &str = "\
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImagePolicy
metadata:
  name: &name NAME
  labels: &pairs {tier: a}
  annotations: {<<: *pairs, team: b}
spec:
  imageRepositoryRef: {name: *name}
  policy: &rule
    semver: {range: 1.x}
  copy: *rule
  filterTags:
";

pub struct Overlays {
    pub texts: Texts,
    dice: Dice,
    serial: usize,
}

impl Overlays {
    pub fn new(seed: u64) -> Self {
        let mut overlays = Self { texts: Texts::new(), dice: Dice(seed), serial: 0 };
        let depth = overlays.dice.below(3);
        overlays.layer(TOP, depth);
        overlays
    }

    /// The `spec` of a Flux Kustomization for the top folder.
    pub fn flux_spec(&mut self) -> Value {
        let (subjects, mut spec) = (self.subjects(TOP), json!({}));
        self.names(&mut spec, "targetNamespace", 40);
        for _ in 0..self.dice.below(3) {
            let Some(subject) = self.one_of(&subjects) else { break };
            let (body, mut entry) = self.patch(&subject);
            entry["patch"] = self.dice.text(&body).into();
            entry.as_object_mut().unwrap().remove("options");
            push(&mut spec, "patches", entry);
        }
        if self.dice.percent(30) {
            push(&mut spec, "components", self.component(&subjects));
        }
        spec
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}{}", self.serial)
    }

    fn write(&mut self, folder: &str, ending: &str, text: String) -> Value {
        let name = self.fresh("file") + ending;
        self.texts.insert(format!("{folder}/{name}"), text);
        name.into()
    }

    fn save(&mut self, folder: &str, kustomization: &Value) {
        let text = self.dice.text(kustomization);
        self.texts.insert(format!("{folder}/kustomization.yaml"), text);
    }

    fn layer(&mut self, folder: &str, depth: usize) {
        let mut own = json!({});
        for _ in 0..depth.min(1 + self.dice.below(2)) {
            let base = self.fresh("base");
            self.layer(&base, depth - 1);
            let key = self.dice.pick(&["resources", "resources", "bases"]);
            push(&mut own, key, format!("../{base}").into());
        }
        if depth == 0 || self.dice.percent(40) {
            push(&mut own, "resources", self.manifests(folder));
        }
        self.save(folder, &own);
        self.generators(folder, &mut own, &self.subjects(folder));
        self.save(folder, &own);
        if self.dice.percent(20) {
            push(&mut own, "components", self.component(&self.subjects(folder)));
            self.save(folder, &own);
        }
        self.changes(folder, &mut own, &self.subjects(folder));
        self.save(folder, &own);
    }

    fn component(&mut self, subjects: &[Subject]) -> Value {
        let folder = self.fresh("component");
        let mut own =
            json!({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"});
        if self.dice.percent(40) {
            push(&mut own, "resources", self.manifests(&folder));
        }
        self.generators(&folder, &mut own, subjects);
        self.changes(&folder, &mut own, subjects);
        own["commonAnnotations"]["component"] = folder.clone().into();
        self.save(&folder, &own);
        format!("../{folder}").into()
    }

    fn subjects(&self, folder: &str) -> Vec<Subject> {
        let tree = tree_of(&self.texts);
        let build =
            KustomizeBuilder::new(Files::new(&tree, "", &ObjectKind::ALL), &Default::default())
                .build(folder);
        let subjects = build.resources.iter().map(|resource| {
            let [id, _] = resource.first_and_last_id();
            let mut first = json!({"metadata": {"name": id.name}});
            id.namespace
                .iter()
                .for_each(|namespace| first["metadata"]["namespace"] = json!(namespace));
            Subject { now: data(resource.node()), first }
        });
        subjects.collect()
    }

    fn one_of(&mut self, subjects: &[Subject]) -> Option<Subject> {
        (!subjects.is_empty()).then(|| self.dice.pick(subjects))
    }

    fn manifests(&mut self, folder: &str) -> Value {
        let objects: Vec<_> = (0..2 + self.dice.below(3)).map(|_| self.object()).collect();
        let mut documents: Vec<_> =
            objects.iter().map(|o| serde_yaml::to_string(o).unwrap()).collect();
        if self.dice.percent(10) {
            documents = vec![
                self.dice.text(&json!({"apiVersion": "v1", "kind": "List", "items": objects})),
            ];
        } else if self.dice.percent(25) {
            documents.push(ANCHORED.replace("NAME", &self.fresh("web")));
        }
        self.write(folder, ".yaml", documents.join("---\n"))
    }

    fn object(&mut self) -> Value {
        let image =
            self.dice.pick(&["image.toolkit.fluxcd.io/v1", "image.toolkit.fluxcd.io/v1beta2"]);
        let source = json!({"kind": "GitRepository", "name": "fleet"});
        let policy = json!({
            "imageRepositoryRef": {"name": "web"},
            "policy": {"semver": {"range": "1.x"}},
            "filterTags": {"pattern": "^v(?P<n>.*)", "extract": "$n"},
        });
        let applied = json!({
            "path": "./apps",
            "sourceRef": source,
            "dependsOn": [{"name": "infra"}, {"name": "crds"}],
            "postBuild": {"substitute": {"B": "b"}, "substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]},
        });
        let (api, kind, key, body) = self.dice.pick(&[
            (image, "ImagePolicy", "spec", policy.clone()),
            (image, "ImagePolicy", "spec", policy),
            (
                image,
                "ImageRepository",
                "spec",
                json!({"image": "registry.test/web", "exclusionList": ["a", "b"]}),
            ),
            (
                image,
                "ImageUpdateAutomation",
                "spec",
                json!({"sourceRef": source, "update": {"path": "./"}}),
            ),
            ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "spec", applied),
            (
                "source.toolkit.fluxcd.io/v1",
                "GitRepository",
                "spec",
                json!({"url": "https://git.test/a/b", "interval": "1m"}),
            ),
            ("v1", "ConfigMap", "data", json!({"A": "a", "B": "b"})),
            ("helm.toolkit.fluxcd.io/v2", "HelmRelease", "spec", json!({"interval": "1m"})),
        ]);
        let stem = self.dice.pick(&["web", "db"]);
        let name = if self.dice.percent(15) { stem.to_owned() } else { self.fresh(stem) };
        let mut object =
            json!({"apiVersion": api, "kind": kind, "metadata": {"name": name}, key: body});
        if self.dice.percent(55) {
            object["metadata"]["namespace"] = self.dice.namespace().into();
        }
        for section in ["labels", "annotations"] {
            if self.dice.percent(50) {
                object["metadata"][section] = self.dice.pairs();
            }
        }
        if self.dice.percent(3) {
            let value = self.dice.pick(&["true", "false", "x"]);
            object["metadata"]["annotations"]["config.kubernetes.io/local-config"] = value.into();
        }
        object
    }

    fn generators(&mut self, folder: &str, own: &mut Value, subjects: &[Subject]) {
        if self.dice.percent(65) {
            return;
        }
        let maps: Vec<_> =
            subjects.iter().filter(|s| s.now["kind"] == "ConfigMap").cloned().collect();
        let mut generator = json!({"name": self.fresh("vars")});
        if let Some(old) = self.one_of(&maps).filter(|_| self.dice.percent(70)) {
            let known = &self.dice.pick(&[old.now, old.first])["metadata"];
            generator = json!({"name": known["name"], "namespace": known["namespace"]});
            if self.dice.percent(95) {
                generator["behavior"] = self.dice.pick(&["merge", "merge", "replace"]).into();
            }
        } else if self.dice.percent(30) {
            generator["namespace"] = self.dice.namespace().into();
            generator["behavior"] = if self.dice.percent(8) { "merge" } else { "create" }.into();
        }
        for key in ["A", "C"] {
            let values = [
                "plain",
                "\"two words\"",
                "'single'",
                "a=b",
                "",
                "\"open",
                "\"'both'\"",
                " 1.10 ",
                "\"",
            ];
            if self.dice.percent(60) {
                push(
                    &mut generator,
                    "literals",
                    format!("{key}={}", self.dice.pick(&values)).into(),
                );
            }
        }
        if self.dice.percent(40) {
            let text = self.dice.pick(&[
                "B=env\n# note\n\n  D=\"kept\" \n",
                "\u{feff}B=crlf\r\nE=a=b # c\r\n",
                "BARE\nD=",
            ]);
            push(&mut generator, "envs", self.write(folder, ".env", text.to_owned()));
        }
        if self.dice.percent(30) {
            let file = self.write(folder, "", "1.2.3\n".to_owned());
            let key = self.dice.pick(&["", "", "F=", "F=", "F=", "A="]);
            push(&mut generator, "files", format!("{key}{}", file.as_str().unwrap()).into());
        }
        for (holder, key) in [(&mut generator, "options"), (&mut *own, "generatorOptions")] {
            if self.dice.percent(30) {
                holder[key] = json!({"disableNameSuffixHash": self.dice.percent(50)});
                holder[key][self.dice.pick(&["labels", "annotations"])] = self.dice.pairs();
            }
        }
        push(own, "configMapGenerator", generator);
    }

    fn names(&mut self, own: &mut Value, namespace_key: &str, chance: usize) {
        let namespace = self.dice.namespace();
        for (key, value) in
            [(namespace_key, namespace), ("namePrefix", "my-"), ("nameSuffix", "-v2")]
        {
            if self.dice.percent(chance) {
                own[key] = value.into();
            }
        }
    }

    /// The body, and the rest of an entry of `patches`.
    fn patch(&mut self, subject: &Subject) -> (Value, Value) {
        let dice = &mut self.dice;
        if dice.percent(35) {
            let is_narrow = dice.percent(90);
            return (subject.json_patch(dice), json!({"target": subject.target(dice, is_narrow)}));
        }
        let mut body = subject.merge_patch(dice);
        if dice.percent(35) {
            return (body, json!({}));
        }
        let may_rename = dice.percent(15);
        let mut entry = json!({"target": subject.target(dice, may_rename)});
        if may_rename {
            entry["options"] = json!({"allowNameChange": true});
        }
        if dice.percent(60) {
            body["metadata"]["name"] = self.fresh("other").into();
        }
        (body, entry)
    }

    fn changes(&mut self, folder: &str, own: &mut Value, subjects: &[Subject]) {
        self.names(own, "namespace", 25);
        for key in ["commonLabels", "commonAnnotations"] {
            if self.dice.percent(15) {
                own[key] = self.dice.pairs();
            }
        }
        while self.dice.percent(15) {
            let entry =
                json!({"pairs": self.dice.pairs(), "includeSelectors": self.dice.percent(50)});
            push(own, "labels", entry);
        }
        while let Some((from, to)) =
            self.one_of(subjects).zip(self.one_of(subjects)).filter(|_| self.dice.percent(20))
        {
            let replacement = from.replacement(&to, &mut self.dice);
            let entry = match self.dice.percent(30) {
                true => json!({"path": self.write(folder, ".yaml", replacement.to_string())}),
                false => replacement,
            };
            push(own, "replacements", entry);
        }
        for _ in 0..self.dice.below(4) {
            let Some(subject) = self.one_of(subjects) else { return };
            let (key, (body, mut entry)) = match self.dice.below(6) {
                0 => {
                    let mut text =
                        serde_yaml::to_string(&subject.merge_patch(&mut self.dice)).unwrap();
                    if let Some(second) = self.one_of(subjects).filter(|_| self.dice.percent(25)) {
                        text = format!("{text}---\n{}\n", second.merge_patch(&mut self.dice));
                    }
                    let is_inline = self.dice.percent(40);
                    let entry =
                        if is_inline { text.into() } else { self.write(folder, ".yaml", text) };
                    push(own, "patchesStrategicMerge", entry);
                    continue;
                }
                1 => {
                    let entry = json!({"target": subject.target(&mut self.dice, true)});
                    ("patchesJson6902", (subject.json_patch(&mut self.dice), entry))
                }
                _ => ("patches", self.patch(&subject)),
            };
            let text = self.dice.text(&body);
            match self.dice.below(4) {
                0 => entry["path"] = self.write(folder, ".json", body.to_string()),
                1 => entry["path"] = self.write(folder, ".yaml", text),
                _ => entry["patch"] = text.into(),
            }
            push(own, key, entry);
        }
    }
}

pub fn push(map: &mut Value, key: &str, item: Value) {
    match &mut map[key] {
        Value::Array(items) => items.push(item),
        none => *none = json!([item]),
    }
}
