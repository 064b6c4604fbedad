/** A dialog that gives the connection string and a token of a policy or a device. */

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call } from "../../api/client";
import { Choice, Dialog, Form, TextField } from "../../ui/controls";

interface Credentials {
  connection_string: string;
  token: string;
  expires: string;
}

export const KEYS = [
  ["primary", "Primary"],
  ["secondary", "Secondary"],
] as const;

function Secret({ label, text }: { label: string; text: string }): VNode {
  return (
    <label class="field">
      {label}
      <textarea readOnly rows={4} value={text} onFocus={(it) => it.currentTarget.select()} />
    </label>
  );
}

export function CredentialsDialog(props: {
  name: string;
  /** The path of the policy or the device. */
  route: string;
  hasPublishers: boolean;
  onClose: () => void;
}): VNode {
  const [publisher, setPublisher] = useState("");
  const [validFor, setValidFor] = useState("365d");
  const [key, setKey] = useState("primary");
  const [given, setGiven] = useState<Credentials>();
  const show = async (): Promise<void> => {
    const body = { publisher: publisher || undefined, valid_for: validFor, key };
    setGiven(undefined);
    setGiven(await call<Credentials>(`POST ${props.route}/credentials`, { body }));
  };
  return (
    <Dialog title={`Connect as ${props.name}`} onClose={props.onClose}>
      <Form verb="Show" onSubmit={show}>
        {props.hasPublishers && (
          <TextField
            label="Publisher"
            value={publisher}
            placeholder="Optional"
            help="A publisher gets a token in place of the key, and can be revoked alone."
            onInput={setPublisher}
          />
        )}
        <div class="pairs">
          <TextField label="Token lasts" value={validFor} onInput={setValidFor} isRequired />
          <Choice label="Key" value={key} options={[...KEYS]} onChoose={setKey} />
        </div>
        {given && <Secret label="Connection string" text={given.connection_string} />}
        {given && (
          <Secret label={`Token, until ${given.expires.slice(0, 10)}`} text={given.token} />
        )}
      </Form>
    </Dialog>
  );
}
