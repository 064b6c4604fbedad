//! MQTT 3.1.1 as IoT Hub speaks it. This is no broker: a device publishes to its own topic, and
//! nothing is ever sent to it.
//!
//! MQTT cannot refuse a packet, so whatever is wrong closes the connection.

use std::collections::HashMap;
use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use parking_lot::Mutex;
use rumqttc::mqttbytes::v4::{
    ConnAck, Connect, ConnectReturnCode, LastWill, Packet, PubAck, Publish, SubAck,
    SubscribeReasonCode, UnsubAck,
};
use rumqttc::mqttbytes::{self, Protocol, QoS};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::device::{self, MAX_MESSAGE, Properties};
use super::{Gateway, Pending, SIGN_IN_TIME, Socket};
use crate::hub::access::{Identity, Signature};
use crate::hub::{HubError, Send};

/// Room for a token and a will, and for a message and its topic.
const MAX_CONNECT: usize = 80 << 10;
const MAX_PACKET: usize = MAX_MESSAGE + (64 << 10);
const READ_BYTES: usize = 2 << 10;
/// The longest that a device may be silent, whatever keep-alive it asks for.
const MAX_SILENCE: Duration = Duration::from_secs(1767);
/// How often the token of a silent device is checked. Each message is checked anyway.
const RECHECK: Duration = Duration::from_secs(5);

type Fault = Box<dyn Error + std::marker::Send + Sync>;

/// For each hub's id and client id, how to close its connection.
#[derive(Default)]
pub(super) struct Connected(Mutex<HashMap<(u64, String), Arc<Notify>>>);

struct Wire<'a> {
    socket: &'a mut dyn Socket,
    unread: BytesMut,
}

struct Session<'a> {
    gateway: &'a Gateway,
    wire: Wire<'a>,
    signature: Signature,
    identity: Identity,
    /// The topic of its messages, less the property bag.
    topic: String,
    /// With the packet id to acknowledge, if there is one.
    pending: Pending<Option<u16>>,
}

/// Serves one connection to its end.
pub async fn serve(gateway: &Gateway, socket: &mut dyn Socket) {
    let mut wire = Wire { socket, unread: BytesMut::new() };
    let code = match timeout(SIGN_IN_TIME, wire.read(MAX_CONNECT)).await {
        Ok(Ok(Packet::Connect(connect))) if connect.protocol == Protocol::V4 => {
            match sign_in(gateway, &connect) {
                Ok((signature, identity)) => {
                    let (topic, pending) = (topic_of(&identity), Pending::default());
                    let session = Session { gateway, wire, signature, identity, topic, pending };
                    return session.run(connect).await;
                }
                Err(_) => ConnectReturnCode::NotAuthorized,
            }
        }
        Ok(Ok(Packet::Connect(_))) => ConnectReturnCode::RefusedProtocolVersion,
        _ => return,
    };
    drop(wire.write(Packet::ConnAck(ConnAck::new(code, false))).await);
}

/// The client id, the user name, the token and the will must all be those of one device.
fn sign_in(gateway: &Gateway, connect: &Connect) -> Result<(Signature, Identity), Fault> {
    let (login, client) = (connect.login.as_ref().ok_or("no token")?, connect.client_id.as_str());
    let named = login.username.split_once('/').and_then(|(_host, rest)| rest.strip_prefix(client));
    if !named.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?'])) {
        return Err("the user name is another device's".into());
    }
    let (device, module) = client.split_once('/').map_or((client, None), |(d, m)| (d, Some(m)));
    let signature = Signature::parse(&login.password)?;
    let identity = gateway.hubs.identify(&signature, device, module)?;
    if let Some(will) = &connect.last_will {
        properties_of(&topic_of(&identity), &will.topic, false)?;
    }
    Ok((signature, identity))
}

fn topic_of(Identity { device, module, .. }: &Identity) -> String {
    let module = module.as_ref().map(|module| format!("/modules/{module}")).unwrap_or_default();
    format!("devices/{device}{module}/messages/events")
}

fn properties_of(own_topic: &str, topic: &str, retain: bool) -> Result<Properties, Fault> {
    let rest = topic.strip_prefix(own_topic);
    let bag =
        rest.and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') });
    let bag = bag.ok_or_else(|| format!("it may publish only to `{own_topic}/`"))?;
    let mut properties = Properties::from_bag(bag);
    if retain {
        properties.add("mqtt-retain", Some("true"));
    }
    Ok(properties)
}

impl Wire<'_> {
    /// It is safe to cancel.
    async fn read(&mut self, limit: usize) -> Result<Packet, Fault> {
        loop {
            match Packet::read(&mut self.unread, limit) {
                Err(mqttbytes::Error::InsufficientBytes(_)) => {
                    super::fill(self.socket, &mut self.unread, READ_BYTES).await?;
                }
                packet => return Ok(packet?),
            }
        }
    }

    async fn write(&mut self, packet: Packet) -> Result<(), Fault> {
        let mut bytes = BytesMut::new();
        packet.write(&mut bytes, MAX_PACKET)?;
        Ok(super::write(self.socket, &bytes).await?)
    }
}

impl Session<'_> {
    async fn run(mut self, Connect { client_id, keep_alive, last_will, .. }: Connect) {
        let (connected, replaced) = (&self.gateway.devices.0, Arc::new(Notify::new()));
        let key = (self.identity.hub.id(), client_id);
        if let Some(earlier) = connected.lock().insert(key.clone(), replaced.clone()) {
            earlier.notify_one();
        }
        let silence = match keep_alive {
            0 => MAX_SILENCE,
            seconds => MAX_SILENCE.min(Duration::from_millis(1500) * seconds.into()),
        };
        let ending = self.converse(silence, &replaced).await;
        {
            let mut connected = connected.lock();
            if connected.get(&key).is_some_and(|latest| Arc::ptr_eq(latest, &replaced)) {
                connected.remove(&key);
            }
        }
        if let Err(cause) = ending {
            if !cause.is::<std::io::Error>() {
                tracing::info!(device = key.1, %cause, "closed a device's connection");
            }
            if let Some(will) = last_will {
                drop(self.store_will(will).await);
            }
        }
        drop(self.acknowledge_all().await);
    }

    /// Ends well if the device says goodbye, or the server stops.
    async fn converse(&mut self, silence: Duration, replaced: &Notify) -> Result<(), Fault> {
        self.wire.write(Packet::ConnAck(ConnAck::new(ConnectReturnCode::Success, false))).await?;
        let (mut heard, mut closing) = (Instant::now(), pin!(self.gateway.closing()));
        loop {
            tokio::select! {
                biased;
                () = &mut closing => return Ok(()),
                () = replaced.notified() => return Err("it connected again".into()),
                Some(stored) = self.pending.next() => self.acknowledge(stored).await?,
                packet = self.wire.read(MAX_PACKET), if !self.pending.is_full() => {
                    match packet? {
                        Packet::Disconnect => return Ok(()),
                        packet => self.answer(packet).await?,
                    }
                    heard = Instant::now();
                }
                () = sleep_until((heard + silence).min(Instant::now() + RECHECK)) => {
                    self.confirm()?;
                    if heard.elapsed() >= silence {
                        return Err("it was silent for longer than its keep-alive allows".into());
                    }
                }
            }
        }
    }

    async fn answer(&mut self, packet: Packet) -> Result<(), Fault> {
        self.confirm()?;
        let answer = match packet {
            Packet::Publish(publish) => return self.publish(publish).await,
            Packet::PingReq => Packet::PingResp,
            // Devices that wait for commands or twins go on if they are granted a subscription.
            Packet::Subscribe(subscribe) => {
                let own = format!("devices/{}/", self.identity.device);
                let codes = subscribe.filters.iter().map(|filter| match filter.qos {
                    _ if !filter.path.starts_with(&own) && !filter.path.starts_with("$iothub/") => {
                        SubscribeReasonCode::Failure
                    }
                    QoS::AtMostOnce => SubscribeReasonCode::Success(QoS::AtMostOnce),
                    _ => SubscribeReasonCode::Success(QoS::AtLeastOnce),
                });
                Packet::SubAck(SubAck::new(subscribe.pkid, codes.collect()))
            }
            Packet::Unsubscribe(unsubscribe) => Packet::UnsubAck(UnsubAck::new(unsubscribe.pkid)),
            _ => return Err("it sent a packet that a device has no use for".into()),
        };
        self.wire.write(answer).await
    }

    async fn publish(&mut self, publish: Publish) -> Result<(), Fault> {
        let id = match publish.qos {
            QoS::AtMostOnce => None,
            QoS::AtLeastOnce => Some(publish.pkid),
            QoS::ExactlyOnce => return Err("QoS 2 is not supported".into()),
        };
        let properties = properties_of(&self.topic, &publish.topic, publish.retain)?;
        self.store(id, device::send(&self.identity, [(publish.payload, properties)])?).await
    }

    async fn store_will(&mut self, will: LastWill) -> Result<(), Fault> {
        self.confirm()?;
        let mut properties = properties_of(&self.topic, &will.topic, will.retain)?;
        properties.add("iothub-MessageType", Some("Will"));
        self.store(None, device::send(&self.identity, [(will.message, properties)])?).await
    }

    /// A device is throttled by making it wait for its acknowledgement.
    async fn store(&mut self, id: Option<u16>, send: Send) -> Result<(), Fault> {
        while let Err(HubError::Throttled(wait)) = self.identity.hub.admit(send.body.len(), 1) {
            self.acknowledge_all().await?;
            sleep(wait.min(RECHECK)).await;
            self.confirm()?;
        }
        self.pending.submit(id, &self.identity.hub, send);
        Ok(())
    }

    async fn acknowledge(
        &mut self,
        (id, outcome): (Option<u16>, Result<(), HubError>),
    ) -> Result<(), Fault> {
        outcome?;
        let Some(id) = id else { return Ok(()) };
        self.wire.write(Packet::PubAck(PubAck::new(id))).await
    }

    async fn acknowledge_all(&mut self) -> Result<(), Fault> {
        while let Some(stored) = self.pending.next().await {
            self.acknowledge(stored).await?;
        }
        Ok(())
    }

    fn confirm(&self) -> Result<(), HubError> {
        self.gateway.hubs.confirm(&self.signature, &self.identity)
    }
}
