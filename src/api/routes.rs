//! Every route that needs a token. `openapi.json` describes the same ones.

use std::pin::Pin;

use self::Handler::{Async, Blocking};
use super::azure::policies::{of_hub, of_server};
use super::azure::{devices, listeners, publishers};
use super::request::{Answer, Request, typed};
use super::tokens::Right::{self, Admin, Any, Read, Send};
use super::{authoring, backup, changes, events, hubs, jobs, metrics, query, send, tokens};

const OPENAPI: &str = include_str!("openapi.json");

pub struct Route {
    pub method: &'static str,
    /// It has at most two placeholders.
    pub path: &'static str,
    /// The names that the URL's query may have.
    pub parameters: &'static [&'static str],
    pub right: Right,
    pub handler: Handler,
}

pub enum Handler {
    /// Runs on the network's threads, and so never blocks.
    Async(fn(Request) -> Pin<Box<dyn Future<Output = Answer> + std::marker::Send>>),
    Blocking(fn(&Request) -> Answer),
}

const fn route(method: &'static str, path: &'static str, right: Right, handler: Handler) -> Route {
    Route { method, path, parameters: &[], right, handler }
}

impl Route {
    const fn with(self, parameters: &'static [&'static str]) -> Route {
        Route { parameters, ..self }
    }
}

const EVENTS: &str = "/v1/hubs/{hub}/events";
const GROUP: &str = "/v1/hubs/{hub}/groups/{group}";
const POLICY: &str = "/v1/hubs/{hub}/policies/{policy}";
const DEVICE: &str = "/v1/hubs/{hub}/devices/{device}";
const REVOKED: &str = "/v1/hubs/{hub}/revoked-publishers/{publisher}";
const OUTPUT: &str = "/v1/jobs/{job}/outputs/{output}";
const CHANGES: &str = "/v1/jobs/{job}/outputs/{output}/changes";

/// They are tried in order, so sends come first.
pub const ROUTES: &[Route] = &[
    route("POST", EVENTS, Send, Async(|it| Box::pin(send::send(it)))).with(&[
        "key",
        "partition",
        "format",
        "delimiter",
        "decimal",
        "encoding",
    ]),
    route("GET", EVENTS, Read, Blocking(events::read)).with(&[
        "partition",
        "offset",
        "since",
        "group",
        "limit",
    ]),
    route("GET", "/v1/hubs", Read, Blocking(hubs::list)),
    route("PUT", "/v1/hubs/{hub}", Admin, Blocking(hubs::put)),
    route("GET", "/v1/hubs/{hub}", Read, Blocking(hubs::get)),
    route("DELETE", "/v1/hubs/{hub}", Admin, Blocking(hubs::delete)),
    route("PUT", GROUP, Read, Blocking(hubs::commit_group)),
    route("DELETE", GROUP, Admin, Blocking(hubs::delete_group)),
    route("GET", "/v1/hubs/{hub}/policies", Admin, Blocking(|it| of_hub(it)?.list())),
    route("PUT", POLICY, Admin, Blocking(|it| of_hub(it)?.put())),
    route("GET", POLICY, Admin, Blocking(|it| of_hub(it)?.get())),
    route("DELETE", POLICY, Admin, Blocking(|it| of_hub(it)?.delete())),
    route(
        "POST",
        "/v1/hubs/{hub}/policies/{policy}/credentials",
        Admin,
        Blocking(|it| of_hub(it)?.credentials()),
    ),
    route("GET", "/v1/policies", Admin, Blocking(|it| of_server(it).list())),
    route("PUT", "/v1/policies/{policy}", Admin, Blocking(|it| of_server(it).put())),
    route("GET", "/v1/policies/{policy}", Admin, Blocking(|it| of_server(it).get())),
    route("DELETE", "/v1/policies/{policy}", Admin, Blocking(|it| of_server(it).delete())),
    route(
        "POST",
        "/v1/policies/{policy}/credentials",
        Admin,
        Blocking(|it| of_server(it).credentials()),
    ),
    route("GET", "/v1/hubs/{hub}/devices", Admin, Blocking(devices::list))
        .with(&["limit", "after"]),
    route("PUT", DEVICE, Admin, Blocking(devices::put)),
    route("GET", DEVICE, Admin, Blocking(devices::get)),
    route("DELETE", DEVICE, Admin, Blocking(devices::delete)),
    route(
        "POST",
        "/v1/hubs/{hub}/devices/{device}/credentials",
        Admin,
        Blocking(devices::credentials),
    ),
    route("GET", "/v1/hubs/{hub}/revoked-publishers", Admin, Blocking(publishers::list)),
    route("PUT", REVOKED, Admin, Blocking(publishers::revoke)),
    route("DELETE", REVOKED, Admin, Blocking(publishers::restore)),
    route("GET", "/v1/listeners", Read, Blocking(listeners::describe)),
    route("GET", "/v1/jobs", Read, Blocking(jobs::list)),
    route("PUT", "/v1/jobs/{job}", Admin, Blocking(jobs::put)),
    route("GET", "/v1/jobs/{job}", Read, Blocking(jobs::get)),
    route("DELETE", "/v1/jobs/{job}", Admin, Blocking(jobs::delete)),
    route("GET", "/v1/jobs/{job}/definition", Read, Blocking(jobs::definition)),
    route("GET", "/v1/jobs/{job}/plan", Read, Blocking(jobs::plan)),
    route("POST", "/v1/jobs/{job}/stop", Admin, Blocking(jobs::stop)),
    route("POST", "/v1/jobs/{job}/start", Admin, Blocking(jobs::start)),
    route("POST", "/v1/jobs/{job}/backfill", Admin, Blocking(jobs::backfill)),
    route("POST", "/v1/jobs/{job}/refresh", Admin, Blocking(jobs::refresh)),
    route("GET", OUTPUT, Read, Blocking(jobs::rows))
        .with(&["limit", "after", "from", "to", "open", "last"]),
    route("GET", CHANGES, Read, Async(|it| Box::pin(changes::subscribe(it))))
        .with(&["from", "last"]),
    route("GET", "/v1/jobs/{job}/rejects", Read, Blocking(jobs::rejects))
        .with(&["limit", "after", "last"]),
    route("POST", "/v1/query", Admin, Async(|it| Box::pin(query::run(it)))),
    route("POST", "/v1/check", Admin, Blocking(authoring::check)),
    route("POST", "/v1/decode", Admin, Blocking(authoring::decode)).with(&[
        "limit",
        "format",
        "delimiter",
        "decimal",
        "encoding",
    ]),
    route("GET", "/v1/functions", Any, Blocking(authoring::functions)),
    route("GET", "/v1/examples", Any, Blocking(authoring::examples)),
    route("GET", "/v1/session", Any, Blocking(tokens::describe_caller)),
    route("POST", "/v1/session", Any, Blocking(tokens::redeem_ticket)),
    route("GET", "/v1/tokens", Admin, Blocking(tokens::list)),
    route("POST", "/v1/tokens", Admin, Blocking(tokens::create)),
    route("DELETE", "/v1/tokens/{token}", Admin, Blocking(tokens::revoke)),
    route("POST", "/v1/backup", Admin, Async(|it| Box::pin(backup::stream(it)))),
    route("GET", "/v1/cluster", Read, Blocking(super::cluster::members)),
    route("GET", "/metrics", Read, Blocking(metrics::prometheus)),
    route("GET", "/openapi.json", Any, Blocking(|_| typed("application/json", OPENAPI))),
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::*;
    use crate::api::dispatch::HEALTH;

    /// A route's method, path, right, placeholders and parameters.
    type Outline = (String, String, Value, Vec<String>, BTreeSet<String>);

    fn served(route: &Route) -> Outline {
        let placeholders = route.path.split('/').filter(|segment| segment.starts_with('{'));
        (
            route.method.to_lowercase(),
            route.path.into(),
            serde_json::to_value(route.right).unwrap(),
            placeholders.map(|it| it.trim_matches(['{', '}']).into()).collect(),
            route.parameters.iter().map(|it| it.to_string()).collect(),
        )
    }

    fn resolve<'a>(document: &'a Value, value: &'a Value) -> &'a Value {
        let Some(target) = value["$ref"].as_str() else { return value };
        document.pointer(&target[1..]).unwrap_or_else(|| panic!("nothing at {target}"))
    }

    fn described(document: &Value, path: &str, method: &str) -> Outline {
        let item = &document["paths"][path];
        let names = |place: &'static str| {
            let lists = [&item["parameters"], &item[method]["parameters"]];
            let all = lists.into_iter().filter_map(Value::as_array).flatten();
            let here = all.map(|it| resolve(document, it)).filter(move |it| it["in"] == place);
            here.map(|it| it["name"].as_str().unwrap().to_owned())
        };
        let right = item[method]["x-right"].clone();
        (method.into(), path.into(), right, names("path").collect(), names("query").collect())
    }

    fn check_references(document: &Value, value: &Value) {
        resolve(document, value);
        let fields = value.as_object().into_iter().flat_map(|it| it.values());
        let items = value.as_array().into_iter().flatten();
        fields.chain(items).for_each(|it| check_references(document, it));
    }

    #[test]
    fn the_openapi_document_has_exactly_the_routes_that_are_served() {
        let document: Value = serde_json::from_str(OPENAPI).unwrap();
        check_references(&document, &document);
        let mut outlines = Vec::new();
        for (path, item) in document["paths"].as_object().unwrap() {
            let methods = item.as_object().unwrap().keys().filter(|key| *key != "parameters");
            outlines.extend(methods.map(|method| described(&document, path, method)));
        }
        let health = ("get".into(), HEALTH.into(), Value::Null, vec![], BTreeSet::new());
        let routes: Vec<_> = ROUTES.iter().map(served).chain([health]).collect();
        routes.iter().for_each(|it| assert!(outlines.contains(it), "not described: {it:?}"));
        outlines.iter().for_each(|it| assert!(routes.contains(it), "not served: {it:?}"));
    }
}
