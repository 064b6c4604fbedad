/** The JavaScript functions that a query may call. */

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { FormDialog, TextField } from "../../ui/controls";
import { Icon } from "../../ui/icon";
import type { Draft } from "./draft";

const BLANK = { name: "", source: "function main(x) {\n  return x;\n}\n" };

export function FunctionsDialog({ draft, onClose }: { draft: Draft; onClose: () => void }): VNode {
  const present = Object.entries(draft.functions.value).map(([name, rest]) => ({ name, ...rest }));
  const [functions, setFunctions] = useState(present.length > 0 ? present : [BLANK]);
  const save = async (): Promise<void> => {
    const kept = functions.filter(({ name }) => name.trim());
    draft.functions.value = Object.fromEntries(
      kept.map(({ name, ...rest }) => [name.trim(), rest]),
    );
    await draft.check();
  };
  return (
    <FormDialog title="JavaScript functions" verb="Save" onSubmit={save} onClose={onClose}>
      {functions.map((it, index) => (
        <fieldset>
          <TextField
            label="Name"
            value={it.name}
            help={it.name ? `Call it as udf.${it.name}(…)` : "A function with no name is removed."}
            onInput={(name) => setFunctions(functions.with(index, { ...it, name }))}
          />
          <TextField
            label="Source"
            lines={5}
            value={it.source ?? ""}
            onInput={(source) => setFunctions(functions.with(index, { ...it, source }))}
          />
        </fieldset>
      ))}
      <button type="button" class="link" onClick={() => setFunctions([...functions, BLANK])}>
        <Icon name="plus" />
        Add a function
      </button>
    </FormDialog>
  );
}
