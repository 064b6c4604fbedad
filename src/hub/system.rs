//! The names of a part's system properties, as Azure's readers know them.
//!
//! Invariant: those that say who sent it come from the sender's credentials, never from its message.

/// The sender's id for the message.
pub const MESSAGE_ID: &str = "message-id";
/// The sender's id for what the message belongs to.
pub const CORRELATION_ID: &str = "correlation-id";
/// The user that the sender names.
pub const USER_ID: &str = "user-id";
/// The body's media type.
pub const CONTENT_TYPE: &str = "content-type";
/// The body's encoding.
pub const CONTENT_ENCODING: &str = "content-encoding";
/// The component of a device that the message is about.
pub const SUBJECT: &str = "dt-subject";

/// The publisher that sent it.
pub const PUBLISHER: &str = "x-opt-publisher";
/// The device that sent it.
pub const DEVICE: &str = "iothub-connection-device-id";
/// The device's module that sent it.
pub const MODULE: &str = "iothub-connection-module-id";
/// Tells the device from any other that has had the same id.
pub const GENERATION: &str = "iothub-connection-auth-generation-id";
/// How the device signed in, as JSON text.
pub const AUTH_METHOD: &str = "iothub-connection-auth-method";
