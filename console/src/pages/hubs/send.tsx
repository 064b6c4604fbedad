/** A form that sends events to a hub. */

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call, path } from "../../api/client";
import { recentEvents } from "../../api/hubs";
import type { Receipt } from "../../api/types";
import { Form, TextField } from "../../ui/controls";
import { counted } from "../../ui/format";
import { useLoaded } from "../../ui/hooks";
import { Notice, Warnings } from "../../ui/notices";

export function SendForm({ hub, onSent }: { hub: string; onSent?: () => void }): VNode {
  const [typed, setTyped] = useState<string>();
  const [key, setKey] = useState("");
  const [receipt, setReceipt] = useState<Receipt>();
  const latest = useLoaded(() => recentEvents(hub, 1), [hub]).value?.at(-1)?.event;
  const body = typed ?? (latest ? JSON.stringify(latest, null, 2) : "");
  const send = async (): Promise<void> => {
    setReceipt(undefined);
    const route = path`POST v1/hubs/${hub}/events` + (key ? path`?key=${key}` : "");
    const sent = await call<Receipt>(route, { body, headers: { "content-type": "text/plain" } });
    setReceipt(sent);
    if (sent.malformed === 0) onSent?.();
  };
  return (
    <Form verb="Send" onSubmit={send}>
      <TextField
        label="Event"
        lines={7}
        value={body}
        placeholder='{"temp": 71.5}'
        help="A JSON object, several of them, or CSV with a header."
        onInput={setTyped}
        isRequired
      />
      <TextField label="Partition key" value={key} placeholder="Optional" onInput={setKey} />
      {receipt && (
        <Notice tone="good">
          {`Stored ${counted(receipt.count, "event")} in partition ${receipt.partition} at offset ${receipt.offset}.`}
        </Notice>
      )}
      <Warnings texts={receipt?.warning ? [receipt.warning] : []} />
    </Form>
  );
}
