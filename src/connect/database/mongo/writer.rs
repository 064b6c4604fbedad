//! Writing to a collection, with the commands `insert`, `update` and `delete`.

use std::ops::Range;

use mongodb::bson::{Bson, Document, RawArrayBuf, RawDocumentBuf, rawdoc};

use super::{Session, by_code, document};
use crate::connect::database::net::{Entry, Net};
use crate::connect::{Note, Refusal, Rows, Sink, SinkError};
use crate::data::{Name, Timestamp};

/// Well under the 100,000 operations that one command may hold.
const COMMAND_ROWS: usize = 20_000;
const DUPLICATE_KEY: i32 = 11000;
/// Bad values, names and ids; nesting; the collection's validator; sizes; keys that cannot be indexed.
const OF_THE_ROW: [i32; 13] =
    [2, 15, 22, 52, 53, 57, 121, 171, 10334, DUPLICATE_KEY, 16755, 17280, 17419];

pub struct Writer {
    pub(super) session: Session,
    pub collection: String,
    pub key: Vec<Name>,
    pub writer: u64,
}

/// An operation that failed through its own fault.
struct Failed {
    index: usize,
    code: i32,
    message: String,
}

impl Writer {
    /// Runs a command whose operations go on after one has failed, and waits until they are durable.
    fn command(&self, mut command: RawDocumentBuf) -> Result<Vec<Failed>, SinkError> {
        command.append(mongodb::bson::cstr!("ordered"), false);
        command.append(
            mongodb::bson::cstr!("writeConcern"),
            rawdoc! { "w": "majority", "wtimeout": 30_000 },
        );
        let reply = self.session.run(command)?;
        let read = |error: &Document| Failed {
            index: error.get_i32("index").map_or(usize::MAX, |index| index as usize),
            code: error.get_i32("code").unwrap_or_default(),
            message: error.get_str("errmsg").unwrap_or("it gave no reason").into(),
        };
        if let Ok(Failed { code, message, .. }) = reply.get_document("writeConcernError").map(read)
        {
            return Err(by_code(code, &message));
        }
        let errors =
            reply.get_array("writeErrors").into_iter().flatten().flat_map(Bson::as_document);
        let check = |it: Failed| {
            if OF_THE_ROW.contains(&it.code) { Ok(it) } else { Err(by_code(it.code, &it.message)) }
        };
        errors.map(read).map(check).collect()
    }

    fn delete(&self, filters: impl Iterator<Item = RawDocumentBuf>) -> Result<(), SinkError> {
        let deletes: RawArrayBuf =
            filters.map(|filter| rawdoc! { "q": filter, "limit": 0 }).collect();
        if deletes.is_empty() {
            return Ok(());
        }
        let failed =
            self.command(rawdoc! { "delete": &self.collection[..], "deletes": deletes })?;
        failed
            .first()
            .map_or(Ok(()), |it| Err(SinkError::paused(format!("cannot delete: {}", it.message))))
    }

    /// Gives the rows that are there already, or that clash with another.
    fn insert<'a>(
        &self,
        rows: Vec<Ready<'a>>,
        refused: &mut Vec<Refusal>,
    ) -> Result<Vec<Ready<'a>>, SinkError> {
        let documents: RawArrayBuf = rows.iter().map(|(_, document)| document).collect();
        let mut present = Vec::new();
        for Failed { index, code, message } in
            self.command(rawdoc! { "insert": &self.collection[..], "documents": documents })?
        {
            match (at(&rows, index)?, code) {
                (row, DUPLICATE_KEY) => present.push(row.clone()),
                ((row, _), _) => refused.push(row.refusal(message)),
            }
        }
        Ok(present)
    }

    /// Each row replaces the document of its `_id`, unless that is later.
    fn upsert(&self, rows: &[Ready], refused: &mut Vec<Refusal>) -> Result<(), SinkError> {
        let filter = |row: &Entry, is_later: bool| {
            let id = document::id(row, &self.key).map_err(SinkError::Paused)?;
            let later = rawdoc! { "$gt": document::date(row.time) };
            let time = if is_later {
                later
            } else {
                rawdoc! { "$not": later }
            };
            Ok::<_, SinkError>(rawdoc! { "_id": { "$eq": id }, "_time": time })
        };
        let update = |(row, document): &Ready| {
            Ok(rawdoc! { "q": filter(row, false)?, "u": document.clone(), "upsert": true })
        };
        let updates = rows.iter().map(update).collect::<Result<RawArrayBuf, SinkError>>()?;
        for Failed { index, code, message } in
            self.command(rawdoc! { "update": &self.collection[..], "updates": updates })?
        {
            let (row, _) = at(rows, index)?;
            // A later document shows as a duplicate key, but so does a clash in another unique index.
            let count = rawdoc! { "count": &self.collection[..], "query": filter(row, true)? };
            let is_one = |n: &Bson| matches!(n, Bson::Int32(1) | Bson::Int64(1));
            if code != DUPLICATE_KEY || !self.session.run(count)?.get("n").is_some_and(is_one) {
                refused.push(row.refusal(message));
            }
        }
        Ok(())
    }
}

type Ready<'a> = (&'a Entry, RawDocumentBuf);

fn at<'a, 'b>(rows: &'a [Ready<'b>], index: usize) -> Result<&'a Ready<'b>, SinkError> {
    rows.get(index)
        .ok_or_else(|| SinkError::retry("it found fault with a row that it was not sent"))
}

impl Sink for Writer {
    fn write(&mut self, rows: &Rows, _: &mut Note) -> Result<Vec<Refusal>, SinkError> {
        let Net { removed, added, mut refused } = Net::of(rows, self.writer, &self.key);
        let mut ready = Vec::new();
        for row in &added {
            match document::of(row, &self.key) {
                Ok(document) => ready.push((row, document)),
                Err(cause) => refused.push(row.refusal(cause)),
            }
        }
        for rows in removed.chunks(COMMAND_ROWS) {
            self.delete(rows.iter().flat_map(|row| document::filter(row, &self.key)))?;
        }
        let mut ready = ready.into_iter().peekable();
        while ready.peek().is_some() {
            let rows: Vec<_> = ready.by_ref().take(COMMAND_ROWS).collect();
            let rest = if self.key.is_empty() { self.insert(rows, &mut refused)? } else { rows };
            if !rest.is_empty() {
                self.upsert(&rest, &mut refused)?;
            }
        }
        Ok(refused)
    }

    fn delete_range(&mut self, range: &Range<Timestamp>) -> Result<(), SinkError> {
        let [from, to] = [range.start, range.end].map(document::date);
        self.delete([rawdoc! { "_time": { "$gte": from, "$lt": to } }].into_iter())
    }
}
