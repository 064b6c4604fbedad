//! The tokens that a connection has shown.

use std::sync::Arc;

use super::fault::{Fault, LIMIT};
use crate::gateway::Destination;
use crate::hub::access::{Right, Signature};
use crate::hub::{HubError, Hubs};

/// Some clients show a token for each partition that they use.
const MAX_TOKENS: usize = 1024;

pub struct Claims {
    pub hubs: Arc<Hubs>,
    signatures: Vec<Signature>,
}

impl Claims {
    pub fn new(hubs: Arc<Hubs>) -> Claims {
        Claims { hubs, signatures: Vec::new() }
    }

    /// Whether it has ever shown a valid one.
    pub fn is_signed_in(&self) -> bool {
        !self.signatures.is_empty()
    }

    /// Takes a policy's name and key in place of tokens, and tells whether they are right.
    pub fn log_in(&mut self, policy: &str, key: &str) -> bool {
        self.signatures = self.hubs.signatures_for(policy, key);
        self.is_signed_in()
    }

    /// Keeps a token, if it is good for something at `audience`.
    pub fn put(&mut self, token: &str, audience: &[String]) -> Result<(), Fault> {
        let signature = Signature::parse(token)?;
        self.hubs.authorize(&signature, audience, None)?;
        if let Err(revoked @ HubError::Revoked(_)) = Destination::find(&self.hubs, audience) {
            return Err(revoked.into());
        }
        self.signatures.retain(|earlier| !signature.replaces(earlier));
        if self.signatures.len() >= MAX_TOKENS {
            return Err(Fault::new(LIMIT, format!("a connection has at most {MAX_TOKENS} tokens")));
        }
        self.signatures.push(signature);
        Ok(())
    }

    /// Fails unless one of the tokens gives the right at `path` now.
    pub fn check(&self, path: &[String], right: Option<Right>) -> Result<(), HubError> {
        let mut refusal = HubError::Denied("no token has been put to `$cbs`".into());
        for signature in &self.signatures {
            match self.hubs.authorize(signature, path, right) {
                Ok(()) => return Ok(()),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }

    /// Where a send to `path` goes, if it is allowed now.
    pub fn destination(&self, path: &[String]) -> Result<Destination, HubError> {
        self.check(path, Some(Right::Send))?;
        Destination::find(&self.hubs, path)
    }
}
