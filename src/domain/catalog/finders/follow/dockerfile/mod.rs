//! The images of a Dockerfile or Containerfile, and the `ARG` defaults that they use.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use parse_dockerfile::{Flag, Instruction, UnescapedString};
use regex::Regex;

use super::interpolation::{Binding, Piece, expand};
use super::pieces::SpeltImage;
use super::{FormatContext, FormatFinder, Reference};
use crate::domain::catalog::value::PlacedValue;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::text::{regex, without_bom};
use crate::domain::types::tree::path;
use crate::domain::yaml::Lines;

/// What follows `Dockerfile.` in the name of a file that is none.
const OTHER_ENDINGS: &str = "dockerignore bak old orig rej md txt j2 jinja tmpl tpl template in erb go rs py js ts rb java json sh";

pub struct Dockerfile;

impl FormatFinder for Dockerfile {
    fn reads(&self, file: &str) -> bool {
        let mut words = path::name(file).split(['.', '-', '_']);
        let is_own = |word: &str| {
            ["Dockerfile", "Containerfile"].iter().any(|own| own.eq_ignore_ascii_case(word))
        };
        let (first, last) = (words.next().unwrap_or_default(), words.next_back());
        let is_variant = |last: &str| {
            !OTHER_ENDINGS.split(' ').any(|other| other == last) && !path::is_yaml(file)
        };
        last.is_some_and(is_own) || (is_own(first) && last.is_none_or(is_variant))
    }

    fn references(&self, context: &FormatContext<'_>) -> Vec<Reference> {
        context.in_texts(self, |file, text| Ok(references(operands(file, text)?)))
    }

    fn values(&self, file: &str, text: &str) -> Result<Vec<PlacedValue>, Diagnostic> {
        Ok(operands(file, text)?.into_iter().map(|(_, value)| value).collect())
    }
}

/// What a value of the file is for.
enum Operand {
    Syntax,
    /// With the name of its stage.
    From(Option<String>),
    /// The `from` of a `COPY`, or of a mount.
    Source,
    /// The default of an `ARG` of this name before the first stage.
    Argument(String),
    /// That of a later `ARG`, or an `ENV`. Only a marker can reach it.
    Other,
}

fn references(operands: Vec<(Operand, PlacedValue)>) -> Vec<Reference> {
    let stage = |(operand, _): &(Operand, _)| {
        if let Operand::From(name) = operand { name.clone() } else { None }
    };
    let all_stages: HashSet<_> = operands.iter().filter_map(stage).collect();
    let (mut arguments, mut earlier_stages, mut found) =
        (HashMap::<_, Vec<Piece>>::new(), HashSet::new(), Vec::new());
    for (operand, value) in operands {
        let pieces = expand(value.clone(), &|name| {
            arguments.get(name).cloned().map_or(Binding::Unset, Binding::Value)
        });
        let image = SpeltImage::new(&value, &pieces);
        let name = image.text().to_lowercase();
        let is_image = match &operand {
            Operand::Syntax => true,
            Operand::From(_) => name != "scratch" && !earlier_stages.contains(&name),
            // A bare word is a stage, its number or a build context.
            Operand::Source => {
                !all_stages.contains(&name) && (image.has_version() || name.contains('/'))
            }
            Operand::Argument(_) | Operand::Other => false,
        };
        found.extend(is_image.then(|| image.reference()));
        match operand {
            Operand::From(stage) => earlier_stages.extend(stage),
            Operand::Argument(name) => drop(arguments.insert(name, pieces)),
            _ => {}
        }
    }
    found
}

fn operands(file: &str, text: &str) -> Result<Vec<(Operand, PlacedValue)>, Diagnostic> {
    let source = without_bom(text);
    let parsed = parse_dockerfile::parse(source).map_err(|error| {
        let remedy = "correct it; until then nothing in this file is updated";
        Problem::new(format!("not a valid Dockerfile: {error}"), remedy)
            .at(Code::SkippedFile, &Location::new(file, error.line().max(1)))
    })?;
    let syntax = parsed.parser_directives.syntax.map(|syntax| syntax.value.span);
    let mut found =
        Vec::from_iter(syntax.map(|bytes| (Operand::Syntax, "syntax".to_owned(), bytes)));
    let mut stage = 0;
    for instruction in &parsed.instructions {
        let instruction = match instruction {
            Instruction::Onbuild(trigger) => &trigger.instruction,
            other => other,
        };
        match instruction {
            Instruction::From(from) => {
                stage += 1;
                let name = from.as_.as_ref().map(|(_, name)| name.value.to_lowercase());
                let key = format!("FROM {}", name.clone().unwrap_or_else(|| stage.to_string()));
                found.push((Operand::From(name), key, unquoted(source, from.image.span.clone())));
            }
            Instruction::Arg(parse_dockerfile::ArgInstruction { arguments, .. })
            | Instruction::Env(parse_dockerfile::EnvInstruction { arguments, .. }) => {
                found.extend(assignments(source, arguments).map(|(name, bytes)| {
                    let operand = if stage == 0 {
                        Operand::Argument(name.to_owned())
                    } else {
                        Operand::Other
                    };
                    (operand, format!("{name} in {stage}"), bytes)
                }));
            }
            Instruction::Copy(copy) => found.extend(sources(source, &copy.options)),
            Instruction::Run(run) => found.extend(sources(source, &run.options)),
            _ => {}
        }
    }
    let (lines, mark) = (Lines::of(source.as_bytes()), text.len() - source.len());
    let place = |(operand, key, bytes): (Operand, String, Range<usize>)| {
        let line = lines.at(bytes.start);
        Some((
            operand,
            PlacedValue::in_text((file, text), line, &key, mark + bytes.start..mark + bytes.end)?,
        ))
    };
    Ok(found.into_iter().filter_map(place).collect())
}

/// The images or stages that the flags of a `COPY` or `RUN` take files from.
fn sources(source: &str, flags: &[Flag<'_>]) -> Vec<(Operand, String, Range<usize>)> {
    let bytes = |flag: &Flag<'_>| {
        let whole = unquoted(source, flag.value.as_ref()?.span.clone());
        if flag.name.value != "mount" {
            return Some(whole).filter(|_| flag.name.value == "from");
        }
        let mut end = whole.start;
        source.get(whole)?.split(',').find_map(|option| {
            end += option.len() + 1;
            option.strip_prefix("from=").map(|image| end - 1 - image.len()..end - 1)
        })
    };
    let operand = |bytes: Range<usize>| {
        let name = source.get(bytes.clone())?.split([':', '@']).next()?;
        Some((Operand::Source, format!("from {name}"), bytes))
    };
    flags.iter().filter_map(bytes).filter_map(operand).collect()
}

/// Each `NAME=value` of an `ARG` or `ENV`.
fn assignments<'a>(
    source: &'a str,
    arguments: &UnescapedString<'_>,
) -> impl Iterator<Item = (&'a str, Range<usize>)> {
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?m)^[ \t]*#.*$|([A-Za-z0-9_]+)=("[^"]*"|'[^']*'|[^ \t\r\n]*)"#));
    let start = arguments.span.start;
    ASSIGNMENT.captures_iter(source.get(arguments.span.clone()).unwrap_or_default()).filter_map(
        move |found| {
            let value = found.get(2)?;
            Some((
                found.get(1)?.as_str(),
                unquoted(source, start + value.start()..start + value.end()),
            ))
        },
    )
}

fn unquoted(source: &str, bytes: Range<usize>) -> Range<usize> {
    match source.as_bytes().get(bytes.clone()) {
        Some([b'"', .., b'"'] | [b'\'', .., b'\'']) => bytes.start + 1..bytes.end - 1,
        _ => bytes,
    }
}
