//! The commands `plan` and `apply`.

use super::folder::{Opened, leave_to_exit};
use crate::cli::args::{Apply, Common, Folder};
use crate::cli::console::Console;
use crate::cli::output::text;
use crate::domain::report::Report;
use crate::domain::types::diagnostic::Diagnostic;
use crate::sync::Snapshot;
use crate::sys::save::save;

/// With `apply`, it writes the plan too.
pub async fn plan(
    args: &Folder,
    apply: Option<&Apply>,
    common: &Common,
    console: &Console,
) -> Result<bool, Diagnostic> {
    let services = args.services(common)?;
    let (Opened { tree, .. }, catalog) = args.open_as(Snapshot::view).await?;
    let memory = args.memory(common).await?;
    let mut plan = args.plan(catalog, &tree, (&services, &memory), console).await;
    if apply.is_some_and(|apply| apply.major) {
        plan.take_majors();
    }
    let mut report = Report::of(&plan);
    report.memory = Some(memory.source);
    let mut edits = plan.edit_files(&tree, &plan.all_changes())?;
    if apply.is_some() {
        edits.retain(|edits| {
            save(&args.dir, edits).map_err(|error| report.add_diagnostics([error])).is_ok()
        });
    }
    let text = || text::folder(&report, &edits.concat(), apply.is_some());
    let is_well = console.publish(&report, text) && !report.has_errors();
    leave_to_exit((tree, plan, report));
    Ok(is_well)
}
