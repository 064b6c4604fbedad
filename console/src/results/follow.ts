/** Following an output: across restarts, and however fast it changes. */

import { signal } from "@preact/signals";
import { readChanges } from "../api/changes";
import { ApiError, path, pause, problemOf } from "../api/client";
import type { Problem } from "../api/types";
import { Ledger } from "./ledger";
import type { Row } from "./rows";

const KEPT_ROWS = 100_000;
const RETRY_MS = 1000;
/** The rows are shown anew this often, and once in a second when there are the most. */
const REDRAW_MS = 200;
const REDRAW_MS_PER_ROW = 0.008;

export interface Following {
  /** Newest first. Undefined until the first have come. */
  rows?: Row[];
  isPartial?: boolean;
  problem?: Problem;
}

export class Follower {
  readonly state = signal<Following>({});
  private ledger = new Ledger(KEPT_ROWS);
  private place: string | undefined;
  /** The changes that the server has made since the ledger was begun, less those received. */
  private behind = 0;
  private changesMade: number | undefined;
  private connection = new AbortController();
  private isStale = false;
  private isStopped = false;

  constructor(job: string, output: string) {
    void this.follow(path`GET v1/jobs/${job}/outputs/${output}/changes?last=${KEPT_ROWS}`);
    void this.redraw();
  }

  stop(): void {
    this.isStopped = true;
    this.connection.abort();
  }

  /**
   * Told the job's own count, it begins afresh rather than fall ever further behind, or when the
   * count has gone down because this is another job of the same name.
   */
  keepUpWith(changesMade: number): void {
    const growth = changesMade - (this.changesMade ?? changesMade);
    this.changesMade = changesMade;
    if (this.place === undefined) return;
    this.behind += growth;
    if (this.behind > 2 * KEPT_ROWS || growth < 0) {
      this.show();
      this.place = undefined;
      this.connection.abort();
    }
  }

  private async follow(route: string): Promise<void> {
    while (!this.isStopped) {
      if (!document.hidden) await this.connect(route);
      await pause(RETRY_MS);
    }
  }

  private async connect(route: string): Promise<void> {
    this.connection = new AbortController();
    if (this.place === undefined) [this.ledger, this.behind] = [new Ledger(KEPT_ROWS), 0];
    const onPlace = (id: string): void => {
      if (this.place !== undefined) this.behind = Math.max(0, this.behind - 1);
      [this.place, this.isStale] = [id, true];
    };
    const listener = { onChange: this.ledger.apply.bind(this.ledger), onPlace };
    try {
      await readChanges(route, this.place, listener, this.connection.signal);
    } catch (error) {
      if (error instanceof ApiError && error.isPassing) return;
      // A place that has expired is no trouble: the next attempt begins afresh.
      if (this.place === undefined) this.state.value = { problem: problemOf(error) };
      this.place = undefined;
    } finally {
      this.connection.abort();
    }
  }

  private async redraw(): Promise<void> {
    while (!this.isStopped) {
      // A browser opens only six connections to a host, so a tab out of sight gives its own up.
      if (document.hidden) this.connection.abort();
      if (this.isStale && this.place !== undefined) this.show();
      await pause(REDRAW_MS + REDRAW_MS_PER_ROW * (this.state.peek().rows?.length ?? 0));
    }
  }

  private show(): void {
    this.isStale = false;
    this.state.value = { rows: this.ledger.rows(), isPartial: this.ledger.isPartial };
  }
}
