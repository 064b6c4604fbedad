//! What must hold of decoding any bytes, in any format.

#[path = "../../tests/support/amqp.rs"]
mod amqp;
#[path = "../../tests/senders/harness.rs"]
pub mod harness;
#[path = "../../tests/support/mqtt.rs"]
mod mqtt;

use std::cell::RefCell;

use freshet::data::{Name, Value};
use freshet::format::{Decoder, Events, Format, Layout, Options, Stop, Window};

const PATHS: [&[&str]; 5] = [&["a"], &["B"], &["a", "b"], &["id"], &["time"]];

/// Decodes `bytes` in several ways that must agree, and gives each good event with its text.
pub fn decode(bytes: &[u8], format: Format) -> Vec<(Value, &[u8])> {
    let options = Options { format: Some(format), ..Options::default() };
    let Ok(layout) = Layout::of(bytes, true, &options) else { return vec![] };
    let whole = read(&layout, bytes, &[vec![]], bytes.len());
    assert!(whole.positions.is_sorted_by(|a, b| a < b));
    let events: Vec<_> = (0..whole.positions.len()).map(|row| whole.columns[0].get(row)).collect();

    let paths = PATHS.map(|path| path.iter().copied().map(Name::from).collect());
    let fields = read(&layout, bytes, &paths, bytes.len());
    assert_eq!(fields.positions, whole.positions, "the fields read decide which events are good");
    for (path, column) in PATHS.iter().zip(&fields.columns) {
        for (row, event) in events.iter().enumerate() {
            let field = path.iter().fold(*event, |record, name| record.field(name));
            assert_eq!(column.get(row).to_value(), field.to_value(), "{path:?} of event {row}");
        }
    }

    let pieces = read(&layout, bytes, &[vec![]], 1 + bytes.len() % 23);
    assert_eq!((&pieces.positions, &pieces.bad), (&whole.positions, &whole.bad), "in pieces");
    for (row, event) in events.iter().enumerate() {
        assert_eq!(pieces.columns[0].get(row).to_value(), event.to_value(), "in pieces");
    }

    // A wrong guess at where an event starts may give nonsense, but must come to an end.
    let window = Window { bytes, position: 0, complete: true };
    if let Some(guess) = layout.guess(window, layout.body().midpoint(bytes.len())) {
        let mut decoder = Decoder::new(&paths);
        decoder.decode(&layout, window, guess, bytes.len(), &mut decoder.no_events());
    }

    let text = |position: &u64| layout.event(bytes, *position as usize);
    whole.bad.iter().for_each(|(position, _)| _ = text(position));
    events.iter().map(|event| event.to_value()).zip(whole.positions.iter().map(text)).collect()
}

/// Decodes through a window that grows by `step` bytes each time that it cuts an event off.
fn read(layout: &Layout, bytes: &[u8], paths: &[Vec<Name>], step: usize) -> Events {
    let mut decoder = Decoder::new(paths);
    let (mut events, mut from, mut end) = (decoder.no_events(), layout.body(), layout.body());
    loop {
        end = bytes.len().min(end + step);
        let window = Window { bytes: &bytes[..end], position: 0, complete: end == bytes.len() };
        match decoder.decode(layout, window, from, bytes.len(), &mut events) {
            Stop::Done(_) => return events,
            Stop::CutOff(_) if window.complete => panic!("a whole text cuts an event off"),
            Stop::CutOff(at) => from = at,
        }
    }
}

/// Lends the one hub that all of a run's inputs are sent to.
pub fn with_harness(feed: impl FnOnce(&mut harness::Harness)) {
    thread_local!(static HARNESS: RefCell<harness::Harness> = harness::Harness::new().into());
    HARNESS.with_borrow_mut(feed);
}
