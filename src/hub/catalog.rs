//! The hubs of a server, a folder for each.
//!
//! Invariant: a hub's folder appears and disappears whole, by being renamed. Folders that start
//! with [`ASIDE`] are on their way in or out.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use super::access::{Access, Policies};
use super::clock::Clock;
use super::groups::{self, Groups};
use super::keys::{CHECKPOINT, Recovered, recover};
use super::throughput::Meter;
use super::{Hub, HubError, HubSettings, valid_name};
use crate::data::{Name, Timestamp};
use crate::log::{self, At, Log, LogError};

const ASIDE: &str = ".aside-";
/// The folder of what belongs to all hubs. No hub can have this name.
const SHARED: &str = ".shared";
const IDENTITY: &str = "hub.json";

#[derive(Serialize, Deserialize)]
struct Identity {
    id: u64,
    #[serde(default = "now")]
    created: Timestamp,
    settings: HubSettings,
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

/// Every hub in one folder.
pub struct Hubs {
    folder: PathBuf,
    hubs: RwLock<BTreeMap<Name, Arc<Hub>>>,
    /// Held while a hub is made, changed or deleted, which must not hold up finding the others.
    changing: Mutex<()>,
    pub(super) policies: Policies,
}

impl Hubs {
    /// Opens the hubs in `folder`, which is made if it is not there.
    pub fn open(folder: impl AsRef<Path>) -> Result<Hubs, HubError> {
        let (folder, mut hubs) = (folder.as_ref(), BTreeMap::new());
        log::create_folder(folder)?;
        for path in log::list_folder(folder)?.into_iter().filter(|path| path.is_dir()) {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            if file.starts_with(ASIDE) {
                fs::remove_dir_all(&path).at(&path)?;
            } else if let Ok(name) = valid_name(&file) {
                hubs.insert(name.clone(), Arc::new(Hub::open(name, path)?));
            }
        }
        let (hubs, policies) = (RwLock::new(hubs), Policies::open(&folder.join(SHARED))?);
        Ok(Hubs { folder: folder.into(), hubs, changing: Mutex::default(), policies })
    }

    /// The hub of this name, in any letter case.
    pub fn get(&self, name: &str) -> Option<Arc<Hub>> {
        self.hubs.read().get(&valid_name(name).ok()?).cloned()
    }

    /// As [`Hubs::get`], where it is an error if there is none.
    pub fn find(&self, name: &str) -> Result<Arc<Hub>, HubError> {
        self.get(name).ok_or_else(|| HubError::NotFound(name.into()))
    }

    /// The policies that cover every hub.
    pub fn policies(&self) -> &Policies {
        &self.policies
    }

    /// Every hub, in order of name.
    pub fn list(&self) -> Vec<Arc<Hub>> {
        self.hubs.read().values().cloned().collect()
    }

    /// Makes a hub or changes its retention. Returns it, and whether it is new.
    pub fn put(&self, name: &str, settings: HubSettings) -> Result<(Arc<Hub>, bool), HubError> {
        let (name, _changing) = (valid_name(name)?, self.changing.lock());
        settings.check()?;
        if let Some(hub) = self.get(&name) {
            return hub.change(settings).map(|()| (hub, false));
        }
        let draft =
            tempfile::Builder::new().prefix(ASIDE).tempdir_in(&self.folder).at(&self.folder)?;
        // Few enough bits for any reader of JSON to hold exactly.
        let id = fastrand::u64(..1 << 53);
        log::write_json(&draft.path().join(IDENTITY), &Identity { id, created: now(), settings })?;
        groups::save(draft.path(), &Groups::new())?;
        for partition in 0..settings.partitions {
            Log::open(draft.path().join(partition.to_string()), settings.log_options())?;
        }
        let folder = self.folder.join(&name);
        fs::rename(draft.path(), &folder).at(&folder)?;
        let opened = log::sync_folder(&self.folder).and_then(|()| Hub::open(name, folder.clone()));
        let hub = Arc::new(opened.inspect_err(|_| _ = fs::rename(&folder, draft.path()))?);
        self.hubs.write().insert(hub.name.clone(), hub.clone());
        Ok((hub, true))
    }

    /// Deletes a hub and its events. Whoever still holds it gets [`HubError::NotFound`].
    pub fn delete(&self, name: &str) -> Result<(), HubError> {
        let _changing = self.changing.lock();
        let hub = self.find(name)?;
        let aside = self.folder.join(format!("{ASIDE}{}", hub.id));
        {
            let _writers = (hub.checkpointed.lock(), hub.keys.lock(), hub.groups.lock());
            hub.queue.set_closed(true);
            let moved = fs::rename(&hub.folder, &aside).at(&hub.folder);
            moved.inspect_err(|_| hub.queue.set_closed(false))?;
        }
        hub.access.close();
        self.hubs.write().remove(&hub.name);
        hub.signal.notify();
        log::sync_folder(&self.folder)?;
        Ok(fs::remove_dir_all(&aside).at(&aside)?)
    }

    /// Drops what has expired, and keeps opening quick. To be called every few seconds. A hub at
    /// which this fails is logged, and does not hold up the others.
    pub fn enforce_retention(&self) {
        for hub in self.list() {
            if let Err(error) = hub.enforce_retention(SystemTime::now()) {
                tracing::error!(hub = hub.name.as_str(), %error, "retention failed");
            }
        }
    }

    /// Copies every hub into the empty `folder`, while sends go on.
    pub fn copy_to(&self, folder: impl AsRef<Path>) -> Result<(), HubError> {
        self.policies.copy_to(&folder.as_ref().join(SHARED))?;
        Ok(self.list().iter().try_for_each(|hub| hub.copy_to(&folder.as_ref().join(&hub.name)))?)
    }
}

impl Hub {
    fn open(name: Name, folder: PathBuf) -> Result<Hub, LogError> {
        let identity = folder.join(IDENTITY);
        let Identity { id, created, settings } = log::read_json(&identity)?
            .ok_or_else(|| LogError::damaged(&identity, 0, "it is missing"))?;
        let Recovered { partitions, keys, clock, checkpointed } = recover(&folder, &settings)?;
        log::remove_drafts(&folder)?;
        Ok(Hub {
            groups: Mutex::new(groups::load(&folder)?),
            access: Access::open(&folder)?,
            ingress: Meter::new(),
            egress: Meter::new(),
            name,
            id,
            created,
            folder,
            settings: Mutex::new(settings),
            partitions,
            queue: Default::default(),
            clock: Mutex::new(Clock::new(clock)),
            keys: Mutex::new(keys),
            checkpointed: Mutex::new(checkpointed),
            pins: Mutex::default(),
            signal: Default::default(),
        })
    }

    fn change(&self, settings: HubSettings) -> Result<(), HubError> {
        let (name, present) = (&self.name, self.settings());
        if settings.partitions != present.partitions {
            return Err(HubError::Conflict(format!(
                "hub `{name}` has {} partitions, and their number cannot change",
                present.partitions
            )));
        }
        if settings != present {
            let identity = Identity { id: self.id, created: self.created, settings };
            log::write_json(&self.folder.join(IDENTITY), &identity)?;
            *self.settings.lock() = settings;
            self.partitions.iter().for_each(|one| one.log.set_options(settings.log_options()));
        }
        Ok(())
    }

    /// The logs go last, so that nothing else in the copy points beyond their ends.
    fn copy_to(&self, folder: &Path) -> Result<(), LogError> {
        let _checkpointed = self.checkpointed.lock();
        if self.queue.is_closed() {
            return Ok(());
        }
        groups::save(folder, &self.groups())?;
        self.access.copy_to(folder)?;
        for file in [IDENTITY, CHECKPOINT] {
            let source = self.folder.join(file);
            if source.try_exists().at(&source)? {
                log::write_atomically(&folder.join(file), &fs::read(&source).at(&source)?)?;
            }
        }
        let mut partitions = self.partitions.iter().enumerate();
        partitions.try_for_each(|(number, one)| one.log.copy_to(folder.join(number.to_string())))
    }
}
