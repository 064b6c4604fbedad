/** Figures as people read them. One that is not known is a dash. */

const UNKNOWN = "–";
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const BRIEF = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB"];
const SPANS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
] as const;

export function count(value: number): string {
  return WHOLE.format(value);
}

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function brief(value: number): string {
  return Number.isFinite(value) ? BRIEF.format(value) : UNKNOWN;
}

export function rate(value: number): string {
  return Number.isFinite(value) ? `${brief(Math.round(value * 10) / 10)}/s` : UNKNOWN;
}

export function bytes(value: number): string {
  if (!Number.isFinite(value)) return UNKNOWN;
  const power = Math.min(SIZES.length - 1, Math.floor(Math.log2(Math.max(1, value)) / 10));
  return `${(value / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${SIZES[power] ?? ""}`;
}

export function duration(seconds: number | null): string {
  if (seconds === null || !Number.isFinite(seconds)) return UNKNOWN;
  const [unit, length] = SPANS.find(([, length]) => seconds >= length) ?? ["ms", 0.001];
  return `${+(Math.max(0, seconds) / length).toFixed(unit === "ms" ? 0 : 1)} ${unit}`;
}

/** A time of the API, to the second. */
export function moment(time: string | null): string {
  return time === null ? UNKNOWN : `${time.slice(0, 19).replace("T", " ")} UTC`;
}

/** The API's messages begin in lower case, to follow "error:". */
export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
