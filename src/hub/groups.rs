//! Consumer groups: named positions that readers keep in a hub. They do not hold back retention.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Hub, HubError, valid_name};
use crate::data::Name;
use crate::log::{self, At, LogError};

/// The group that Event Hubs clients use unless told otherwise, and the only name with a `$`.
pub const DEFAULT_GROUP: &str = "$default";
/// The most consumer groups that a hub can have.
pub const MAX_GROUPS: usize = 1000;

const FOLDER: &str = "groups";

/// For each group, the offset in each partition from which it reads next.
pub type Groups = BTreeMap<Name, Vec<u64>>;

fn path(hub: &Path, group: &str) -> PathBuf {
    hub.join(FOLDER).join(format!("{group}.json"))
}

pub fn load(hub: &Path) -> Result<Groups, LogError> {
    let (folder, mut groups) = (hub.join(FOLDER), Groups::new());
    log::remove_drafts(&folder)?;
    for path in log::list_folder(&folder)? {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(Ok(name)) = file.strip_suffix(".json").map(group_name) {
            groups.extend(log::read_json(&path)?.map(|offsets| (name, offsets)));
        }
    }
    Ok(groups)
}

pub fn save(hub: &Path, groups: &Groups) -> Result<(), LogError> {
    log::create_folder(&hub.join(FOLDER))?;
    groups.iter().try_for_each(|(name, offsets)| log::write_json(&path(hub, name), offsets))
}

/// Checks a group's name, and gives it in lower case.
pub fn group_name(name: &str) -> Result<Name, HubError> {
    if name.eq_ignore_ascii_case(DEFAULT_GROUP) {
        Ok(DEFAULT_GROUP.into())
    } else {
        valid_name(name)
    }
}

impl Hub {
    /// The offset in each partition from which a group reads next: 0 until it commits one.
    pub fn group(&self, name: &str) -> Result<Vec<u64>, HubError> {
        let committed = self.groups.lock().get(&group_name(name)?).cloned();
        Ok(committed.unwrap_or_else(|| vec![0; self.partitions.len()]))
    }

    /// The groups that have committed, and their offsets.
    pub fn groups(&self) -> BTreeMap<Name, Vec<u64>> {
        self.groups.lock().clone()
    }

    /// Durably sets the offset from which a group reads next. It may go back.
    pub fn commit_group(&self, name: &str, partition: u32, offset: u64) -> Result<(), HubError> {
        let (name, end) = (group_name(name)?, self.partition(partition)?.end().offset);
        if offset > end {
            let fault =
                format!("offset {offset} is beyond the end of partition {partition}, {end}");
            return Err(HubError::Invalid(fault));
        }
        let mut groups = self.groups.lock();
        self.check_not_deleted()?;
        if groups.len() >= MAX_GROUPS && !groups.contains_key(&name) {
            let fault = format!("a hub can have at most {MAX_GROUPS} consumer groups");
            return Err(HubError::Conflict(fault));
        }
        let mut offsets = groups.get(&name).cloned().unwrap_or_default();
        offsets.resize(self.partitions.len(), 0);
        offsets[partition as usize] = offset;
        log::write_json(&path(&self.folder, &name), &offsets)?;
        groups.insert(name, offsets);
        Ok(())
    }

    /// Forgets a group, and tells whether it had committed.
    pub fn delete_group(&self, name: &str) -> Result<bool, HubError> {
        let (name, mut groups) = (group_name(name)?, self.groups.lock());
        self.check_not_deleted()?;
        if !groups.contains_key(&name) {
            return Ok(false);
        }
        let path = path(&self.folder, &name);
        std::fs::remove_file(&path).at(&path)?;
        groups.remove(&name);
        log::sync_folder(&self.folder.join(FOLDER))?;
        Ok(true)
    }
}
