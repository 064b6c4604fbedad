import { signal, type Signal } from "@preact/signals";

/** A text that outlasts the page, in this browser. */
export function stored(name: string, initial: string): Signal<string> {
  const key = `freshet.${name}`;
  const text = signal(localStorage.getItem(key) ?? initial);
  text.subscribe((value) => {
    try {
      localStorage.setItem(key, value);
    } catch {
      // Beyond the browser's quota, it lasts only as long as the page.
    }
  });
  return text;
}
