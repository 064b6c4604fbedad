//! The two keys of a policy or a device. Either signs, so one can be replaced while the other is
//! in use.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};

use crate::hub::HubError;

const MAX_KEY: usize = 256;

/// It has no `Debug`, so that it cannot be logged.
#[derive(Serialize, Deserialize)]
pub struct KeyPair {
    primary_key: String,
    secondary_key: String,
}

/// One of the two.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Slot {
    /// The first.
    #[default]
    Primary,
    /// The second.
    Secondary,
}

/// A key that is neither given nor to be regenerated stays as it is, or is generated the first time.
#[derive(Default, Deserialize)]
pub struct KeyChange {
    primary_key: Option<String>,
    secondary_key: Option<String>,
    regenerate: Option<Slot>,
}

impl KeyPair {
    /// The text of one key.
    pub fn get(&self, slot: Slot) -> &str {
        match slot {
            Slot::Primary => &self.primary_key,
            Slot::Secondary => &self.secondary_key,
        }
    }

    pub(super) fn both(&self) -> [&str; 2] {
        [&self.primary_key, &self.secondary_key]
    }

    /// The keys as IoT Hub signs with them. Event Hubs signs with their text.
    pub(super) fn decoded(&self) -> impl Iterator<Item = Vec<u8>> {
        self.both().into_iter().flat_map(|key| BASE64_STANDARD.decode(key))
    }
}

impl KeyChange {
    pub(super) fn apply(self, present: Option<&KeyPair>) -> Result<KeyPair, HubError> {
        let key = |given: Option<String>, slot| match (given, self.regenerate == Some(slot)) {
            (Some(_), true) => {
                Err(HubError::Invalid("give a key or regenerate it, not both".into()))
            }
            (Some(given), false) => checked(given),
            (None, true) => new_key(),
            (None, false) => present.map_or_else(new_key, |keys| Ok(keys.get(slot).into())),
        };
        Ok(KeyPair {
            primary_key: key(self.primary_key, Slot::Primary)?,
            secondary_key: key(self.secondary_key, Slot::Secondary)?,
        })
    }
}

/// A key has to fit in a connection string.
fn checked(key: String) -> Result<String, HubError> {
    let fits = |byte: u8| byte.is_ascii_graphic() && byte != b';';
    if (1..=MAX_KEY).contains(&key.len()) && key.bytes().all(fits) {
        return Ok(key);
    }
    Err(HubError::Invalid(format!(
        "a key has 1 to {MAX_KEY} ASCII characters, and no space or `;`"
    )))
}

fn new_key() -> Result<String, HubError> {
    let random = generate::<[u8; 32]>(&SystemRandom::new());
    let random =
        random.map_err(|_| HubError::Conflict("the system gave no random bytes".into()))?;
    Ok(BASE64_STANDARD.encode(random.expose()))
}
