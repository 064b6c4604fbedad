//! Times one `freshet run`, as a process of its own, and watches its memory.

use std::collections::HashMap;
use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use super::failed;
use crate::cli::{Failure, Status};
use crate::job::Progress;

const LOOK_EVERY: Duration = Duration::from_millis(5);

/// Gives the time from start to exit, and the sum of each process's peak memory, in KiB.
pub fn run(
    words: &[OsString],
    processes: usize,
    workers: usize,
    progress: &Progress,
) -> Result<(Duration, u64), Failure> {
    let mut command = Command::new(env::current_exe().map_err(failed)?);
    command.arg("run").args(words).arg(format!("--workers={workers}"));
    command.args((processes > 1).then(|| format!("--processes={processes}")));
    let started = Instant::now();
    let child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().map_err(failed)?;
    let (pid, mut peaks) = (Pid::from_child(&child), HashMap::new());

    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send((child.wait_with_output(), started.elapsed())));
    let (output, time) = loop {
        note_peaks(&pid.as_raw_nonzero().to_string(), &mut peaks);
        match ended.recv_timeout(LOOK_EVERY) {
            Ok(end) => break end,
            Err(_) if progress.is_cancelled() => {
                // It may have had the same Ctrl-C, and be gone already.
                let _ = (kill_process(pid, Signal::TERM), ended.recv());
                return Err(Failure::interrupted());
            }
            Err(_) => {}
        }
    };
    let output = output.map_err(failed)?;
    if !output.status.success() && output.status.code() != Some(Status::EventsSetAside as i32) {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(failed(format!("a run ended with {}\n{}", output.status, said.trim_end())));
    }
    Ok((time, peaks.values().sum()))
}

/// Records the peak of a process and of all that it started. One that has ended keeps its last.
fn note_peaks(pid: &str, peaks: &mut HashMap<String, u64>) {
    let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let peak = |line: &str| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok();
    peaks.extend(read("status").lines().find_map(peak).map(|kib| (pid.to_owned(), kib)));
    for child in read(&format!("task/{pid}/children")).split_whitespace() {
        note_peaks(child, peaks);
    }
}
