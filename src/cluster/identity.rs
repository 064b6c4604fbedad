//! What a process shows to be let into a cluster: the secret, and its build.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::ClusterError;

/// The environment variable that holds the secret.
pub const SECRET_VARIABLE: &str = "FRESHET_CLUSTER_SECRET";

/// Whoever has recorded a handshake can try guesses at the secret without being seen.
const SHORTEST_SECRET: usize = 16;

/// This process's credentials. Cheap to clone.
#[derive(Clone)]
pub struct Identity {
    pub(super) key: [u8; 32],
    pub(super) build: Arc<str>,
    /// Whether links go on being encrypted after their handshake.
    pub(super) encrypts: bool,
    pub(super) sent: Arc<AtomicU64>,
}

impl Identity {
    /// Of a process whose peers may be on other machines. The secret comes from the environment.
    pub fn from_environment() -> Result<Identity, ClusterError> {
        let secret = std::env::var(SECRET_VARIABLE).unwrap_or_default();
        if secret.trim().len() < SHORTEST_SECRET {
            return Err(ClusterError::Own(format!(
                "set {SECRET_VARIABLE} to the same secret, of at least {SHORTEST_SECRET} characters, \
                 on every machine; `openssl rand -hex 32` makes one"
            )));
        }
        Identity::new(secret.trim(), true)
    }

    /// Of a process whose peers were all started on this machine by one of them.
    pub fn on_one_machine(secret: &str) -> Result<Identity, ClusterError> {
        Identity::new(secret, false)
    }

    /// A secret that nobody can guess.
    pub fn new_secret() -> Result<String, ClusterError> {
        let random = generate::<[u8; 16]>(&SystemRandom::new());
        let random = random.map_err(|_| ClusterError::Own("there are no random numbers".into()))?;
        Ok(format!("{:032x}", u128::from_le_bytes(random.expose())))
    }

    /// How many bytes all links made with this have sent.
    pub fn bytes_sent(&self) -> u64 {
        self.sent.load(Relaxed)
    }

    pub(super) fn new(secret: &str, encrypts: bool) -> Result<Identity, ClusterError> {
        let mut key = [0; 32];
        key.copy_from_slice(digest(&SHA256, secret.as_bytes()).as_ref());
        Ok(Identity { key, build: build()?.into(), encrypts, sent: Arc::default() })
    }
}

/// The head of a program holds the linker's digest of all of it.
fn build() -> std::io::Result<String> {
    let (program, mut head) = (File::open("/proc/self/exe")?, Vec::new());
    let length = program.metadata()?.len();
    program.take(64 << 10).read_to_end(&mut head)?;
    Ok(format!("{}+{:016x}", env!("CARGO_PKG_VERSION"), xxh3_64_with_seed(&head, length)))
}
