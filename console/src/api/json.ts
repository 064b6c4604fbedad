/** JSON that keeps its numbers: JavaScript alone would round a large bigint and turn 1.0 into 1. */

/** A number that only its text holds exactly. `JSON.stringify` writes that text. */
interface ExactNumber {
  readonly rawJSON: string;
}

declare global {
  interface JSON {
    rawJSON(text: string): ExactNumber;
    isRawJSON(value: unknown): value is ExactNumber;
  }
}

export type Fields = Record<string, unknown>;

/** A reviver makes parsing several times slower, so it is used only on text that may need it. */
const MAY_BE_INEXACT = /[:,[]-?\d{16}|\d\.0[,}\]]/;

function keepExact(_: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source;
  const isInexact = typeof value === "number" && source !== undefined && source !== String(value);
  return isInexact ? JSON.rawJSON(source) : value;
}

/** For text that holds events or rows. */
export function parseExactly(text: string): unknown {
  return JSON.parse(text, MAY_BE_INEXACT.test(text) ? keepExact : undefined);
}

export function isNumber(value: unknown): boolean {
  return typeof value === "number" || JSON.isRawJSON(value);
}

export function isRecord(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);
}

/** A field may be called `constructor`, so what objects inherit must not be taken for one. */
export function own<T>(record: Record<string, T>, name: string): T | undefined {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}

export function asText(value: unknown): string {
  if (value === undefined) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}
