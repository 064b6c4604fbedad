/** Who may use a hub as they would Event Hubs or IoT Hub: policies, devices and publishers. */

import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { ApiError, call, path } from "../../api/client";
import { Check, Choice, FormDialog, TextField } from "../../ui/controls";
import { useAction, useLoaded } from "../../ui/hooks";
import { Card, Table } from "../../ui/layout";
import { Empty, Loading, Trouble } from "../../ui/notices";
import { CredentialsDialog, KEYS } from "./credentials";

const RIGHTS = ["Send", "Listen", "Manage"];
const DEVICES_SHOWN = 10;
const POLL_MS = 1000;

/** A policy, which has rights, or a device, which is enabled or not. */
interface Holder {
  name: string;
  rights?: string[];
  enabled?: boolean;
}

interface Kind {
  noun: string;
  /** The path of the list. */
  route: string;
  /** What a new one starts as. */
  blank: Holder;
}

function routeOf(kind: Kind, name: string): string {
  return kind.route + path`/${name}`;
}

function Button(props: { onClick: () => void; children: ComponentChildren }): VNode {
  return <button type="button" {...props} />;
}

async function exists(route: string): Promise<boolean> {
  return call(`GET ${route}`).then(
    () => true,
    (error: unknown) => {
      if (error instanceof ApiError && error.status === 404) return false;
      throw error;
    },
  );
}

function EditDialog(props: { kind: Kind; holder: Holder; onClose: () => void }): VNode {
  const { kind, onClose } = props;
  const [{ name, rights, enabled }, setHolder] = useState(props.holder);
  const [key, setKey] = useState("");
  const [regenerate, setRegenerate] = useState("");
  const isNew = props.holder === kind.blank;
  const change = (part: Partial<Holder>): void => setHolder((old) => ({ ...old, ...part }));
  const grant = (right: string, isOn: boolean): void =>
    change({ rights: RIGHTS.filter((it) => (it === right ? isOn : rights?.includes(it))) });
  const save = async (): Promise<void> => {
    const route = routeOf(kind, name);
    if (isNew && (await exists(route)))
      throw new Error(`there is a ${kind.noun} \`${name}\` already`);
    const keys = { primary_key: key || undefined, regenerate: regenerate || undefined };
    await call(`PUT ${route}`, { body: { rights, enabled, ...keys } });
  };
  return (
    <FormDialog
      title={isNew ? `New ${kind.noun}` : name}
      verb="Save"
      onSubmit={save}
      onClose={onClose}
    >
      {isNew && (
        <TextField label="Name" value={name} onInput={(name) => change({ name })} isRequired />
      )}
      {rights &&
        RIGHTS.map((it) => (
          <Check label={it} isOn={rights.includes(it)} onChange={(isOn) => grant(it, isOn)} />
        ))}
      {enabled !== undefined && (
        <Check label="Enabled" isOn={enabled} onChange={(enabled) => change({ enabled })} />
      )}
      {isNew ? (
        <TextField
          label="Primary key"
          value={key}
          placeholder="Generated if left empty"
          onInput={setKey}
        />
      ) : (
        <Choice
          label="Replace a key, which ends its tokens"
          value={regenerate}
          options={[["", "Neither"], ...KEYS]}
          onChoose={setRegenerate}
        />
      )}
    </FormDialog>
  );
}

function Holders(props: {
  title: string;
  kind: Kind;
  holders: Holder[] | undefined;
  /** Stands in for the table. */
  otherwise: VNode;
  children?: ComponentChildren;
}): VNode {
  const { kind, holders } = props;
  const [dialog, setDialog] = useState<VNode>();
  const onClose = (): void => setDialog(undefined);
  const edit = (holder: Holder): void =>
    setDialog(<EditDialog kind={kind} holder={holder} onClose={onClose} />);
  const connect = ({ name, rights }: Holder): void =>
    setDialog(
      <CredentialsDialog
        name={name}
        route={routeOf(kind, name)}
        hasPublishers={rights?.some((it) => it !== "Listen") ?? false}
        onClose={onClose}
      />,
    );
  const remove = ({ name }: Holder): void =>
    setDialog(
      <FormDialog
        title={`Delete ${name}?`}
        verb="Delete"
        isDestructive
        onSubmit={() => call(`DELETE ${routeOf(kind, name)}`)}
        onClose={onClose}
      >
        <p>Its keys and all their tokens stop working at once.</p>
      </FormDialog>,
    );
  const cells = (holder: Holder): ComponentChildren[] => [
    holder.name,
    holder.rights?.join(", ") ?? (holder.enabled ? "Send" : "Disabled"),
    <div class="actions">
      <Button onClick={() => connect(holder)}>Connect</Button>
      <Button onClick={() => edit(holder)}>Edit</Button>
      <Button onClick={() => remove(holder)}>Delete</Button>
    </div>,
  ];
  return (
    <Card
      title={props.title}
      aside={<Button onClick={() => edit(kind.blank)}>New {kind.noun}</Button>}
    >
      {holders?.length ? (
        <Table headings={["Name", "Rights", ""]} rows={holders.map(cells)} />
      ) : (
        props.otherwise
      )}
      {props.children}
      {dialog}
    </Card>
  );
}

const NEW_POLICY = { name: "", rights: ["Send"] };
const NEW_DEVICE = { name: "", enabled: true };

function Policies({ hub }: { hub: string }): VNode {
  const kind = { noun: "policy", route: path`v1/hubs/${hub}/policies`, blank: NEW_POLICY };
  const { value, problem } = useLoaded(
    () => call<{ policies: Holder[] }>(`GET ${kind.route}`),
    [hub],
    POLL_MS,
  );
  const none = (
    <Empty title="No policies yet">A policy gives Event Hubs clients a connection string.</Empty>
  );
  return (
    <Holders
      title="Policies"
      kind={kind}
      holders={value?.policies}
      otherwise={value ? none : <Loading problem={problem} />}
    />
  );
}

function Devices({ hub }: { hub: string }): VNode {
  interface Page {
    devices: { id: string; enabled: boolean }[];
    next: string | null;
  }
  const kind = { noun: "device", route: path`v1/hubs/${hub}/devices`, blank: NEW_DEVICE };
  const [after, setAfter] = useState("");
  const request = `GET ${kind.route}` + path`?limit=${DEVICES_SHOWN}&after=${after}`;
  const { value, problem } = useLoaded(() => call<Page>(request), [request], POLL_MS);
  const none = (
    <Empty title="No devices here">Each IoT Hub device signs in with a key of its own.</Empty>
  );
  const [devices, next] = [
    value?.devices.map(({ id, enabled }) => ({ name: id, enabled })),
    value?.next,
  ];
  return (
    <Holders
      title="Devices"
      kind={kind}
      holders={devices}
      otherwise={value ? none : <Loading problem={problem} />}
    >
      {(after || next) && (
        <div class="toolbar">
          <TextField label="Names after" value={after} onInput={setAfter} />
          {next && <Button onClick={() => setAfter(next)}>Next</Button>}
        </div>
      )}
    </Holders>
  );
}

function RevokedPublishers({ hub }: { hub: string }): VNode {
  const route = path`v1/hubs/${hub}/revoked-publishers`;
  const { value, problem } = useLoaded(
    () => call<{ publishers: string[] }>(`GET ${route}`),
    [hub],
    POLL_MS,
  );
  const [typed, setTyped] = useState<string>();
  const restoring = useAction();
  const change = (method: string, name: string): Promise<unknown> =>
    call(`${method} ${route}` + path`/${name}`);
  const cells = (name: string): ComponentChildren[] => [
    name,
    <div class="actions">
      <Button onClick={() => restoring.run(() => change("DELETE", name))}>Restore</Button>
    </div>,
  ];
  return (
    <Card
      title="Revoked publishers"
      aside={<Button onClick={() => setTyped("")}>Revoke one</Button>}
    >
      {!value ? (
        <Loading problem={problem} />
      ) : value.publishers.length > 0 ? (
        <Table headings={["Name", ""]} rows={value.publishers.map(cells)} />
      ) : (
        <Empty title="None is revoked">A revoked publisher is refused, whatever its token.</Empty>
      )}
      <Trouble problem={restoring.problem} />
      {typed !== undefined && (
        <FormDialog
          title="Revoke a publisher"
          verb="Revoke"
          isDestructive
          onSubmit={() => change("PUT", typed)}
          onClose={() => setTyped(undefined)}
        >
          <TextField label="Name" value={typed} onInput={setTyped} isRequired />
        </FormDialog>
      )}
    </Card>
  );
}

export function Senders({ hub }: { hub: string }): VNode {
  return (
    <div class="cards">
      <Policies hub={hub} />
      <Devices hub={hub} />
      <RevokedPublishers hub={hub} />
    </div>
  );
}
