import type { Fields } from "../api/json";

export interface Row {
  values: Fields;
  /** Its timestamp, which need not be among its values. */
  time?: string;
  mark?: "withdrawn" | "corrected";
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
