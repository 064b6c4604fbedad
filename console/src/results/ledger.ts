/** The latest rows of an output, kept current by its changes. A withdrawn row stays, marked so. */

import type { Change } from "../api/changes";
import type { Row } from "./rows";

/** Wide rows reach this many characters in all before they reach their number. */
const MOST_TEXT = 48 << 20;

interface Entry extends Row {
  time: string;
  identity: string;
  /** Its place among the rows of its time. A correction takes that of the row it replaces. */
  rank: number;
}

export class Ledger {
  /** Whether earlier rows have been dropped, or were never loaded. */
  isPartial = false;
  private entries: Entry[] = [];
  private readonly current = new Map<string, Entry[]>();
  /** The row that the last change withdrew. */
  private replaceable: Entry | undefined;
  private ranks = 0;
  private text = 0;

  constructor(private readonly capacity: number) {}

  apply({ row, time, diff }: Change, identity: string): void {
    if (this.entries.length > 2 * this.capacity || this.text > 2 * MOST_TEXT) this.settle();
    const replaced = this.replaceable?.time === time ? this.replaceable : undefined;
    this.replaceable = undefined;
    if (diff < 0) {
      this.replaceable = this.take(identity) ?? this.add(row, time, identity);
      this.replaceable.mark = "withdrawn";
      return;
    }
    const entry = this.add(row, time, identity);
    if (replaced) [entry.rank, entry.mark] = [replaced.rank, "corrected"];
    const equals = this.current.get(identity);
    if (equals) equals.push(entry);
    else this.current.set(identity, [entry]);
  }

  /** The rows, newest first. */
  rows(): Row[] {
    this.settle();
    return this.entries.toReversed();
  }

  private add(values: Change["row"], time: string, identity: string): Entry {
    const entry = { values, time, identity, rank: this.ranks++, mark: undefined };
    this.entries.push(entry);
    this.text += identity.length;
    return entry;
  }

  /** The oldest of the current rows that are equal to this one. */
  private take(identity: string): Entry | undefined {
    const equals = this.current.get(identity);
    if (equals?.length === 1) this.current.delete(identity);
    return equals?.shift();
  }

  /** The entries are nearly in order, so this takes little more than one pass. */
  private settle(): void {
    this.entries.sort((a, b) => (a.time === b.time ? a.rank - b.rank : a.time < b.time ? -1 : 1));
    let dropped = 0;
    for (const { identity, mark } of this.entries) {
      if (this.entries.length - dropped <= this.capacity && this.text <= MOST_TEXT) break;
      if (mark !== "withdrawn") this.take(identity);
      this.text -= identity.length;
      dropped++;
    }
    this.entries.splice(0, dropped);
    this.isPartial ||= dropped > 0 || this.entries.length === this.capacity;
  }
}
