/** What the pages of a job and of a hub have in common. */

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call, path } from "../api/client";
import type { Job } from "../api/types";
import { Chart } from "../results/chart";
import { link } from "../state/route";
import { refresh } from "../state/server";
import { FormDialog } from "../ui/controls";
import { Card, Page } from "../ui/layout";
import { Empty } from "../ui/notices";

type Kind = "job" | "hub";

const TONES = { running: "good", recovering: "warn", stopped: "", failed: "bad" };

export function StateBadge({ job }: { job: Job }): VNode {
  const isStalled = job.state === "running" && job.error !== null;
  const tone = isStalled ? "warn" : TONES[job.state];
  return <span class={`badge state ${tone}`}>{isStalled ? "stalled" : job.state}</span>;
}

export function NotFound({ kind, name }: { kind: Kind; name: string }): VNode {
  return (
    <Page title={name}>
      <Empty title={`There is no ${kind} of this name`}>
        <a href={link(`${kind}s`)}>See all {kind}s</a>
      </Empty>
    </Page>
  );
}

export function DeleteButton(props: { kind: Kind; name: string; loss: string }): VNode {
  const [isAsking, setAsking] = useState(false);
  const remove = async (): Promise<void> => {
    await call(path`DELETE v1/${props.kind}s/${props.name}`);
    location.hash = link(`${props.kind}s`);
    await refresh();
  };
  return (
    <>
      <button type="button" onClick={() => setAsking(true)}>
        Delete
      </button>
      {isAsking && (
        <FormDialog
          title={`Delete ${props.name}?`}
          verb={`Delete ${props.kind}`}
          isDestructive
          onSubmit={remove}
          onClose={() => setAsking(false)}
        >
          <p>{props.loss} This cannot be undone.</p>
        </FormDialog>
      )}
    </>
  );
}

/** Figures over the time that the console has been open. Each has a value for each reading. */
export function HistoryCard(props: {
  title: string;
  readings: { at: number }[];
  figures: Record<string, number[]>;
  unit: (value: number) => string;
}): VNode {
  const xs = props.readings.map(({ at }) => at);
  const lines = Object.entries(props.figures).map(([name, values]) => {
    return { name, xs, ys: values.map((value) => (Number.isFinite(value) ? value : null)) };
  });
  return (
    <Card title={props.title}>
      <div class="panel short">
        <Chart label={props.title} lines={lines} unit={props.unit} isTimed />
      </div>
    </Card>
  );
}
