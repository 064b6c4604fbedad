/** Rows as a table or a chart, with a filter and a download. */

import type { ComponentChildren, VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { asText } from "../api/json";
import { Tabs } from "../ui/controls";
import { count, counted } from "../ui/format";
import { Icon } from "../ui/icon";
import { Empty } from "../ui/notices";
import { Grid } from "./grid";
import type { Row } from "./rows";
import { RowsChart } from "./rows-chart";

const VIEWS = [
  { id: "table", label: "Table" },
  { id: "chart", label: "Chart" },
];

interface Props {
  name: string;
  rows: Row[];
  /** Whether they are newest first, and keep coming. */
  isLive?: boolean;
  /** What to show while there are none. */
  empty: VNode;
  /** More for the toolbar. */
  children?: ComponentChildren;
}

function matching(rows: Row[], filter: string): Row[] {
  const wanted = filter.trim().toLowerCase();
  const has = (value: unknown): boolean => asText(value).toLowerCase().includes(wanted);
  return wanted ? rows.filter((row) => has(row.mark) || Object.values(row.values).some(has)) : rows;
}

function download(name: string, rows: Row[]): void {
  const lines = rows.map((row) => `${JSON.stringify(row.values)}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  Object.assign(document.createElement("a"), { href, download: `${name}.jsonl` }).click();
  URL.revokeObjectURL(href);
}

export function Results({ name, rows, isLive, empty, children }: Props): VNode {
  const [view, setView] = useState("table");
  const [filter, setFilter] = useState("");
  const shown = useMemo(() => matching(rows, filter), [rows, filter]);
  const current = useMemo(() => shown.filter((row) => row.mark !== "withdrawn"), [shown]);
  const withdrawn = shown.length - current.length;
  return (
    <div class="results">
      <div class="toolbar">
        <Tabs label="View" tabs={VIEWS} chosen={view} onChoose={setView} isCompact />
        <input
          type="search"
          aria-label="Filter rows"
          placeholder="Filter"
          value={filter}
          onInput={(event) => setFilter(event.currentTarget.value)}
        />
        <span class="muted">
          {counted(current.length, "row")}
          {withdrawn > 0 && `, ${count(withdrawn)} withdrawn`}
        </span>
        <div class="actions">
          {children}
          <button
            type="button"
            class="quiet"
            aria-label="Download as JSON Lines"
            title="Download as JSON Lines"
            onClick={() => download(name, isLive ? current.toReversed() : current)}
          >
            <Icon name="download" />
          </button>
        </div>
      </div>
      {rows.length === 0 ? (
        empty
      ) : shown.length === 0 ? (
        <Empty title="No row matches the filter" />
      ) : view === "chart" ? (
        <RowsChart rows={shown} hasControls />
      ) : (
        <Grid key={filter} label={`Rows of ${name}`} rows={shown} isLive={isLive} />
      )}
    </div>
  );
}
