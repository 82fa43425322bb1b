//! An audit as CSV, for a spreadsheet.

use serde_json::Value;

use crate::domain::report::AuditRow;
use crate::domain::types::text::printable;

const COLUMNS: [&str; 13] = [
    "repository",
    "base",
    "runsIn",
    "file",
    "line",
    "image",
    "version",
    "built",
    "ageDays",
    "newestInRange",
    "newest",
    "state",
    "reason",
];

pub fn table(rows: &[AuditRow]) -> String {
    let cells = |row| {
        let row = serde_json::to_value(row).unwrap_or_default();
        COLUMNS.map(|column| match &row[column] {
            Value::String(text) => as_text(text),
            Value::Null => String::new(),
            number => number.to_string(),
        })
    };
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    // Writing to memory does not fail.
    for record in [COLUMNS.map(str::to_owned)].into_iter().chain(rows.iter().map(cells)) {
        writer.write_record(record).ok();
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// A spreadsheet takes a cell that starts with one of these signs for a formula.
fn as_text(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{text}")
    } else {
        text
    }
}
