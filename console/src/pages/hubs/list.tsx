import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call, path } from "../../api/client";
import type { Hub } from "../../api/types";
import { link } from "../../state/route";
import { hubHistory, hubs, latestRate, named, rates, refresh } from "../../state/server";
import { isAdmin } from "../../state/session";
import { FormDialog, TextField } from "../../ui/controls";
import { bytes, count, rate } from "../../ui/format";
import { Icon } from "../../ui/icon";
import { Page, Sparkline, Table } from "../../ui/layout";
import { Empty, Loading } from "../../ui/notices";

const HEADINGS = ["Hub", "#Receiving", "", "#Events", "#Size", "#Partitions", "#Groups", "#Jobs"];

function CreateDialog({ onClose }: { onClose: () => void }): VNode {
  const [name, setName] = useState("");
  const [partitions, setPartitions] = useState("4");
  const [retention, setRetention] = useState("7d");
  const create = async (): Promise<void> => {
    if (named(hubs.value, name)) throw new Error(`there is a hub \`${name}\` already`);
    if (!/^\d+$/.test(partitions)) throw new Error("the partitions must be a whole number");
    await call(path`PUT v1/hubs/${name}`, { body: { partitions: Number(partitions), retention } });
    await refresh();
    location.hash = link("hubs", name);
  };
  return (
    <FormDialog title="New hub" verb="Create" onSubmit={create} onClose={onClose}>
      <TextField label="Name" value={name} onInput={setName} isRequired />
      <div class="pairs">
        <TextField label="Partitions" value={partitions} onInput={setPartitions} isRequired />
        <TextField label="Keep events for" value={retention} onInput={setRetention} isRequired />
      </div>
    </FormDialog>
  );
}

function cells(hub: Hub): (VNode | string | number)[] {
  const readings = hubHistory.value.get(hub.name) ?? [];
  return [
    <a href={link("hubs", hub.name)}>{hub.name}</a>,
    rate(latestRate(readings, "received")),
    <Sparkline values={rates(readings.slice(-64), "received")} />,
    count(hub.events),
    bytes(hub.bytes),
    hub.partitions,
    Object.keys(hub.groups).length,
    hub.jobs.length,
  ];
}

export function HubList(): VNode {
  const [isCreating, setCreating] = useState(false);
  const create = isAdmin.value && (
    <button type="button" class="primary" onClick={() => setCreating(true)}>
      <Icon name="plus" />
      New hub
    </button>
  );
  return (
    <Page title="Hubs" actions={create}>
      <section class="card">
        {!hubs.value ? (
          <Loading />
        ) : hubs.value.length === 0 ? (
          <Empty title="No hubs yet">
            A hub stores the events that you send, for jobs to read.
          </Empty>
        ) : (
          <Table headings={HEADINGS} rows={hubs.value.map(cells)} />
        )}
      </section>
      {isCreating && <CreateDialog onClose={() => setCreating(false)} />}
    </Page>
  );
}
