//! Decoding the wanted fields of Avro events into columns.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::container::{Block, Container};
use super::datum::Datums;
use super::schema::Type;
use crate::data::{Name, Value};
use crate::format::Events;
use crate::format::packed::meaning::Flaw;
use crate::format::packed::{Stored, follow, lost, place_of};

/// The most memory that the values of one part may take.
const BUDGET: usize = 512 << 20;

pub struct Decoder {
    container: Arc<Container>,
    stored: Stored,
    paths: Vec<Vec<Name>>,
    /// `None` if each event must be built whole.
    projection: Option<Projection>,
}

struct Projection {
    /// For each field of an event, its type and the columns that are at or below it.
    fields: Vec<(usize, Vec<usize>)>,
    absent: Vec<usize>,
}

impl Decoder {
    pub fn new(container: Arc<Container>, stored: Stored, paths: &[Vec<Name>]) -> Decoder {
        let projection = Projection::of(&container.types[0], paths);
        Decoder { container, stored, paths: paths.to_vec(), projection }
    }

    pub fn decode(&self, rows: &Range<u64>) -> io::Result<Events> {
        let blocks = &self.container.blocks;
        let blocks = &blocks[blocks.partition_point(|block| block.rows.start < rows.start)..];
        let room = (rows.end - rows.start).min(1 << 16) as usize;
        let (mut events, mut budget) = (Events::with_capacity(self.paths.len(), room), BUDGET);
        for block in blocks.iter().take_while(|block| block.rows.start < rows.end) {
            let Block { rows, bytes, is_debris } = block;
            if *is_debris {
                let (from, to) = (bytes.start, bytes.end);
                let cause = format!("bytes {from} to {to} are damaged, cut short or over 64 MiB");
                events.bad.push((rows.start, format!("{cause}, and their events are lost")));
                continue;
            }
            let packed = self.stored.read(bytes.start, bytes.end - bytes.start)?;
            let before = (events.positions.len(), events.bad.len());
            // Damage can show long after it began, so no event of its block can be trusted.
            if let Err(cause) = self.block(rows, &packed, &mut budget, &mut events) {
                events.keep_first(before.0);
                events.bad.truncate(before.1);
                events.bad.push(lost(rows.clone(), cause));
            }
        }
        Ok(events)
    }

    fn block(
        &self,
        rows: &Range<u64>,
        packed: &[u8],
        budget: &mut usize,
        events: &mut Events,
    ) -> Result<(), String> {
        let bytes = self.container.decompress(packed).map_err(|error| error.to_string())?;
        let mut datums = Datums::new(&bytes, &self.container.types, *budget);
        let read = rows.clone().try_for_each(|row| {
            self.event(&mut datums, events)?;
            match datums.flaw.take() {
                None => events.positions.push(row),
                Some(flaw) => {
                    datums.spend(flaw.len())?;
                    events.keep_first(events.positions.len());
                    events.bad.push((row, flaw.into()));
                }
            }
            Ok::<(), Flaw>(())
        });
        *budget = datums.budget;
        read?;
        if datums.bytes.is_empty() { Ok(()) } else { Err("a block has bytes left over".into()) }
    }

    #[inline(always)]
    fn event(&self, datums: &mut Datums, events: &mut Events) -> Result<(), Flaw> {
        let Some(Projection { fields, absent }) = &self.projection else {
            let event = datums.value(0, 0)?;
            if !matches!(event, Value::Record(_)) {
                datums.flaw = Some("the event is not a record");
            }
            for (column, path) in self.paths.iter().enumerate() {
                events.found(column, follow(&event, path));
            }
            return Ok(());
        };
        datums.spend(size_of::<Value>() * self.paths.len())?;
        for (kind, columns) in fields {
            match columns[..] {
                [] => datums.skip(*kind, 1)?,
                [only] if self.paths[only].len() == 1 => {
                    datums.push(*kind, &mut events.columns[only])?;
                }
                _ => {
                    let value = datums.value(*kind, 1)?;
                    for &column in columns {
                        events.found(column, follow(&value, &self.paths[column][1..]));
                    }
                }
            }
        }
        absent.iter().for_each(|column| events.lacks(*column));
        Ok(())
    }
}

impl Projection {
    fn of(event: &Type, paths: &[Vec<Name>]) -> Option<Projection> {
        let Type::Record(shape, types) = event else { return None };
        let mut fields: Vec<_> = types.iter().map(|kind| (*kind, Vec::new())).collect();
        let mut absent = Vec::new();
        for (column, path) in paths.iter().enumerate() {
            place_of(shape, path.first()?).map_or(&mut absent, |at| &mut fields[at].1).push(column);
        }
        Some(Projection { fields, absent })
    }
}
