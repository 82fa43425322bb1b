//! Makes a reference of an image that is put together from pieces. Its version is edited in the
//! value that gives it, and all the other pieces stay.

use std::ops::Range;

use super::interpolation::Piece;
use super::{Followable, Reference, ReferenceValue};
use crate::domain::catalog::frame::Frame;
use crate::domain::catalog::value::PlacedValue;
use crate::domain::policy::RefPart;
use crate::domain::types::image::{Image, is_digest, is_tag};

const SCHEME: &str = "docker://";

/// An image as a file spells it.
pub struct SpeltImage<'a> {
    /// The value in which it is used.
    usage: &'a PlacedValue,
    pieces: &'a [Piece],
    text: String,
    name: Range<usize>,
    tag: Option<Range<usize>>,
    digest: Option<Range<usize>>,
}

/// Some bytes of the text that lie in one piece.
struct Stretch<'a> {
    value: &'a PlacedValue,
    in_text: Range<usize>,
    in_value: Range<usize>,
}

impl<'a> SpeltImage<'a> {
    pub fn new(usage: &'a PlacedValue, pieces: &'a [Piece]) -> Self {
        let text: String = pieces.iter().map(Piece::text).collect();
        let start = if text.starts_with(SCHEME) { SCHEME.len() } else { 0 };
        let end = text.find('@').unwrap_or(text.len());
        let colon = text[start..end]
            .rfind(':')
            .map(|at| start + at)
            .filter(|&at| !text[at..end].contains('/'));
        let (tag, digest) =
            (colon.map(|at| at + 1..end), (end < text.len()).then(|| end + 1..text.len()));
        Self { usage, pieces, name: start..colon.unwrap_or(end), tag, digest, text }
    }

    /// With its variables put in.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn has_version(&self) -> bool {
        self.tag.is_some() || self.digest.is_some()
    }

    pub fn reference(&self) -> Reference {
        let version = self.version();
        let holder = version.as_ref().map_or(self.usage, |stretch| stretch.value);
        let spelt = |piece: &'a Piece| piece.written();
        let shown: String = self.pieces.iter().map(spelt).collect();
        let shown = shown.strip_prefix(SCHEME).unwrap_or(&shown).to_owned();
        let mut reference = Reference::new(holder, shown, self.followable(version.as_ref()));
        let others = self.pieces.iter().map(|piece| piece.value.id());
        reference.other_values.extend(others.filter(|id| *id != holder.id()));
        reference
    }

    /// The stretches of a part of the text.
    fn stretches(&self, part: Range<usize>) -> impl Iterator<Item = Stretch<'a>> {
        let mut end = 0;
        self.pieces.iter().filter_map(move |piece| {
            let start = end;
            end += piece.text().len();
            let in_text = start.max(part.start)..end.min(part.end);
            let Range { start: from, end: to } = in_text;
            let in_value = || piece.bytes.start + from - start..piece.bytes.start + to - start;
            (!in_text.is_empty() && !piece.is_unknown).then(|| Stretch {
                value: &piece.value,
                in_value: in_value(),
                in_text,
            })
        })
    }

    /// The first stretch of the tag that has a digit, or else its first.
    fn version(&self) -> Option<Stretch<'a>> {
        let has_digit =
            |stretch: &Stretch<'_>| self.text[stretch.in_text.clone()].contains(char::is_numeric);
        let tag = self.tag.clone()?;
        self.stretches(tag.clone()).find(has_digit).or_else(|| self.stretches(tag).next())
    }

    fn followable(&self, version: Option<&Stretch<'a>>) -> Result<Followable, String> {
        if let Some(unknown) = self.pieces.iter().find(|piece| piece.is_unknown) {
            return Err(format!(
                "the repository does not give the value of `{}`",
                unknown.written()
            ));
        }
        let part = |bytes: &Option<Range<usize>>| bytes.clone().map(|bytes| &self.text[bytes]);
        let (name, tag, digest) =
            (&self.text[self.name.clone()], part(&self.tag), part(&self.digest));
        let image = Image::parse(name).map_err(|why| format!("`{name}` {why}"))?;
        match (tag, digest) {
            _ if image.host == "localhost" => {
                Err("`localhost` stands for an image that was built there")
            }
            (Some(tag), _) if !is_tag(tag) => Err("its tag is empty or invalid"),
            (_, Some(digest)) if !is_digest(digest) => Err("its digest is invalid"),
            (None, Some(_)) => Err("it has a digest and no tag to follow"),
            _ => Ok(()),
        }?;
        let (values, fixed) = match (self.pieces, self.tag.clone().zip(version)) {
            ([only], _) if only.written() == only.value.span.text() => (
                vec![ReferenceValue::new(PlacedValue::clone(&only.value), RefPart::Whole)],
                Default::default(),
            ),
            (_, Some((tag, version))) => self
                .values(tag, version)
                .ok_or("its version is put together from several values")?,
            (_, None) => return Err("it has no tag".to_owned()),
        };
        Ok(Followable {
            image_as_written: name.to_owned(),
            image,
            tag: tag.map(str::to_owned),
            fixed,
            values,
        })
    }

    /// The values to edit, and the start and end of the tag that they do not hold.
    fn values(
        &self,
        tag: Range<usize>,
        version: &Stretch<'a>,
    ) -> Option<(Vec<ReferenceValue>, [String; 2])> {
        let mut frame = self.frame(tag, version);
        let is_in_number =
            |next: Option<char>| next.is_some_and(|c| c == '.' || c.is_ascii_digit());
        if is_in_number(frame.suffix.chars().next()) {
            return None;
        }
        let (fixed, mut beside) = ([frame.prefix.clone(), frame.suffix.clone()], None);
        if let Some(digest) = self.digest.clone() {
            let last = self.stretches(digest.clone()).last()?;
            let own = self.frame(digest, &last);
            if last.value.id() == version.value.id() {
                let between =
                    version.value.span.text().get(version.in_value.end..last.in_value.start)?;
                (frame.after, frame.after_digest) = (between.to_owned(), Some(own.after));
                own.prefix.is_empty().then_some(())?;
            } else {
                beside = Some(ReferenceValue::new(framed(last.value, own)?, RefPart::Digest));
            }
        }
        let mut own = ReferenceValue::new(framed(version.value, frame)?, RefPart::Tag);
        // A variable that holds only a version may be read for more than this image.
        let is_in_place = version.value.id() == self.usage.id() && fixed[1].is_empty();
        own.write.refuses_digest = self.digest.is_none() && !is_in_place;
        Some(([own].into_iter().chain(beside).collect(), fixed))
    }

    fn frame(
        &self,
        part: Range<usize>,
        Stretch { value, in_text, in_value }: &Stretch<'_>,
    ) -> Frame {
        Frame {
            before: value.span.text()[..in_value.start].to_owned(),
            after: value.span.text()[in_value.end..].to_owned(),
            after_digest: None,
            prefix: self.text[part.start..in_text.start].to_owned(),
            suffix: self.text[in_text.end..part.end].to_owned(),
        }
    }
}

pub fn framed(value: &PlacedValue, frame: Frame) -> Option<PlacedValue> {
    Some(PlacedValue { span: frame.around(&value.span)?, ..value.clone() })
}
