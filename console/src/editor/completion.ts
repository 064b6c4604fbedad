/** What the editor offers: fields seen in the input, inputs, functions and keywords. */

import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { syntaxTree } from "@codemirror/language";
import { isNumber, isRecord, own, type Fields } from "../api/json";
import type { Term } from "../api/types";
import { KEYWORDS, quoted, UNITS_AND_TYPES } from "./language";

export interface Vocabulary {
  terms: Term[];
  /** The names that may follow FROM. */
  sources: string[];
  /** Some events of each input. */
  events: Fields[];
}

function kindOf(value: unknown): string {
  if (isNumber(value)) return "number";
  if (typeof value === "string") return "text";
  if (typeof value === "boolean") return "bit";
  return value === null ? "null" : Array.isArray(value) ? "array" : "record";
}

function fieldsOf(records: Fields[]): Completion[] {
  const kinds = new Map<string, string>();
  for (const [name, value] of records.flatMap((record) => Object.entries(record))) {
    if (value !== null || !kinds.has(name)) kinds.set(name, kindOf(value));
  }
  return [...kinds].map(([label, detail]) => ({ label, detail, apply: quoted(label), boost: 2 }));
}

/** The records that `path` leads to. Its first name may be that of a source instead of a field. */
function recordsAt(events: Fields[], path: string[]): Fields[] {
  const follow = (names: string[]): Fields[] =>
    names.reduce((records, name) => records.map((it) => own(it, name)).filter(isRecord), events);
  const found = follow(path);
  return found.length > 0 ? found : follow(path.slice(1));
}

function ofTerm({ name, signature, summary }: Term): Completion {
  const detail = signature.slice(name.length);
  return { label: name, detail, info: summary, apply: detail === "()" ? signature : name };
}

export function complete(context: CompletionContext, known: Vocabulary): CompletionResult | null {
  const kind = syntaxTree(context.state).resolveInner(context.pos, -1).name;
  const typed = context.matchBefore(/[\p{L}_][\p{L}\p{N}_.]*/u)?.text ?? "";
  if (kind === "comment" || kind === "string" || (!typed && !context.explicit)) return null;
  const path = typed.split(".");
  const from = context.pos - (path.pop()?.length ?? 0);
  const validFor = /^[\p{L}\p{N}_]*$/u;
  if (path.length > 0 && path[0]?.toLowerCase() !== "system") {
    return { from, validFor, options: fieldsOf(recordsAt(known.events, path)) };
  }
  const options = [
    ...fieldsOf(known.events),
    ...known.sources.map((label) => ({ label, apply: quoted(label), detail: "input", boost: 1 })),
    ...known.terms.map(ofTerm),
    ...[...KEYWORDS, ...UNITS_AND_TYPES].map((label) => ({ label })),
  ];
  return { from: context.pos - typed.length, validFor, options };
}
