//! The commands that only look at a folder: `check` and `explain`.

use std::env;

use super::args::{Check, Common, Explain, Format};
use super::console::Console;
use super::table::columns;
use super::text::sections;
use super::{explanation, opened, snippets};
use crate::actions::{self, Results};
use crate::check::{Findings, coverage, sarif};
use crate::diagnostic::{Diagnostic, tidy};
use crate::explain::{Explanation, Inquiry, Subject};
use crate::flux::Inventory;
use crate::text::count;
use crate::worker::list;

pub async fn check(args: &Check, common: &Common, console: &Console) -> Result<bool, Diagnostic> {
    // Nothing is routed, but a wrong flag is wrong in every command.
    args.folder.registries(common)?;
    let (opened, catalog) = args.folder.open().await?;
    let mut findings = Findings::of(&catalog);
    if args.coverage {
        let inventory = Inventory::of(&opened.tree);
        findings.coverage = Some(coverage::of(&inventory, &catalog));
        findings.diagnostics.extend(opened::skipped_files(&inventory));
        tidy(&mut findings.diagnostics);
    }
    let published = match common.output {
        Format::Sarif => console.publish(&sarif::log(&findings.diagnostics), String::new),
        Format::Github => {
            let folder = actions::below_workspace(&args.folder.dir);
            let results = Results::of_diagnostics(&findings.diagnostics, folder.as_deref());
            console.publish_step(&results, "")
        }
        Format::Text | Format::Json => console.publish(&findings, || {
            let found = snippets::describe(&findings, args.strict, |file| opened.source(file));
            sections(findings.coverage.as_deref().map(listing).into_iter().chain([found]))
        }),
    };
    Ok(published && findings.pass(args.strict))
}

fn listing(images: &[coverage::Covered]) -> String {
    let row = |one: &coverage::Covered| {
        let state = match (&one.reason, &one.policy) {
            (Some(reason), _) => format!("not managed: {reason}"),
            (None, policy) => format!("managed by {}", policy.as_deref().unwrap_or_default()),
        };
        [format!("{}:{}", one.file, one.line), one.image.clone(), state]
    };
    let managed = images.iter().filter(|one| one.managed).count();
    let table = columns(["FILE", "IMAGE", "STATE"], images.iter().map(row)).unwrap_or_default();
    format!("{table}{managed} of {} managed.\n", count(images.len(), "image"))
}

pub async fn explain(
    args: &Explain,
    common: &Common,
    console: &Console,
) -> Result<bool, Diagnostic> {
    let registries = &args.folder.registries(common)?;
    let (opened, mut catalog) = args.folder.open().await?;
    let source = |file: &str| opened.source(file);
    let working_dir = env::current_dir().unwrap_or_default();
    let exists = |file: &str| source(file).is_some() || opened.tree.exists(file);
    let subject = Subject::parse(&args.what, &args.folder.dir, &working_dir, exists)?;
    let inquiry = Inquiry::new(subject, &catalog, source)?;
    inquiry.narrow(&mut catalog);

    // The planner asks for the same listings, and gets these answers.
    let listings = list(
        &mut catalog,
        inquiry.policies(),
        &Default::default(),
        registries,
        &console.progress(),
    )
    .await;
    let plan = args.folder.plan(catalog, &opened.tree, registries, console).await;
    let answer = Explanation::new(inquiry, &plan, &listings);
    Ok(console.publish(&answer, || explanation::describe(&answer)) && !answer.has_errors())
}
