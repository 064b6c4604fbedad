//! A whole file of any format as JSON, a piece at a time, for those who keep events as text.

use super::source::Body;
use super::{FileInput, Locator, Piece, Reader};
use crate::connect::Error;
use crate::format::Events;
use crate::format::json::write_value;

/// A piece is ended once it is this long.
const PIECE_BYTES: usize = 1 << 20;

/// A place in an input of one file.
pub struct Pieces {
    input: FileInput,
    /// Finds the events of JSON, whose text can then be passed on as it is.
    finder: Option<Reader>,
    reader: Reader,
    locator: Locator,
    /// Those of the chunk that `position` is in, if they have been decoded.
    events: Events,
    position: u64,
}

impl FileInput {
    /// The events from `position` on, which is 0 or one that [`Pieces::position`] gave.
    pub fn pieces(self, position: u64) -> Pieces {
        let is_json =
            |body: &Body| matches!(body, Body::Text(layout) if layout.columns().is_empty());
        let finder = self.sources.iter().all(|it| is_json(&it.body)).then(|| self.reader(&[]));
        let (reader, locator) = (self.reader(&[vec![]]), self.locator());
        Pieces { input: self, finder, reader, locator, events: Events::default(), position }
    }
}

impl Pieces {
    /// Where the next piece begins.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Whether there are no more.
    pub fn is_done(&self) -> bool {
        self.position >= self.input.end_position()
    }

    /// The next events. There may be none.
    pub fn next_piece(&mut self) -> Result<Piece, Error> {
        let (file, from) = (self.input.files().next(), self.position);
        let mut piece = Piece {
            file: file.map(|it| it.display().to_string()).unwrap_or_default(),
            ..Piece::default()
        };
        if self.is_done() {
            return Ok(piece);
        }
        if from >= self.events.stop {
            let chunk = self.input.chunks().partition_point(|chunk| chunk.positions.end <= from);
            let end = self.input.chunks()[chunk].positions.end;
            if let Some(finder) = &mut self.finder
                && let events = finder.read(chunk, Some(from))?
                && let (Some(&first), []) = (events.positions.first(), &events.bad[..])
            {
                let text = &self.input.sources[0].text;
                text.read(&*text.file()?, first..events.stop, &mut piece.json)?;
                piece.json.truncate(memchr::memrchr(b'}', &piece.json).map_or(0, |last| last + 1));
                (piece.line, self.position) = (self.locator.line(first)?, events.stop.max(end));
                return Ok(piece);
            }
            self.events = self.reader.read(chunk, Some(from))?;
            self.events.stop = self.events.stop.max(end);
        }
        self.respell(&mut piece).map(|()| piece)
    }

    fn respell(&mut self, piece: &mut Piece) -> Result<(), Error> {
        let Events { columns, positions, bad, stop, .. } = &self.events;
        let (from, mut line) = (std::mem::replace(&mut self.position, *stop), None);
        let mut bad = bad[bad.partition_point(|(at, _)| *at < from)..].iter().peekable();
        for row in positions.partition_point(|at| *at < from)..=positions.len() {
            let next = positions.get(row).unwrap_or(stop);
            while let Some((at, cause)) = bad.next_if(|(at, _)| at < next) {
                piece.bad.push((self.locator.place(*at)?, cause.clone()));
            }
            if next == stop || piece.json.len() >= PIECE_BYTES {
                self.position = *next;
                break;
            }
            let own = self.locator.line(*next)?;
            match line.replace(own) {
                Some(last) => piece.json.resize(piece.json.len() + (own - last) as usize, b'\n'),
                None => piece.line = own,
            }
            write_value(columns[0].get(row), &mut piece.json);
        }
        Ok(())
    }
}
