//! Flux objects and marked values, as text. Everything is in the namespace `ns`.

use chrono::{Timelike, Utc};

/// `spec` is the inside of a flow map. The object takes five lines.
pub fn object(kind: &str, name: &str, spec: &str) -> String {
    let group = if kind == "GitRepository" { "source" } else { "image" };
    let is_polled = ["ImageRepository", "ImageUpdateAutomation"].contains(&kind);
    let interval = if is_polled && !spec.contains("interval") { "interval: 1m, " } else { "" };
    format!(
        "---\napiVersion: {group}.toolkit.fluxcd.io/v1\nkind: {kind}\n\
         metadata: {{name: {name}, namespace: ns}}\nspec: {{{interval}{spec}}}\n"
    )
}

/// An object of any kind, called `from`.
pub fn custom(api_version: &str, kind: &str, spec: &str) -> String {
    object(kind, "from", spec).replacen("image.toolkit.fluxcd.io/v1", api_version, 1)
}

/// An ImageRepository and an ImagePolicy of one name; `spec` completes the policy's.
pub fn policy_for(name: &str, image: &str, spec: &str) -> String {
    object("ImageRepository", name, &format!("image: '{image}'"))
        + &object("ImagePolicy", name, &format!("imageRepositoryRef: {{name: {name}}}, {spec}"))
}

pub const ONE_X: &str = "policy: {semver: {range: 1.x}}";

/// The newest 1.x of `registry.test/NAME`.
pub fn policy(name: &str) -> String {
    policy_for(name, &format!("registry.test/{name}"), ONE_X)
}

pub fn automation(name: &str, path: &str, more: &str) -> String {
    let spec = format!(
        "sourceRef: {{kind: GitRepository, name: fleet}}, update: {{path: '{path}'}}, {more}"
    );
    object("ImageUpdateAutomation", name, &spec)
}

/// The comment for `NAME` or `NAME:FIELD`.
pub fn marker(setter: &str) -> String {
    format!(r#"# {{"$imagepolicy": "ns:{setter}"}}"#)
}

/// One line with a marked value.
pub fn marked(key: &str, value: &str, setter: &str) -> String {
    format!("{key}: {value} {}\n", marker(setter))
}

/// A file with the marked tag of one policy on its first line.
pub fn app(name: &str, tag: &str) -> String {
    marked("tag", tag, &format!("{name}:tag")) + "a: 1\nb: 2\nc: 3\nreplicas: 1\n"
}

/// The same objects without a namespace.
pub fn bare(objects: &str) -> String {
    objects.replace(", namespace: ns", "")
}

/// A Flux Kustomization from the GitRepository `fleet`; `more` completes its spec. Five lines.
pub fn sync(name: &str, path: &str, more: &str) -> String {
    let spec = format!("sourceRef: {{kind: GitRepository, name: fleet}}, path: '{path}', {more}");
    object("Kustomization", name, &spec).replace("image.toolkit", "kustomize.toolkit")
}

pub fn source(name: &str, repository: &str) -> String {
    object("GitRepository", name, &format!("url: 'https://git.test/{repository}'"))
}

/// What `flux bootstrap` writes to `gotk-sync.yaml` for the repository acme/fleet.
pub fn bootstrap(path: &str) -> String {
    source("fleet", "acme/fleet") + &sync("root", path, "")
}

/// An entry of `patches` that sets the range of every ImagePolicy.
pub fn range_patch(range: &str) -> String {
    let patch = format!(
        "{{kind: Any, metadata: {{name: any}}, spec: {{policy: {{semver: {{range: {range}}}}}}}}}"
    );
    format!("{{target: {{kind: ImagePolicy}}, patch: '{patch}'}}")
}

pub const AUTOMATED: &str = "fluxcd.io/automated: 'true'";

/// An object called `app`, with its annotations on line 4 and its spec on line 5.
pub fn annotated(kind: &str, annotations: &str, spec: &str) -> String {
    format!(
        "apiVersion: example.test/v1\nkind: {kind}\nmetadata:\n  {{name: app, annotations: {{{annotations}}}}}\nspec: {spec}\n"
    )
}

/// The same, with the one container `web`.
pub fn deployment(annotations: &str, image: &str) -> String {
    let spec = format!("{{template: {{spec: {{containers: [{{name: web, image: '{image}'}}]}}}}}}");
    annotated("Deployment", annotations, &spec)
}

/// A value for `window` that is half a day away.
pub fn closed_window() -> String {
    format!("'* {} * * *'", (Utc::now().hour() + 12) % 24)
}

/// An Application that Image Updater writes to Git. Each line of `annotations` is one without its
/// prefix, and `source` has the other fields of its source.
pub fn application(name: &str, repository: &str, source: &str, annotations: &str) -> String {
    let lines = annotations.lines().chain(["write-back-method: git"]);
    let annotations = String::from_iter(
        lines.map(|line| format!("    argocd-image-updater.argoproj.io/{line}\n")),
    );
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: {name}\n  annotations:\n{annotations}\
         spec:\n  source: {{repoURL: '{repository}', {source}}}\n"
    )
}

pub fn pod(image: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: web}}\nspec:\n  containers:\n  - {{name: web, image: '{image}'}}\n"
    )
}
