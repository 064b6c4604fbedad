//! Decoding the wanted fields of Parquet events into columns. No other page is read.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parquet::errors::ParquetError;

use super::leaf::Leaf;
use super::tree::Kind;
use super::{Footer, guarded};
use crate::data::{Column, Name, Value};
use crate::format::Events;
use crate::format::packed::{Stored, follow, lost};

pub struct Decoder {
    footer: Arc<Footer>,
    stored: Arc<Stored>,
    paths: Vec<Vec<Name>>,
    /// Kept from part to part, since getting to the middle of a row group takes work.
    place: Option<Place>,
}

struct Place {
    group: usize,
    /// The number in the file of the next event.
    row: u64,
    /// For each path.
    leaves: Vec<Vec<Leaf>>,
}

impl Decoder {
    pub fn new(footer: Arc<Footer>, stored: Stored, paths: &[Vec<Name>]) -> Decoder {
        Decoder { footer, stored: stored.into(), paths: paths.to_vec(), place: None }
    }

    pub fn decode(&mut self, rows: &Range<u64>) -> Events {
        guarded(|| self.read(rows)).unwrap_or_else(|cause| Events {
            bad: vec![lost(rows.clone(), format!("the file is damaged: {cause}"))],
            ..Events::with_capacity(self.paths.len(), 0)
        })
    }

    fn read(&mut self, rows: &Range<u64>) -> Result<Events, ParquetError> {
        let mut place = self.place_before(rows.start)?;
        let (skip, count) = ((rows.start - place.row) as usize, (rows.end - rows.start) as usize);
        let (mut events, mut flaws) = (Events::default(), BTreeMap::new());
        for (path, leaves) in self.paths.iter().zip(&mut place.leaves) {
            let entries = leaves.iter_mut().map(|leaf| leaf.read(skip, count));
            let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
            let mut missing = Vec::new();
            let column = match self.footer.event.find(path) {
                None => {
                    missing.extend(0..count as u32);
                    Column::Mixed(vec![Value::Null; count])
                }
                Some((node, _))
                    if matches!(node.kind, Kind::Leaf) && entries[0].is_plain(count) =>
                {
                    entries.remove(0).values
                }
                Some((node, rest)) => {
                    let mut column = Column::with_capacity(count);
                    for row in 0..count as u32 {
                        let mut flaw = None;
                        let value = node.assemble(&mut entries, &mut flaw);
                        flaws.extend(flaw.map(|flaw| (row, flaw)));
                        let found = follow(&value, rest);
                        missing.extend(found.is_none().then_some(row));
                        column.push(found.unwrap_or(Value::Null.view()));
                    }
                    column
                }
            };
            events.columns.push(column);
            events.missing.push(missing);
        }
        self.place = Some(Place { row: rows.end, ..place });
        events.positions = rows.clone().collect();
        if !flaws.is_empty() {
            set_aside(&mut events, &flaws);
        }
        Ok(events)
    }

    fn place_before(&mut self, row: u64) -> Result<Place, ParquetError> {
        let Footer { metadata, event, starts } = &*self.footer;
        let group = starts.partition_point(|start| *start <= row) - 1;
        if let Some(place) = self.place.take().filter(|it| it.group == group && it.row <= row) {
            return Ok(place);
        }
        let open = |path: &Vec<Name>| {
            let columns = event.find(path).map_or(0..0, |(node, _)| node.leaves.clone());
            columns.map(|at| Leaf::open(&self.stored, metadata.row_group(group), at)).collect()
        };
        let leaves = self.paths.iter().map(open).collect::<Result<_, _>>()?;
        Ok(Place { group, row: starts[group], leaves })
    }
}

/// Moves the rows that have flaws to the bad events.
fn set_aside(events: &mut Events, flaws: &BTreeMap<u32, &str>) {
    let Events { columns, positions, missing, bad, .. } = events;
    bad.extend(flaws.iter().map(|(row, flaw)| (positions[*row as usize], flaw.to_string())));
    let kept: Vec<_> = (0..positions.len() as u32).filter(|row| !flaws.contains_key(row)).collect();
    *positions = kept.iter().map(|row| positions[*row as usize]).collect();
    columns.iter_mut().for_each(|column| *column = column.take(&kept));
    for rows in missing {
        *rows = rows.iter().flat_map(|row| kept.binary_search(row)).map(|at| at as u32).collect();
    }
}
