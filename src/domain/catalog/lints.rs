//! Findings about automations, encrypted files and windows.

use super::automations::Automation;
use crate::domain::settings::LayeredOptions;
use crate::domain::types::cron::Cron;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::tree::{Tree, path};
use crate::go::spelling::nearest;

/// For an automation whose base is not the branch that is checked out.
pub fn left(automation: &Automation, branch: &str) -> Option<Diagnostic> {
    let base = automation
        .base
        .as_ref()
        .map_or("the default branch".to_owned(), |base| format!("`{base}`"));
    let cause = format!(
        "ImageUpdateAutomation `{}` is left out: it updates {base}, and `{branch}` is checked out",
        automation.title
    );
    let problem = Problem::new(cause, "check its base out to see or write its updates");
    Some(problem.at(Code::SeveralBases, automation.definition.as_ref()?))
}

pub fn encrypted(value: &Location) -> Diagnostic {
    Problem::new(
        "this value is not updated: SOPS encrypted the file, and its checksum covers every value",
        "move the value to a file that is not encrypted",
    )
    .at(Code::SopsFile, value)
}

pub fn missing_path(automation: &Automation, tree: &Tree) -> Option<Diagnostic> {
    let (location, definition) =
        automation.location.as_ref().zip(automation.definition.as_ref())?;
    let rule = "it starts at the repository's root, and links and submodules are not followed";
    let remedy = match folder_meant(&automation.path, &definition.file, tree) {
        Some(meant) => format!("did you mean `./{meant}`? Note that {rule}"),
        None => format!("set it to a folder or file; {rule}"),
    };
    let origin =
        if location.file == definition.file { String::new() } else { format!(" of {definition}") };
    let cause = format!(
        "ImageUpdateAutomation `{}`{origin}: `update.path` is `{}`, which does not exist",
        automation.title, automation.path
    );
    Some(Problem::new(cause, remedy).at(Code::MissingUpdatePath, location))
}

/// A folder that ends in the path or that the path ends in, one that is spelt nearly the same, or
/// one of the same name. Of several, the nearest to the automation's file.
fn folder_meant<'t>(wanted: &str, file: &str, tree: &'t Tree) -> Option<&'t str> {
    let best = |fits: &dyn Fn(&str) -> bool| {
        let fitting = tree.folders().filter(|folder| fits(folder));
        fitting.max_by_key(|folder| {
            (path::nearness(&format!("{folder}/"), file), std::cmp::Reverse(folder.len()))
        })
    };
    let ends_in = |long: &str, short: &str| {
        long.strip_suffix(short).is_some_and(|start| start.ends_with('/'))
    };
    let mut tails = wanted.match_indices('/').map(|(at, _)| &wanted[at + 1..]);
    best(&|folder| folder.eq_ignore_ascii_case(wanted) || ends_in(folder, wanted))
        .or_else(|| nearest(wanted, tree.folders()))
        .or_else(|| tails.find_map(|tail| best(&|folder| folder == tail || ends_in(folder, tail))))
        .or_else(|| {
            let name = nearest(path::name(wanted), tree.folders().map(path::name))?;
            best(&|folder| path::name(folder) == name)
        })
}

/// A line that names one minute, as a schedule would, leaves a pass no time to meet it.
pub fn narrow_windows(layers: &LayeredOptions) -> Vec<Diagnostic> {
    let lines = layers.all().flat_map(|options| options.window_lines());
    let warn = |line: &Cron| {
        let problem = Problem::new(
            format!("the `window` `{line}` is open for only one minute at a time"),
            format!("for whole hours, write `{}`", line.widened()?),
        );
        Some(problem.at(Code::NarrowWindow, &layers.lines.of_value("window", &line.to_string())))
    };
    lines.filter_map(warn).collect()
}
