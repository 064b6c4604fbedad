/** Requests to the public API. The token travels only in a header, and so is in no URL or log. */

import { signal } from "@preact/signals";
import { parseExactly } from "./json";
import type { Problem } from "./types";

export class ApiError extends Error {
  constructor(
    /** 0 if the server did not answer. */
    readonly status: number,
    readonly problem: Problem,
  ) {
    super(problem.message);
  }

  /** Whether the same request may well succeed later. */
  get isPassing(): boolean {
    return [0, 502, 503, 504].includes(this.status);
  }
}

export const token = signal<string | null>(null);
/** Set when the server stops accepting the token. */
export const isTokenRefused = signal(false);

export interface Options {
  /** Text and files go as they are, and anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** Whether the answer holds events or rows, whose numbers must be kept as they are spelt. */
  exact?: boolean;
}

/** A route whose `${}` are names, escaped: path`GET v1/jobs/${name}`. */
export function path(parts: TemplateStringsArray, ...names: (string | number)[]): string {
  return String.raw(parts, ...names.map(encodeURIComponent));
}

/** Makes a request such as `GET v1/hubs`. Paths are relative, so a proxy may add a prefix. */
export async function open(request: string, options: Options = {}): Promise<Response> {
  const [method = "", url = ""] = request.split(" ");
  const { body, signal } = options;
  const headers = { authorization: `Bearer ${token.peek() ?? ""}`, ...options.headers };
  const isRaw = typeof body === "string" || body instanceof Blob;
  const init = { method, headers, signal, body: isRaw ? body : JSON.stringify(body) };
  const response = await fetch(url, { ...init, cache: "no-store" }).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401 && !options.headers?.authorization) isTokenRefused.value = true;
  const ofProxy = { code: "http", message: `the server answered ${response.status}` };
  const answer = (await response.json().catch(() => ({}))) as { error?: Problem };
  throw new ApiError(response.status, answer.error ?? ofProxy);
}

export async function call<T>(request: string, options: Options = {}): Promise<T> {
  const text = await (await open(request, options)).text().catch(unreachable);
  return (options.exact ? parseExactly : JSON.parse)(text || "null") as T;
}

function unreachable(): never {
  throw new ApiError(0, { code: "unreachable", message: "the server cannot be reached" });
}

export function problemOf(error: unknown): Problem {
  if (error instanceof ApiError) return error.problem;
  return { code: "console", message: error instanceof Error ? error.message : String(error) };
}

export function pause(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
