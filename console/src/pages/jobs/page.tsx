/** One job: how it is doing, what its time waits on, and what it has given and set aside. */

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call, path } from "../../api/client";
import type { Job } from "../../api/types";
import { link, route, setParameter } from "../../state/route";
import { jobHistory, jobs, named, rates, refresh, sum } from "../../state/server";
import { isAdmin } from "../../state/session";
import { Choice, Dialog, Tabs } from "../../ui/controls";
import { brief, bytes, count, counted, duration, moment, rate, sentence } from "../../ui/format";
import { useAction, type Action } from "../../ui/hooks";
import { Icon } from "../../ui/icon";
import { Facts, Page, Tile } from "../../ui/layout";
import { Loading, Notice, Prose, Trouble, Warnings } from "../../ui/notices";
import { DeleteButton, NotFound, StateBadge } from "../common";
import { SendForm } from "../hubs/send";
import { Dataflow, DefinitionPanel, Metrics, Rejects } from "./panels";
import { JobResults } from "./results";

const PANELS = {
  dataflow: Dataflow,
  metrics: Metrics,
  rejects: Rejects,
  definition: DefinitionPanel,
};

function tell(job: Job, verb: string, body?: unknown): Promise<void> {
  return call(path`POST v1/jobs/${job.name}/${verb}`, { body }).then(refresh);
}

function errorsOf({ error, outputs }: Job): string[] {
  const ofSinks = outputs.map(
    ({ name, sink }) => sink?.error && `the output \`${name}\`: ${sink.error}`,
  );
  return [error, ...ofSinks].flatMap((message) => message || []);
}

function SendButton({ job }: { job: Job }): VNode | null {
  const hubs = job.inputs.flatMap(({ url }) => /^hub:\/\/([^?]+)/.exec(url)?.[1] ?? []);
  const [hub, setHub] = useState<string>();
  if (hubs.length === 0) return null;
  const close = (): void => setHub(undefined);
  const options = hubs.map((name) => [name, name] as const);
  return (
    <>
      <button type="button" onClick={() => setHub(hubs[0])}>
        Send an event
      </button>
      {hub !== undefined && (
        <Dialog title={`Send to ${hub}`} onClose={close}>
          {hubs.length > 1 && (
            <Choice label="Hub" value={hub} options={options} onChoose={setHub} />
          )}
          <SendForm key={hub} hub={hub} onSent={close} />
        </Dialog>
      )}
    </>
  );
}

function Actions({ job, action }: { job: Job; action: Action }): VNode {
  const isOn = job.state === "running" || job.state === "recovering";
  const toggle = (): void => action.run(() => tell(job, isOn ? "stop" : "start"));
  return (
    <>
      <SendButton job={job} />
      <a class="button" href={link("query", job.name)}>
        Edit
      </a>
      <button
        type="button"
        class={isOn ? "" : "primary"}
        aria-busy={action.isBusy}
        onClick={toggle}
      >
        <Icon name={isOn ? "stop" : "play"} />
        {isOn ? "Stop" : "Start"}
      </button>
      <DeleteButton
        kind="job"
        name={job.name}
        loss="Its results and rejects are deleted with it."
      />
    </>
  );
}

function Missed({ job, action }: { job: Job; action: Action }): VNode | null {
  if (!job.missed) return null;
  const { from, to, events } = job.missed;
  return (
    <Notice tone="warn">
      {`The results from ${moment(from)} to ${moment(to)} lack ${counted(events, "event")} that came too late to correct them.`}
      {isAdmin.value && (
        <button type="button" onClick={() => action.run(() => tell(job, "backfill", { from, to }))}>
          Compute them again
        </button>
      )}
    </Notice>
  );
}

function Figures({ job }: { job: Job }): VNode {
  const readings = jobHistory.value.get(job.name)?.slice(-64) ?? [];
  const [read, written] = [rates(readings, "read"), rates(readings, "written")];
  const added = sum(job.outputs.map((output) => output.added));
  const retracted = sum(job.outputs.map((output) => output.retracted));
  return (
    <div class="tiles">
      <Tile
        label="Events in"
        value={count(job.events_in)}
        note={rate(read.at(-1) ?? NaN)}
        trend={read}
      />
      <Tile
        label="Rows out"
        value={count(added)}
        note={rate(written.at(-1) ?? NaN) + (retracted ? ` · ${brief(retracted)} withdrawn` : "")}
        trend={written}
      />
      <Tile
        label="Watermark delay"
        value={duration(job.watermark_delay)}
        note="behind the clock"
        trend={readings.map((it) => it.delay)}
      />
      <Tile
        label="Lag"
        value={count(job.lag.events)}
        note={job.lag.events ? `unread for ${duration(job.lag.seconds)}` : "unread events"}
        trend={readings.map((it) => it.lag)}
      />
      <Tile
        label="State size"
        value={bytes(job.memory_bytes)}
        note="in memory"
        trend={readings.map((it) => it.memory)}
      />
    </div>
  );
}

function Clock({ job }: { job: Job }): VNode {
  const facts: [string, VNode | string][] = [["Watermark", moment(job.watermark)]];
  if (job.outputs.some((it) => it.revisable)) facts.push(["Final before", moment(job.horizon)]);
  facts.push(["Next result after", moment(job.next_result_at)]);
  facts.push(["Time is waiting on", <Prose text={job.waiting_on} />]);
  return (
    <section class="card clock" aria-label="Time">
      <Facts facts={facts} />
    </section>
  );
}

export function JobPage({ name }: { name: string }): VNode {
  const action = useAction();
  const job = named(jobs.value, name);
  if (!job) return jobs.value ? <NotFound kind="job" name={name} /> : <Loading />;
  const wanted = route.value.query.get("tab");
  const [chosen, Panel] = Object.entries(PANELS).find(([id]) => id === wanted) ?? ["results"];
  const rejected = sum(Object.values(job.rejected));
  const tabs = ["results", ...Object.keys(PANELS)].map((id) => {
    return { id, label: sentence(id), badge: id === "rejects" && rejected ? brief(rejected) : "" };
  });
  return (
    <Page
      title={job.name}
      parent={{ title: "Jobs", href: link("jobs") }}
      badge={<StateBadge job={job} />}
      actions={isAdmin.value && <Actions job={job} action={action} />}
    >
      <Trouble problem={action.problem} />
      {errorsOf(job).map((message) => (
        <Trouble problem={{ code: "job", message }} />
      ))}
      <Warnings texts={job.warnings} />
      <Missed job={job} action={action} />
      <Figures job={job} />
      <Clock job={job} />
      <section class="card fill">
        <Tabs label="Job" tabs={tabs} chosen={chosen} onChoose={(id) => setParameter("tab", id)} />
        {/* The results stay, so that a correction is there to see on coming back to them. */}
        <div class="panel" role="tabpanel" aria-label="Results" hidden={Panel !== undefined}>
          <JobResults job={job} />
        </div>
        {Panel && (
          <div class="panel" role="tabpanel" aria-label={sentence(chosen)}>
            <Panel job={job} />
          </div>
        )}
      </section>
    </Page>
  );
}
