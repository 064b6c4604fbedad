/** The page that is shown. It is named in the URL's fragment, so the server has one page to serve. */

import { signal } from "@preact/signals";

function read(): { page: string; name: string; query: URLSearchParams } {
  const [path = "", query] = location.hash.replace(/^#\/?/, "").split("?");
  const [page = "", name = ""] = path.split("/");
  // Unlike decodeURIComponent, this does not throw on a stray percent sign.
  const decoded = new URLSearchParams(`name=${name}`).get("name") ?? "";
  return { page, name: decoded, query: new URLSearchParams(query) };
}

export const route = signal(read());
addEventListener("hashchange", () => (route.value = read()));

export function link(page: string, name?: string, query?: Record<string, string>): string {
  const path = name === undefined ? page : `${page}/${encodeURIComponent(name)}`;
  return `#/${path}${query ? `?${new URLSearchParams(query).toString()}` : ""}`;
}

/** Sets or removes a parameter, and adds no entry to the history. */
export function setParameter(name: string, value: string | null): void {
  const { query } = read();
  if (value === null) query.delete(name);
  else query.set(name, value);
  const path = location.hash.split("?")[0] || "#/";
  history.replaceState(null, "", query.size > 0 ? `${path}?${query.toString()}` : path);
  route.value = read();
}

/** Gives a parameter that is meant to be acted on once. */
export function takeParameter(name: string): string | null {
  const value = read().query.get(name);
  if (value !== null) setParameter(name, null);
  return value;
}
