//! The command `report`.

use std::env;
use std::path::PathBuf;

use jiff::Timestamp;

use crate::cli::args::{self, Common, Folder, Format};
use crate::cli::cache_dir;
use crate::cli::console::Console;
use crate::cli::output::csv;
use crate::cli::output::text::audit::describe;
use crate::config::OperatorSettings;
use crate::domain::report::{Audit, Report};
use crate::domain::types::diagnostic::Diagnostic;
use crate::sync::{Pass, RepoLimiter, Snapshot, build_times, discover, registries_for};

pub async fn report(
    args: args::Auditing,
    common: &Common,
    console: &Console,
) -> Result<bool, Diagnostic> {
    let args::Auditing { dir, config, supplies } = args;
    let folder =
        Folder { dir: dir.clone().unwrap_or_else(|| PathBuf::from(".")), config, supplies };
    let settings = folder.operator_settings()?;
    let audit = match dir.is_none() && settings.has_repositories() {
        true => of_fleet(settings, &folder, common, console).await?,
        false => of_folder(&folder, common, console).await?,
    };
    let published = match common.output {
        Format::Csv => {
            audit.diagnostics.iter().for_each(|own| {
                let problem = own.diagnostic.problem.clone().about(&own.repository);
                console.complain(&Diagnostic { problem, ..own.diagnostic.clone() });
            });
            console.print(&csv::table(&audit.images))
        }
        _ => console.publish(&audit, || describe(&audit)),
    };
    Ok(published && !audit.has_errors())
}

async fn of_folder(
    folder: &Folder,
    common: &Common,
    console: &Console,
) -> Result<Audit, Diagnostic> {
    let services = folder.services(common)?;
    let (opened, catalog) = folder.open_as(Snapshot::view).await?;
    let memory = folder.memory(common).await?;
    let plan = folder.plan(catalog, &opened.tree, (&services, &memory), console).await;
    let (mut report, mut audit) = (Report::for_audit(&plan), Audit::default());
    report.add_unmanaged(&opened.tree, &opened.declared.objects, &plan.catalog);
    let built = build_times(&services.registries, &report).await;
    audit.add(&folder.dir.display().to_string(), &report, &built, Timestamp::now());
    Ok(audit)
}

/// By a dry run, which also knows what is declined and what waits in a pull request.
async fn of_fleet(
    settings: OperatorSettings,
    args: &Folder,
    common: &Common,
    console: &Console,
) -> Result<Audit, Diagnostic> {
    let settings = settings.without_chats().with_trusted_root(common.trusted_root.as_deref());
    let routes = settings.routes(&common.mirror, &common.insecure_registry)?;
    let entries = settings.repositories(|name| env::var(name).ok())?;
    let pass = Pass {
        overrides: args.supplies.read().await?.into(),
        dry_run: true,
        lists_unmanaged: true,
        progress: console.progress(),
        ..Pass::new(routes, cache_dir(common), RepoLimiter::new(settings.concurrency))
    };
    let ((repositories, of_owners), mut audit) =
        (discover(&pass.http, &entries).await, Audit::default());
    for (repository, own) in repositories.iter().zip(pass.run(&repositories).await.repositories) {
        let built = build_times(&registries_for(&pass.registries, repository), &own.report).await;
        audit.add(&own.url, &own.report, &built, Timestamp::now());
    }
    of_owners
        .into_iter()
        .for_each(|own| audit.add(&own.url, &own.report, &Default::default(), Timestamp::now()));
    Ok(audit)
}
