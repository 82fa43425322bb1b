//! What `report` prints: a table for each repository.

use super::{BOLD, TableRow, columns, diagnostic, paint, sections};
use crate::domain::report::{Audit, AuditRow};
use crate::domain::types::collections::grouped;
use crate::domain::types::text::{count, printable};

const HEADER: [&str; 8] =
    ["FILE", "RUNS IN", "IMAGE", "VERSION", "AGE", "IN RANGE", "NEWEST", "STATE"];

pub fn describe(audit: &Audit) -> String {
    let stacked = |[place, runs_in, image, version, age, in_range, newest, state]: &[String; 8]| {
        format!(
            "{place}  {image}  {version}\n  {state}; runs in: {runs_in}; age: {age}; in range: {in_range}; newest: {newest}"
        )
    };
    let mut parts = Vec::new();
    for ((repository, base), rows) in grouped(&audit.images, |row| (&row.repository, &row.base)) {
        let base = base.as_ref().map(|base| format!(" ({base})")).unwrap_or_default();
        let table = columns(HEADER, rows.into_iter().map(row), stacked).unwrap_or_default();
        parts.push(format!("{}\n{table}", paint(BOLD, &printable(&format!("{repository}{base}")))));
    }
    for (repository, all) in grouped(&audit.diagnostics, |own| &own.repository) {
        let lines = String::from_iter(all.iter().map(|own| diagnostic(&own.diagnostic)));
        parts.push(format!(
            "{}\n{lines}",
            paint(BOLD, &printable(&format!("Findings in {repository}")))
        ));
    }
    let behind = audit
        .images
        .iter()
        .filter(|row| row.newest.as_ref().is_some_and(|newest| *newest != row.version));
    let unknown = audit.images.iter().filter(|row| row.newest.is_none());
    parts.push(format!(
        "{}: {} behind the newest version, {} not compared.\n",
        count(audit.images.len(), "reference"),
        behind.count(),
        unknown.count()
    ));
    sections(parts)
}

fn row(row: &AuditRow) -> TableRow<8> {
    let known = |text: &Option<String>| text.clone().unwrap_or_else(|| "-".to_owned());
    let age = row.age_days.and_then(|days| Some(count(days.try_into().ok()?, "day")));
    let place = format!("{}:{}", row.file, row.line);
    let cells = [
        place,
        known(&row.runs_in),
        row.image.clone(),
        row.version.clone(),
        known(&age),
        known(&row.newest_in_range),
        known(&row.newest),
        row.state.clone(),
    ];
    TableRow { cells, note: row.reason.clone() }
}
