//! Who may do what.
//!
//! Invariant: a token is never logged, and is given out only in the answer that makes it. Only
//! digests are compared, in constant time, and but for the admin's only digests are stored.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::RwLock;
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use serde::{Deserialize, Serialize};
use serde_json::json;
use subtle::ConstantTimeEq;
use warp::http::{StatusCode, header};

use super::error::ApiError;
use super::limits::TOKENS;
use super::request::{Answer, Request, json, made, no_content};
use crate::data::{Name, Timestamp};
use crate::log::{self, At, LogError};

/// The admin token, if the server made it.
pub const ADMIN_FILE: &str = "admin-token";
const LIMITED_FILE: &str = "tokens.json";
const TICKET_LIFE: Duration = Duration::from_secs(3600);

/// What a route needs, or what a token has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    Admin,
    Send,
    Read,
    /// Every token has this.
    #[serde(skip_deserializing)]
    Any,
}

type Digest = [u64; 4];

/// The holder of a valid token.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Caller {
    digest: Digest,
    right: Right,
}

#[derive(Clone, Serialize, Deserialize)]
struct Limited {
    name: Name,
    created: Timestamp,
    holder: Caller,
}

/// The holder of a ticket until that is exchanged, and then of an admin's token. It is never stored.
#[derive(Clone, Copy)]
struct Guest {
    holder: Caller,
    expires: Option<Instant>,
}

pub struct Tokens {
    admin: Caller,
    limited: RwLock<Vec<Limited>>,
    guest: RwLock<Option<Guest>>,
    path: PathBuf,
}

impl Caller {
    /// Someone whose signature gives this right for the request at hand.
    pub fn for_one_request(right: Right) -> Caller {
        Caller { digest: Digest::default(), right }
    }

    pub fn check(&self, needed: Right) -> Result<(), ApiError> {
        let holder = match needed {
            _ if self.right == Right::Admin || self.right == needed => return Ok(()),
            Right::Any => return Ok(()),
            Right::Admin => "the admin token",
            Right::Send => "a token that may send",
            Right::Read => "a token that may read",
        };
        Err(ApiError::new(StatusCode::FORBIDDEN, "forbidden", format!("this route needs {holder}")))
    }
}

impl Tokens {
    pub fn open(folder: &Path, admin: &str) -> Result<Tokens, LogError> {
        let path = folder.join(LIMITED_FILE);
        let limited = RwLock::new(log::read_json(&path)?.unwrap_or_default());
        Ok(Tokens {
            admin: Caller { digest: digest_of(admin), right: Right::Admin },
            limited,
            guest: RwLock::default(),
            path,
        })
    }

    /// The caller whose `Authorization` header this is.
    pub fn identify(&self, authorization: Option<&str>) -> Result<Caller, ApiError> {
        let parts = authorization.and_then(|header| header.split_once(' '));
        let (_, token) =
            parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(|| {
                unauthorized("this route needs the header `Authorization: Bearer TOKEN`")
            })?;
        self.holder(digest_of(token.trim()))
    }

    /// Fails once the caller's token has been revoked.
    pub fn confirm(&self, caller: &Caller) -> Result<(), ApiError> {
        self.holder(caller.digest).map(drop)
    }

    /// A secret that can be exchanged once for an admin's token. So a link may hold it: by the
    /// time that it is in a browser's history, it is worth nothing.
    pub fn new_ticket(&self) -> std::io::Result<String> {
        let ticket = new_token()?;
        let holder = Caller { digest: digest_of(&ticket), right: Right::Any };
        *self.guest.write() = Some(Guest { holder, expires: Some(Instant::now() + TICKET_LIFE) });
        Ok(ticket)
    }

    pub fn copy_to(&self, folder: &Path) -> Result<(), LogError> {
        let limited = self.limited.read().clone();
        log::write_json(&folder.join(LIMITED_FILE), &limited)
    }

    fn holder(&self, digest: Digest) -> Result<Caller, ApiError> {
        let holds = |caller: &Caller| bool::from(caller.digest.ct_eq(&digest));
        let limited = || self.limited.read().iter().map(|token| token.holder).find(holds);
        let is_in_time = |guest: &Guest| guest.expires.is_none_or(|end| Instant::now() < end);
        let guest = || self.guest.read().filter(is_in_time).map(|it| it.holder).filter(holds);
        let holder = Some(self.admin).filter(holds).or_else(limited).or_else(guest);
        holder.ok_or_else(|| unauthorized("the token is not one of this server's, or was revoked"))
    }

    /// Changes the list, first on disk. Requests are checked against the old one meanwhile.
    fn change(
        &self,
        edit: impl FnOnce(&mut Vec<Limited>) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        let current = self.limited.upgradable_read();
        let mut changed = current.clone();
        edit(&mut changed)?;
        log::write_json(&self.path, &changed)?;
        *parking_lot::RwLockUpgradableReadGuard::upgrade(current) = changed;
        Ok(())
    }
}

impl Limited {
    fn describe(&self) -> serde_json::Value {
        json!({ "name": self.name, "right": self.holder.right, "created": self.created.to_string() })
    }
}

/// The admin token that is stored in `folder`. The first call makes it.
pub fn stored_admin_token(folder: &Path) -> Result<String, LogError> {
    let path = folder.join(ADMIN_FILE);
    match fs::read_to_string(&path) {
        Ok(token) if !token.trim().is_empty() => Ok(token.trim().into()),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error).at(&path),
        _ => {
            let token = new_token().at(&path)?;
            log::write_atomically(&path, format!("{token}\n").as_bytes())?;
            Ok(token)
        }
    }
}

fn new_token() -> std::io::Result<String> {
    let random = ring::rand::generate::<[u8; 32]>(&SystemRandom::new());
    let random = random.map_err(|_| std::io::Error::other("the system gave no random bytes"))?;
    Ok(format!("freshet_{}", random.expose().map(|byte| format!("{byte:02x}")).concat()))
}

fn digest_of(token: &str) -> Digest {
    let digest = digest(&SHA256, token.as_bytes());
    let words = digest.as_ref().as_chunks().0;
    std::array::from_fn(|at| u64::from_le_bytes(words[at]))
}

fn unauthorized(message: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
        .hint("on the server's machine, `freshet token admin` prints the admin token")
        .header(header::WWW_AUTHENTICATE, "Bearer")
}

pub fn describe_caller(request: &Request) -> Answer {
    json(&json!({ "right": request.caller.right, "version": env!("CARGO_PKG_VERSION") }))
}

pub fn redeem_ticket(request: &Request) -> Answer {
    let (tokens, Caller { digest, right }) = (&request.server.tokens, request.caller);
    let mut guest = tokens.guest.write();
    if right != Right::Any || guest.is_none_or(|guest| guest.holder.digest != digest) {
        return Err(ApiError::invalid("only the ticket in a sign-in link can be exchanged, once"));
    }
    let secret = new_token().at(&tokens.path)?;
    let holder = Caller { digest: digest_of(&secret), right: Right::Admin };
    *guest = Some(Guest { holder, expires: None });
    made(true, &json!({ "token": secret }))
}

pub fn list(request: &Request) -> Answer {
    let tokens: Vec<_> =
        request.server.tokens.limited.read().iter().map(Limited::describe).collect();
    json(&json!({ "tokens": tokens }))
}

pub fn create(request: &Request) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wanted {
        name: String,
        right: Right,
    }
    let Wanted { name, right } = request.json()?;
    let name = log::check_name(&name).map_err(ApiError::invalid)?;
    if right == Right::Admin {
        return Err(ApiError::invalid("a further token's right is `send` or `read`"));
    }
    let secret = new_token().at(&request.server.tokens.path)?;
    let holder = Caller { digest: digest_of(&secret), right };
    let token = Limited { name, created: SystemTime::now().into(), holder };
    let mut answer = token.describe();
    request.server.tokens.change(|tokens| {
        if tokens.iter().any(|known| known.name == token.name) {
            return Err(ApiError::conflict(format!("there is a token `{}` already", token.name)));
        } else if tokens.len() >= TOKENS {
            return Err(ApiError::conflict(format!("a server has at most {TOKENS} tokens")));
        }
        tokens.push(token);
        Ok(())
    })?;
    answer["token"] = secret.into();
    made(true, &answer)
}

pub fn revoke(request: &Request) -> Answer {
    let name = &request.name;
    request.server.tokens.change(|tokens| {
        let found = tokens.iter().position(|token| token.name.eq_ignore_ascii_case(name));
        let found = found.ok_or_else(|| ApiError::not_found(format!("there is no token `{name}`")));
        found.map(|at| drop(tokens.remove(at)))
    })?;
    request.server.removals.notify();
    no_content()
}
