/** Starting a query as a job, or changing the job that it came from. */

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call, path } from "../../api/client";
import type { Definition, Plan, TimeSettings } from "../../api/types";
import { link } from "../../state/route";
import { hubs, jobs, named, refresh } from "../../state/server";
import { Check, Choice, FormDialog, TextField } from "../../ui/controls";
import { bindingOf, type Draft } from "./draft";
import { isOfHub, type Sample } from "./samples";

type Kind = "inputs" | "references" | "outputs";

interface Binding {
  kind: Kind;
  name: string;
  url: string;
}

const ON_LATE: [string, string][] = [
  ["revise", "Correct the results"],
  ["adjust", "Take it as if on time"],
  ["reject", "Set it aside"],
];

const WORDING = {
  inputs: { noun: "Input", help: "" },
  references: { noun: "Reference", help: "A file in the server's --files folder." },
  outputs: { noun: "Output", help: "Optional. Its rows can be read here and over HTTP anyway." },
};

function bindingsOf({ base, samples }: Draft, plan: Plan): Binding[] {
  const bind = (kind: Kind, name: string, usual: string): Binding => {
    return { kind, name, url: bindingOf(base?.[kind], name) || usual };
  };
  const inputs = plan.inputs.map(({ name, reference }) => {
    const sample = named(samples.value, name);
    if (reference) return bind("references", name, sample?.origin ?? "");
    return bind(
      "inputs",
      name,
      sample && isOfHub(sample) && !base ? sample.origin : `hub://${name}`,
    );
  });
  return [...inputs, ...plan.outputs.map(({ name }) => bind("outputs", name, ""))];
}

/** The hub that an input names, if that has yet to be made. */
function missingHub({ kind, url }: Binding): string | undefined {
  const hub = kind === "inputs" ? /^hub:\/\/([^?]+)/.exec(url)?.[1] : undefined;
  return hub === undefined || named(hubs.value, hub) ? undefined : hub;
}

async function makeHub(hub: string, sample: Sample | undefined): Promise<void> {
  await call(path`PUT v1/hubs/${hub}`);
  const headers = { "content-type": "application/json" };
  if (sample?.events.length)
    await call(path`POST v1/hubs/${hub}/events`, { body: sample.events, headers });
  await refresh();
}

export function StartDialog(props: { draft: Draft; plan: Plan; onClose: () => void }): VNode {
  const { draft, plan, onClose } = props;
  const [name, setName] = useState(draft.job ?? "");
  const [bindings, setBindings] = useState(() => bindingsOf(draft, plan));
  const [time, setTime] = useState<TimeSettings>(draft.base?.time ?? {});
  const [start, setStart] = useState(draft.base?.start ?? "");
  const [sendsSamples, setSendsSamples] = useState(true);
  const isReplacing = draft.job === undefined && named(jobs.value, name) !== undefined;
  const canSend = bindings.some((it) => missingHub(it) && named(draft.samples.value, it.name));

  const submit = async (): Promise<void> => {
    for (const binding of bindings) {
      const [hub, sample] = [missingHub(binding), named(draft.samples.value, binding.name)];
      if (hub !== undefined) await makeHub(hub, sendsSamples ? sample : undefined);
    }
    const body: Definition = {
      ...draft.base,
      ...draft.script.value,
      time,
      start: start || undefined,
    };
    for (const kind of ["inputs", "references", "outputs"] as const) {
      const bound = bindings.filter((it) => it.kind === kind && it.url);
      body[kind] = Object.fromEntries(bound.map((it) => [it.name, it.url]));
    }
    await call(path`PUT v1/jobs/${name}`, { body });
    await refresh();
    location.hash = link("jobs", name);
  };

  const span = (label: string, setting: keyof TimeSettings, usual: string): VNode => (
    <TextField
      label={label}
      value={time[setting] ?? ""}
      placeholder={usual}
      onInput={(value) => setTime({ ...time, [setting]: value || undefined })}
    />
  );
  return (
    <FormDialog
      title={draft.job === undefined ? "Start as a job" : `Change ${draft.job}`}
      verb={draft.job !== undefined ? "Save" : isReplacing ? "Replace job" : "Start job"}
      isDestructive={isReplacing}
      onSubmit={submit}
      onClose={onClose}
    >
      {draft.job === undefined ? (
        <TextField
          label="Job name"
          value={name}
          help={isReplacing ? "There is a job of this name. This query would take its place." : ""}
          onInput={setName}
          isRequired
        />
      ) : (
        <p class="muted">The job keeps its results so far, and goes on with the new query.</p>
      )}
      {bindings.map((binding, index) => (
        <TextField
          label={`${WORDING[binding.kind].noun} ${binding.name}`}
          value={binding.url}
          help={missingHub(binding) ? "This hub will be created." : WORDING[binding.kind].help}
          suggestions={
            binding.kind === "references" ? [] : hubs.value?.map((it) => `hub://${it.name}`)
          }
          isRequired={binding.kind !== "outputs"}
          onInput={(url) => setBindings(bindings.with(index, { ...binding, url }))}
        />
      ))}
      {canSend && (
        <Check
          label="Send the sample to the new hub"
          isOn={sendsSamples}
          onChange={setSendsSamples}
        />
      )}
      <details>
        <summary>Time and late events</summary>
        <div class="pairs">
          <TextField
            label="Start from"
            value={start}
            placeholder="earliest"
            suggestions={["earliest", "now"]}
            onInput={setStart}
          />
          {span("Wait for disorder", "out_of_order", "2s")}
          <Choice
            label="On a late event"
            value={time.on_late ?? "revise"}
            options={ON_LATE}
            onChoose={(choice) => setTime({ ...time, on_late: choice })}
          />
          {span("Correct results for", "revise_for", "1h")}
        </div>
      </details>
    </FormDialog>
  );
}
