//! Named entries that are all in memory, and on disk a small file each.
//!
//! Invariant: a change is on disk before anyone sees it.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Bound::{Excluded, Unbounded};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::{Mutex, MutexGuard, RwLock};
use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::hub::HubError;
use crate::log::{self, At, LogError};

pub struct Register<T> {
    folder: PathBuf,
    /// What it holds, which is also the name of its folder.
    kind: &'static str,
    limit: usize,
    entries: RwLock<BTreeMap<String, Arc<T>>>,
    /// Held while its files are changed or copied.
    is_open: Mutex<bool>,
}

impl<T: Serialize + DeserializeOwned> Register<T> {
    pub fn open(parent: &Path, kind: &'static str, limit: usize) -> Result<Register<T>, LogError> {
        let (folder, mut entries) = (parent.join(kind), BTreeMap::new());
        log::create_folder(&folder)?;
        log::remove_drafts(&folder)?;
        for path in log::list_folder(&folder)? {
            if path.extension().is_some_and(|extension| extension == "json") {
                entries.extend(log::read_json::<(String, Arc<T>)>(&path)?);
            }
        }
        Ok(Register { folder, kind, limit, entries: entries.into(), is_open: true.into() })
    }

    pub fn get(&self, name: &str) -> Option<Arc<T>> {
        self.entries.read().get(name).cloned()
    }

    /// Up to `most` entries whose names come after `after`, in order.
    pub fn page(&self, after: &str, most: usize) -> Vec<(String, Arc<T>)> {
        let entries = self.entries.read();
        let later = entries.range::<str, _>((Excluded(after), Unbounded));
        later.take(most).map(|(name, entry)| (name.clone(), entry.clone())).collect()
    }

    /// Stores what `change` makes of the present entry. Returns that, and whether it is new.
    pub fn put(
        &self,
        name: &str,
        change: impl FnOnce(Option<&T>) -> Result<T, HubError>,
    ) -> Result<(Arc<T>, bool), HubError> {
        let (_changing, present) = (self.changing()?, self.get(name));
        if present.is_none() && self.entries.read().len() >= self.limit {
            let fault = format!("there can be at most {} {}", self.limit, self.kind);
            return Err(HubError::Conflict(fault));
        }
        let entry = Arc::new(change(present.as_deref())?);
        log::write_json(&self.folder.join(file_name(name)), &(name, &entry))?;
        self.entries.write().insert(name.into(), entry.clone());
        Ok((entry, present.is_none()))
    }

    /// Tells whether the entry was there.
    pub fn remove(&self, name: &str) -> Result<bool, HubError> {
        let (_changing, path) = (self.changing()?, self.folder.join(file_name(name)));
        if self.get(name).is_none() {
            return Ok(false);
        }
        fs::remove_file(&path).at(&path)?;
        let synced = log::sync_folder(&self.folder);
        self.entries.write().remove(name);
        Ok(synced.map(|()| true)?)
    }

    /// A file is only ever replaced whole, so a link to it is as good as a copy.
    pub fn copy_to(&self, parent: &Path) -> Result<(), LogError> {
        let (_changing, folder) = (self.is_open.lock(), parent.join(self.kind));
        log::create_folder(&folder)?;
        for file in self.entries.read().keys().map(|name| file_name(name)) {
            fs::hard_link(self.folder.join(&file), folder.join(&file)).at(&folder)?;
        }
        log::sync_folder(&folder)
    }

    pub fn close(&self) {
        *self.is_open.lock() = false;
    }

    fn changing(&self) -> Result<MutexGuard<'_, bool>, HubError> {
        let is_open = Some(self.is_open.lock()).filter(|is_open| **is_open);
        is_open.ok_or_else(|| HubError::Conflict("the hub has been deleted".into()))
    }
}

/// Names can be long, and hold any character.
fn file_name(name: &str) -> String {
    format!("{}.json", BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, name.as_bytes())))
}
