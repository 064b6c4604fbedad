/** Colouring a query. It looks at one word at a time; the server's compiler judges the whole. */

import { HighlightStyle, StreamLanguage, type StringStream } from "@codemirror/language";
import { tags } from "@lezer/highlight";

export const KEYWORDS = `SELECT, DISTINCT, INTO, FROM, WHERE, GROUP BY, HAVING, WITH, AS, UNION,
  TIMESTAMP BY, PARTITION BY, ORDER BY, OVER, LIMIT DURATION, JOIN, INNER JOIN, LEFT OUTER JOIN, ON,
  CROSS APPLY, OUTER APPLY, CASE, WHEN, THEN, ELSE, END, AND, OR, NOT, IN, IS, LIKE, BETWEEN, NULL,
  TRUE, FALSE, ASC, DESC, CREATE TABLE, MATCH_RECOGNIZE, MEASURES, PATTERN, DEFINE`.split(/,\s+/);

export const UNITS_AND_TYPES = `day hour minute second millisecond microsecond
  bigint float nvarchar datetime bit record array`.split(/\s+/);

const KEYWORD_PARTS = new Set(KEYWORDS.flatMap((keyword) => keyword.split(" ")));
const WORD = /[\p{L}_][\p{L}\p{N}_]*/u;

/** A name as a query must spell it. */
export function quoted(name: string): string {
  const isPlain = WORD.exec(name)?.[0] === name && !KEYWORD_PARTS.has(name.toUpperCase());
  return isPlain ? name : `[${name.replaceAll("]", "]]")}]`;
}

interface State {
  /** How many block comments are open; they nest. */
  comments: number;
  isInText: boolean;
}

function token(stream: StringStream, state: State): string | null {
  if (state.isInText || (state.comments === 0 && stream.eat("'"))) {
    stream.eatWhile(/[^']/);
    state.isInText = !stream.eat("'");
    return "string";
  }
  if (stream.match("/*")) {
    state.comments++;
    return "comment";
  }
  if (state.comments > 0) {
    if (stream.match("*/")) state.comments--;
    else stream.next();
    return "comment";
  }
  const isAfterDot = stream.string[stream.pos - 1] === ".";
  if (stream.match(/^--.*/)) return "comment";
  if (stream.match(/^\d+\.?\d*(e[+-]?\d+)?/i)) return "number";
  if (stream.match(/^(\[[^\]]*\]|"[^"]*")/)) return null;
  if (!stream.match(WORD)) {
    stream.next();
    return null;
  }
  const word = stream.current();
  if (!isAfterDot && KEYWORD_PARTS.has(word.toUpperCase())) return "keyword";
  if (stream.peek() === "(") return "variableName.function";
  return !isAfterDot && UNITS_AND_TYPES.includes(word.toLowerCase()) ? "typeName" : null;
}

export const saql = StreamLanguage.define<State>({
  startState: () => ({ comments: 0, isInText: false }),
  token,
  languageData: { commentTokens: { line: "--" } },
});

export const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--syntax-keyword)", fontWeight: "600" },
  { tag: tags.function(tags.variableName), color: "var(--accent-text)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.number, tags.typeName], color: "var(--warn)" },
  { tag: tags.comment, color: "var(--muted)" },
]);
