//! Who may use a hub with a shared access signature: policies, publishers and devices.
//!
//! Invariant: no decision is remembered. Every use checks its signature against the keys and the
//! revocations of that moment, so a change applies to connections that are open.

mod device;
mod keys;
mod policy;
mod register;
mod signature;

use std::path::Path;

pub use device::{Device, DeviceChange, Identity};
pub use keys::{KeyChange, KeyPair, Slot};
pub use policy::{Policies, Policy, PolicyChange, Right};
use register::Register;
pub use signature::{Signature, path_of};

use super::HubError;
use crate::log::LogError;

const MAX_DEVICES: usize = 100_000;
const MAX_REVOKED: usize = 100_000;
const MAX_PUBLISHER: usize = 256;

/// The rules of one hub.
pub struct Access {
    /// Its own policies.
    pub policies: Policies,
    devices: Register<Device>,
    revoked: Register<()>,
}

impl Access {
    pub(super) fn open(hub: &Path) -> Result<Access, LogError> {
        Ok(Access {
            policies: Policies::open(hub)?,
            devices: Register::open(hub, "devices", MAX_DEVICES)?,
            revoked: Register::open(hub, "revoked", MAX_REVOKED)?,
        })
    }

    pub(super) fn copy_to(&self, hub: &Path) -> Result<(), LogError> {
        self.policies.copy_to(hub)?;
        self.devices.copy_to(hub)?;
        self.revoked.copy_to(hub)
    }

    /// Ends all changes: the folder may become another hub's.
    pub(super) fn close(&self) {
        self.policies.close();
        self.devices.close();
        self.revoked.close();
    }

    /// Refuses a publisher from now on, whatever its token. Tells whether it was allowed until now.
    pub fn revoke(&self, publisher: &str) -> Result<bool, HubError> {
        Ok(self.revoked.put(&publisher_name(publisher)?, |_| Ok(()))?.1)
    }

    /// Takes a revocation back, and tells whether there was one.
    pub fn restore(&self, publisher: &str) -> Result<bool, HubError> {
        self.revoked.remove(&publisher_name(publisher)?)
    }

    /// The publishers that are revoked, in lower case.
    pub fn revoked(&self) -> Vec<String> {
        self.revoked.page("", usize::MAX).into_iter().map(|(name, _)| name).collect()
    }

    /// Fails if the publisher is revoked, or no publisher can have that name.
    pub fn check_publisher(&self, publisher: &str) -> Result<(), HubError> {
        match self.revoked.get(&publisher_name(publisher)?) {
            Some(_) => Err(HubError::Revoked(publisher.into())),
            None => Ok(()),
        }
    }
}

/// Checks a publisher's name and gives it in lower case, since a token covers it in any case.
pub fn publisher_name(name: &str) -> Result<String, HubError> {
    let is_odd = |letter: char| letter.is_control() || "/;".contains(letter);
    if !(1..=MAX_PUBLISHER).contains(&name.len()) || name.contains(is_odd) {
        let rule = format!("a publisher's name has 1 to {MAX_PUBLISHER} bytes, and no `/` or `;`");
        return Err(HubError::Invalid(rule));
    }
    Ok(name.to_ascii_lowercase())
}
