//! The Nexmark queries, held to answers that are worked out here from the generated events.

use std::collections::{BTreeMap, BTreeSet};

use freshet::{MILLISECOND, Timestamp};
use serde_json::{Value, json};

use crate::Folder;

/// Milliseconds, and the event's record.
type Events = Vec<(i64, Value)>;

fn parse(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn ms(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<Timestamp>().unwrap().0 / MILLISECOND
}

fn int(value: &Value) -> i64 {
    value.as_i64().unwrap()
}

fn window_end(time: i64, size: i64) -> i64 {
    (time + size - 1) / size * size
}

/// The pairs whose keys are equal, and whose right event is at most a minute after the left.
fn join<'a>(left: &'a Events, right: &'a Events, key: &str) -> Vec<(&'a Value, &'a Value)> {
    let by_id: BTreeMap<_, _> = left.iter().map(|event| (int(&event.1["id"]), event)).collect();
    let pairs = right.iter().map(|event| (by_id[&int(&event.1[key])], event));
    pairs.filter(|(a, b)| (0..=60_000).contains(&(b.0 - a.0))).map(|(a, b)| (&a.1, &b.1)).collect()
}

/// The items that have the greatest score in their window, with that window's end.
fn leaders<T: Copy>(scored: &[(i64, i64, T)]) -> Vec<(i64, i64, T)> {
    let mut best = BTreeMap::new();
    for (end, score, _) in scored {
        best.entry(end).and_modify(|most: &mut i64| *most = *score.max(most)).or_insert(*score);
    }
    scored.iter().filter(|(end, score, _)| best[end] == *score).copied().collect()
}

#[test]
fn each_query_gives_the_answer_that_its_comment_describes() {
    let folder = Folder::with(&[]);
    folder.run("generate nexmark --count 10000 --rate 100 --output events.jsonl", 0);
    let events = parse(&folder.read("events.jsonl"));
    let [people, auctions, bids]: [Events; 3] = ["person", "auction", "bid"].map(|kind| {
        let own = events.iter().filter(|event| event["kind"] == kind);
        own.map(|event| (ms(&event["time"]), event[kind].clone())).collect()
    });
    assert_eq!((people.len(), auctions.len(), bids.len()), (200, 600, 9200));

    let check = |query: &str, columns: &str, wanted: Vec<Value>| {
        let text = std::fs::read(format!("queries/nexmark/{query}.sql")).unwrap();
        folder.write("query.sql", text);
        let pick = |row: &Value| {
            let cell = |name| match name {
                "time" | "first_bid" | "window_end" => ms(&row[name]).into(),
                _ => row[name].clone(),
            };
            columns.split(' ').map(cell).collect::<Value>()
        };
        let got = parse(&folder.run("run query.sql --input events.jsonl", 0).out);
        let [got, wanted] = [got.iter().map(pick).collect(), wanted].map(|rows: Vec<Value>| {
            let mut rows: Vec<_> = rows.iter().map(Value::to_string).collect();
            rows.sort();
            rows
        });
        assert!(!wanted.is_empty() && got == wanted, "{query}: {got:?}\nwanted {wanted:?}");
    };

    let each = |row: fn(&(i64, Value)) -> Value| bids.iter().map(row).collect();
    check(
        "q0",
        "time bidder extra",
        each(|(time, bid)| json!([time, bid["bidder"], bid["extra"]])),
    );
    // Through text, as the answer went: reading a float can move its last digit.
    let euros = |(_, bid): &(i64, Value)| format!("[{:?}]", 0.908 * int(&bid["price"]) as f64);
    check("q1", "price", bids.iter().map(|bid| euros(bid).parse().unwrap()).collect());

    let few = bids.iter().filter(|(_, bid)| int(&bid["auction"]) % 123 == 0);
    check("q2", "auction price", few.map(|(_, it)| json!([it["auction"], it["price"]])).collect());

    let mut sales = join(&people, &auctions, "seller");
    sales.retain(|(p, a)| {
        a["category"] == 10 && ["OR", "ID", "CA"].iter().any(|it| p["state"] == *it)
    });
    check("q3", "name auction", sales.iter().map(|(p, a)| json!([p["name"], a["id"]])).collect());

    let mut counts = BTreeMap::new();
    for (time, bid) in &bids {
        for end in (window_end(*time, 2000)..time + 10_000).step_by(2000) {
            *counts.entry((end, int(&bid["auction"]))).or_insert(0) += 1;
        }
    }
    let counts: Vec<_> = counts.into_iter().map(|((end, id), count)| (end, count, id)).collect();
    check("q5", "window_end bids auction", leaders(&counts).iter().map(|it| json!(it)).collect());

    let priced =
        bids.iter().map(|(time, bid)| (window_end(*time, 10_000), int(&bid["price"]), time));
    let highest = leaders(&priced.collect::<Vec<_>>());
    check(
        "q7",
        "price time",
        highest.iter().map(|(_, price, time)| json!([price, time])).collect(),
    );

    let seen = |events: &Events, key: &str| -> BTreeSet<_> {
        events.iter().map(|(time, it)| (window_end(*time, 10_000), int(&it[key]))).collect()
    };
    let eager = &seen(&people, "id") & &seen(&auctions, "seller");
    check("q8", "window_end id", eager.iter().map(|it| json!(it)).collect());

    let mut times: Vec<_> = bids.iter().map(|(time, bid)| (int(&bid["bidder"]), *time)).collect();
    times.sort();
    let sessions = times.chunk_by(|a, b| a.0 == b.0 && b.1 - a.1 <= 10_000);
    let sessions =
        sessions.map(|it| json!([it[0].0, it.len(), it[0].1, it[it.len() - 1].1 + 10_000]));
    check("q11", "bidder bids first_bid window_end", sessions.collect());

    let mut offers = join(&auctions, &bids, "auction");
    offers.retain(|(auction, _)| auction["category"] == 10);
    check(
        "q20",
        "item price",
        offers.iter().map(|(a, b)| json!([a["item"], b["price"]])).collect(),
    );
}
