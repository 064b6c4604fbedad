/** The query that is being written, with its samples and what the server last said of it. */

import { computed, effect, signal } from "@preact/signals";
import { ApiError, call, pause, token } from "../../api/client";
import type { Definition, Example, Outcome, Plan, Problem } from "../../api/types";
import { quoted } from "../../editor/language";
import { hubs, named } from "../../state/server";
import { stored } from "../../state/stored";
import { sampleFile, sampleHub, type Sample } from "./samples";

const TYPING_PAUSE_MS = 300;

export interface Verdict {
  text: string;
  problems: Problem[];
  /** Absent if it does not compile. */
  plan?: Plan;
}

export class Draft {
  readonly samples = signal<Sample[]>([]);
  readonly functions = signal<NonNullable<Definition["functions"]>>({});
  readonly verdict = signal<Verdict | undefined>(undefined);
  /** The inputs of the last text that compiled, which stay while the user types. */
  readonly inputs = signal<Plan["inputs"]>([]);
  readonly outcome = signal<Outcome | undefined>(undefined);

  /** All that decides whether the query compiles, and to what. */
  readonly script = computed((): Definition => {
    const sampled = this.samples.value.filter((it) => it.isReference).map((it) => it.name);
    const names = [...Object.keys(this.base?.references ?? {}), ...sampled];
    const references = Object.fromEntries(names.map((name) => [name, ""]));
    const { text, functions, base } = this;
    return { query: text.value, compat: base?.compat, references, functions: functions.value };
  });

  /** `job` is the one that is being edited, and `base` is its definition. */
  constructor(
    readonly text = signal(""),
    readonly job?: string,
    readonly base?: Definition,
  ) {
    this.functions.value = base?.functions ?? {};
  }

  /** Compiles the query once the user has stopped typing. */
  async checkSoon(): Promise<void> {
    const script = this.script.peek();
    await pause(TYPING_PAUSE_MS);
    if (script === this.script.peek()) await this.check();
  }

  async check(): Promise<Verdict> {
    const script = this.script.peek();
    const verdict = { text: script.query, ...(await compile(script)) };
    if (script === this.script.peek()) {
      this.verdict.value = verdict;
      if (verdict.plan || !script.query.trim()) this.inputs.value = verdict.plan?.inputs ?? [];
    }
    return verdict;
  }

  /** The hub that a stream would read as a job, if there is one. */
  hubOf(input: string): string | undefined {
    const url = bindingOf(this.base?.inputs, input) || `hub://${input}`;
    return named(hubs.value, /^hub:\/\/([^?]*)/.exec(url)?.[1] ?? "")?.name;
  }

  /** Samples the hub of each stream that has no events yet. */
  async sampleHubs(): Promise<void> {
    for (const { name, reference } of this.inputs.peek()) {
      const hub = reference ? undefined : this.hubOf(name);
      const isNeeded = (): boolean => !named(this.samples.peek(), name)?.events.length;
      const sample = hub !== undefined && isNeeded() && (await sampleHub(hub, name));
      if (sample && isNeeded()) this.setSample(name, sample);
    }
  }

  /** Replaces or removes the sample of an input. */
  setSample(name: string, sample?: Sample): void {
    const old = named(this.samples.value, name);
    const others = this.samples.value.filter((it) => it !== old);
    this.samples.value = sample ? [...others, sample] : others;
    if (sample && !this.text.value.trim()) this.text.value = `SELECT *\nFROM ${quoted(name)}\n`;
  }

  renameSample(from: string, name: string): void {
    const sample = named(this.samples.value, from);
    if (!sample || !name) return;
    this.setSample(from);
    this.setSample(name, { ...sample, name });
  }

  /** A file stands for the input of its name, or else the first that has no sample. */
  async addFile(file: File, input?: string): Promise<string> {
    const [inputs, stem] = [this.inputs.peek(), file.name.split(".")[0] || "input"];
    const unsampled = inputs.find(({ name }) => !named(this.samples.peek(), name));
    const name = input ?? (named(inputs, stem) ?? unsampled)?.name ?? stem;
    this.setSample(name, await sampleFile(file, name, named(inputs, name)?.reference ?? false));
    return name;
  }

  async loadExample(
    { query, input, reference }: Example,
    files: Record<string, string>,
  ): Promise<void> {
    const sample = ({ alias, file }: Example["input"]): Promise<Sample> =>
      sampleFile(new File([files[file] ?? ""], file), alias, alias !== input.alias);
    this.samples.value = await Promise.all((reference ? [input, reference] : [input]).map(sample));
    this.text.value = query;
  }

  /** Runs the query over the samples. It gives nothing if the query does not compile. */
  async test(): Promise<void> {
    this.outcome.value = undefined;
    const { plan } = await this.check();
    if (!plan) return;
    await this.sampleHubs();
    const eventsOf = (isReference: boolean): Record<string, unknown> => {
      const wanted = plan.inputs.filter(({ reference }) => reference === isReference);
      return Object.fromEntries(wanted.map(({ name }) => [name, this.sampleOf(name).events]));
    };
    const body = { ...this.script.peek(), inputs: eventsOf(false), references: eventsOf(true) };
    this.outcome.value = await call<Outcome>("POST v1/query", { body, exact: true });
  }

  private sampleOf(input: string): Sample {
    const sample = named(this.samples.peek(), input);
    if (sample) return sample;
    throw new Error(`the input \`${input}\` has no sample: give it a file, or sample a hub`);
  }
}

async function compile(body: Definition): Promise<Omit<Verdict, "text">> {
  if (!body.query.trim()) return { problems: [] };
  try {
    const checked = await call<{ plan: Plan; warnings: Problem[] }>("POST v1/check", { body });
    return { plan: checked.plan, problems: checked.warnings };
  } catch (error) {
    if (error instanceof ApiError && !error.isPassing) return { problems: [error.problem] };
    throw error;
  }
}

/** The URL that a job gives an alias, in whatever letter case. */
export function bindingOf(urls: Record<string, string> | undefined, alias: string): string {
  const bindings = Object.entries(urls ?? {}).map(([name, url]) => ({ name, url }));
  return named(bindings, alias)?.url ?? "";
}

/** The draft of the Query page, which is still there when the user comes back. */
export const scratch = new Draft(stored("query", ""));

// Whoever signs in next must not find the events of whoever was here before.
effect(() => {
  if (token.value === null) [scratch.samples.value, scratch.outcome.value] = [[], undefined];
});
