/** The server and its workers, and the part of each job that each one runs. */

import type { VNode } from "preact";
import { call } from "../api/client";
import type { Cluster, Member } from "../api/types";
import { link } from "../state/route";
import { sum } from "../state/server";
import { count, counted, moment } from "../ui/format";
import { useLoaded } from "../ui/hooks";
import { Card, Facts, Page, Table, Tile } from "../ui/layout";
import { Empty, Loading } from "../ui/notices";

function MemberCard({ member }: { member: Member }): VNode {
  const facts: [string, string][] = [["Cores", count(member.cores)]];
  if (member.address) facts.push(["Address", member.address]);
  if (member.joined) facts.push(["Joined", moment(member.joined)]);
  const rows = member.jobs.map(({ job, process, workers, partitions }) => [
    <a href={link("jobs", job)}>{job}</a>,
    process,
    workers,
    Object.entries(partitions).map(([input, numbers]) => (
      <div>{`${input}: ${numbers.join(", ") || "none"}`}</div>
    )),
  ]);
  return (
    <Card title={member.name} aside={<span class="badge">{member.role}</span>}>
      <Facts facts={facts} />
      {rows.length > 0 ? (
        <Table headings={["Job", "#Process", "#Threads", "Partitions"]} rows={rows} />
      ) : (
        <Empty title="No job is running here" />
      )}
    </Card>
  );
}

function NoWorkers({ listen }: { listen: string | null }): VNode {
  return (
    <section class="card">
      <Empty title="No workers have joined">
        <span>
          {listen === null && (
            <>
              Start the server with <code>--cluster-listen ADDR</code>.{" "}
            </>
          )}
          To lend it a machine, run <code>freshet worker --join {listen ?? "ADDR"}</code> there,
          with the same <code>FRESHET_CLUSTER_SECRET</code>.
        </span>
      </Empty>
    </section>
  );
}

export function ClusterPage(): VNode {
  const { value, problem } = useLoaded(() => call<Cluster>("GET v1/cluster"), [], 1000);
  if (!value) return <Loading problem={problem} />;
  const { members } = value;
  // A server that listens on every address is reached by the name that this page came from.
  const listen = value.listen?.replace(/^(0\.0\.0\.0|\[::\])/, location.hostname) ?? null;
  const workers = members.filter(({ role }) => role === "worker").length;
  const shares = members.flatMap(({ jobs }) => jobs);
  const running = counted(new Set(shares.map(({ job }) => job)).size, "job");
  return (
    <Page title="Cluster">
      <div class="tiles">
        <Tile
          label="Workers"
          value={count(workers)}
          note={listen ? `join at ${listen}` : "one machine"}
        />
        <Tile label="Cores" value={count(sum(members.map(({ cores }) => cores)))} note="in all" />
        <Tile
          label="Threads"
          value={count(sum(shares.map((it) => it.workers)))}
          note={`running ${running}`}
        />
      </div>
      <div class="cards">
        {members.map((member) => (
          <MemberCard key={member.name} member={member} />
        ))}
        {workers === 0 && <NoWorkers listen={listen} />}
      </div>
    </Page>
  );
}
