//! Continues from what each release stored. `tests/stored/README.md` describes the files.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::forge::{Check, Kind, MergeStyle};
use crate::support::image::Image;
use crate::support::registry::Registry;
use crate::support::world::World;

const BOTH: &[&str] = &["linux/amd64", "linux/arm64"];

fn stored(file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/stored/0.1.0", file].iter().collect()
}

fn image(name: &str, tag: &str) -> Image {
    Image::described(&format!("{name}:{tag}"), BOTH, "2024-01-01T00:00:00Z", &[])
}

/// The registry as it was, with the same digests.
fn fill(registry: &Registry) {
    for name in ["platforms", "age", "verify", "soak", "declined", "reverted", "armed", "stopped"] {
        for tag in ["1.0.0", "1.0.1"] {
            registry.push(name, tag, &image(name, tag));
        }
    }
    let [payload, signature] =
        ["payload.json", "payload.sig"].map(|file| fs::read_to_string(stored(file)).unwrap());
    let tag = image("verify", "1.0.1").digest().replace(':', "-") + ".sig";
    registry.push("verify", &tag, &Image::signature(&payload, signature.trim()));
}
