//! A literal `image` in Terraform, and the `name` of a `docker_image`.

use hcl_edit::Span;
use hcl_edit::expr::{Expression, Object};
use hcl_edit::structure::{Attribute, Block};
use hcl_edit::visit::{Visit, visit_block};

use super::interpolation::literal;
use super::pieces::SpeltImage;
use super::{FormatContext, FormatFinder, Reference};
use crate::domain::catalog::value::PlacedValue;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::text::without_bom;
use crate::domain::yaml::Lines;

/// The providers whose `image` is that of a machine, but is spelt like a container's.
const MACHINES: [&str; 2] = ["lxd_", "incus_"];

pub struct Terraform;

impl FormatFinder for Terraform {
    fn reads(&self, file: &str) -> bool {
        [".tf", ".tofu", ".tfvars"].iter().any(|ending| file.ends_with(ending))
    }

    fn references(&self, context: &FormatContext<'_>) -> Vec<Reference> {
        let reference = |(usage, value): (StringUse, PlacedValue)| {
            let pieces = literal(value.clone());
            let image = SpeltImage::new(&value, &pieces);
            let is_template = image.text().contains("${").then_some("it is no literal");
            match usage {
                // Without a version it is more often a machine's image.
                StringUse::Image => {
                    image.has_version().then(|| image.reference().unless(is_template))
                }
                StringUse::Pulled => Some(image.reference().unless(is_template)),
                StringUse::Built => Some(image.reference().unless(Some("Terraform builds it"))),
                StringUse::Other => None,
            }
        };
        context.in_texts(self, |file, text| match text.contains("image") {
            true => Ok(strings(file, text)?.into_iter().filter_map(reference).collect()),
            false => Ok(Vec::new()),
        })
    }

    fn values(&self, file: &str, text: &str) -> Result<Vec<PlacedValue>, Diagnostic> {
        Ok(strings(file, text)?.into_iter().map(|(_, value)| value).collect())
    }

    fn has_trailing_comments(&self) -> bool {
        true
    }
}

enum StringUse {
    Image,
    /// The `name` of a `docker_image`.
    Pulled,
    /// The same with a `build`.
    Built,
    Other,
}

/// Each quoted string that is the value of an attribute or of an object's key, in file order.
fn strings(file: &str, text: &str) -> Result<Vec<(StringUse, PlacedValue)>, Diagnostic> {
    let fault = |cause: String, line| {
        let remedy = "correct it; until then nothing in this file is updated";
        Problem::new(cause, remedy).at(Code::SkippedFile, &Location::new(file, line))
    };
    let source = without_bom(text);
    let body = hcl_edit::parser::parse_body(source).map_err(|error| {
        fault(format!("not valid HCL: {}", error.message()), error.location().line())
    })?;
    let (lines, mark) = (Lines::of(text.as_bytes()), text.len() - source.len());
    let mut search = StringSearch {
        file,
        text,
        lines,
        mark,
        path: Vec::new(),
        builds: false,
        found: Vec::new(),
    };
    search.visit_body(&body);
    Ok(search.found)
}

struct StringSearch<'a> {
    file: &'a str,
    text: &'a str,
    lines: Lines,
    /// The length of a byte order mark.
    mark: usize,
    /// The types, labels and keys above.
    path: Vec<String>,
    /// The outermost block has a `build`.
    builds: bool,
    found: Vec<(StringUse, PlacedValue)>,
}

impl StringSearch<'_> {
    fn visit_pair(&mut self, key: &str, value: &Expression) {
        self.path.push(key.to_owned());
        if let (Expression::String(_) | Expression::StringTemplate(_), Some(span)) =
            (value, value.span())
        {
            let usage = match &Vec::from_iter(self.path.iter().map(String::as_str))[..] {
                ["resource", "docker_image", _, "name"] if self.builds => StringUse::Built,
                ["resource", "docker_image", _, "name"] => StringUse::Pulled,
                ["resource", kind, ..] if MACHINES.iter().any(|start| kind.starts_with(start)) => {
                    StringUse::Other
                }
                [.., "image"] => StringUse::Image,
                _ => StringUse::Other,
            };
            let bytes = self.mark + span.start + 1..self.mark + span.end.saturating_sub(1);
            let (line, name) = (self.lines.at(bytes.start), self.path.join("."));
            self.found.extend(
                PlacedValue::in_text((self.file, self.text), line, &name, bytes)
                    .map(|value| (usage, value)),
            );
        } else {
            self.visit_expr(value);
        }
        self.path.pop();
    }
}

impl Visit for StringSearch<'_> {
    fn visit_block(&mut self, block: &Block) {
        let length = self.path.len();
        self.builds = if length == 0 { block.body.has_blocks("build") } else { self.builds };
        self.path.push(block.ident.to_string());
        self.path.extend(block.labels.iter().map(|label| label.as_str().to_owned()));
        visit_block(self, block);
        self.path.truncate(length);
    }

    fn visit_attr(&mut self, attribute: &Attribute) {
        self.visit_pair(attribute.key.as_str(), &attribute.value);
    }

    fn visit_object(&mut self, object: &Object) {
        for (key, value) in object.iter() {
            let name =
                key.as_ident().map(|ident| ident.as_str()).or_else(|| key.as_expr()?.as_str());
            self.visit_pair(name.unwrap_or_default(), value.expr());
        }
    }
}
