//! Decoding JSON events: by template where one fits, and otherwise with the parser.

use super::framing::{Framing, next_event};
use super::parse::{Parser, Target, Wanted, parse_value};
use super::template::Templates;
use crate::data::Name;
use crate::format::scan::Utf8;
use crate::format::{Events, NOT_UTF8, Stop, Window};

pub struct Decoder {
    parser: Parser,
    templates: Templates,
    wanted: Wanted,
    /// For each column, the first that has the same path. Only that one is decoded into.
    firsts: Vec<usize>,
    /// The columns that are decoded into.
    filled: Vec<usize>,
}

impl Decoder {
    pub fn new(paths: &[Vec<Name>]) -> Decoder {
        let (mut parser, mut wanted) = (Parser::default(), Wanted::default());
        let firsts = paths.iter().zip(0..).map(|(path, at)| parser.want(&mut wanted, path, at));
        let firsts: Vec<_> = firsts.collect();
        let filled = (0..paths.len()).filter(|column| firsts[*column] == *column).collect();
        Decoder { firsts, filled, parser, templates: Templates::new(&wanted), wanted }
    }

    pub fn decode(
        &mut self,
        framing: &Framing,
        mut window: Window,
        from: usize,
        until: usize,
        events: &mut Events,
    ) -> Stop {
        if !window.complete {
            // Half a number or an escape could be misjudged. Without it, the text just runs out.
            let in_token = |byte: &u8| byte.is_ascii_alphanumeric() || b".+-\\".contains(byte);
            let half = window.bytes[from..].iter().rev().take_while(|byte| in_token(byte)).count();
            window.bytes = &window.bytes[..window.bytes.len() - half];
        }
        let stop = self.decode_firsts(framing, window, from, until, events);
        for (column, &first) in self.firsts.iter().enumerate().filter(|(own, first)| own != *first)
        {
            events.columns[column] = events.columns[first].clone();
            events.missing[column] = events.missing[first].clone();
        }
        stop
    }

    fn decode_firsts(
        &mut self,
        framing: &Framing,
        window: Window,
        mut at: usize,
        until: usize,
        events: &mut Events,
    ) -> Stop {
        let mut text = Utf8::new(window.bytes);
        loop {
            at = match next_event(window, at) {
                Stop::Done(start) if start < until.min(window.bytes.len()) => start,
                stop => return stop,
            };
            let stretch = (window.position + at as u64, until - at);
            let parser = (&mut self.parser, &self.filled[..]);
            let length = self.templates.decode(text.from(at), stretch, parser, events);
            if length > 0 {
                at += length;
            } else if let Some(end) = self.parse(framing, window, at, events) {
                at = end;
            } else {
                return Stop::CutOff(at);
            }
        }
    }

    /// Parses the event at `start` or sets it aside. Returns its end, if the window shows it.
    #[inline(never)]
    fn parse(
        &mut self,
        framing: &Framing,
        window: Window,
        start: usize,
        events: &mut Events,
    ) -> Option<usize> {
        let (text, position) = (&window.bytes[start..], window.position + start as u64);
        if text.starts_with(b"{") {
            match self.parser.parse(text, Target::event(&self.wanted), &mut events.columns) {
                Ok(length) => {
                    events.fill_lacking(&self.filled);
                    events.positions.push(position);
                    return Some(start + length);
                }
                Err(flaw) => {
                    self.parser.reset();
                    events.abandon_row();
                    if flaw.is_lack_of_text() && !window.complete {
                        return None;
                    }
                }
            }
        }
        let last = window.complete.then_some(window.bytes.len());
        let end = framing.end_of_event(window.bytes, start).or(last)?;
        events.bad.push((position, reason(&window.bytes[start..end])));
        Some(end)
    }
}

/// What is wrong with a bad event, judged by itself and not by what follows it.
fn reason(event: &[u8]) -> String {
    let Ok(text) = str::from_utf8(event) else { return NOT_UTF8.into() };
    match parse_value(text) {
        Err(reason) if text.starts_with(['{', '/']) => reason,
        Ok(value) => format!("an event must be a JSON object, not {}", value.view()),
        Err(_) => "invalid JSON: an event must be an object, starting with `{`".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::samples;

    #[test]
    fn templates_agree_with_the_parser() {
        for seed in 0..800 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (mut bytes, paths) = (samples::json(random), samples::paths(random));
            samples::damage(random, &mut bytes);
            let (framing, body) = Framing::of(&bytes, true);
            let decode = |decoder: &mut Decoder| {
                let mut events = Events::with_capacity(paths.len(), 0);
                let window = Window { bytes: &bytes, position: 0, complete: true };
                decoder.decode(&framing, window, body, bytes.len(), &mut events);
                (samples::rows(&events), events.bad)
            };
            let slow =
                decode(&mut Decoder { templates: Templates::unused(), ..Decoder::new(&paths) });
            // An event teaches one run, so it takes a few readings for templates to fit most.
            let mut learning = Decoder::new(&paths);
            (0..4).for_each(|_| assert_eq!(decode(&mut learning), slow, "seed {seed}"));
        }
    }
}
