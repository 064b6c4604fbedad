/** The editor with its inputs and results, for a new query or a job's. */

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { call } from "../../api/client";
import type { Example, Plan, Term } from "../../api/types";
import type { Vocabulary } from "../../editor/completion";
import { Editor } from "../../editor/editor";
import { link } from "../../state/route";
import { hubs, named } from "../../state/server";
import { counted } from "../../ui/format";
import { useAction, useLoaded } from "../../ui/hooks";
import { Icon } from "../../ui/icon";
import { Page } from "../../ui/layout";
import { Empty, Trouble } from "../../ui/notices";
import type { Draft } from "./draft";
import { FunctionsDialog } from "./functions";
import { Inputs } from "./inputs";
import { Panels } from "./outcome";
import { StartDialog } from "./start";

const EVENTS_FOR_COMPLETION = 200;

interface Examples {
  examples: Example[];
  files: Record<string, string>;
}

function useVocabulary(draft: Draft): Vocabulary {
  const terms = useLoaded(() => call<{ functions: Term[] }>("GET v1/functions"), []).value;
  const samples = draft.samples.value;
  const sources = [...samples, ...(hubs.peek() ?? [])].map(({ name }) => name);
  const events = useMemo(
    () => samples.flatMap((sample) => sample.events.slice(0, EVENTS_FOR_COMPLETION)),
    [samples],
  );
  return { terms: terms?.functions ?? [], sources: [...new Set(sources)], events };
}

function ExamplePicker(props: { names: string[]; onPick: (name: string) => void }): VNode {
  const pick = (picker: HTMLSelectElement): void => {
    props.onPick(picker.value);
    picker.value = "";
  };
  return (
    <select aria-label="Examples" onChange={(event) => pick(event.currentTarget)}>
      <option value="" hidden>
        Examples
      </option>
      {props.names.map((name) => (
        <option value={name}>{name}</option>
      ))}
    </select>
  );
}

function Welcome(props: { names: string[]; onPick: (name: string) => void }): VNode {
  return (
    <Empty title="Start from an example">
      Each comes with sample data.
      <div class="chips">
        {props.names.map((name) => (
          <button type="button" onClick={() => props.onPick(name)}>
            {name}
          </button>
        ))}
      </div>
    </Empty>
  );
}

function Status({ draft }: { draft: Draft }): VNode {
  const { plan, problems = [] } = draft.verdict.value ?? {};
  const summary = plan
    ? `Compiles: ${counted(plan.inputs.length, "input")}, ${counted(plan.outputs.length, "output")}`
    : "Ctrl Space lists functions and fields";
  return (
    <div class="verdict">
      {problems.map((problem) => (
        <Trouble problem={problem} />
      ))}
      {problems.length === 0 && <p class="footnote">{summary}</p>}
    </div>
  );
}

export function Workbench({ draft }: { draft: Draft }): VNode {
  const [test, sampling] = [useAction(), useAction()];
  const [panel, setPanel] = useState("");
  const [starting, setStarting] = useState<Plan>();
  const [isEditingFunctions, setEditingFunctions] = useState(false);
  const vocabulary = useVocabulary(draft);
  useLoaded(() => draft.checkSoon(), [draft.script.value]);
  const hubsRead = draft.inputs.value.map(({ name }) => draft.hubOf(name)).join();
  useLoaded(() => draft.sampleHubs(), [hubsRead]);

  const run = (preparation?: () => Promise<void>): void => {
    setPanel("");
    test.run(async () => {
      await preparation?.();
      await draft.test();
    });
  };
  const offered = useLoaded(() => call<Examples>("GET v1/examples"), []).value;
  const examples = {
    names: offered?.examples.map(({ name }) => name) ?? [],
    onPick: (name: string): void => {
      const example = named(offered?.examples, name);
      if (offered && example) run(() => draft.loadExample(example, offered.files));
    },
  };
  const preview = (input: string): void => setPanel(`input ${input}`);
  const onDrop = (event: DragEvent): void => {
    const files = [...(event.dataTransfer?.files ?? [])];
    if (files.length === 0) return;
    event.preventDefault();
    const row = (event.target as Element).closest<HTMLElement>("[data-input]");
    sampling.run(async () => {
      for (const file of files) {
        if (/\.(sql|asaql)$/i.test(file.name)) draft.text.value = await file.text();
        else preview(await draft.addFile(file, row?.dataset.input));
      }
    });
  };
  const isBlank = !draft.text.value.trim();
  const start = (): void => test.run(async () => setStarting((await draft.check()).plan));
  const actions = (
    <>
      {draft.job === undefined && <ExamplePicker {...examples} />}
      <button type="button" onClick={() => setEditingFunctions(true)}>
        Functions
      </button>
      <button type="button" disabled={isBlank} aria-busy={test.isBusy} onClick={() => run()}>
        <Icon name="play" />
        Test
      </button>
      <button type="button" class="primary" disabled={isBlank} onClick={start}>
        {draft.job === undefined ? "Start as a job" : "Save changes"}
      </button>
    </>
  );
  const parent = draft.job ? { title: draft.job, href: link("jobs", draft.job) } : undefined;
  return (
    <Page title={parent ? "Edit" : "Query"} parent={parent} actions={actions}>
      <div class="workbench" onDragOver={(event) => event.preventDefault()} onDrop={onDrop}>
        <section class="card writing">
          <Editor
            text={draft.text.value}
            verdict={draft.verdict.value}
            vocabulary={vocabulary}
            onChange={(text) => (draft.text.value = text)}
            onRun={run}
          />
          <Status draft={draft} />
        </section>
        <Inputs draft={draft} action={sampling} onPreview={preview} />
        <Panels
          welcome={isBlank ? <Welcome {...examples} /> : undefined}
          draft={draft}
          test={test}
          chosen={panel}
          onChoose={setPanel}
        />
      </div>
      {starting && (
        <StartDialog draft={draft} plan={starting} onClose={() => setStarting(undefined)} />
      )}
      {isEditingFunctions && (
        <FunctionsDialog draft={draft} onClose={() => setEditingFunctions(false)} />
      )}
    </Page>
  );
}
