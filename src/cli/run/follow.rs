//! `freshet run --follow`

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use crate::cli::console::{count, tell};
use crate::cli::{Failure, Status};
use crate::job::follow::{Follow, FollowError, Notice};
use crate::job::{FileRun, Job, JobError};

/// How many rejects are shown in a row. After that it is one a second.
const SHOWN: u32 = 20;
/// How long an interrupted run has to write what it has. One whose reader is stuck never would.
const GRACE: Duration = Duration::from_secs(20);

pub fn main(job: &Job, run: &FileRun) -> Result<Status, Failure> {
    let failed = |cause| Failure::new(Status::Failed, format!("the temporary folder: {cause}"));
    let definition = job.following(run)?;
    let folder = tempfile::Builder::new()
        .prefix("freshet-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir()
        .map_err(failed)?;
    let stop = on_interrupt(folder.path().into())?;
    let (started, mut shown) = (Instant::now(), 0);
    let mut owed_until = started;
    let mut show = |notice: Notice| match notice {
        Notice::Warning(warning) => tell(format!("warning: {warning}")),
        Notice::Rejected(reject)
            if owed_until < Instant::now() + Duration::from_secs((SHOWN - 1).into()) =>
        {
            (owed_until, shown) =
                (owed_until.max(Instant::now()) + Duration::from_secs(1), shown + 1);
            tell(format!("warning: set aside {reject}"));
        }
        Notice::Rejected(_) => {}
    };
    let follow = Follow { run, definition, folder: folder.path(), stop: &stop, tell: &mut show };
    let followed = follow.run().map_err(|error| match error {
        FollowError::Job(
            JobError::Invalid { message, hint } | JobError::Conflict { message, hint },
        ) => Failure::new(
            Status::BadUsage,
            message + &hint.map_or(String::new(), |hint| format!("; {hint}")),
        ),
        other => Failure::new(Status::Failed, other),
    })?;
    if followed.rejected > 0 {
        tell(format!("warning: set aside {}", count(followed.rejected, "event")));
    }
    if followed.rejected > shown {
        super::tell_where_rejects_are(run);
    }
    super::tell_summary(run, count(followed.events, "event"), started, &followed.rows);
    Ok(if followed.rejected == 0 { Status::Done } else { Status::EventsSetAside })
}

/// A flag that Ctrl-C or SIGTERM raises. If the run does not end then, it is ended.
fn on_interrupt(folder: PathBuf) -> Result<Arc<AtomicBool>, Failure> {
    let stop = Arc::new(AtomicBool::new(false));
    let raised = stop.clone();
    let on_signal = move || {
        raised.store(true, Relaxed);
        thread::sleep(GRACE);
        fs::remove_dir_all(&folder).ok();
        tell("error: the run was stopped before all its rows could be written");
        process::exit(Status::Failed as i32);
    };
    ctrlc::set_handler(on_signal).map_err(|error| Failure::new(Status::Failed, error))?;
    Ok(stop)
}
