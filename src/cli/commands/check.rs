//! The command `check`.

use super::folder;
use crate::cli::args::{Check, Common, Format};
use crate::cli::console::Console;
use crate::cli::output::github_actions::Results;
use crate::cli::output::text::{TableRow, columns, sections};
use crate::cli::output::{github_actions, sarif, text};
use crate::domain::catalog::Inventory;
use crate::domain::catalog::finders::follow::References;
use crate::domain::report;
use crate::domain::report::CheckReport;
use crate::domain::settings::Follow;
use crate::domain::types::diagnostic::{Code, Diagnostic, tidy};
use crate::domain::types::text::count;

pub async fn check(args: &Check, common: &Common, console: &Console) -> Result<bool, Diagnostic> {
    // Nothing is routed, but a wrong flag is wrong in every command.
    args.folder.services(common)?;
    let (opened, catalog) = args.folder.open().await?;
    let mut findings = CheckReport::of(&catalog);
    if args.coverage {
        let inventory = Inventory::of(&opened.tree);
        let references =
            References::of(&opened.tree, &opened.declared.objects, Follow::All, &catalog.budget);
        findings.coverage = Some(report::coverage(&inventory, &references, &catalog));
        let is_skipped = |warning: &Diagnostic| warning.code == Code::SkippedFile;
        findings.diagnostics.extend(references.warnings.into_iter().filter(is_skipped));
        findings.diagnostics.extend(folder::skipped_files(&inventory));
        tidy(&mut findings.diagnostics);
    }
    let published = match common.output {
        Format::Sarif => console.publish(&sarif::log(&findings.diagnostics), String::new),
        Format::Github => {
            let folder = github_actions::below_workspace(&args.folder.dir);
            let results = Results::of_diagnostics(&findings.diagnostics, folder.as_deref());
            console.publish_step(&results, "")
        }
        Format::Text | Format::Json | Format::Csv => console.publish(&findings, || {
            let mut found = text::describe(&findings, args.strict, |file| opened.source(file));
            if catalog.manages_nothing() {
                found += &format!("{}\n", text::FOLLOW_HINT);
            }
            sections(findings.coverage.as_deref().map(listing).into_iter().chain([found]))
        }),
    };
    let is_well = published && findings.pass(args.strict);
    folder::leave_to_exit((opened, catalog));
    Ok(is_well)
}

fn listing(images: &[report::Covered]) -> String {
    let row = |image: &report::Covered| {
        let state = match (&image.reason, &image.policy) {
            (Some(_), _) => "not managed".to_owned(),
            (None, policy) => format!("managed by {}", policy.as_deref().unwrap_or_default()),
        };
        let cells = [format!("{}:{}", image.file, image.line), image.image.clone(), state];
        TableRow { cells, note: image.reason.as_ref().map(|reason| format!("because {reason}")) }
    };
    let managed = images.iter().filter(|image| image.managed).count();
    let stacked = |[place, image, state]: &[String; 3]| format!("{place}  {image}\n  {state}");
    let table =
        columns(["FILE", "IMAGE", "STATE"], images.iter().map(row), stacked).unwrap_or_default();
    format!("{table}{managed} of {} managed.\n", count(images.len(), "image"))
}
