/** Below the editor: what a test gave, the samples, and the plan. */

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Fields } from "../../api/json";
import type { Outcome } from "../../api/types";
import { Diagram } from "../../results/diagram";
import { RejectList } from "../../results/rejects";
import { Results } from "../../results/results";
import { plainRows } from "../../results/rows";
import { Tabs, type Tab } from "../../ui/controls";
import { brief, counted } from "../../ui/format";
import type { Action } from "../../ui/hooks";
import { Empty, Loading, Warnings } from "../../ui/notices";
import type { Draft } from "./draft";
import type { Sample } from "./samples";

interface Panel extends Tab {
  content: VNode;
}

function Records(props: { name: string; records: Fields[]; empty: VNode }): VNode {
  const rows = useMemo(() => plainRows(props.records), [props.records]);
  return <Results name={props.name} rows={rows} empty={props.empty} />;
}

function outcomePanels({ outputs, rejects, warnings }: Outcome): Panel[] {
  const empty = <Empty title="No rows">The query ran, and no event led to a row here.</Empty>;
  const panels: Panel[] = Object.entries(outputs).map(([name, records]) => ({
    id: `output ${name}`,
    label: name,
    badge: brief(records.length),
    content: (
      <>
        <Warnings texts={warnings} />
        <Records key={Object.keys(records[0] ?? {}).join()} {...{ name, records, empty }} />
      </>
    ),
  }));
  const content = <RejectList rejects={rejects} />;
  const badge = brief(rejects.length);
  return rejects.length > 0
    ? [...panels, { id: "rejects", label: "Rejects", badge, content }]
    : panels;
}

function untestedPanel(test: Action, welcome: VNode | undefined): Panel {
  const content =
    test.isBusy || test.problem ? (
      <Loading problem={test.problem} />
    ) : (
      (welcome ?? (
        <Empty title="No results yet">
          <span>
            Test runs the query over the samples and stores nothing. <kbd>Ctrl</kbd>{" "}
            <kbd>Enter</kbd>
          </span>
        </Empty>
      ))
    );
  return { id: "untested", label: "Results", content };
}

function samplePanel({ name, origin, events, malformed }: Sample): Panel {
  const warnings = malformed
    .slice(0, 1)
    .map(
      ({ line, message }) =>
        `${counted(malformed.length, "event")} could not be read. Line ${line}: ${message}`,
    );
  const content = (
    <>
      <Warnings texts={warnings} />
      <Records key={origin} name={name} records={events} empty={<Empty title="No events" />} />
    </>
  );
  return { id: `input ${name}`, label: `Sample of ${name}`, content };
}

export function Panels(props: {
  draft: Draft;
  test: Action;
  /** What to offer in place of results, while there is no query. */
  welcome: VNode | undefined;
  chosen: string;
  onChoose: (id: string) => void;
}): VNode {
  const { outcome, samples, verdict } = props.draft;
  const plan = verdict.value?.plan;
  const noPlan = <Empty title="No plan">There is one once the query compiles.</Empty>;
  const panels = [
    ...(outcome.value ? outcomePanels(outcome.value) : [untestedPanel(props.test, props.welcome)]),
    ...samples.value.map(samplePanel),
    { id: "plan", label: "Plan", content: plan ? <Diagram plan={plan} /> : noPlan },
  ];
  const shown = panels.find(({ id }) => id === props.chosen) ?? panels[0];
  return (
    <section class="card fill" aria-label="Results">
      <Tabs label="Results" tabs={panels} chosen={shown?.id ?? ""} onChoose={props.onChoose} />
      <div key={shown?.id} class="panel" role="tabpanel" aria-label={shown?.label}>
        {shown?.content}
      </div>
    </section>
  );
}
