/** Tabs, fields and dialogs. */

import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "./hooks";
import { Icon } from "./icon";
import { Trouble } from "./notices";

export interface Tab {
  id: string;
  label: string;
  badge?: string;
}

/** The arrow keys move among them. */
export function Tabs(props: {
  label: string;
  tabs: Tab[];
  chosen: string;
  onChoose: (id: string) => void;
  isCompact?: boolean;
}): VNode {
  const list = useRef<HTMLDivElement>(null);
  const onKeyDown = ({ key }: KeyboardEvent): void => {
    const step = key === "ArrowRight" ? 1 : key === "ArrowLeft" ? -1 : 0;
    const tabs = [...(list.current?.querySelectorAll("button") ?? [])];
    const next = tabs.at((tabs.findIndex((tab) => tab.tabIndex === 0) + step) % tabs.length);
    if (step === 0) return;
    next?.focus();
    next?.click();
  };
  const kind = props.isCompact ? "switch" : "tabs";
  return (
    <div ref={list} class={kind} role="tablist" aria-label={props.label} onKeyDown={onKeyDown}>
      {props.tabs.map(({ id, label, badge }) => (
        <button
          type="button"
          role="tab"
          aria-selected={id === props.chosen}
          tabIndex={id === props.chosen ? 0 : -1}
          onClick={() => props.onChoose(id)}
        >
          {label}
          {badge && <span class="badge">{badge}</span>}
        </button>
      ))}
    </div>
  );
}

export function TextField(props: {
  label: string;
  value: string;
  onInput: (value: string) => void;
  help?: string;
  placeholder?: string;
  suggestions?: string[];
  isRequired?: boolean;
  /** Makes it a box of this many lines. */
  lines?: number;
}): VNode {
  const id = useId();
  const shared = {
    id,
    value: props.value,
    placeholder: props.placeholder,
    required: props.isRequired,
    spellcheck: false,
    "aria-describedby": `${id}-help`,
    onInput: (event: { currentTarget: { value: string } }) =>
      props.onInput(event.currentTarget.value),
  };
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      {props.lines ? (
        <textarea {...shared} rows={props.lines} />
      ) : (
        <input {...shared} type="text" autocomplete="off" list={`${id}-list`} />
      )}
      <datalist id={`${id}-list`}>
        {props.suggestions?.map((value) => (
          <option value={value} />
        ))}
      </datalist>
      <small id={`${id}-help`}>{props.help}</small>
    </div>
  );
}

export function Choice(props: {
  label: string;
  value: string;
  /** Each one's value and label. */
  options: (readonly [string, string])[];
  onChoose: (value: string) => void;
}): VNode {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      <select id={id} value={props.value} onChange={(it) => props.onChoose(it.currentTarget.value)}>
        {props.options.map(([value, label]) => (
          <option value={value}>{label}</option>
        ))}
      </select>
    </div>
  );
}

export function Check(props: {
  label: string;
  isOn: boolean;
  onChange: (isOn: boolean) => void;
}): VNode {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={props.isOn}
        onChange={(event) => props.onChange(event.currentTarget.checked)}
      />
      {props.label}
    </label>
  );
}

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

/** It is open for as long as it is rendered. */
export function Dialog({ title, onClose, children }: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    element?.querySelector<HTMLElement>("input, textarea")?.focus();
    // Closing gives the focus back to whatever had it.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onCancel={onClose}>
      <header>
        <h2>{title}</h2>
        <button type="button" class="quiet" aria-label="Close" onClick={onClose}>
          <Icon name="close" />
        </button>
      </header>
      {children}
    </dialog>
  );
}

interface FormProps {
  verb: string;
  isDestructive?: boolean;
  onSubmit: () => Promise<unknown>;
  children: ComponentChildren;
}

/** Fields and their button, with the error if submitting fails. */
export function Form(props: FormProps): VNode {
  const action = useAction();
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    action.run(props.onSubmit);
  };
  return (
    <form onSubmit={onSubmit}>
      {props.children}
      <Trouble problem={action.problem} />
      <footer>
        <button class={props.isDestructive ? "danger" : "primary"} aria-busy={action.isBusy}>
          {props.verb}
        </button>
      </footer>
    </form>
  );
}

/** A form in a dialog, which closes once it has been submitted. */
export function FormDialog(props: DialogProps & FormProps): VNode {
  return (
    <Dialog title={props.title} onClose={props.onClose}>
      <Form {...props} onSubmit={() => props.onSubmit().then(props.onClose)} />
    </Dialog>
  );
}
