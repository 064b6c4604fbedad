//! Copying the jobs of a running server.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::Jobs;
use crate::data::Name;
use crate::job::live::JobError;
use crate::job::live::entry::{Entry, Stored};
use crate::log::{self, At};

impl Jobs {
    /// Copies every job into `folder` while they run. The hubs must be copied afterwards.
    pub fn copy_to(&self, folder: impl AsRef<Path>) -> Result<(), JobError> {
        let (_changing, mut left) = (self.changing.lock(), self.all());
        // Whatever a copy has read must be in the copy of its source, so readers go first.
        let is_read = |left: &[Arc<Entry>], name: &Name| {
            self.readers_of_job(name)
                .iter()
                .any(|reader| left.iter().any(|entry| entry.shared.name == reader))
        };
        while let Some(at) = left.iter().position(|entry| !is_read(&left, &entry.shared.name)) {
            let entry = left.swap_remove(at);
            let target = folder.as_ref().join(entry.shared.name.as_str());
            copy_files(&entry.folder.join("sinks"), &target.join("sinks"))?;
            entry.shared.journal.copy_to(target.join("journal"))?;
            copy_files(&entry.shared.references.folder, &target.join("references"))?;
            log::write_json(&Stored::path(&target), &*entry.stored.lock())?;
        }
        self.inboxes.copy_to(folder.as_ref())
    }
}

/// Copies a folder of files that are only ever replaced whole. One that vanishes is not needed.
fn copy_files(from: &Path, to: &Path) -> Result<(), JobError> {
    for file in
        walkdir::WalkDir::new(from).into_iter().flatten().filter(|file| file.file_type().is_file())
    {
        let target = to.join(file.path().strip_prefix(from).unwrap_or(file.path()));
        log::create_folder(target.parent().unwrap_or(to))?;
        match fs::copy(file.path(), &target) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error).at(&target)?,
            _ => {}
        }
    }
    Ok(())
}
