/** A chart of any rows. It picks its columns, and the user may pick others. */

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Choice } from "../ui/controls";
import { counted } from "../ui/format";
import { Empty } from "../ui/notices";
import { Chart } from "./chart";
import type { Row } from "./rows";
import { candidatesOf, linesOf, MOST_LINES, placer, usualAxes, type Axes } from "./series";

const SPANS: [string, string][] = [
  ["60", "Last minute"],
  ["300", "Last 5 minutes"],
  ["3600", "Last hour"],
  ["86400", "Last day"],
  ["Infinity", "All rows"],
];

export function RowsChart({ rows, hasControls }: { rows: Row[]; hasControls?: boolean }): VNode {
  const [picked, setPicked] = useState<Partial<Axes>>({});
  const [span, setSpan] = useState("Infinity");
  const candidates = useMemo(() => candidatesOf(rows), [rows]);
  const usual = usualAxes(candidates);
  const axes = usual && { ...usual, ...picked };
  const isStamped = rows[0]?.time !== undefined;
  const isTimed = isStamped || Boolean(axes?.time);
  const place = useMemo(() => axes && placer(axes), [JSON.stringify(axes)]);
  const drawn = useMemo(
    () => place && linesOf(rows, place, isTimed ? Number(span) : Infinity),
    [rows, place, span],
  );
  if (!axes || !drawn) {
    return <Empty title="Nothing to chart">A chart needs a column of numbers.</Empty>;
  }
  const choice = (label: string, part: keyof Axes, names: string[], none?: string): VNode => (
    <Choice
      label={label}
      value={axes[part]}
      options={[...names.map((it) => [it, it] as const), ...(none ? [["", none] as const] : [])]}
      onChoose={(name) => setPicked({ ...picked, [part]: name })}
    />
  );
  return (
    <>
      {hasControls && (
        <div class="toolbar">
          {choice("Plot", "figure", candidates.figures)}
          {choice("over", "time", candidates.times, isStamped ? "row's timestamp" : "row number")}
          {choice("for each", "split", [...candidates.labels, ...candidates.figures], "(one line)")}
          {isTimed && <Choice label="in" value={span} options={SPANS} onChoose={setSpan} />}
        </div>
      )}
      <Chart label={`Chart of ${axes.figure}`} lines={drawn.lines} isTimed={isTimed} />
      {drawn.omitted > 0 && (
        <p class="footnote">
          {`The first ${MOST_LINES} are drawn, and ${counted(drawn.omitted, "other")} left out.`}
        </p>
      )}
    </>
  );
}
