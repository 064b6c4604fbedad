//! The standard streams, the progress line and Ctrl-C. A closed stream never causes a panic.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{DecimalBytes, HumanCount, ProgressBar};

use super::{Failure, Status};
use crate::expr::functions::halt_javascript;
use crate::format::{Encoder, Style};
use crate::job::Progress;

/// How often the progress line is drawn. A run that ends sooner never shows one.
const REDRAW: Duration = Duration::from_millis(250);
/// How long an interrupted command has to remove its drafts. One that waits on a pipe would never
/// notice the interruption.
const GRACE: Duration = Duration::from_secs(10);
/// The same, before a run has opened its inputs. It has no drafts yet.
const GRACE_WHILE_OPENING: Duration = Duration::from_secs(1);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Writes results to standard output, and says whether they still have a reader. One that has gone
/// away, as `head` does, is no failure.
pub fn print(results: impl AsRef<[u8]>) -> Result<bool, Failure> {
    let mut out = io::stdout().lock();
    match out.write_all(results.as_ref()).and_then(|()| out.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::new(Status::Failed, format!("standard output: {error}"))),
    }
}

/// As [`print`], for JSON objects that go on a line each.
pub fn print_lines(rows: impl IntoIterator<Item = impl Display>) -> Result<bool, Failure> {
    print(lines(rows))
}

/// As [`print_lines`], but as a table if standard output is a terminal.
pub fn print_rows(rows: impl IntoIterator<Item = impl Display>) -> Result<bool, Failure> {
    print(if io::stdout().is_terminal() { table(rows) } else { lines(rows) })
}

/// JSON objects in aligned columns.
pub fn table(rows: impl IntoIterator<Item = impl Display>) -> String {
    let (lines, mut table) = (lines(rows), Vec::new());
    let laid_out =
        Encoder::new(Style::Table, None, None).finish(io::Cursor::new(&lines), &mut table);
    laid_out.map_or(lines, |()| String::from_utf8_lossy(&table).into_owned())
}

fn lines(rows: impl IntoIterator<Item = impl Display>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

/// Writes a line to standard error.
pub fn tell(message: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

/// `1 event`, `1,200 events`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

/// Progress that Ctrl-C or SIGTERM cancels. A process can ask for it once.
pub fn interruptible() -> Result<Arc<Progress>, Failure> {
    let progress = Arc::new(Progress::default());
    let cancelled = progress.clone();
    let on_signal = move || {
        IS_INTERRUPTED.store(true, Ordering::Relaxed);
        cancelled.cancel();
        halt_javascript();
        exit_after(
            if cancelled.is_opening() { GRACE_WHILE_OPENING } else { GRACE },
            Failure::interrupted(),
        );
    };
    ctrlc::set_handler(on_signal).map_err(|error| Failure::new(Status::Failed, error))?;
    Ok(progress)
}

/// Ctrl-C reaches every process of a run, and one may have failed of it before this one heard.
pub fn unless_interrupted(failure: impl Into<Failure>) -> Failure {
    if IS_INTERRUPTED.load(Ordering::Relaxed) { Failure::interrupted() } else { failure.into() }
}

/// Cancels a run. If it is still waiting to open its inputs a moment later, the process ends.
pub fn abandon(progress: &Arc<Progress>, failure: Failure) {
    progress.cancel();
    halt_javascript();
    if progress.is_opening() {
        drop(thread::Builder::new().spawn(move || exit_after(GRACE_WHILE_OPENING, failure)));
    }
}

fn exit_after(grace: Duration, Failure(status, message): Failure) {
    thread::sleep(grace);
    tell(message);
    std::process::exit(status as i32);
}

/// Does `work`, showing its `progress` meanwhile if standard error is a terminal.
pub fn showing<T>(progress: &Progress, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let line = ProgressBar::new_spinner();
    let cleared = line.clone();
    progress.before_delivery.get_or_init(|| Box::new(move || cleared.finish_and_clear()));
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                let [events, bytes, total] =
                    [&progress.events, &progress.bytes, &progress.total_bytes]
                        .map(|counter| counter.load(Ordering::Relaxed));
                // Until then, the user may be typing the input.
                if total > 0 && !line.is_finished() {
                    let (bytes, total) = (DecimalBytes(bytes), DecimalBytes(total));
                    line.set_message(format!("{bytes} of {total}, {}", count(events, "event")));
                }
            }
            line.finish_and_clear();
        });
        work()
    })
}
