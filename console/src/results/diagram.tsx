/** A plan as a diagram, laid out by dagre, with a running job's counts if there is one. */

import { Graph, layout } from "@dagrejs/dagre";
import type { VNode } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import type { Job, Plan, PlanNode } from "../api/types";
import { brief, bytes, counted, duration, sentence } from "../ui/format";
import { useSize } from "../ui/hooks";
import { Facts } from "../ui/layout";

const BOX = { width: 188, height: 84 };
const MARGIN = 16;
/** A wide diagram shrinks this far to fit, and then scrolls. */
const LEAST_ZOOM = 0.75;

/** An operator, or an output, which has an `output` and comes after all operators. */
interface Box extends PlanNode {
  output?: number;
}

interface Point {
  x: number;
  y: number;
}

interface Layout {
  boxes: (Box & Point)[];
  wires: { path: string; isExchange: boolean }[];
  width: number;
  height: number;
}

function boxesOf({ nodes, outputs }: Plan): Box[] {
  const writes = outputs.map(({ name, node, columns }, output) => ({
    id: nodes.length + output,
    title: `Write ${name}`,
    inputs: [node],
    details: { columns: columns?.join(", ") ?? "those of each row" },
    exchange: null,
    state: null,
    output,
  }));
  return [...nodes, ...writes];
}

function curve(from: Point, to: Point): string {
  const middle = (from.x + to.x) / 2;
  return `C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`;
}

function arrange(plan: Plan): Layout {
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", ranksep: 40, nodesep: 24, marginx: MARGIN, marginy: MARGIN });
  const boxes = boxesOf(plan).map((box) => ({ ...box, ...BOX, x: 0, y: 0 }));
  const edges = boxes.flatMap((to) =>
    boxes
      .filter((from) => to.inputs.includes(from.id))
      .map((from) => ({ from, to, route: { points: [] as Point[] } })),
  );
  boxes.forEach((box) => graph.setNode(String(box.id), box));
  edges.forEach(({ from, to, route }) => graph.setEdge(String(from.id), String(to.id), route));
  layout(graph);
  const wires = edges.map(({ from, to, route }) => {
    // Only a wire that passes other boxes needs the points between its ends.
    const start = { x: from.x + BOX.width / 2, y: from.y };
    const points = [...route.points.slice(2, -2), { x: to.x - BOX.width / 2, y: to.y }];
    const curves = points.map((point, index) => curve(points[index - 1] ?? start, point));
    const path = `M${start.x} ${start.y}${curves.join("")}m-6 -4l6 4l-6 4`;
    return { path, isExchange: to.exchange !== null };
  });
  const width = Math.max(...boxes.map((box) => box.x)) + BOX.width / 2 + MARGIN;
  const height = Math.max(...boxes.map((box) => box.y)) + BOX.height / 2 + MARGIN;
  return { boxes, wires, width, height };
}

/** The two lines under a box's title. */
function captions(box: Box, job: Job | undefined): [string, string] {
  const [output, operator] = [job?.outputs[box.output ?? -1], job?.operators[box.id]];
  if (output) return [`${brief(output.added)} added`, `${brief(output.retracted)} withdrawn`];
  if (!operator) return [Object.values(box.details)[0] ?? "", box.state ? "keeps state" : ""];
  const state = `state: ${brief(operator.state_rows)} · ${bytes(operator.state_bytes)}`;
  return [
    `${brief(operator.rows_in)} in → ${brief(operator.rows_out)} out`,
    box.state ? state : "",
  ];
}

function factsOf(box: Box, job: Job | undefined): [string, string][] {
  const facts = Object.entries(box.details);
  const [{ exchange, state }, operator] = [box, job?.operators[box.id]];
  if (exchange) facts.push(["exchange", exchange]);
  if (state) {
    facts.push(["keeps", state.keeps + (state.seconds ? `, for ${duration(state.seconds)}` : "")]);
  }
  if (operator) {
    facts.push(["took", counted(operator.rows_in, "row")]);
    facts.push(["gave", counted(operator.rows_out, "row")]);
  }
  return facts.map(([name, value]) => [sentence(name), value]);
}

export function Diagram({ plan, job }: { plan: Plan; job?: Job }): VNode {
  const { boxes, wires, width, height } = useMemo(() => arrange(plan), [JSON.stringify(plan)]);
  const [chosenId, setChosenId] = useState<number>();
  const chosen = boxes[chosenId ?? -1] ?? boxes.find((box) => box.state) ?? boxes[0];
  const canvas = useRef<HTMLDivElement>(null);
  const zoom = Math.min(1, Math.max(LEAST_ZOOM, useSize(canvas).width / (width + 1)));
  return (
    <div class="diagram">
      {" "}
      <div ref={canvas} class="canvas">
        {" "}
        <div style={{ width: `${width}px`, height: `${height}px`, zoom }}>
          <svg width={width} height={height} aria-hidden="true">
            {wires.map(({ path, isExchange }) => (
              <path d={path} class={isExchange ? "exchange" : ""} />
            ))}
          </svg>
          {boxes.map((box) => (
            <button
              type="button"
              class={box.inputs.length === 0 || box.output !== undefined ? "node end" : "node"}
              aria-pressed={box === chosen}
              style={{
                left: `${box.x - BOX.width / 2}px`,
                top: `${box.y - BOX.height / 2}px`,
                width: `${BOX.width}px`,
                height: `${BOX.height}px`,
              }}
              onClick={() => setChosenId(box.id)}
            >
              <strong>{box.title}</strong>
              {captions(box, job).map((caption) => (
                <span>{caption}</span>
              ))}
            </button>
          ))}
        </div>
      </div>
      {chosen && <Facts facts={[["Operator", chosen.title], ...factsOf(chosen, job)]} />}
    </div>
  );
}
