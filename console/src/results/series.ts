/** From rows to the lines of a chart. */

import { asText, own } from "../api/json";
import { columnsOf, figureOf, someOf, type Row } from "./rows";

export const MOST_LINES = 12;
const ISO_TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/;
const ZONE = /(Z|[+-]\d\d:?\d\d)$/;
/** Points of one line at the same place are set this far apart, so that all are drawn. */
const NUDGE = 1e-6;
/** A line with far more points than this is thinned, as no screen would show them. */
const GRAINS = 400;
const NOWHERE = { x: NaN, y: NaN, line: "" };
const NATURAL = new Intl.Collator("en", { numeric: true });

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

interface Point {
  x: number;
  y: number;
  line: string;
}

/** The lines of the `seconds` up to the latest point, by name, and how many more there would be. */
export function linesOf(
  rows: Row[],
  place: (row: Row, index: number) => Point,
  seconds: number,
): { lines: Line[]; omitted: number } {
  const points = rows.map(place).filter(({ x, y }) => Number.isFinite(x + y));
  points.sort((a, b) => a.x - b.x);
  const end = points.at(-1)?.x ?? 0;
  const shown = points.filter(({ x }) => x >= end - seconds);
  const grain = (end - (shown[0]?.x ?? end)) / GRAINS;
  const byName = Map.groupBy(shown, ({ line }) => line);
  const names = [...byName.keys()].sort(NATURAL.compare);
  const lines = names.slice(0, MOST_LINES).map((name) => {
    const its = byName.get(name) ?? [];
    const isDense = its.length > 2 * GRAINS;
    const usual = Math.max(usualStep(its), isDense ? grain : 0);
    return lineOf(name, isDense ? extremes(its, grain) : its, usual, end);
  });
  return { lines, omitted: names.length - lines.length };
}

/** Where rows go on these axes. Reading a row's time and figure is slow, so it is done once. */
export function placer({ time, figure, split }: Axes): (row: Row, index: number) => Point {
  const known = new WeakMap<Row, Point>();
  return (row, index) => {
    if (row.mark === "withdrawn") return NOWHERE;
    let point = known.get(row);
    if (point) return point;
    const { values, time: stamp } = row;
    const x = time ? timeOf(own(values, time)) : stamp ? timeOf(stamp) : index + 1;
    const line = split ? asText(own(values, split) ?? null) : figure;
    point = { x, y: figureOf(own(values, figure)), line };
    if (time || stamp) known.set(row, point);
    return point;
  };
}

/** The lowest and highest point of each `grain` of time, and the last of all. */
function extremes(points: Point[], grain: number): Point[] {
  const kept = new Set(points.slice(-1));
  let near: { until: number; lowest: Point; highest: Point } | undefined;
  for (const point of points) {
    if (!near || point.x > near.until) {
      if (near) kept.add(near.lowest).add(near.highest);
      near = { until: point.x + grain, lowest: point, highest: point };
    } else if (point.y < near.lowest.y) near.lowest = point;
    else if (point.y > near.highest.y) near.highest = point;
  }
  if (near) kept.add(near.lowest).add(near.highest);
  return [...kept].sort((a, b) => a.x - b.x);
}

/** The time that most steps from one point to the next stay within. */
function usualStep(points: Point[]): number {
  const steps = points.slice(1, 1000).map(({ x }, index) => x - (points[index]?.x ?? x));
  const forward = steps.filter((step) => step > 0).sort((a, b) => a - b);
  return forward[Math.floor(0.75 * forward.length)] ?? Infinity;
}

/** A pause of several `usual` steps shows as a gap, and so does one that lasts up to `end`. */
function lineOf(name: string, points: Point[], usual: number, end: number): Line {
  const line: Line = { name, xs: [], ys: [] };
  const add = (x: number, y: number | null): void => {
    line.xs.push(Math.max(x, (line.xs.at(-1) ?? -Infinity) + NUDGE));
    line.ys.push(y);
  };
  points.forEach(({ x, y }, index) => {
    add(x, y);
    if ((points[index + 1]?.x ?? end) - x > 3 * usual) add(x + usual, null);
  });
  return line;
}
