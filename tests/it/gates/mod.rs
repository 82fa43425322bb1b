//! The gates: what is held, why, and what is offered meanwhile.

mod age;
mod attestations;
mod fallbacks;
mod keyless;
mod mistakes;
mod moving_tags;
mod platforms;
mod promotion;
mod push_times;
mod receipts;
mod together;
mod verify;
mod window;

use crate::support::bot::Outcome;
use crate::support::folder::Folder;
use crate::support::image::Image;
use crate::support::manifests::{app, policy};
use crate::support::registry::Registry;

const BOTH: &[&str] = &["linux/amd64", "linux/arm64"];
const AMD: &[&str] = &["linux/amd64"];
const OLD: &str = "2024-01-01T00:00:00Z";
const NOTHING: &[&str] = &[];

/// `web` at 1.0.0 in `app.yaml`, under these settings.
fn web(settings: &str) -> Folder {
    let folder = Folder::empty();
    folder.write("flux.yaml", policy("web"));
    folder.write("app.yaml", app("web", "1.0.0"));
    folder.write(".imagebump.yaml", settings);
    push(&folder.registry, "1.0.0", BOTH, OLD);
    folder
}

/// Publishes a tag of `web`, and returns its digest.
fn push(registry: &Registry, tag: &str, platforms: &[&str], created: &str) -> String {
    registry.push("web", tag, &Image::described(tag, platforms, created, &[]))
}

/// Each target as `STATE WANTED`, or `STATE` alone.
fn states(outcome: &Outcome) -> Vec<String> {
    let describe = |target: &serde_json::Value| {
        let parts = [&target["state"], &target["wanted"]].map(|part| part.as_str());
        Vec::from_iter(parts.into_iter().flatten()).join(" ")
    };
    outcome.report()["targets"].as_array().unwrap().iter().map(describe).collect()
}

fn settings(text: &str) -> (&'static str, String) {
    (".imagebump.yaml", text.to_owned())
}
