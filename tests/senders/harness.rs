//! Feeds any bytes to the parsers of the Event Hubs and IoT Hub protocols. `fuzz/` uses this too.
//!
//! Besides not crashing or hanging, all that gets stored has to be readable.

use std::sync::Arc;

use freshet::format::Decoder;
use freshet::gateway::amqp::value::{described, map};
use freshet::gateway::device::{self, Properties};
use freshet::gateway::{self, Destination, Gateway, http};
use freshet::hub::access::Signature;
use freshet::hub::{HubSettings, Hubs};
use rumqttc::mqttbytes::QoS;
use rumqttc::mqttbytes::v4::{LastWill, Packet, Subscribe};
use serde_amqp::Value;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

use crate::amqp::{self, Outgoing, application, data, encode, partition_key};
use crate::mqtt;

const TOPIC: &str = "devices/d/messages/events/";

/// A hub `h`, with a policy `p` and a device `d`.
pub struct Harness {
    hubs: Arc<Hubs>,
    gateway: Gateway,
    runtime: Runtime,
    /// How many events have been read back.
    pub checked: u64,
    _alive: (watch::Sender<bool>, tempfile::TempDir),
}

fn device_token() -> String {
    Signature::write("host/devices/d", b"key", None, u64::MAX)
}

/// A sound message with every kind of section.
pub fn message() -> Vec<u8> {
    let nested = map([("list".into(), vec![Value::from(1.5), Value::Null].into())]);
    let own = application(&[("time", Value::Timestamp(5.into())), ("nested", nested.clone())]);
    let head = described(0x73, vec![Value::Uuid([7; 16].into())]);
    let events = [encode(&[head, own, data("a,b\n1,2")]), encode(&[described(0x77, nested)])];
    encode(&[
        partition_key("k"),
        data(&events[0]),
        data(&events[1]),
        data(amqp::event("[{},{}]").1),
    ])
}

/// What a sound AMQP client says, frame by frame, to send a batch and to read.
pub fn amqp_frames(batch: &[u8]) -> Vec<Vec<u8>> {
    let token = Signature::write("sb://host/h", b"a2V5", Some("p"), u64::MAX);
    let put = amqp::request(&[("operation", "put-token".into()), ("name", "h".into())], &token);
    let read = [
        ("operation", "READ"),
        ("name", "h"),
        ("type", "com.microsoft:partition"),
        ("partition", "0"),
    ];
    let selector = "amqp.annotation.x-opt-sequence-number >= '0'";
    let mut frames = amqp::greeting(Some(("p", "a2V5")), 100);
    frames.extend([
        amqp::attach(0, "h", None),
        amqp::transfers(0, 0, &Outgoing(gateway::amqp::message::BATCH_FORMAT, batch.into())),
        amqp::attach(1, "$cbs", None),
        amqp::attach(2, "$cbs", Some(("", None))),
        amqp::flow(2, 5, 100),
        amqp::transfers(1, 1, &put),
        amqp::attach(3, "$management", None),
        amqp::transfers(3, 2, &amqp::request(&read.map(|(name, it)| (name, it.into())), "")),
        amqp::attach(4, "h/ConsumerGroups/g/Partitions/0", Some((selector, Some(1)))),
        amqp::flow(4, 5, 100),
    ]);
    frames
}

/// What a sound device says, packet by packet.
pub fn mqtt_packets() -> Vec<Vec<u8>> {
    let mut hello = mqtt::hello("d", &device_token());
    hello.last_will = Some(LastWill::new(TOPIC, "{}", QoS::AtLeastOnce, true));
    let subscribe = Subscribe { pkid: 1, ..Subscribe::new("$iothub/twin/#", QoS::AtMostOnce) };
    let publish = mqtt::publish(&format!("{TOPIC}%24.mid=1&a=b%20c&d"), r#"{"n":[1]}"#);
    [Packet::Connect(hello), Packet::Subscribe(subscribe), Packet::Publish(publish)]
        .map(mqtt::encode)
        .into()
}

/// Sound texts for [`Harness::text`].
pub fn texts() -> [String; 3] {
    let batch =
        r#"[{"Body":"{}","UserProperties":{"a":[1]},"BrokerProperties":{"PartitionKey":"k"}}]"#;
    [device_token(), batch.into(), r#"[{"body":"e30=","properties":{"iothub-app-a":"b"}}]"#.into()]
}

impl Harness {
    pub fn new() -> Harness {
        let (folder, is_closing) = (tempfile::tempdir().unwrap(), watch::Sender::new(false));
        let hubs = Arc::new(Hubs::open(folder.path()).unwrap());
        let (hub, _) = hubs.put("h", HubSettings { partitions: 1, ..Default::default() }).unwrap();
        let policy = serde_json::from_str(r#"{"rights":["Manage"],"primary_key":"a2V5"}"#).unwrap();
        hub.access().policies.put("p", policy).unwrap();
        hub.access()
            .put_device("d", serde_json::from_str(r#"{"primary_key":"a2V5"}"#).unwrap())
            .unwrap();
        let gateway = Gateway::new(hubs.clone(), is_closing.subscribe());
        let runtime = Builder::new_current_thread().enable_time().build().unwrap();
        Harness { hubs, gateway, runtime, checked: 0, _alive: (is_closing, folder) }
    }

    /// Serves an AMQP connection that says these bytes.
    pub fn amqp(&mut self, bytes: &[u8]) {
        let socket = &mut tokio::io::join(bytes, tokio::io::sink());
        self.runtime.block_on(gateway::amqp::serve(&self.gateway, socket));
        self.read_back();
    }

    /// Serves an MQTT connection that says these bytes.
    pub fn mqtt(&mut self, bytes: &[u8]) {
        let socket = &mut tokio::io::join(bytes, tokio::io::sink());
        self.runtime.block_on(gateway::mqtt::serve(&self.gateway, socket));
        self.read_back();
    }

    /// Takes these bytes for a token, for each kind of batch, and for a body with its properties.
    pub fn text(&mut self, bytes: &[u8]) {
        let text = &*String::from_utf8_lossy(bytes);
        if let Ok(signature) = Signature::parse(text) {
            assert!(self.hubs.authorize(&signature, &["other"], None).is_err());
            assert!(self.hubs.identify(&signature, "other", None).is_err());
        }
        let to = Destination::find(&self.hubs, &["h".into()]).unwrap();
        let from =
            self.hubs.identify(&Signature::parse(&device_token()).unwrap(), "d", None).unwrap();
        let singles = [
            http::single(&to, &[("own", text)], bytes),
            http::single(&to, &[("brokerproperties", text)], bytes),
            device::batch(&from, bytes),
            device::send(&from, [(bytes, Properties::from_bag(text))]),
        ];
        for send in singles.into_iter().flatten().chain(http::batch(&to, bytes).unwrap_or_default())
        {
            if send.check().is_ok() {
                to.hub.send(send).unwrap();
            }
        }
        self.read_back();
    }

    fn read_back(&mut self) {
        let (hub, decoder) = (self.hubs.find("h").unwrap(), &mut Decoder::new(&[vec![]]));
        for message in hub.read(0, self.checked..u64::MAX, usize::MAX).unwrap() {
            let events = message.events(decoder);
            assert_eq!(events.positions.len() + events.bad.len(), message.starts.len());
            assert!(message.items(0).flat_map(|item| item.offsets).eq(message.offsets.clone()));
            for (offset, _) in message.event_texts(message.offsets.clone()) {
                let (starts, one) = message.events_from(offset, 1, decoder);
                assert_eq!((starts.len(), one.positions.len() + one.bad.len()), (1, 1));
            }
            self.checked = message.offsets.end;
        }
    }
}
