//! The registry that makes a hub an IoT hub.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::signature::denied;
use super::{Access, KeyChange, KeyPair, Right, Signature, Slot};
use crate::hub::{Hub, HubError, Hubs};

const MAX_ID: usize = 128;
const ID_PUNCTUATION: &str = "-._:+%#*?!(),=@$'";

/// A registered device.
#[derive(Serialize, Deserialize)]
pub struct Device {
    /// Tells it from any other device that has had the same id.
    pub generation: String,
    /// Whether it may send.
    pub enabled: bool,
    /// Both are base64.
    pub keys: KeyPair,
}

/// What is left out stays as it is. A new device is enabled.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceChange {
    enabled: Option<bool>,
    #[serde(flatten)]
    keys: KeyChange,
}

/// A device that has shown a valid token.
pub struct Identity {
    /// The hub that it is registered with.
    pub hub: Arc<Hub>,
    /// Its id.
    pub device: String,
    /// The module that it speaks as. Modules share their device's keys.
    pub module: Option<String>,
    /// See [`Device::generation`].
    pub generation: String,
    /// Whether a policy signed the token, and not the device's own key.
    pub by_policy: bool,
}

impl Device {
    /// The token of the device `id`, valid until `expires` seconds after 1970.
    pub fn token(&self, host: &str, id: &str, slot: Slot, expires: u64) -> String {
        let key = BASE64_STANDARD.decode(self.keys.get(slot)).unwrap_or_default();
        Signature::write(&format!("{host}/devices/{id}"), &key, None, expires)
    }
}

impl Access {
    /// The device with exactly this id.
    pub fn device(&self, id: &str) -> Option<Arc<Device>> {
        self.devices.get(id)
    }

    /// Up to `most` devices whose ids come after `after`, in order.
    pub fn devices(&self, after: &str, most: usize) -> Vec<(String, Arc<Device>)> {
        self.devices.page(after, most)
    }

    /// Registers or changes a device. Returns it, and whether it is new.
    pub fn put_device(
        &self,
        id: &str,
        change: DeviceChange,
    ) -> Result<(Arc<Device>, bool), HubError> {
        check_id(id)?;
        self.devices.put(id, |present| {
            let keys = change.keys.apply(present.map(|device| &device.keys))?;
            if keys.decoded().count() < 2 {
                return Err(HubError::Invalid("a device's key must be base64".into()));
            }
            let generation = present.map(|device| device.generation.clone());
            Ok(Device {
                generation: generation.unwrap_or_else(|| fastrand::u64(..1 << 63).to_string()),
                enabled: change.enabled.or(present.map(|device| device.enabled)).unwrap_or(true),
                keys,
            })
        })
    }

    /// Tells whether the device was there.
    pub fn remove_device(&self, id: &str) -> Result<bool, HubError> {
        self.devices.remove(id)
    }
}

impl Hubs {
    /// Finds the device that a signature speaks for. A device names no hub, so where several know
    /// its id and its key, the one that the token's host name starts with comes first.
    pub fn identify(
        &self,
        signature: &Signature,
        device: &str,
        module: Option<&str>,
    ) -> Result<Identity, HubError> {
        let mut hubs = self.list();
        let label = signature.host.split(['.', ':']).next().unwrap_or_default();
        hubs.sort_by_key(|hub| !hub.name.eq_ignore_ascii_case(label));
        self.identify_among(hubs, signature, device, module)
    }

    /// Fails once the signature no longer speaks for that identity.
    pub fn confirm(&self, signature: &Signature, identity: &Identity) -> Result<(), HubError> {
        let Identity { hub, device, module, generation, .. } = identity;
        hub.check_not_deleted()?;
        let now = self.identify_among(vec![hub.clone()], signature, device, module.as_deref())?;
        (now.generation == *generation)
            .then_some(())
            .ok_or_else(|| denied("the device was deleted"))
    }

    fn identify_among(
        &self,
        hubs: Vec<Arc<Hub>>,
        signature: &Signature,
        id: &str,
        module: Option<&str>,
    ) -> Result<Identity, HubError> {
        module.map(check_id).transpose()?;
        let mut path = vec!["devices", id];
        path.extend(module.into_iter().flat_map(|module| ["modules", module]));
        path.extend(["messages", "events"]);
        let is_id = |depth| depth == 1 || depth == 3 && module.is_some();
        signature.check_scope(&path, |depth, own, other| match is_id(depth) {
            true => own == other,
            false => own.eq_ignore_ascii_case(other),
        })?;
        let known = hubs.into_iter().filter_map(|hub| Some((hub.access.device(id)?, hub)));
        let found = known.into_iter().find(|(device, hub)| self.has_signed(signature, hub, device));
        let (device, hub) =
            found.ok_or_else(|| denied("the token was not signed with a key of that device"))?;
        if !device.enabled {
            return Err(denied(format!("the device `{id}` is disabled")));
        }
        Ok(Identity {
            hub,
            device: id.into(),
            module: module.map(String::from),
            generation: device.generation.clone(),
            by_policy: signature.policy.is_some(),
        })
    }

    /// A policy speaks for devices only if it could read their keys anyway.
    fn has_signed(&self, signature: &Signature, hub: &Hub, device: &Device) -> bool {
        let signs = |keys: &KeyPair| keys.decoded().any(|key| signature.is_signed_with(key));
        let Some(name) = &signature.policy else { return signs(&device.keys) };
        let named = [hub.access.policies.get(name), self.policies.get(name)];
        named.iter().flatten().any(|policy| policy.grants(Right::Manage) && signs(&policy.keys))
    }
}

fn check_id(id: &str) -> Result<(), HubError> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || ID_PUNCTUATION.contains(letter);
    if (1..=MAX_ID).contains(&id.len()) && id.chars().all(allowed) {
        return Ok(());
    }
    Err(HubError::Invalid(format!(
        "an id has 1 to {MAX_ID} letters, digits and any of {ID_PUNCTUATION}"
    )))
}
