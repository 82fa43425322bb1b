//! `follow`: values that nothing marks.

mod charts;
mod formats;
mod reports;

use crate::support::folder::Folder;

/// These files under `follow: all`. `web` has 1.0.0, 1.0.5, 1.1.0 and 2.0.0, and most of those with
/// `-alpine`.
fn following(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::empty();
    let tags = "1.0.0 1.0.5 1.1.0 2.0.0 1.0.0-alpine 1.0.5-alpine 2.0.0-alpine latest";
    for name in ["web", "library/web"] {
        folder.registry.set(name, &Vec::from_iter(tags.split(' ')));
    }
    folder.write(".imagebump.yaml", "follow: all\n");
    files.iter().for_each(|(file, text)| folder.write(file, text));
    folder
}

fn compose(image: &str) -> String {
    format!("services:\n  web:\n    image: {image}\n")
}
