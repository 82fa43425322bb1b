//! Decides which files are loaded. The others are searched as they stream by, so that a large file
//! fails nothing unless it holds something that matters.

use std::io::Write;
use std::{io, mem};

use memchr::{memchr, memmem};

use super::path;
use crate::domain::types::diagnostic::Problem;
use crate::domain::types::text::Encoding;

pub const MAX_FILE: u64 = 32 << 20;
/// Of all the files that one tree holds.
const MAX_TOTAL: u64 = 256 << 20;
const MAX_SEARCHED: u64 = 1 << 30;
/// Of one file's excerpt, and of all together.
const MAX_EXCERPT: usize = 4 << 20;
const MAX_EXCERPTS: usize = 32 << 20;
/// An excerpt has at least this much on both sides of a word.
const BLOCK: usize = 4096;

/// Part of every Flux object.
const OBJECT: &str = "toolkit.fluxcd.io/v";

const ENTRIES: [&str; 3] = ["resources", "bases", "components"];

/// The files in which one finder looks for values.
#[derive(Clone, Copy)]
pub struct FileFilter {
    pub has_name: fn(&str) -> bool,
    /// A file with none of these asks for no update. Each has at most 32 bytes. If there are no
    /// words, any file may ask.
    pub words: &'static [&'static str],
}

/// What is known of a file.
#[derive(Clone, Debug)]
pub enum FileContent {
    /// In UTF-8 if the file is UTF-16.
    Loaded(Vec<u8>, Encoding),
    /// Too large. `excerpt` has the text around every Flux object and a kustomization's lists.
    Searched {
        problem: Problem,
        excerpt: Vec<u8>,
        has_targets: bool,
    },
    Unknown(Problem),
}

impl FileContent {
    pub fn of(stored: impl Into<Vec<u8>>) -> Self {
        let (bytes, encoding) = Encoding::decode(stored.into());
        Self::Loaded(bytes, encoding)
    }
}

pub struct LoadLimits {
    /// The size of the largest file that is loaded.
    largest: u64,
    excerpt_room: usize,
    filters: Vec<FileFilter>,
}

impl LoadLimits {
    /// For files of these sizes, besides the `held` bytes. If they do not all fit, the largest go.
    pub fn new(sizes: impl IntoIterator<Item = u64>, held: u64, filters: Vec<FileFilter>) -> Self {
        let mut sizes: Vec<_> = sizes.into_iter().filter(|size| *size <= MAX_FILE).collect();
        sizes.sort_unstable();
        let mut total = held;
        let overflowing = sizes.into_iter().find(|size| {
            total += size;
            total > MAX_TOTAL
        });
        let largest = overflowing.map_or(MAX_FILE, |size| size.saturating_sub(1));
        Self { largest, excerpt_room: MAX_EXCERPTS, filters }
    }

    /// Whether [`Self::open`] wants the bytes of a file of this size.
    pub fn reads(size: u64) -> bool {
        size <= MAX_SEARCHED
    }

    /// Where to write a file's bytes; or its content at once, if it is too large even to search.
    pub fn open(&self, file: &str, size: u64) -> Result<FileReading, FileContent> {
        let remedy = "split it, or keep it in another repository";
        let cause = if size > MAX_FILE {
            format!("the file is not read, because it is over {} MiB", MAX_FILE >> 20)
        } else if size > self.largest {
            format!(
                "the file is not read, because the repository has over {} MiB of YAML and this is among its largest files",
                MAX_TOTAL >> 20
            )
        } else {
            return Ok(FileReading { bytes: Vec::with_capacity(size as usize), search: None });
        };
        let problem = Problem::new(cause, remedy);
        if !Self::reads(size) {
            return Err(FileContent::Unknown(problem));
        }
        let filters = || self.filters.iter().filter(|filter| (filter.has_name)(file));
        let search = WordSearch {
            problem,
            target_words: filters().flat_map(|filter| filter.words).copied().collect(),
            words: if path::is_kustomization(file) { &ENTRIES } else { &[] },
            previous: Vec::new(),
            owed: 0,
            excerpt: Some(Vec::new()),
            room: self.excerpt_room.min(MAX_EXCERPT),
            has_targets: filters().any(|filter| filter.words.is_empty()),
        };
        Ok(FileReading { bytes: Vec::new(), search: Some(search) })
    }

    pub fn close(&mut self, FileReading { bytes, search }: FileReading) -> FileContent {
        let Some(mut search) = search else { return FileContent::of(bytes) };
        search.take(&bytes);
        search.take(&[]);
        let WordSearch { problem, excerpt, has_targets, .. } = search;
        let Some(excerpt) = excerpt else { return FileContent::Unknown(problem) };
        self.excerpt_room = self.excerpt_room.saturating_sub(excerpt.len());
        FileContent::Searched { problem, excerpt, has_targets }
    }
}

pub struct FileReading {
    /// The whole file, or what the search has yet to see.
    bytes: Vec<u8>,
    search: Option<WordSearch>,
}

impl Write for FileReading {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let Some(search) = &mut self.search else {
            if (self.bytes.len() + more.len()) as u64 > MAX_FILE {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            return self.bytes.write(more);
        };
        match memchr(0, more) {
            // Without its zeros, UTF-16 can be searched for ASCII.
            Some(_) => self.bytes.extend(more.iter().filter(|&&byte| byte != 0)),
            None => self.bytes.extend_from_slice(more),
        }
        let (blocks, rest) = self.bytes.as_chunks::<BLOCK>();
        blocks.iter().for_each(|block| search.take(block));
        self.bytes = rest.to_vec();
        Ok(more.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct WordSearch {
    problem: Problem,
    /// The words that ask for a value to be updated.
    target_words: Vec<&'static str>,
    /// The words to keep besides [`OBJECT`].
    words: &'static [&'static str],
    /// The block before, which is kept or dropped once the next is seen.
    previous: Vec<u8>,
    /// How many blocks are still to be kept, from `previous` on.
    owed: usize,
    /// `None` once it has outgrown `room`.
    excerpt: Option<Vec<u8>>,
    room: usize,
    has_targets: bool,
}

impl WordSearch {
    fn take(&mut self, block: &[u8]) {
        const LONGEST_WORD: usize = 32;
        let previous = mem::replace(&mut self.previous, block.to_vec());
        let Some(excerpt) = &mut self.excerpt else { return };
        let text = [&previous[previous.len().saturating_sub(LONGEST_WORD)..], block].concat();
        let has = |word: &&str| memmem::find(&text, word.as_bytes()).is_some();
        self.has_targets = self.has_targets || self.target_words.iter().any(has);
        if has(&OBJECT) || self.words.iter().any(has) {
            if self.owed == 0 {
                excerpt.extend_from_slice(b"\n---\n");
            }
            self.owed = 3;
        }
        if self.owed > 0 {
            self.owed -= 1;
            excerpt.extend_from_slice(&previous);
        }
        self.excerpt.take_if(|excerpt| excerpt.len() > self.room);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKERS: FileFilter = FileFilter { has_name: path::is_yaml, words: &["$imagepolicy"] };

    fn searched(bytes: &[u8]) -> FileContent {
        let mut limits = LoadLimits::new([], 0, vec![MARKERS]);
        let mut reading = limits.open("a.yaml", MAX_FILE + 1).unwrap();
        bytes.chunks(1000).for_each(|chunk| reading.write_all(chunk).unwrap());
        limits.close(reading)
    }

    #[test]
    fn a_word_is_found_wherever_the_blocks_end_and_in_utf_16() {
        let object = "kind: ImagePolicy\napiVersion: image.toolkit.fluxcd.io/v1\nb: $imagepolicy";
        let offsets = (3 * BLOCK - object.len()..=3 * BLOCK).chain([0]);
        for (before, after) in offsets.flat_map(|before| [(before, 0), (before, 5 * BLOCK)]) {
            let text = format!("{}{object}{}", " ".repeat(before), " ".repeat(after));
            let wide = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            for bytes in [text.into_bytes(), wide] {
                let FileContent::Searched { excerpt, has_targets, .. } = searched(&bytes) else {
                    panic!("not searched at {before}")
                };
                assert!(has_targets && excerpt.len() < 5 * BLOCK, "{before}");
                assert!(String::from_utf8(excerpt).unwrap().contains(object), "{before}");
            }
        }
    }

    #[test]
    fn what_cannot_be_searched_or_excerpted_is_unknown() {
        let objects = OBJECT.repeat(MAX_EXCERPT / OBJECT.len() + 1);
        assert!(matches!(searched(objects.as_bytes()), FileContent::Unknown(_)));
        let vast = LoadLimits::new([], 0, vec![MARKERS]).open("a.yaml", MAX_SEARCHED + 1);
        assert!(matches!(vast, Err(FileContent::Unknown(_))));
    }

    #[test]
    fn past_the_total_the_largest_files_give_way() {
        let is_loaded = |sizes: &[u64], size| {
            let limits = LoadLimits::new(sizes.iter().copied(), MAX_TOTAL - 100, Vec::new());
            limits.open("a.yaml", size).is_ok_and(|reading| reading.search.is_none())
        };
        assert!(is_loaded(&[60, 40, MAX_FILE + 1], 60));
        assert!(is_loaded(&[60, 41], 41) && !is_loaded(&[60, 41], 60));
        assert!(is_loaded(&[50, 1, 50], 1) && !is_loaded(&[50, 1, 50], 50));
    }
}
