/** A job's rows as they change, or the running values of its open windows. */

import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { call, path } from "../../api/client";
import type { Fields } from "../../api/json";
import type { Job, OutputStatus } from "../../api/types";
import { Follower } from "../../results/follow";
import { Results } from "../../results/results";
import { plainRows, type Row } from "../../results/rows";
import { named } from "../../state/server";
import { Check, Choice } from "../../ui/controls";
import { count, moment } from "../../ui/format";
import { useLoaded } from "../../ui/hooks";
import { Empty, Loading, Prose } from "../../ui/notices";

/** The server reads a window's events again each time, so it is not asked often. */
const OPEN_WINDOWS_MS = 5000;

/** Says why. */
export function NoRows({ job }: { job: Job }): VNode {
  return (
    <Empty title="No rows yet">
      <span>
        {job.next_result_at ? (
          `There can be none until the watermark passes ${moment(job.next_result_at)}.`
        ) : job.events_in > 0 && job.watermark ? (
          `None of the ${count(job.events_in)} events so far has led to one.`
        ) : (
          <Prose text={`The job is waiting on ${job.waiting_on}.`} />
        )}
      </span>
    </Empty>
  );
}

async function openRows(job: string, output: string): Promise<Row[]> {
  const route = path`GET v1/jobs/${job}/outputs/${output}?open=true`;
  return plainRows((await call<{ rows: Fields[] }>(route, { exact: true })).rows).reverse();
}

function Output(props: { job: Job; output: OutputStatus; picker: VNode | false }): VNode {
  const { job, output } = props;
  const follower = useMemo(() => new Follower(job.name, output.name), []);
  useEffect(() => () => follower.stop(), []);
  useEffect(() => follower.keepUpWith(output.added + output.retracted), [output]);
  const [paused, setPaused] = useState<Row[]>();
  const [showsOpen, setShowsOpen] = useState(false);
  const load = async (): Promise<Row[] | undefined> =>
    showsOpen ? await openRows(job.name, output.name) : undefined;
  const open = useLoaded(load, [showsOpen], OPEN_WINDOWS_MS);
  const { rows, isPartial, problem } = follower.state.value;
  if (!rows) return <Loading problem={problem} />;
  const noneOpen = open.value ? (
    <Empty title="No window is open" />
  ) : (
    <Loading problem={open.problem} />
  );

  return (
    <>
      <Results
        name={output.name}
        rows={showsOpen ? (open.value ?? []) : (paused ?? rows)}
        empty={showsOpen ? noneOpen : <NoRows job={job} />}
        isLive
      >
        {props.picker}
        <Check label="Open windows" isOn={showsOpen} onChange={setShowsOpen} />
        <Check
          label="Pause"
          isOn={Boolean(paused)}
          onChange={(on) => setPaused(on ? rows : undefined)}
        />
      </Results>
      {isPartial && (
        <p class="footnote">These are the latest rows. Earlier ones can be read over HTTP.</p>
      )}
    </>
  );
}

export function JobResults({ job }: { job: Job }): VNode {
  const [chosen, setChosen] = useState("");
  const output = named(job.outputs, chosen) ?? job.outputs[0];
  if (!output) return <Empty title="The job has no outputs" />;
  const options = job.outputs.map(({ name }) => [name, name] as const);
  const picker = options.length > 1 && (
    <Choice label="Output" value={output.name} options={options} onChoose={setChosen} />
  );
  return <Output key={output.name} job={job} output={output} picker={picker} />;
}
