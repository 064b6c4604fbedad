/** The query's inputs, and the sample of each. */

import type { VNode } from "preact";
import { hubs, named } from "../../state/server";
import { Check } from "../../ui/controls";
import { counted } from "../../ui/format";
import type { Action } from "../../ui/hooks";
import { Icon } from "../../ui/icon";
import { Card } from "../../ui/layout";
import { Trouble } from "../../ui/notices";
import type { Draft } from "./draft";
import { isOfHub, sampleHub } from "./samples";

interface Props {
  draft: Draft;
  action: Action;
  onPreview: (input: string) => void;
}

/** The two ways to get a sample, for one input or for a new one. */
function Pickers({ draft, action, onPreview, input }: Props & { input?: string }): VNode {
  const purpose = input === undefined ? "" : ` for ${input}`;
  const takeFile = (picker: HTMLInputElement): void => {
    const file = picker.files?.[0];
    if (file) action.run(() => draft.addFile(file, input).then(onPreview));
    picker.value = "";
  };
  const takeHub = (picker: HTMLSelectElement): void => {
    const [hub, name] = [picker.value, input ?? picker.value];
    action.run(async () => {
      draft.setSample(name, await sampleHub(hub, name));
      onPreview(name);
    });
    picker.value = "";
  };
  return (
    <div class="pickers">
      <label class="button">
        <Icon name="upload" />
        File
        <input
          type="file"
          class="unseen"
          aria-label={`Sample file${purpose}`}
          onChange={(event) => takeFile(event.currentTarget)}
        />
      </label>
      <select
        aria-label={`Sample a hub${purpose}`}
        disabled={!hubs.value?.length}
        onChange={(event) => takeHub(event.currentTarget)}
      >
        <option value="" hidden>
          Sample a hub
        </option>
        {hubs.value?.map(({ name }) => (
          <option value={name}>{name}</option>
        ))}
      </select>
    </div>
  );
}

function Input(props: Props & { input: string }): VNode {
  const { draft, input, onPreview } = props;
  const sample = named(draft.samples.value, input);
  const isRead = named(draft.inputs.value, input) !== undefined;
  return (
    <li aria-label={`Input ${input}`} data-input={input}>
      <div class="line">
        {isRead ? (
          <code>{input}</code>
        ) : (
          <>
            <input
              type="text"
              aria-label={`Name of the input ${input}`}
              defaultValue={input}
              onChange={(event) => draft.renameSample(input, event.currentTarget.value.trim())}
            />
            <span class="badge">not in the query</span>
          </>
        )}
        {sample && (
          <button
            type="button"
            class="quiet"
            aria-label={`Remove the sample of ${input}`}
            onClick={() => draft.setSample(input)}
          >
            <Icon name="close" />
          </button>
        )}
      </div>
      {sample ? (
        <button type="button" class="link" onClick={() => onPreview(input)}>
          {sample.more && "The first "}
          {counted(sample.events.length, "event")} of {sample.origin}
        </button>
      ) : (
        <span class="muted">No sample yet</span>
      )}
      {sample && !isOfHub(sample) && (
        <Check
          label="Reference data"
          isOn={sample.isReference}
          onChange={(isReference) => draft.setSample(input, { ...sample, isReference })}
        />
      )}
      <Pickers {...props} />
    </li>
  );
}

export function Inputs(props: Props): VNode {
  const { inputs, samples } = props.draft;
  const unread = samples.value.filter(({ name }) => !named(inputs.value, name));
  return (
    <Card title="Inputs" aside={props.action.isBusy && <span class="spinner" />}>
      <Trouble problem={props.action.problem} />
      <ul class="inputs">
        {[...inputs.value, ...unread].map(({ name }) => (
          <Input key={name} {...props} input={name} />
        ))}
        <li class="drop">
          <span class="muted">Drop a JSON or CSV file here, or add one:</span>
          <Pickers {...props} />
        </li>
      </ul>
    </Card>
  );
}
