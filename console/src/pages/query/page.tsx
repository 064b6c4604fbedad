import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { call, path } from "../../api/client";
import type { Definition } from "../../api/types";
import { isAdmin } from "../../state/session";
import { useLoaded } from "../../ui/hooks";
import { Page } from "../../ui/layout";
import { Empty, Loading } from "../../ui/notices";
import { Draft, scratch } from "./draft";
import { Workbench } from "./workbench";

async function draftOf(job: string): Promise<Draft> {
  const definition = await call<Definition>(path`GET v1/jobs/${job}/definition`);
  return new Draft(signal(definition.query), job, definition);
}

function JobEditor({ job }: { job: string }): VNode {
  const { value, problem } = useLoaded(() => draftOf(job), [job]);
  return value ? <Workbench draft={value} /> : <Loading problem={problem} />;
}

/** With the name of a job, it edits that job. */
export function QueryPage({ job }: { job: string }): VNode {
  if (isAdmin.value) return job ? <JobEditor job={job} /> : <Workbench draft={scratch} />;
  return (
    <Page title="Query">
      <Empty title="Queries need the admin token">
        You are signed in with one that may only read.
      </Empty>
    </Page>
  );
}
