import { asText, own, type Fields } from "../api/json";

export interface Row {
  values: Fields;
  /** Its timestamp, which need not be among its values. */
  time?: string;
  mark?: "withdrawn" | "corrected";
  /** Whether it has only just come. */
  isNew?: boolean;
}

export interface Order {
  column: string;
  direction: "ascending" | "descending";
}

const SAMPLED_ROWS = 200;

export function plainRows(records: Fields[]): Row[] {
  return records.map((values) => ({ values }));
}

/** Some rows from all over `rows`, to judge them by. */
export function someOf(rows: Row[]): Row[] {
  const step = Math.max(1, rows.length / SAMPLED_ROWS);
  const length = Math.min(rows.length, SAMPLED_ROWS);
  return Array.from({ length }, (_, index) => rows[Math.floor(index * step)] ?? []).flat();
}

export function columnsOf(rows: Row[]): string[] {
  return [...new Set(rows.flatMap((row) => Object.keys(row.values)))];
}

/** NaN if it is no number. Text counts, as all fields of CSV are text. */
export function figureOf(value: unknown): number {
  return typeof value === "number" ? value : Number(asText(value).trim() || NaN);
}

/** Numbers come before all other values, which are ordered as text. */
export function sorted(rows: Row[], { column, direction }: Order): Row[] {
  const keyed = rows.map((row) => {
    const value = own(row.values, column);
    const figure = figureOf(value);
    return Number.isNaN(figure)
      ? { row, figure: Infinity, text: asText(value) }
      : { row, figure, text: "" };
  });
  const sign = direction === "ascending" ? 1 : -1;
  keyed.sort(
    (a, b) => sign * (a.figure - b.figure || Number(a.text > b.text) - Number(a.text < b.text)),
  );
  return keyed.map(({ row }) => row);
}
