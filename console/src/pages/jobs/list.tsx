import type { VNode } from "preact";
import type { Job } from "../../api/types";
import { link } from "../../state/route";
import { jobHistory, jobs, latestRate, rates, sum } from "../../state/server";
import { isAdmin } from "../../state/session";
import { bytes, count, duration, rate } from "../../ui/format";
import { Icon } from "../../ui/icon";
import { Page, Sparkline, Table } from "../../ui/layout";
import { Empty, Loading } from "../../ui/notices";
import { StateBadge } from "../common";

const HEADINGS = "Job,State,#In,#Out,,#Watermark delay,#Lag,#Rejects,#State size".split(",");

function cells(job: Job): (VNode | string)[] {
  const readings = jobHistory.value.get(job.name) ?? [];
  const rejected = sum(Object.values(job.rejected));
  return [
    <a href={link("jobs", job.name)}>{job.name}</a>,
    <StateBadge job={job} />,
    rate(latestRate(readings, "read")),
    rate(latestRate(readings, "written")),
    <Sparkline values={rates(readings.slice(-64), "written")} />,
    duration(job.watermark_delay),
    count(job.lag.events),
    rejected ? <a href={link("jobs", job.name, { tab: "rejects" })}>{count(rejected)}</a> : "0",
    bytes(job.memory_bytes),
  ];
}

export function NoJobs(): VNode {
  return (
    <Empty title="No jobs yet">
      A job keeps the results of a query current as events arrive.
      {isAdmin.value && (
        <a class="button primary" href={link("query")}>
          Write a query
        </a>
      )}
    </Empty>
  );
}

export function JobList(): VNode {
  const create = isAdmin.value && (
    <a class="button primary" href={link("query")}>
      <Icon name="plus" />
      New job
    </a>
  );
  const rows = jobs.value?.map(cells);
  return (
    <Page title="Jobs" actions={create}>
      <section class="card">
        {!rows ? <Loading /> : rows.length ? <Table headings={HEADINGS} rows={rows} /> : <NoJobs />}
      </section>
    </Page>
  );
}
