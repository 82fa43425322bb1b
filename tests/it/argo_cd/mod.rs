//! Argo CD Image Updater's annotations and objects.

mod objects;
mod policies;
mod targets;

use crate::support::folder::Folder;
use crate::support::manifests::{application, pod};

const REPOSITORY: &str = "https://git.test/acme/deploy.git";
const WEB: &str = "image-list: web=registry.test/web:1.x";
const IN_KUSTOMIZATION: &str = "write-back-target: kustomization";

/// The Application `shop`, a kustomization in `app` and a chart in `chart`. Both run `web` at 1.0.0.
fn shop(source: &str, annotations: &[&str]) -> Folder {
    let template =
        pod("{{ .Values.image.repository }}:{{ .Values.image.tag }}") + "# {{ .Values.note }}\n";
    Folder::of(&[
        ("argocd/shop.yaml", application("shop", REPOSITORY, source, &annotations.join("\n"))),
        ("app/kustomization.yaml", "resources:\n  - pod.yaml\n".to_owned()),
        ("app/pod.yaml", pod("registry.test/web:1.0.0")),
        ("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 0.1.0\n".to_owned()),
        ("chart/values.yaml", "image:\n  repository: registry.test/web\n  tag: 1.0.0\n".to_owned()),
        ("chart/templates/pod.yaml", template),
    ])
}
