import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { ApiError, pause, problemOf } from "../api/client";
import type { Problem } from "../api/types";

const RETRY_MS = 1000;

export interface Loaded<T> {
  value?: T;
  problem?: Problem;
}

/**
 * Loads something again whenever `inputs` change, and every `everyMs` if that is given. While the
 * server is out of reach it keeps what it has, and goes on trying.
 */
export function useLoaded<T>(
  load: () => Promise<T>,
  inputs: unknown[],
  everyMs?: number,
): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  useEffect(() => {
    let isWanted = true;
    const attempt = async (): Promise<number | undefined> => {
      try {
        const value = await load();
        if (isWanted) setLoaded({ value });
      } catch (error) {
        if (error instanceof ApiError && error.isPassing) return RETRY_MS;
        if (isWanted) setLoaded({ problem: problemOf(error) });
      }
      return everyMs;
    };
    const repeat = async (): Promise<void> => {
      while (isWanted) {
        const wait = document.hidden && everyMs ? everyMs : await attempt();
        if (wait === undefined) return;
        await pause(wait);
      }
    };
    void repeat();
    return () => (isWanted = false);
  }, inputs);
  return loaded;
}

export interface Action {
  run: (work: () => Promise<unknown>) => void;
  isBusy: boolean;
  problem: Problem | undefined;
}

/** Something that the user sets off, and that may fail. It is not started twice at once. */
export function useAction(): Action {
  const [{ isBusy, problem }, setState] = useState<{ isBusy: boolean; problem?: Problem }>({
    isBusy: false,
  });
  const run = (work: () => Promise<unknown>): void => {
    if (isBusy) return;
    setState({ isBusy: true });
    work().then(
      () => setState({ isBusy: false }),
      (error: unknown) => setState({ isBusy: false, problem: problemOf(error) }),
    );
  };
  return { run, isBusy, problem };
}

/** The inner size of an element that is there for as long as its component. */
export function useSize(element: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => {
      if (entry) setSize({ width: entry.target.clientWidth, height: entry.target.clientHeight });
    });
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return size;
}
