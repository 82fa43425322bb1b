//! The `Image=` of Podman's Quadlet units.

use super::interpolation::literal;
use super::pieces::SpeltImage;
use super::{FormatContext, FormatFinder, Reference};
use crate::domain::catalog::value::PlacedValue;
use crate::domain::types::diagnostic::Diagnostic;
use crate::domain::types::text::without_bom;

const ENDINGS: [&str; 3] = [".container", ".image", ".volume"];
const SECTIONS: [&str; 3] = ["[Container]", "[Image]", "[Volume]"];

pub struct Quadlet;

impl FormatFinder for Quadlet {
    fn reads(&self, file: &str) -> bool {
        ENDINGS.iter().any(|ending| file.ends_with(ending))
    }

    fn references(&self, context: &FormatContext<'_>) -> Vec<Reference> {
        // Such a name is that of another unit.
        let is_unit = |value: &PlacedValue| {
            [".image", ".build"].iter().any(|end| value.span.text().ends_with(end))
        };
        context.in_texts(self, |file, text| {
            // Of several, the last counts.
            let image = self.values(file, text)?.pop().filter(|value| !is_unit(value));
            Ok(Vec::from_iter(
                image.map(|value| SpeltImage::new(&value, &literal(value.clone())).reference()),
            ))
        })
    }

    fn values(&self, file: &str, text: &str) -> Result<Vec<PlacedValue>, Diagnostic> {
        let (mut found, mut section, mut is_continued) = (Vec::new(), "", false);
        let mut end = text.len() - without_bom(text).len();
        for (number, line) in (1..).zip(without_bom(text).split_inclusive('\n')) {
            end += line.len();
            let content = line.trim();
            if content.starts_with(['#', ';'])
                || std::mem::replace(&mut is_continued, content.ends_with('\\'))
            {
                continue;
            }
            section = if content.starts_with('[') { content } else { section };
            if let Some((key, rest)) = line.split_once('=')
                && key.trim() == "Image"
                && SECTIONS.contains(&section)
            {
                let value = rest.trim_start().trim_start_matches(['"', '\'']);
                let start = end - value.len();
                let length = value.trim_end().trim_end_matches(['"', '\'']).len();
                found.extend(PlacedValue::in_text(
                    (file, text),
                    number,
                    "Image",
                    start..start + length,
                ));
            }
        }
        Ok(found)
    }
}
