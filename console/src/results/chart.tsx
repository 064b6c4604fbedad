/** Lines over time, drawn by uPlot. Its colours suit both themes, as a canvas cannot follow one. */

import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { counted } from "../ui/format";
import { useSize } from "../ui/hooks";
import type { Line } from "./series";

const COLOURS =
  "#1296ad #e8833a #8468e0 #3fa45b #e0527a #c49a12 #4a80e8 #a5714e #c45cc9 #7f9a2c #7d8896 #e04b3f";
const RULE = { stroke: "#8591a126", width: 1 };
const AXIS = {
  stroke: "#7c8796",
  font: "11px Inter, system-ui, sans-serif",
  grid: RULE,
  ticks: RULE,
};
/** uPlot's mode in which a gap reaches to the line's own next point, past those of other lines. */
const WHOLE_GAPS = 2;
/** From here on lines are one pixel wide, which a browser draws many times faster. */
const DENSE_POINTS = 1000;
const PLAIN = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 5 });

interface Props {
  label: string;
  lines: Line[];
  /** Whether the lines' places are times, rather than numbers of rows. */
  isTimed: boolean;
  /** For a figure that is measured from zero, how to write it. */
  unit?: (value: number) => string;
}

function colour(line: number): string {
  return COLOURS.split(" ")[line] ?? "";
}

/** Points are marked where they are far apart, and where no line would show them. */
function style(line: number, isDense: boolean): uPlot.Series {
  const filter: uPlot.Series.Points.Filter = (plot, _, areAllShown, gaps) => {
    const lone = gaps?.filter(([, end], index) => gaps[index + 1]?.[0] === end) ?? [];
    return areAllShown ? null : lone.map(([, end = 0]) => plot.posToIdx(end, true));
  };
  const stroke = colour(line);
  return {
    stroke,
    width: isDense ? 1 / devicePixelRatio : 1.6,
    points: { size: 5, space: 24, fill: stroke, filter },
  };
}

function widthOfLabels(_: uPlot, labels: string[] | null): number {
  return 26 + 6.5 * Math.max(2, ...(labels ?? []).map((label) => label.length));
}

function plain(value: number): string {
  const size = Math.abs(value);
  const isExtreme = size >= 1e15 || (size > 0 && size < 1e-5);
  return isExtreme ? value.toExponential(2) : PLAIN.format(value);
}

function utc(seconds: number): string {
  return new Date(seconds * 1000).toISOString().replace("T", " ");
}

function timeLabels(
  _: uPlot,
  places: number[],
  _axis: number,
  _room: number,
  step: number,
): string[] {
  const [from, to] = step >= 86_400 ? [0, 10] : step >= 3600 ? [5, 16] : [11, step < 1 ? 23 : 19];
  return places.map((place) => utc(place).slice(from, to));
}

export function Chart({ label, lines, isTimed, unit }: Props): VNode {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const size = useSize(frame);
  const [hidden, setHidden] = useState<string[]>([]);
  const [pointer, setPointer] = useState<number>();
  const isShown = (line: Line): boolean => !hidden.includes(line.name);
  const points = lines.reduce((total, line) => total + line.xs.length, 0);
  const isDense = points > DENSE_POINTS;
  const write = unit ?? plain;

  useEffect(() => {
    if (!frame.current) return;
    const options: uPlot.Options = {
      ...size,
      padding: [10, 28, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      scales: {
        x: {
          time: isTimed,
          range: (_, from, to) => (from < to ? [from, to] : [from - 1, from + 1]),
        },
        y: unit ? { range: (_, __, top) => [0, 1.1 * top || 1] } : {},
      },
      axes: [
        { ...AXIS, size: 30, space: 90, ...(isTimed && { values: timeLabels }) },
        { ...AXIS, size: widthOfLabels, values: (_, figures) => figures.map(write) },
      ],
      series: [
        {},
        ...lines.map((line, index) => ({ ...style(index, isDense), show: isShown(line) })),
      ],
      hooks: { setCursor: [(it) => setPointer(it.data[0][it.cursor.idx ?? -1])] },
    };
    const drawn = (plot.current = new uPlot(options, undefined, frame.current));
    return () => drawn.destroy();
  }, [lines.map(isShown).join(), isTimed, isDense, size]);

  useEffect(() => {
    const tables = lines.map(({ xs, ys }): uPlot.AlignedData => [xs, ys]);
    const gaps = lines.map(() => [WHOLE_GAPS, WHOLE_GAPS]);
    if (lines.length > 0) plot.current?.setData(uPlot.join(tables, gaps));
  }, [lines, hidden, isTimed, size]);

  const summary = `${label}: ${counted(lines.length, "line")}, ${counted(points, "point")}`;
  const toggle = ({ name }: Line): void =>
    setHidden(hidden.includes(name) ? hidden.filter((it) => it !== name) : [...hidden, name]);
  return (
    <figure class="chart">
      <div ref={frame} class="plot" role="img" aria-label={summary} />
      <figcaption>
        {lines.map((line, index) => {
          const value = line.ys[line.xs.findLastIndex((x) => x <= (pointer ?? Infinity))] ?? null;
          return (
            <button type="button" aria-pressed={isShown(line)} onClick={() => toggle(line)}>
              <i style={{ background: colour(index) }} />
              <span>{line.name}</span>
              {value !== null || unit ? <b>{write(value ?? NaN)}</b> : <b class="silent">silent</b>}
            </button>
          );
        })}
      </figcaption>
      {pointer !== undefined && (
        <span class="pointer">{isTimed ? `${utc(pointer).slice(0, 19)} UTC` : pointer}</span>
      )}
    </figure>
  );
}
