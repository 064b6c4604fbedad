/** From rows to the lines of a chart. */

import { asText, own } from "../api/json";
import { columnsOf, figureOf, someOf, type Row } from "./rows";

export const MOST_LINES = 12;
const ISO_TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/;
const ZONE = /(Z|[+-]\d\d:?\d\d)$/;
/** Points of one line at the same place are set this far apart, so that all are drawn. */
const NUDGE = 1e-6;

export interface Line {
  name: string;
  /** Ascending. */
  xs: number[];
  /** A null breaks the line. */
  ys: (number | null)[];
}

/** The columns that could serve for each part of a chart. */
export interface Candidates {
  times: string[];
  figures: string[];
  labels: string[];
}

/** With no `time`, a row is placed by its timestamp or else its number. `split` may be empty too. */
export interface Axes {
  time: string;
  figure: string;
  split: string;
}

/** In seconds. A time with no zone is in UTC, as it is to the engine. */
function timeOf(value: unknown): number {
  if (typeof value !== "string" || !ISO_TIME.test(value)) return NaN;
  return Date.parse(ZONE.test(value) ? value : `${value}Z`) / 1000;
}

export function candidatesOf(rows: Row[]): Candidates {
  const sample = someOf(rows);
  const found: Candidates = { times: [], figures: [], labels: [] };
  for (const name of columnsOf(sample)) {
    const values = sample.flatMap((row) => [own(row.values, name) ?? []].flat());
    const mostly = (read: (value: unknown) => number): boolean =>
      2 * values.map(read).filter(Number.isFinite).length > values.length;
    found[mostly(timeOf) ? "times" : mostly(figureOf) ? "figures" : "labels"].push(name);
  }
  return found;
}

export function usualAxes({ times, figures, labels }: Candidates): Axes | undefined {
  const [figure] = figures;
  return figure === undefined
    ? undefined
    : { time: times[0] ?? "", figure, split: labels[0] ?? "" };
}

/** The lines of the `seconds` up to the latest point, by name, and how many more there would be. */
export function linesOf(
  rows: Row[],
  axes: Axes,
  seconds: number,
): { lines: Line[]; omitted: number } {
  const points: { x: number; y: number; row: Row }[] = [];
  let latest = -Infinity;
  rows.forEach((row, index) => {
    const time = axes.time ? own(row.values, axes.time) : row.time;
    const x = axes.time || row.time ? timeOf(time) : index + 1;
    const y = figureOf(own(row.values, axes.figure));
    if (row.mark === "withdrawn" || !Number.isFinite(x + y)) return;
    points.push({ x, y, row });
    latest = Math.max(latest, x);
  });
  const byName = new Map<string, Line>();
  for (const { x, y, row } of points.filter((it) => it.x >= latest - seconds).sort(byPlace)) {
    const name = axes.split ? asText(own(row.values, axes.split) ?? null) : axes.figure;
    const line = byName.get(name) ?? { name, xs: [], ys: [] };
    line.xs.push(Math.max(x, (line.xs.at(-1) ?? -Infinity) + NUDGE));
    line.ys.push(y);
    byName.set(name, line);
  }
  const names = [...byName.keys()].sort(new Intl.Collator("en", { numeric: true }).compare);
  const lines = names.slice(0, MOST_LINES).flatMap((name) => byName.get(name) ?? []);
  return {
    lines: lines.map((line) => brokenAtSilences(line, latest)),
    omitted: names.length - lines.length,
  };
}

function byPlace(a: { x: number }, b: { x: number }): number {
  return a.x - b.x;
}

/** A pause far longer than the line's usual ones shows as a gap, and so does one up to `end`. */
function brokenAtSilences({ name, xs, ys }: Line, end: number): Line {
  const steps = xs.slice(1, 1000).map((x, index) => x - (xs[index] ?? x));
  const usual = steps.filter((step) => step > 10 * NUDGE).sort((a, b) => a - b);
  const longest = 3 * (usual[Math.floor(0.75 * usual.length)] ?? Infinity);
  const broken: Line = { name, xs: [], ys: [] };
  [...xs, end].forEach((x, index) => {
    const before = xs[index - 1] ?? x;
    if (x - before > longest) {
      broken.xs.push(before + longest / 3);
      broken.ys.push(null);
    }
    if (index === xs.length) return;
    broken.xs.push(x);
    broken.ys.push(ys[index] ?? null);
  });
  return broken;
}
