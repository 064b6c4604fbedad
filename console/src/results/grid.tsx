/** A table of any length: only the rows in sight are in the document. */

import type { VNode } from "preact";
import { useId, useMemo, useRef, useState } from "preact/hooks";
import { asText, isNumber, own } from "../api/json";
import { Dialog } from "../ui/controls";
import { useSize } from "../ui/hooks";
import { columnsOf, someOf, sorted, type Order, type Row } from "./rows";

/** In pixels, as in `results.css`. */
const ROW_HEIGHT = 30;
const SPARE_ROWS = 8;
const MOST_COLUMNS = 100;
/** In characters. A row's dialog has its values whole. */
const WIDEST_COLUMN = 90;
const LONGEST_CELL = 300;
const SORT_MARK = 2;

interface Column {
  width: number;
  isFigure: boolean;
}

interface Props {
  label: string;
  rows: Row[];
  /** Whether rows come in at the top. They are then held back while the user is further down. */
  isLive?: boolean;
}

export function Grid({ label, rows: latest, isLive }: Props): VNode {
  const [scroller, id] = [useRef<HTMLDivElement>(null), useId()];
  const { height } = useSize(scroller);
  const [top, setTop] = useState(0);
  const [active, setActive] = useState(0);
  const [opened, setOpened] = useState<Row>();
  const [order, setOrder] = useState<Order>();
  const held = useRef(latest);
  if (!isLive || top === 0) held.current = latest;
  const rows = useMemo(
    () => (order ? sorted(held.current, order) : held.current),
    [held.current, order],
  );

  const first = Math.max(0, Math.min(Math.floor(top / ROW_HEIGHT), rows.length) - SPARE_ROWS);
  const inSight = rows.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 2 * SPARE_ROWS);
  const known = useRef(new Map<string, Column>()).current;
  const sample = [...inSight, ...someOf(rows)];
  const columns = [...widen(known, sample)];
  const hasMarks = sample.some((row) => row.mark);
  const widths = columns.map(([, { width }]) => `calc(${width}ch + 21px)`);
  const gridTemplateColumns = `${hasMarks ? "104px" : ""} ${widths.join(" ")}`;

  const onKeyDown = (event: KeyboardEvent): void => {
    const page = Math.floor(height / ROW_HEIGHT) - 1;
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Enter: 0 };
    const step = own({ ...steps, End: Infinity, Home: -Infinity }, event.key);
    if (step === undefined || event.target !== event.currentTarget) return;
    event.preventDefault();
    const next = Math.max(0, Math.min(rows.length - 1, active + step));
    const [highest, lowest] = [next * ROW_HEIGHT, (next + 2) * ROW_HEIGHT - height];
    scroller.current?.scrollTo({ top: Math.min(highest, Math.max(lowest, top)) });
    setActive(next);
    if (step === 0) setOpened(rows[next]);
  };

  return (
    <div class="grid-frame">
      <div
        ref={scroller}
        class="grid"
        role="grid"
        tabIndex={0}
        aria-label={label}
        aria-rowcount={rows.length + 1}
        aria-activedescendant={`${id}-${active}`}
        onScroll={(event) => setTop(event.currentTarget.scrollTop)}
        onKeyDown={onKeyDown}
      >
        <div role="row" class="head" aria-rowindex={1} style={{ gridTemplateColumns }}>
          {hasMarks && <div role="columnheader">change</div>}
          {columns.map(([name, { isFigure }]) => (
            <div
              role="columnheader"
              class={isFigure ? "figure" : ""}
              aria-sort={order?.column === name ? order.direction : undefined}
            >
              <button
                type="button"
                title={`Sort by ${name}`}
                onClick={() => setOrder(nextOrder(order, name))}
              >
                {name}
              </button>
            </div>
          ))}
        </div>
        <div
          role="rowgroup"
          style={{ height: `${rows.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` }}
        >
          {inSight.map((row, index) => (
            <div
              role="row"
              id={`${id}-${first + index}`}
              class={`${row.mark ?? (row.isNew ? "new" : "")} ${first + index === active ? "active" : ""}`}
              aria-rowindex={first + index + 2}
              style={{ gridTemplateColumns }}
              onClick={() => {
                setActive(first + index);
                if (getSelection()?.isCollapsed) setOpened(row);
              }}
            >
              {hasMarks && (
                <div role="gridcell" class="mark">
                  {row.mark}
                </div>
              )}
              {columns.map(([name]) => cell(own(row.values, name)))}
            </div>
          ))}
        </div>
      </div>
      {held.current !== latest && (
        <button type="button" class="resume" onClick={() => scroller.current?.scrollTo({ top: 0 })}>
          Back to the top, for new rows
        </button>
      )}
      {opened && (
        <Dialog title="Row" onClose={() => setOpened(undefined)}>
          {opened.time && <p class="muted">Stamped {opened.time}</p>}
          <pre>{JSON.stringify(opened.values, null, 2)}</pre>
        </Dialog>
      )}
    </div>
  );
}

/** Choosing a column sorts up, then down, and then no more. */
function nextOrder(order: Order | undefined, column: string): Order | undefined {
  if (order?.column !== column) return { column, direction: "ascending" };
  return order.direction === "ascending" ? { column, direction: "descending" } : undefined;
}

function cell(value: unknown): VNode {
  return (
    <div role="gridcell" class={value === null ? "muted" : isNumber(value) ? "figure" : ""}>
      {asText(value).slice(0, LONGEST_CELL)}
    </div>
  );
}

/** Columns are only ever added and widened, so that the table keeps still as rows go by. */
function widen(columns: Map<string, Column>, sample: Row[]): Map<string, Column> {
  for (const name of columnsOf(sample)) {
    if (!columns.has(name) && columns.size === MOST_COLUMNS) continue;
    const values = sample.map((row) => own(row.values, name));
    const lengths = values.map((value) => asText(value).length);
    const width = Math.max(columns.get(name)?.width ?? name.length + SORT_MARK, ...lengths);
    columns.set(name, { width: Math.min(WIDEST_COLUMN, width), isFigure: values.some(isNumber) });
  }
  return columns;
}
