/** The first page: the server's totals, and the latest results of the jobs that the user watches. */

import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { call, path } from "../api/client";
import type { Fields } from "../api/json";
import type { Job } from "../api/types";
import { Grid } from "../results/grid";
import type { Row } from "../results/rows";
import { RowsChart } from "../results/rows-chart";
import { candidatesOf } from "../results/series";
import { link, route, takeParameter } from "../state/route";
import { hubHistory, hubs, jobHistory, jobs, latestRate, named, sum } from "../state/server";
import { stored } from "../state/stored";
import { count, counted, rate } from "../ui/format";
import { useLoaded } from "../ui/hooks";
import { Card, Page, Tile } from "../ui/layout";
import { Loading } from "../ui/notices";
import { StateBadge } from "./common";
import { NoJobs } from "./jobs/list";
import { NoRows } from "./jobs/results";

const LATEST_ROWS = 800;
const WATCHED_AT_FIRST = 4;

/** The names of jobs, with commas between them. */
const watched = stored("watched", "");

/** Newest first. Those after `seen` are new. */
async function latestRows(job: string, output: string, seen: string | undefined): Promise<Row[]> {
  const request = path`GET v1/jobs/${job}/outputs/${output}?last=${LATEST_ROWS}`;
  const { rows, times } = await call<{ rows: Fields[]; times: string[] }>(request, { exact: true });
  const firstNew = times.findLastIndex((time) => seen === undefined || time <= seen) + 1;
  return rows.map((values, at) => ({ values, time: times[at], isNew: at >= firstNew })).reverse();
}

/** The first sentence of the comment that a job's query begins with. */
async function description(job: string): Promise<string> {
  const { query } = await call<{ query: string }>(path`GET v1/jobs/${job}/definition`);
  const comment = /^(--.*\r?\n)*/.exec(query)?.[0].replace(/^--/gm, "") ?? "";
  return comment.split(/(?<=\.)\s/)[0]?.trim() ?? "";
}

/** A chart if there is a figure to draw, and otherwise the newest rows. */
function Watch({ job, output }: { job: Job; output: string }): VNode {
  const seen = useRef<string | undefined>(undefined);
  const load = (): Promise<Row[]> => latestRows(job.name, output, seen.current);
  const { value: rows, problem } = useLoaded(load, [], 1000);
  seen.current = rows?.[0]?.time;
  const about = useLoaded(() => description(job.name), []).value;
  const title = job.outputs.length > 1 ? `${job.name} / ${output}` : job.name;
  return (
    <Card title={title} href={link("jobs", job.name)} aside={<StateBadge job={job} />}>
      {about && <p class="about">{about}</p>}
      <div class="panel short">
        {!rows ? (
          <Loading problem={problem} />
        ) : rows.length === 0 ? (
          <NoRows job={job} />
        ) : candidatesOf(rows).figures.length > 0 ? (
          <RowsChart rows={rows} />
        ) : (
          <Grid label={`Latest rows of ${title}`} rows={rows} isLive />
        )}
      </div>
    </Card>
  );
}

function Totals({ all }: { all: Job[] }): VNode {
  const received = [...hubHistory.value.values()].map((it) => latestRate(it, "received"));
  const written = [...jobHistory.value.values()].map((it) => latestRate(it, "written"));
  const inState = (state: string): number => all.filter((job) => job.state === state).length;
  const rejected = all.map((job) => sum(Object.values(job.rejected)));
  return (
    <div class="tiles">
      <Tile
        label="Events in"
        value={rate(sum(received))}
        note={`to ${counted(hubs.value?.length ?? 0, "hub")}`}
      />
      <Tile
        label="Rows out"
        value={rate(sum(written))}
        note={`from ${counted(all.length, "job")}`}
      />
      <Tile
        label="Jobs running"
        value={count(inState("running"))}
        note={`${inState("stopped")} stopped, ${inState("failed")} failed`}
      />
      <Tile
        label="Rejects"
        value={count(sum(rejected))}
        note={`in ${counted(rejected.filter(Boolean).length, "job")}`}
      />
    </div>
  );
}

function Watches({ all }: { all: Job[] }): VNode {
  const picked = watched.value.split(",").flatMap((name) => named(all, name) ?? []);
  const shown = picked.length > 0 ? [...new Set(picked)] : all.slice(0, WATCHED_AT_FIRST);
  const toggle = (job: Job): void => {
    const next = shown.includes(job) ? shown.filter((it) => it !== job) : [...shown, job];
    watched.value = next.map(({ name }) => name).join();
  };
  return (
    <>
      <div class="chips" role="group" aria-label="Jobs to watch">
        <span class="muted">Watch</span>
        {all.map((job) => (
          <button type="button" aria-pressed={shown.includes(job)} onClick={() => toggle(job)}>
            {job.name}
          </button>
        ))}
      </div>
      <div class="cards">
        {shown.flatMap((job) =>
          job.outputs.map(({ name }) => (
            <Watch key={`${job.name}/${name}`} job={job} output={name} />
          )),
        )}
      </div>
    </>
  );
}

export function Overview(): VNode {
  useEffect(() => void (watched.value = takeParameter("show") ?? watched.value), [route.value]);
  const all = jobs.value;
  if (!all) return <Loading />;
  return (
    <Page title="Overview">
      <Totals all={all} />
      {all.length > 0 ? (
        <Watches all={all} />
      ) : (
        <section class="card">
          <NoJobs />
        </section>
      )}
    </Page>
  );
}
