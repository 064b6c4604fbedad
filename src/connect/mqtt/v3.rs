//! MQTT 3.1.1.

use std::time::Duration;

use rumqttc::{Client, Connection, Event, MqttOptions, Outgoing, Packet, Publish, QoS};
use rumqttc::{SubscribeFilter, SubscribeReasonCode};

use super::link::{Heard, KEEP_ALIVE, Link, MAX_PACKET, Message, Settings, WINDOW};

struct V3 {
    client: Client,
    connection: Connection,
    filters: Vec<String>,
}

pub fn link(settings: Settings) -> Box<dyn Link> {
    let mut options = MqttOptions::new(&settings.client_id, &settings.host.0, settings.host.1);
    options
        .set_transport(settings.transport())
        .set_keep_alive(KEEP_ALIVE)
        .set_max_packet_size(MAX_PACKET as usize, MAX_PACKET as usize)
        // A session of this version never expires.
        .set_clean_session(settings.is_temporary)
        .set_manual_acks(true);
    if let Some((user, password)) = &settings.login {
        options.set_credentials(user, password);
    }
    let (client, mut connection) = Client::new(options, WINDOW.into());
    connection.eventloop.set_network_options(settings.network());
    Box::new(V3 { client, connection, filters: settings.filters })
}

impl Link for V3 {
    fn listen(&mut self, wait: Duration) -> Result<Option<Heard>, String> {
        let event = match wait {
            Duration::ZERO => self.connection.try_recv().ok(),
            _ => self.connection.recv_timeout(wait).ok(),
        };
        Ok(event.transpose().map_err(|error| error.to_string())?.map(heard))
    }

    fn subscribe(&mut self) -> Result<(), String> {
        let at_least_once = |path: &String| SubscribeFilter::new(path.clone(), QoS::AtLeastOnce);
        let queued = self.client.try_subscribe_many(self.filters.iter().map(at_least_once));
        queued.map_err(|error| error.to_string())
    }

    fn acknowledge(&mut self, id: u16) -> Result<(), String> {
        let message = Publish { pkid: id, ..Publish::new("", QoS::AtLeastOnce, "") };
        self.client.try_ack(&message).map_err(|error| error.to_string())
    }
}

fn heard(event: Event) -> Heard {
    match event {
        Event::Incoming(Packet::ConnAck(it)) => {
            Heard::Connected { has_session: it.session_present }
        }
        Event::Incoming(Packet::SubAck(it)) => Heard::Subscribed {
            is_granted: !it.return_codes.contains(&SubscribeReasonCode::Failure),
        },
        Event::Incoming(Packet::Publish(it)) => Heard::Message(Message {
            id: (it.qos != QoS::AtMostOnce).then_some(it.pkid),
            is_repeat: it.dup,
            is_retained: it.retain,
            topic: it.topic,
            properties: Vec::new(),
            body: it.payload,
        }),
        Event::Incoming(Packet::PingResp) => Heard::Pong,
        Event::Outgoing(Outgoing::PubAck(_)) => Heard::Acknowledged,
        _ => Heard::Other,
    }
}
