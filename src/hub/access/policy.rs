//! Policies: named keys with rights, of one hub or of the whole server.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::register::Register;
use super::signature::denied;
use super::{KeyChange, KeyPair, Signature};
use crate::hub::{HubError, Hubs, valid_name};
use crate::log::LogError;

const MAX_POLICIES: usize = 64;

/// What the holder of a policy's key may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Right {
    /// Send events.
    #[serde(alias = "send")]
    Send,
    /// Read events.
    #[serde(alias = "listen")]
    Listen,
    /// Both, and change the hub and its rules.
    #[serde(alias = "manage")]
    Manage,
}

/// A policy.
#[derive(Serialize, Deserialize)]
pub struct Policy {
    /// As it was spelt. It is matched in any letter case.
    pub name: String,
    /// At least one.
    pub rights: BTreeSet<Right>,
    /// What its tokens are signed with.
    pub keys: KeyPair,
}

/// What is left out stays as it is.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyChange {
    rights: Option<BTreeSet<Right>>,
    #[serde(flatten)]
    keys: KeyChange,
}

/// The policies of a hub, or of the server.
pub struct Policies(Register<Policy>);

impl Policy {
    /// Whether it has the right, or one that includes it.
    pub fn grants(&self, right: Right) -> bool {
        self.rights.contains(&right) || self.rights.contains(&Right::Manage)
    }
}

impl Policies {
    pub(in crate::hub) fn open(parent: &Path) -> Result<Policies, LogError> {
        Register::open(parent, "policies", MAX_POLICIES).map(Policies)
    }

    pub(in crate::hub) fn copy_to(&self, parent: &Path) -> Result<(), LogError> {
        self.0.copy_to(parent)
    }

    pub(super) fn close(&self) {
        self.0.close();
    }

    /// The policy of this name.
    pub fn get(&self, name: &str) -> Option<Arc<Policy>> {
        self.0.get(&name.to_ascii_lowercase())
    }

    /// All of them, in order of name.
    pub fn list(&self) -> Vec<Arc<Policy>> {
        self.0.page("", MAX_POLICIES).into_iter().map(|(_, policy)| policy).collect()
    }

    /// Makes or changes a policy. Returns it, and whether it is new.
    pub fn put(&self, name: &str, change: PolicyChange) -> Result<(Arc<Policy>, bool), HubError> {
        self.0.put(&valid_name(name)?, |present| {
            let rights = change.rights.or_else(|| Some(present?.rights.clone()));
            let rights = rights.filter(|rights| !rights.is_empty()).ok_or_else(|| {
                HubError::Invalid("`rights` needs one or more of Send, Listen and Manage".into())
            })?;
            let keys = change.keys.apply(present.map(|policy| &policy.keys))?;
            Ok(Policy { name: name.into(), rights, keys })
        })
    }

    /// Ends a policy and all its tokens. Tells whether it was there.
    pub fn remove(&self, name: &str) -> Result<bool, HubError> {
        self.0.remove(&name.to_ascii_lowercase())
    }
}

impl Hubs {
    /// Fails unless the signature covers `path`, which starts with a hub's name, and its policy has
    /// the right. `None` asks for any right. The error does not tell whether there is such a hub.
    pub fn authorize(
        &self,
        signature: &Signature,
        path: &[impl AsRef<str>],
        right: Option<Right>,
    ) -> Result<(), HubError> {
        signature.check_scope(path, |_, own, other| own.eq_ignore_ascii_case(other))?;
        let name = signature.policy.as_deref().ok_or_else(|| denied("the token has no `skn`"))?;
        let hub = signature.path.first().and_then(|hub| self.get(hub));
        let named = [hub.and_then(|hub| hub.access.policies.get(name)), self.policies.get(name)];
        let signers = named.into_iter().flatten();
        let signers: Vec<_> = signers
            .filter(|policy| policy.keys.both().iter().any(|key| signature.is_signed_with(key)))
            .collect();
        match right {
            _ if signers.is_empty() => {
                Err(denied("the token was not signed with a key of a policy that covers it"))
            }
            Some(right) if !signers.iter().any(|policy| policy.grants(right)) => {
                Err(denied(format!("the policy `{name}` lacks the right {right:?}")))
            }
            _ => Ok(()),
        }
    }

    /// Signatures for all that someone may do who shows a policy's name and key.
    pub fn signatures_for(&self, policy: &str, key: &str) -> Vec<Signature> {
        let hubs = self.list().into_iter().filter(|hub| hub.access.policies.get(policy).is_some());
        let resources = hubs.map(|hub| format!("/{}", hub.name)).chain(["/".into()]);
        let tokens =
            resources.map(|it| Signature::write(&it, key.as_bytes(), Some(policy), u64::MAX));
        let signatures = tokens.flat_map(|token| Signature::parse(&token));
        signatures.filter(|it| self.authorize(it, &it.path, None).is_ok()).collect()
    }
}
