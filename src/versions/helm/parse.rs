//! Reads `index.yaml` as a stream, and the same fields from the config of a chart in a registry.

use std::io::BufRead;
use std::{fmt, mem};

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::ChartVersion;
use crate::domain::types::image::{is_digest, is_tag};
use crate::domain::types::registry::ChartDetails;
use crate::domain::types::text::{sha256_hex, shorten};
use crate::domain::yaml::{self, NodeStep};

const MAX_FIELD: usize = 200;
const MAX_CHANGES: usize = 8000;

type Visit<'a> = &'a mut dyn FnMut(&[NodeStep], &str);

/// An item of a chart's list, as far as it has been read.
#[derive(Default)]
struct IndexItem {
    chart: String,
    position: usize,
    tag: String,
    url: String,
    is_removed: bool,
    version: ChartVersion,
}

impl IndexItem {
    fn set(&mut self, path: &[NodeStep], text: &str) {
        let (ChartVersion { digest, created, details }, short) =
            (&mut self.version, || shorten(text, MAX_FIELD));
        let key =
            |at: usize| if let Some(NodeStep::Key(key)) = path.get(at) { key.as_str() } else { "" };
        match (key(0), key(1), path.len()) {
            ("version", _, 1) if !text.contains('_') => self.tag = short().replace('+', "_"),
            ("urls", _, 2) => self.url = short(),
            ("removed", _, 1) => self.is_removed = text == "true",
            ("digest", _, 1) => {
                *digest = format!("sha256:{}", short().trim_start_matches("sha256:"))
            }
            ("created", _, 1) => *created = short(),
            ("appVersion", _, 1) => details.app_version = short(),
            ("kubeVersion", _, 1) => details.kube_version = short(),
            ("deprecated", _, 1) => details.is_deprecated = text == "true",
            ("annotations", "artifacthub.io/changes", 2) => {
                details.changes = shorten(text, MAX_CHANGES)
            }
            _ => {}
        }
    }

    /// Leaves out what Helm could not install.
    fn finish(mut self, visit: &mut dyn FnMut(&str, &str, &ChartVersion)) {
        if !is_digest(&self.version.digest) {
            self.version.digest =
                format!("sha256:{}", sha256_hex(format!("{} {}", self.tag, self.url).as_bytes()));
        }
        if is_tag(&self.chart) && is_tag(&self.tag) && !self.url.is_empty() && !self.is_removed {
            visit(&self.chart, &self.tag, &self.version);
        }
    }
}

/// Calls `visit` with the name and tag of each version of each chart.
pub fn each_version(
    mut body: impl BufRead,
    visit: &mut dyn FnMut(&str, &str, &ChartVersion),
) -> Result<(), String> {
    let (mut item, mut is_index) = (IndexItem::default(), false);
    let scalar: Visit<'_> = &mut |path, text| match path {
        [NodeStep::Key(top)] => is_index |= top == "apiVersion",
        [NodeStep::Key(top), NodeStep::Key(chart), NodeStep::Index(position), rest @ ..]
            if top == "entries" =>
        {
            if (chart, *position) != (&item.chart, item.position) {
                let next =
                    IndexItem { chart: chart.clone(), position: *position, ..IndexItem::default() };
                mem::replace(&mut item, next).finish(visit);
            }
            item.set(rest, text);
        }
        _ => {}
    };
    if body.fill_buf().is_ok_and(|start| start.starts_with("\u{feff}".as_bytes())) {
        body.consume(3);
    }
    // A YAML parser would hold all of a JSON text, to see whether it is a key.
    if body.fill_buf().is_ok_and(|start| start.trim_ascii_start().starts_with(b"{")) {
        let walk = JsonWalk { path: &mut Vec::new(), visit: scalar };
        walk.deserialize(&mut serde_json::Deserializer::from_reader(body))
            .map_err(|error| error.to_string())?;
    } else {
        let mut failure = Ok(());
        let lines =
            body.split(b'\n').map_while(|line| line.map_err(|error| failure = Err(error)).ok());
        yaml::each_scalar(
            lines.flat_map(|line| {
                Vec::from_iter(String::from_utf8_lossy(&line).chars().chain(['\n']))
            }),
            scalar,
        )?;
        failure.map_err(|error| error.to_string())?;
    }
    item.finish(visit);
    is_index.then_some(()).ok_or_else(|| "it has no `apiVersion`".to_owned())
}

/// The config is Chart.yaml as JSON.
pub fn details_of_config(config: &[u8]) -> Option<ChartDetails> {
    let mut item = IndexItem::default();
    let walk = JsonWalk { path: &mut Vec::new(), visit: &mut |path, text| item.set(path, text) };
    walk.deserialize(&mut serde_json::Deserializer::from_slice(config)).ok()?;
    Some(item.version.details)
}

/// Does for JSON what [`yaml::each_scalar`] does.
struct JsonWalk<'a> {
    path: &'a mut Vec<NodeStep>,
    visit: Visit<'a>,
}

impl JsonWalk<'_> {
    fn below<T>(&mut self, step: NodeStep, read: impl FnOnce(JsonWalk<'_>) -> T) -> T {
        self.path.push(step);
        let outcome = read(JsonWalk { path: self.path, visit: self.visit });
        self.path.pop();
        outcome
    }
}

impl<'de> DeserializeSeed<'de> for JsonWalk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<(), E> {
            (self.visit)(self.path, &value.to_string());
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for JsonWalk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_str: &str, visit_bool: bool, visit_u64: u64, visit_i64: i64, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let mut index = 0;
        while self.below(NodeStep::Index(index), |walk| items.next_element_seed(walk))?.is_some() {
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key()? {
            self.below(NodeStep::Key(key), |walk| entries.next_value_seed(walk))?;
        }
        Ok(())
    }
}
