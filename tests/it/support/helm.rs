//! Helm repositories, and the real Helm.

use std::process::Command;

use super::bot::Outcome;
use super::folder::Folder;

/// An `index.yaml` in which `chart` has these versions. Each may be followed by more fields.
pub fn index(chart: &str, versions: &[&str]) -> String {
    let item = |version: &&str| {
        let number = version.split(',').next().unwrap();
        format!(
            "  - {{apiVersion: v2, name: {chart}, urls: [{chart}-{number}.tgz], version: {version}}}\n"
        )
    };
    format!(
        "apiVersion: v1\nentries:\n  {chart}:\n{}",
        String::from_iter(versions.iter().map(item))
    )
}

/// The `Chart.yaml` of a chart that depends on `db`.
pub fn chart_with_db(repository: &str, version: &str) -> String {
    format!(
        "apiVersion: v2\nname: shop\nversion: 0.1.0\ndependencies:\n\
         - {{name: db, repository: '{repository}', version: {version}}}\n"
    )
}

/// Runs it in the folder's repository, with settings and caches of its own.
pub fn real_helm(folder: &Folder, args: &[&str]) -> Outcome {
    let mut helm = Command::new(std::env::var("IMAGEBUMP_TEST_HELM").unwrap());
    helm.args(args)
        .current_dir(folder.bot.path("repo"))
        .env_clear()
        .env("HOME", folder.bot.path("helm"));
    Outcome::of(&mut helm).exits(0)
}
