//! Reads the markers of a file that is not YAML. One stands on a line of its own above its value,
//! or after the value where the format has such comments.

use super::fit::MarkerMisfit;
use super::read::{KEY, MarkedFile, Marker, setter};
use crate::domain::catalog::finders::follow::{has_trailing_comments, text_values};
use crate::domain::catalog::value::{PlacedValue, Role};
use crate::domain::policy::{Parts, RefPart};
use crate::domain::types::collections::grouped;
use crate::domain::types::diagnostic::{Code, Diagnostic, Location, Problem};
use crate::domain::types::image::{is_digest, is_tag};
use crate::domain::types::reason::HoldReason;
use crate::domain::types::text::without_bom;
use crate::domain::yaml::text_of;

const COMMENT_SIGNS: [char; 3] = ['#', ';', '/'];
const PUT_ABOVE: &str = "put the marker on a line of its own, above the value";

pub fn read(file: &str, bytes: &[u8]) -> Result<MarkedFile, Diagnostic> {
    let text = text_of(file, bytes)?;
    let values = text_values(file, text).map_err(|error| unreadable(file, text, error))?;
    let (values, mut marked) =
        (grouped(values, |value| value.location.line), MarkedFile::default());
    for (number, line) in (1..).zip(without_bom(text).lines()) {
        let Some(key) = line.to_ascii_lowercase().find(KEY) else { continue };
        let start = line[..key].rfind('{').unwrap_or(key);
        let before = line[..start].trim_end();
        let code = before.trim_end_matches(COMMENT_SIGNS).trim();
        // A commented-out line, or a sentence about markers.
        if code.starts_with(COMMENT_SIGNS) {
            continue;
        }
        let on = |line: usize| values.get(&line).map_or(&[][..], Vec::as_slice);
        let value =
            match (code.is_empty(), has_trailing_comments(file) && before.ends_with(COMMENT_SIGNS))
            {
                (true, _) => only(on(number + 1), "the next line"),
                (false, true) => only(on(number), "its line"),
                (false, false) => {
                    Err(("in this format it can become a part of the value".to_owned(), PUT_ABOVE))
                }
            };
        let here = Location::new(file, number);
        match (setter(&line[start..]), value) {
            (Err(problem), _) => marked.warnings.push(problem.at(Code::MalformedMarker, &here)),
            (_, Err((cause, remedy))) => {
                let problem = Problem::new(format!("this marker does nothing: {cause}"), remedy);
                marked.warnings.push(problem.at(Code::MisplacedMarker, &here));
            }
            (Ok((namespace, name, part)), Ok(value)) => {
                let PlacedValue { location, span: value, owner, .. } = value.clone();
                let (misfit, role) = (misfit(value.text(), part), Role::Other);
                marked.markers.push(Marker {
                    namespace,
                    name,
                    part,
                    location,
                    value,
                    owner,
                    chart: None,
                    role,
                    misfit,
                });
            }
        }
    }
    Ok(marked)
}

/// Where a comment cannot follow a value, a marker may be what breaks its line.
fn unreadable(file: &str, text: &str, mut error: Diagnostic) -> Diagnostic {
    let line = error.line.and_then(|number| text.lines().nth(number.checked_sub(1)?));
    if !has_trailing_comments(file) && line.is_some_and(|line| line.to_lowercase().contains(KEY)) {
        error.problem.remedy = PUT_ABOVE.into();
    }
    Diagnostic { code: Code::UnreadableFile, ..error }
}

/// The one value of a line, or the cause and the remedy.
fn only<'a>(
    values: &'a [PlacedValue],
    line: &str,
) -> Result<&'a PlacedValue, (String, &'static str)> {
    match values {
        [value] => Ok(value),
        [] => Err((
            format!("{line} has no image, argument or variable"),
            "put it right above the value; `# syntax=` must stay the first line, and takes none",
        )),
        _ => Err((format!("{line} has several values"), "give the value a line of its own")),
    }
}

/// Whether writing this part would destroy what the value holds.
fn misfit(value: &str, part: RefPart) -> Option<MarkerMisfit> {
    let Parts { name, tag, digest, .. } = Parts::of(part, value);
    let is_version = |name: &str| {
        !name.contains('/') && name.trim_start_matches('v').starts_with(char::is_numeric)
    };
    let (reason, holds, remedy) = match part {
        _ if name.into_iter().chain(tag).any(|part| part.contains('$')) => (
            HoldReason::MisfitMarker,
            "a variable",
            "mark the line where the variable gets its value",
        ),
        RefPart::Whole | RefPart::Name if tag.is_none() && name.is_some_and(is_version) => {
            (HoldReason::ImageOnTagKey, "a tag", "add `:tag` to the marker")
        }
        RefPart::Tag if !tag.is_some_and(|tag| tag.is_empty() || is_tag(tag)) => {
            (HoldReason::MisfitMarker, "more than a tag", "remove `:tag` from the marker")
        }
        RefPart::Name if value.rsplit('/').next().is_some_and(|last| last.contains([':', '@'])) => {
            (HoldReason::MisfitMarker, "more than a name", "remove `:name` from the marker")
        }
        RefPart::Digest if !digest.is_some_and(|digest| digest.is_empty() || is_digest(digest)) => {
            (HoldReason::MisfitMarker, "no digest", "remove `:digest` from the marker")
        }
        _ => return None,
    };
    Some(MarkerMisfit::new(
        reason,
        format!("the marker does not fit this value, which holds {holds}"),
        remedy.to_owned(),
    ))
}
