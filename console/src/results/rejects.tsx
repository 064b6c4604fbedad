/** Events that were set aside, each with its reason. */

import type { VNode } from "preact";
import type { Reject } from "../api/types";
import { moment, sentence } from "../ui/format";
import { Prose } from "../ui/notices";

export const SHOWN_REJECTS = 200;

export function reasonName(reason: string): string {
  return sentence(reason.replaceAll("_", " "));
}

function place({ position, arrival }: Reject): string {
  const parts = [
    position?.input,
    position?.partition !== undefined && `partition ${position.partition}`,
    position && `offset ${position.offset}`,
    arrival && `arrived ${moment(arrival)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

export function RejectList({ rejects }: { rejects: Reject[] }): VNode {
  return (
    <ul class="rejects" aria-label="Rejects" tabIndex={0}>
      {rejects.slice(0, SHOWN_REJECTS).map((reject) => (
        <li>
          <div>
            <span class="badge warn">{reasonName(reject.reason)}</span>{" "}
            <Prose text={sentence(reject.message)} />
          </div>
          {reject.event !== null && <pre>{reject.event}</pre>}
          <small>{place(reject)}</small>
        </li>
      ))}
    </ul>
  );
}
