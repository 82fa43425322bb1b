//! The command `explain`.

use std::env;

use crate::cli::args::{Common, Explain};
use crate::cli::console::Console;
use crate::cli::output::text::explanation;
use crate::domain::report::{Explanation, Inquiry, Subject};
use crate::domain::types::diagnostic::Diagnostic;
use crate::sync::{RememberedRegistries, list};

pub async fn explain(
    args: &Explain,
    common: &Common,
    console: &Console,
) -> Result<bool, Diagnostic> {
    let services = &args.folder.services(common)?;
    let (opened, mut catalog) = args.folder.open().await?;
    let source = |file: &str| opened.source(file);
    let working_dir = env::current_dir().unwrap_or_default();
    let exists = |file: &str| source(file).is_some() || opened.tree.exists(file);
    let subject = Subject::new(&args.what, &catalog, (&args.folder.dir, &working_dir), exists)?;
    let inquiry = Inquiry::new(subject, &catalog, source)?;
    inquiry.narrow(&mut catalog);
    let memory = args.folder.memory(common).await?;

    // The planner asks for the same listings, and gets these answers.
    let listings = list(
        &mut catalog,
        inquiry.policies(),
        &Default::default(),
        RememberedRegistries::new(&services.registries, &memory.facts),
        &console.progress(),
    )
    .await;
    let plan = args.folder.plan(catalog, &opened.tree, (services, &memory), console).await;
    let answer = Explanation::new(inquiry, &plan, &listings, memory.source);
    Ok(console.publish(&answer, || explanation::describe(&answer)) && !answer.has_errors())
}
