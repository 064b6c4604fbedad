//! The events of one text, as its bytes come.
//!
//! Invariant: once the layout is known, where the bytes happen to be cut changes no event.

use encoding_rs::{Encoding, UTF_8};

use crate::connect::{Error, Place};
use crate::data::Name;
use crate::format::json::write_value;
use crate::format::{Decoder, LOOK_BEHIND, Layout, Options, Stop, Window, line_ends};

const LARGEST_EVENT: usize = 64 << 20;
/// The layout is settled on this much, if no two lines have come before.
const HEAD_BYTES: usize = 64 << 10;
/// A quote in CSV that has stayed open for this many lines is taken to be a mistake, so that it
/// does not hold back every row after it.
const MOST_QUOTED_LINES: usize = 100;

/// Some events of one file.
#[derive(Debug, Default)]
pub struct Piece {
    /// The file's name.
    pub file: String,
    /// The line on which `json` begins.
    pub line: u64,
    /// The good events, each as many lines after `line` as it is in the file.
    pub json: Vec<u8>,
    /// The events that cannot be read, and why.
    pub bad: Vec<(Place, String)>,
}

/// What follows the bytes that have come.
#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    /// More, which can be read at once.
    Waiting,
    /// Nothing for now.
    Silence,
    End,
}

pub struct Growing {
    pub name: String,
    options: Options,
    encoding: Option<&'static Encoding>,
    /// `Some(None)` once the text is known to be UTF-8.
    transcoder: Option<Option<encoding_rs::Decoder>>,
    layout: Option<Layout>,
    /// The text from a little before `at`, where the next event starts.
    text: Vec<u8>,
    at: usize,
    line: u64,
}

/// Decoders for all the texts of an input. JSON is passed on as it is, so it needs only checking.
pub struct Decoders {
    json: Decoder,
    csv: Decoder,
}

impl Default for Decoders {
    fn default() -> Decoders {
        Decoders { json: Decoder::new(&[]), csv: Decoder::new(&[Vec::<Name>::new()]) }
    }
}

impl Growing {
    pub fn new(name: String, options: Options, encoding: Option<&'static Encoding>) -> Growing {
        let (transcoder, layout, text) = (None, None, Vec::new());
        Growing { name, options, encoding, transcoder, layout, text, at: 0, line: 1 }
    }

    /// The events that `bytes` complete.
    pub fn add(
        &mut self,
        bytes: &[u8],
        next: Next,
        decoders: &mut Decoders,
    ) -> Result<Piece, Error> {
        self.transcode(bytes, next == Next::End);
        if self.layout.is_none()
            && self.transcoder.is_some()
            && (next == Next::End || shows_layout(&self.text))
        {
            let layout = Layout::of(&self.text, next == Next::End, &self.options);
            let layout = self.layout.insert(layout.map_err(|cause| Error::new(&self.name, cause))?);
            (self.at, self.line) = (layout.body(), 1 + line_ends(&self.text, layout.body()) as u64);
        }
        let mut piece = Piece { file: self.name.clone(), line: self.line, ..Piece::default() };
        let Some(layout) = self.layout.clone() else { return Ok(piece) };
        let decoder =
            if layout.columns().is_empty() { &mut decoders.json } else { &mut decoders.csv };
        let mut cut = Cut { layout: &layout, decoder, line: self.line, piece: &mut piece };
        self.take(&mut cut, usize::MAX, next == Next::End);
        while next == Next::Silence && !layout.columns().is_empty() && self.is_stuck() {
            let first = self.text.len() - self.text[self.at..].trim_ascii_start().len();
            self.take(&mut cut, first + 1, true);
            self.take(&mut cut, usize::MAX, false);
        }
        self.at -= self.text.drain(..self.at.saturating_sub(LOOK_BEHIND)).len();
        if self.text.len() > LARGEST_EVENT {
            let cause = format!("an event is larger than {} MiB", LARGEST_EVENT >> 20);
            return Err(Error::new(&self.name, format!("line {}: {cause}", self.line)));
        }
        Ok(piece)
    }

    fn is_stuck(&self) -> bool {
        let rest = self.text[self.at..].trim_ascii_start();
        line_ends(rest, rest.len()) > MOST_QUOTED_LINES
    }

    /// Moves the events that start before `until` into the piece.
    fn take(&mut self, cut: &mut Cut, until: usize, complete: bool) {
        let (text, mut events) = (&self.text[..], cut.decoder.no_events());
        let window = Window { bytes: text, position: 0, complete };
        let (Stop::Done(stop) | Stop::CutOff(stop)) =
            cut.decoder.decode(cut.layout, window, self.at, until.min(text.len()), &mut events);
        // Whether a last CR ends a line by itself is not known yet.
        let stop =
            stop - usize::from(!complete && stop == text.len() && text[self.at..].ends_with(b"\r"));
        let good =
            events.positions.iter().enumerate().map(|(row, start)| (*start as usize, Ok(row)));
        let bad = events.bad.iter().map(|(start, cause)| (*start as usize, Err(cause)));
        let mut all: Vec<_> = good.chain(bad).collect();
        all.sort_by_key(|(start, _)| *start);
        let ends = all.iter().skip(1).map(|(start, _)| *start).chain([stop]);
        for (&(start, event), end) in all.iter().zip(ends) {
            self.line += line_ends(&text[self.at..], start - self.at) as u64;
            self.at = start;
            let Piece { json, bad, file, .. } = &mut *cut.piece;
            json.resize(json.len() + (self.line - cut.line) as usize, b'\n');
            cut.line = self.line;
            match (event, events.columns.first()) {
                (Ok(row), Some(records)) => write_value(records.get(row), json),
                (Ok(_), None) => {
                    let own = &text[start..end];
                    let own = &own[..memchr::memrchr(b'}', own).map_or(0, |last| last + 1)];
                    json.extend_from_slice(own);
                    cut.line += line_ends(own, own.len()) as u64;
                }
                (Err(cause), _) => {
                    let excerpt = String::from_utf8_lossy(cut.layout.event(&text[..end], start));
                    let place =
                        Place { file: file.clone(), line: self.line, excerpt: excerpt.into() };
                    bad.push((place, cause.clone()));
                }
            }
        }
        self.line += line_ends(&text[self.at..], stop - self.at) as u64;
        self.at = stop;
    }

    fn transcode(&mut self, bytes: &[u8], last: bool) {
        match &mut self.transcoder {
            Some(None) => self.text.extend_from_slice(bytes),
            Some(Some(decoder)) => {
                let room = decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default();
                let mut text = String::with_capacity(room);
                let _ = decoder.decode_to_string(bytes, &mut text, last);
                self.text.extend_from_slice(text.as_bytes());
            }
            None if self.text.len() + bytes.len() < 3 && !last => {
                self.text.extend_from_slice(bytes)
            }
            None => {
                let head = [&std::mem::take(&mut self.text), bytes].concat();
                let encoding = Encoding::for_bom(&head).map(|(marked, _)| marked).or(self.encoding);
                self.transcoder =
                    Some(encoding.filter(|it| *it != UTF_8).map(Encoding::new_decoder));
                self.transcode(&head, last);
            }
        }
    }
}

/// A piece that is being filled.
struct Cut<'a> {
    layout: &'a Layout,
    decoder: &'a mut Decoder,
    piece: &'a mut Piece,
    /// The line on which its JSON ends.
    line: u64,
}

/// JSON shows itself at once. CSV needs its header and a row.
fn shows_layout(head: &[u8]) -> bool {
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
    let first = text.strip_prefix(b"[").unwrap_or(text).trim_ascii_start();
    first.starts_with(b"{") || line_ends(text, text.len()) >= 2 || head.len() >= HEAD_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The JSON by line, and the bad events' lines and text, when `bytes` come `size` at a time.
    fn read(bytes: &[u8], size: usize, last: Next) -> Vec<(u64, String)> {
        let mut text = Growing::new("a".into(), Options::default(), None);
        let (mut decoders, mut found) = (Decoders::default(), Vec::new());
        for (bytes, next) in
            bytes.chunks(size).map(|it| (it, Next::Silence)).chain([(&[][..], last)])
        {
            let piece = text.add(bytes, next, &mut decoders).unwrap();
            let lines = (piece.line..).zip(str::from_utf8(&piece.json).unwrap().lines());
            found
                .extend(lines.filter(|(_, it)| !it.is_empty()).map(|(at, it)| (at, it.to_owned())));
            found.extend(
                piece.bad.into_iter().map(|(it, _)| (it.line, format!("bad {}", it.excerpt))),
            );
        }
        found.sort();
        found
    }

    #[test]
    fn events_and_their_lines_do_not_depend_on_how_the_bytes_come() {
        let json = "\u{feff}{\"a\":1}\r\n\r\n{\"a\":\r\n{\"a\":\r\n  \"é\"}\r\n{\"a\":4}";
        let csv = "a,b\r\n1,\"x\r\ny\"\r\n2,y,z\r\n3,é";
        let utf16 = format!("\u{feff}{csv}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let of_json = [
            (1, r#"{"a":1}"#),
            (3, r#"bad {"a":"#),
            (4, r#"{"a":"#),
            (5, r#"  "é"}"#),
            (6, r#"{"a":4}"#),
        ];
        let of_csv =
            [(2, r#"{"a":"1","b":"x\r\ny"}"#), (4, "bad 2,y,z"), (5, r#"{"a":"3","b":"é"}"#)];
        let texts: [(Vec<u8>, &[_]); 3] =
            [(json.into(), &of_json), (csv.into(), &of_csv), (utf16, &of_csv)];
        for (bytes, expected) in texts {
            for size in 1..=bytes.len() {
                let found = read(&bytes, size, Next::End);
                let found: Vec<_> = found.iter().map(|(line, text)| (*line, &text[..])).collect();
                assert_eq!(found, expected, "{size} at a time");
            }
        }
    }

    #[test]
    fn only_an_unfinished_row_waits() {
        assert_eq!(read(b"a\n1\n2\n3", 1, Next::Silence).len(), 2);
        let stray = format!("a,b\n1,x\n2,\"y\n{}4,", "3,z\n".repeat(MOST_QUOTED_LINES));
        assert_eq!(read(stray.as_bytes(), 7, Next::Silence).len(), 2 + MOST_QUOTED_LINES);
    }
}
