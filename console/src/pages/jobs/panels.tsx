/** The tabs of a job's page, other than its results. */

import type { VNode } from "preact";
import { call, path } from "../../api/client";
import type { Definition, Job, Plan, Reject } from "../../api/types";
import { Diagram } from "../../results/diagram";
import { reasonName, RejectList, SHOWN_REJECTS } from "../../results/rejects";
import { jobHistory, rates, type JobFigure } from "../../state/server";
import { brief, bytes, count, counted, duration, rate } from "../../ui/format";
import { useLoaded } from "../../ui/hooks";
import { Facts } from "../../ui/layout";
import { Empty, Loading } from "../../ui/notices";
import { HistoryCard } from "../common";

/** How soon a change to the job that was made elsewhere shows. */
const RELOAD_MS = 5000;

export function Dataflow({ job }: { job: Job }): VNode {
  const load = (): Promise<Plan> => call(path`GET v1/jobs/${job.name}/plan`);
  const { value: plan, problem } = useLoaded(load, [job.operators.length], RELOAD_MS);
  return plan ? <Diagram plan={plan} job={job} /> : <Loading problem={problem} />;
}

export function Metrics({ job }: { job: Job }): VNode {
  const readings = jobHistory.value.get(job.name) ?? [];
  const levels = (figure: JobFigure): number[] => readings.map((reading) => reading[figure]);
  const flow = {
    in: rates(readings, "read"),
    out: rates(readings, "written"),
    rejected: rates(readings, "rejected"),
  };
  return (
    <div class="cards">
      <HistoryCard title="Events" readings={readings} figures={flow} unit={rate} />
      <HistoryCard
        title="Watermark delay"
        readings={readings}
        figures={{ delay: levels("delay") }}
        unit={duration}
      />
      <HistoryCard
        title="Lag"
        readings={readings}
        figures={{ "unread events": levels("lag") }}
        unit={brief}
      />
      <HistoryCard
        title="State size"
        readings={readings}
        figures={{ state: levels("memory") }}
        unit={bytes}
      />
    </div>
  );
}

export function Rejects({ job }: { job: Job }): VNode {
  const route = path`GET v1/jobs/${job.name}/rejects?last=${SHOWN_REJECTS}`;
  const { value, problem } = useLoaded(() => call<{ rejects: Reject[] }>(route), [], 2000);
  if (!value) return <Loading problem={problem} />;
  if (value.rejects.length === 0) {
    return (
      <Empty title="Nothing has been set aside">
        An event that is malformed, too late or fails an expression is listed here with the reason.
      </Empty>
    );
  }
  return (
    <>
      <div class="toolbar">
        {Object.entries(job.rejected).map(([reason, events]) => (
          <span class="badge">{`${reasonName(reason)}: ${count(events)}`}</span>
        ))}
        <span class="muted">Newest first, up to {SHOWN_REJECTS}</span>
      </div>
      <RejectList rejects={value.rejects.toReversed()} />
    </>
  );
}

export function DefinitionPanel({ job }: { job: Job }): VNode {
  const load = (): Promise<Definition> => call(path`GET v1/jobs/${job.name}/definition`);
  const { value, problem } = useLoaded(load, [], RELOAD_MS);
  if (!value) return <Loading problem={problem} />;
  const facts: [string, string][] = [
    ...job.inputs.map(({ name, url }): [string, string] => [`Input ${name}`, url]),
    ...Object.entries(value.references ?? {}).map(([name, url]): [string, string] => [
      `Reference ${name}`,
      url,
    ]),
    ...job.outputs.map(({ name, sink }): [string, string] => [
      `Output ${name}`,
      sink ? `${sink.url}, ${count(sink.rows)} rows written` : "read over HTTP",
    ]),
    ...Object.entries<string>({ ...value.time }),
    ...job.processes.map(({ member, workers }): [string, string] => [
      `Runs on ${member}`,
      counted(workers, "thread"),
    ]),
  ];
  return (
    <>
      <pre class="script">{value.query}</pre>
      <Facts facts={facts} />
    </>
  );
}
