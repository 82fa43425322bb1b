//! A tree of overlays gives the plan that the real kustomize's output for it gives.

use std::process::Command;

use crate::support::folder::Folder;
use crate::support::manifests::{app, automation, policy};

const OVERLAY: &str = r#"
resources: [../base]
components: [../candidates]
namespace: ns
patchesStrategicMerge: [web.yaml]
patches:
  - target: {kind: ImagePolicy, name: web|db|cache, labelSelector: pinned != yes}
    path: reference.json
patchesJson6902:
  - target: {kind: ImageRepository, name: db}
    patch: |
      - {op: add, path: /spec/exclusionList, value: ['^1\.1']}
"#;
const WEB: &str = "
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImagePolicy
metadata: {name: web, namespace: base}
spec: {policy: {semver: {range: 2.x}}}
";
const COMPONENT: &str = "
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ImagePolicy, name: ca.*}
    patch: |
      kind: ImagePolicy
      metadata: {name: any}
      spec: {policy: {semver: {range: '>=1.0.0-0'}}}
";
const REFERENCE: &str =
    r#"[{"op": "copy", "from": "/metadata/name", "path": "/spec/imageRepositoryRef/name"}]"#;
const NAMES: [&str; 3] = ["cache", "db", "web"];

fn with_apps() -> Folder {
    let folder = Folder::empty();
    for name in NAMES {
        folder.registry.set(name, &["1.0.0", "1.0.1", "1.1.0", "2.0.0", "3.0.0-rc.1"]);
        folder.write(&format!("apps/{name}.yaml"), app(name, "1.0.0"));
    }
    folder
}

#[test]
#[ignore = "needs kustomize"]
fn overlays_give_the_plan_of_their_flattened_output() {
    let layered = with_apps();
    let objects = NAMES.map(policy).concat() + &automation("all", "./apps", "");
    layered.write("base/objects.yaml", objects.replace("name: web}, p", "name: unset}, p"));
    layered.write("base/kustomization.yaml", "resources: [objects.yaml]\nnamespace: base\n");
    layered.write("candidates/kustomization.yaml", COMPONENT);
    layered.write("prod/kustomization.yaml", OVERLAY);
    layered.write("prod/web.yaml", WEB);
    layered.write("prod/reference.json", REFERENCE);

    let program = std::env::var_os("IMAGEBUMP_TEST_KUSTOMIZE").expect("run this through tests/run");
    let output =
        Command::new(program).arg("build").arg(layered.bot.path("repo/prod")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let flat = with_apps();
    flat.write("flat.yaml", output.stdout);

    let (ours, theirs) = (layered.plan().exits(0), flat.plan().exits(0));
    assert_eq!(ours.changes(), theirs.changes());
    assert_eq!(ours.diagnostics(), theirs.diagnostics());
    let expected = ["cache.yaml 3.0.0-rc.1", "db.yaml 1.0.1", "web.yaml 2.0.0"];
    assert_eq!(ours.changes(), expected.map(|change| format!("ns/all apps/{change}")));
}
