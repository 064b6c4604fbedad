//! MQTT 5, which lets a client say how many messages it takes at a time, and how long its session
//! is to last.

use std::time::Duration;

use rumqttc::Outgoing;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet, Publish, SubscribeReasonCode};
use rumqttc::v5::{Client, Connection, ConnectionError, Event, MqttOptions, StateError};

use super::link::{Heard, KEEP_ALIVE, Link, MAX_PACKET, Message, Settings, WINDOW};

struct V5 {
    client: Client,
    connection: Connection,
    filters: Vec<String>,
}

pub fn link(settings: Settings) -> Box<dyn Link> {
    let mut options = MqttOptions::new(&settings.client_id, &settings.host.0, settings.host.1);
    options
        .set_transport(settings.transport())
        .set_network_options(settings.network())
        .set_keep_alive(KEEP_ALIVE)
        .set_max_packet_size(Some(MAX_PACKET))
        .set_receive_maximum(Some(WINDOW))
        .set_clean_start(false)
        .set_session_expiry_interval(Some(settings.session_seconds))
        .set_manual_acks(true);
    if let Some((user, password)) = &settings.login {
        options.set_credentials(user, password);
    }
    let (client, connection) = Client::new(options, WINDOW.into());
    Box::new(V5 { client, connection, filters: settings.filters })
}

impl Link for V5 {
    fn listen(&mut self, wait: Duration) -> Result<Option<Heard>, String> {
        let event = match wait {
            Duration::ZERO => self.connection.try_recv().ok(),
            _ => self.connection.recv_timeout(wait).ok(),
        };
        let explain = |error| match error {
            ConnectionError::MqttState(StateError::Deserialization(cause)) => {
                format!("{cause}; for a broker that lacks MQTT 5, add `?version=3.1.1`")
            }
            other => other.to_string(),
        };
        Ok(event.transpose().map_err(explain)?.map(heard))
    }

    fn subscribe(&mut self) -> Result<(), String> {
        let filters = self.filters.iter().map(|path| Filter::new(path, QoS::AtLeastOnce));
        self.client.try_subscribe_many(filters).map_err(|error| error.to_string())
    }

    fn acknowledge(&mut self, id: u16) -> Result<(), String> {
        let message = Publish { pkid: id, qos: QoS::AtLeastOnce, ..Publish::default() };
        self.client.try_ack(&message).map_err(|error| error.to_string())
    }
}

fn heard(event: Event) -> Heard {
    let is_success = |code: &SubscribeReasonCode| matches!(code, SubscribeReasonCode::Success(_));
    match event {
        Event::Incoming(Packet::ConnAck(it)) => {
            Heard::Connected { has_session: it.session_present }
        }
        Event::Incoming(Packet::SubAck(it)) => {
            Heard::Subscribed { is_granted: it.return_codes.iter().all(is_success) }
        }
        Event::Incoming(Packet::Publish(it)) => Heard::Message(Message {
            id: (it.qos != QoS::AtMostOnce).then_some(it.pkid),
            is_repeat: it.dup,
            is_retained: it.retain,
            topic: String::from_utf8_lossy(&it.topic).into(),
            properties: it.properties.map(|all| all.user_properties).unwrap_or_default(),
            body: it.payload,
        }),
        Event::Incoming(Packet::PingResp(_)) => Heard::Pong,
        Event::Outgoing(Outgoing::PubAck(_)) => Heard::Acknowledged,
        _ => Heard::Other,
    }
}
