/** One hub: its rate, partitions, readers and recent events. */

import type { VNode } from "preact";
import { recentEvents } from "../../api/hubs";
import type { Hub, HubEvent } from "../../api/types";
import { Grid } from "../../results/grid";
import type { Row } from "../../results/rows";
import { link } from "../../state/route";
import { hubHistory, hubs, jobs, latestRate, named, rates, sum } from "../../state/server";
import { isAdmin } from "../../state/session";
import { bytes, count, counted, rate } from "../../ui/format";
import { useLoaded } from "../../ui/hooks";
import { Card, Page, Table, Tile } from "../../ui/layout";
import { Empty, Loading } from "../../ui/notices";
import { DeleteButton, HistoryCard, NotFound } from "../common";
import { SendForm } from "./send";
import { Senders } from "./senders";

const RECENT_EVENTS = 100;

/** The event's fields, and then what the hub knows of it, under names that begin with `_`. */
function rowOf({ event, ...envelope }: HubEvent): Row {
  const known = Object.entries<unknown>(envelope).filter(([, value]) => value !== null);
  return {
    values: { ...event, ...Object.fromEntries(known.map(([name, it]) => [`_${name}`, it])) },
  };
}

function RecentEvents({ hub }: { hub: Hub }): VNode {
  const load = async (): Promise<Row[]> =>
    (await recentEvents(hub.name, RECENT_EVENTS)).map(rowOf).reverse();
  const { value: rows, problem } = useLoaded(load, [hub.name], 1000);
  if (!rows) return <Loading problem={problem} />;
  if (rows.length > 0) return <Grid label="Recent events" rows={rows} isLive />;
  return (
    <Empty title="No events yet">
      <span>
        Send one with the form, or a file with <code>freshet hub send {hub.name} FILE</code>
      </span>
    </Empty>
  );
}

function Partitions({ hub }: { hub: Hub }): VNode {
  const rows = hub.offsets.map(({ start, end }, partition) => [
    partition,
    rate(latestRate(hubHistory.value.get(hub.name), `${partition}`)),
    count(end - start),
    count(start),
    count(end),
  ]);
  const headings = ["Partition", "#Receiving", "#Events", "#First offset", "#Next offset"];
  return <Table headings={headings} rows={rows} />;
}

function Readers({ hub }: { hub: Hub }): VNode {
  const groups = Object.entries(hub.groups).map(([name, offsets]) => {
    const unread = hub.offsets.map(({ start, end }, at) => end - Math.max(start, offsets[at] ?? 0));
    return [name, "Consumer group", count(sum(unread))];
  });
  const readers = hub.jobs.map((name) => {
    const inputs = named(jobs.value, name)?.inputs.filter(({ url }) => url === `hub://${hub.name}`);
    const unread = Math.max(0, ...(inputs ?? []).map(({ lag }) => lag.events));
    return [<a href={link("jobs", name)}>{name}</a>, "Job", count(unread)];
  });
  if (groups.length + readers.length === 0) {
    return (
      <Empty title="Nothing reads this hub">No job or consumer group has a place in it.</Empty>
    );
  }
  return <Table headings={["Name", "Kind", "#Unread events"]} rows={[...groups, ...readers]} />;
}

export function HubPage({ name }: { name: string }): VNode {
  const hub = named(hubs.value, name);
  if (!hub) return hubs.value ? <NotFound kind="hub" name={name} /> : <Loading />;
  const readings = hubHistory.value.get(hub.name) ?? [];
  const received = rates(readings, "received");
  const remove = <DeleteButton kind="hub" name={hub.name} loss="All of its events are deleted." />;
  const groups = counted(Object.keys(hub.groups).length, "consumer group");
  return (
    <Page
      title={hub.name}
      parent={{ title: "Hubs", href: link("hubs") }}
      actions={isAdmin.value && remove}
    >
      <div class="tiles">
        <Tile
          label="Receiving"
          value={rate(received.at(-1) ?? NaN)}
          note="events"
          trend={received}
        />
        <Tile
          label="Events"
          value={count(hub.events)}
          note={`in ${counted(hub.partitions, "partition")}`}
        />
        <Tile label="Size" value={bytes(hub.bytes)} note={`kept for ${hub.retention}`} />
        <Tile label="Read by" value={counted(hub.jobs.length, "job")} note={groups} />
      </div>
      <div class="with-side">
        <Card title="Recent events">
          <div class="panel">
            <RecentEvents hub={hub} />
          </div>
        </Card>
        {isAdmin.value && (
          <Card title="Send an event">
            <SendForm hub={hub.name} />
          </Card>
        )}
      </div>
      <div class="cards">
        <Card title="Partitions">
          <Partitions hub={hub} />
        </Card>
        <Card title="Consumer groups and jobs">
          <Readers hub={hub} />
        </Card>
      </div>
      {isAdmin.value && <Senders hub={hub.name} />}
      <HistoryCard title="Events received" readings={readings} figures={{ received }} unit={rate} />
    </Page>
  );
}
