//! The index of a Helm repository. It can be far larger than the memory that a pass may use, so it
//! is boiled down to a file with one line for each version of each chart.

pub(super) mod parse;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use parse::details_of_config;

use crate::domain::types::registry::ChartDetails;
use crate::domain::types::text::fingerprint;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChartVersion {
    /// Of its archive, or of its address if the index gives none.
    pub digest: String,
    /// When it was indexed, which may be long after it was published.
    pub created: String,
    pub details: ChartDetails,
}

/// What makes the next request for an index conditional.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Validators {
    pub etag: Option<String>,
    pub last_modified: Option<String>,
}

pub struct ChartIndex {
    pub validators: Validators,
    /// Lines of `NAME TAG JSON`. The last has a checksum of the others, and the validators.
    file: Mutex<File>,
    /// The bytes of each chart's lines.
    charts: BTreeMap<String, Range<u64>>,
}

impl ChartIndex {
    /// Reads the YAML or JSON in `body`, and fills the empty file `lines`.
    pub fn parse(mut body: File, lines: File, validators: &Validators) -> Result<Self, String> {
        let (mut out, mut sum, mut written) = (BufWriter::new(lines), String::new(), body.rewind());
        parse::each_version(BufReader::new(body), &mut |name, tag, version| {
            let line = format!("{name} {tag} {}", serde_json::json!(version));
            sum = fingerprint([&sum, &line], 32);
            written =
                std::mem::replace(&mut written, Ok(())).and_then(|()| writeln!(out, "{line}"));
        })?;
        let file = written.and_then(|()| writeln!(out, " {sum} {}", serde_json::json!(validators)));
        let file = file.and_then(|()| Ok(out.into_inner()?));
        let file = file.map_err(|error| format!("a temporary file cannot be written: {error}"))?;
        Self::open(file).ok_or_else(|| "a temporary file cannot be read".to_owned())
    }

    /// From the lines that [`Self::parse`] wrote, if they are intact.
    pub fn open(mut file: File) -> Option<Self> {
        file.rewind().ok()?;
        let (mut charts, mut sum, mut end) =
            (BTreeMap::<String, Range<u64>>::new(), String::new(), 0);
        for line in BufReader::new(&file).lines() {
            let line = line.ok()?;
            let [name, tag, json] = fields(&line)?;
            if name.is_empty() {
                let validators = serde_json::from_str(json).ok().filter(|_| tag == sum)?;
                return Some(Self { validators, file: file.into(), charts });
            }
            sum = fingerprint([&sum, &line], 32);
            let bytes = charts.entry(name.to_owned()).or_insert(end..end);
            end += line.len() as u64 + 1;
            bytes.end = end;
        }
        None
    }

    /// Gives `keep` the lines, from their start.
    pub fn with_file(&self, keep: impl FnOnce(&mut File)) {
        let mut file = self.file.lock();
        if file.rewind().is_ok() {
            keep(&mut file);
        }
    }

    /// Each version with `_` for its `+`. `None` if there is no such chart.
    pub fn tags(&self, chart: &str) -> io::Result<Option<Vec<String>>> {
        let mut tags = Vec::new();
        self.find(chart, |tag, _| {
            tags.push(tag.to_owned());
            None::<()>
        })?;
        tags.sort();
        tags.dedup();
        Ok(self.charts.contains_key(chart).then_some(tags))
    }

    /// By its tag or its digest.
    pub fn version(&self, chart: &str, reference: &str) -> io::Result<Option<ChartVersion>> {
        self.find(chart, |tag, json| {
            let may_fit = tag == reference || (reference.contains(':') && json.contains(reference));
            let version: ChartVersion = may_fit.then(|| serde_json::from_str(json).ok())??;
            (tag == reference || version.digest == reference).then_some(version)
        })
    }

    fn find<T>(
        &self,
        chart: &str,
        mut pick: impl FnMut(&str, &str) -> Option<T>,
    ) -> io::Result<Option<T>> {
        let (mut file, bytes) =
            (self.file.lock(), self.charts.get(chart).cloned().unwrap_or_default());
        file.seek(SeekFrom::Start(bytes.start))?;
        for line in BufReader::new(Read::take(&*file, bytes.end - bytes.start)).lines() {
            let line = line?;
            let own = fields(&line).filter(|[name, ..]| *name == chart);
            if let Some(found) = own.and_then(|[_, tag, json]| pick(tag, json)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

fn fields(line: &str) -> Option<[&str; 3]> {
    let mut fields = line.splitn(3, ' ');
    Some([fields.next()?, fields.next()?, fields.next()?])
}
