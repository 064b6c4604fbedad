//! Decoding CSV rows into columns of text.

use super::numbers::Numbers;
use super::row::{Field, Row, split};
use super::{Header, formula};
use crate::data::{Name, Record, Value, ValueRef, same_name};
use crate::format::scan::{Utf8, is_line_end, line_ends, skip};
use crate::format::{Decimal, Events, NOT_UTF8, Stop, Window};

pub struct Decoder {
    paths: Vec<Vec<Name>>,
    fields: Vec<Field>,
    /// The clean spelling of the number read last.
    number: String,
}

/// What a column takes from each row.
#[derive(Clone, Copy)]
enum Source {
    Field(usize),
    Row,
}

impl Decoder {
    pub fn new(paths: &[Vec<Name>]) -> Decoder {
        Decoder { paths: paths.to_vec(), fields: Vec::new(), number: String::new() }
    }

    pub fn decode(
        &mut self,
        header: &Header,
        window: Window,
        mut at: usize,
        until: usize,
        events: &mut Events,
    ) -> Stop {
        let sources: Vec<_> = self.paths.iter().map(|path| source(header, path)).collect();
        let mut text = Utf8::new(window.bytes);
        loop {
            at = skip(window.bytes, at, is_line_end);
            if at == window.bytes.len() && !window.complete {
                return Stop::CutOff(at);
            }
            if at >= until.min(window.bytes.len()) {
                return Stop::Done(at);
            }
            let Some(row) = split(window, at, (header.delimiter, header.widest), &mut self.fields)
            else {
                return Stop::CutOff(at);
            };
            let position = window.position + at as u64;
            let read = match (row, text.from(at).get(..row.length())) {
                (Row::BadQuote(_), _) => Err("a quote is not closed where its field ends".into()),
                (_, None) => Err(NOT_UTF8.into()),
                (_, Some(row)) if self.is_empty(row) => Ok(()),
                (_, Some(row)) => self.read(header, row, &sources, position, events),
            };
            if let Err(reason) = read {
                events.abandon_row();
                events.bad.push((position, reason));
            }
            at += row.length();
        }
    }

    /// A row with `""` in it is not empty: that is how a row of empty values is written.
    #[inline(always)]
    fn is_empty(&self, row: &str) -> bool {
        self.fields.iter().all(|field| !field.quoted && field.is_blank(row.as_bytes()))
    }

    #[inline(always)]
    fn read(
        &mut self,
        header: &Header,
        row: &str,
        sources: &[Option<Source>],
        position: u64,
        events: &mut Events,
    ) -> Result<(), String> {
        if self.fields.len() != header.names.len() {
            self.check_width(header, row.as_bytes())?;
        }
        for (source, column) in sources.iter().zip(&mut events.columns) {
            match *source {
                Some(Source::Field(at)) => {
                    self.with_text(header, row, at, |text| column.push(ValueRef::Text(text)))?;
                }
                Some(Source::Row) => {
                    let mut values = Vec::with_capacity(header.names.len());
                    for at in 0..header.names.len() {
                        self.with_text(header, row, at, |text| values.push(Value::from(text)))?;
                    }
                    column.push_owned(Record::new(header.names.clone(), values).into());
                }
                None => {}
            }
        }
        (0..sources.len()).filter(|&at| sources[at].is_none()).for_each(|at| events.lacks(at));
        events.positions.push(position);
        Ok(())
    }

    fn check_width(&self, header: &Header, row: &[u8]) -> Result<(), String> {
        let (found, named) = (self.fields.len(), header.names.len());
        if (named..=header.widest).contains(&found)
            && self.fields[named..].iter().all(|field| field.is_blank(row))
        {
            return Ok(());
        }
        let extent = match line_ends(row, row.len()) {
            0 => String::new(),
            breaks => format!(", whose quotes span {} lines,", breaks + 1),
        };
        let plural = if found == 1 { "" } else { "s" };
        Err(format!("the row{extent} has {found} field{plural}, but the header has {named}"))
    }

    /// Hands the clean text of a field to `take`.
    #[inline(always)]
    fn with_text(
        &mut self,
        header: &Header,
        row: &str,
        at: usize,
        take: impl FnOnce(&str),
    ) -> Result<(), String> {
        let field = self.fields[at];
        let text = field.unquote(&row[field.start..field.end]);
        let text = if header.padded && !field.quoted { text.trim() } else { &text };
        let numbers = header.numbers[at];
        let respelt = numbers != Numbers::Known(Decimal::Verbatim)
            && (header.quoted_numbers || !field.quoted)
            && numbers.respell(text, &mut self.number).map_err(|_| ambiguous(header, at, text))?;
        take(match (respelt, header.keep_formulas) {
            (true, _) => &self.number,
            (false, true) => text,
            (false, false) => formula::unescape(text),
        });
        Ok(())
    }
}

fn source(header: &Header, path: &[Name]) -> Option<Source> {
    match path {
        [] => Some(Source::Row),
        [name] => header.names.iter().position(|own| same_name(own, name)).map(Source::Field),
        _ => None,
    }
}

#[cold]
fn ambiguous(header: &Header, at: usize, text: &str) -> String {
    let (text, name) = (ValueRef::Text(text), ValueRef::Text(&header.names[at]));
    format!(
        "{text} in column {name} could have a decimal mark or a thousands mark; \
         add ?decimal=comma or ?decimal=point to the input"
    )
}
