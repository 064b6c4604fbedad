/** What stands in for content, or warns about it. */

import type { ComponentChildren, VNode } from "preact";
import type { Problem } from "../api/types";
import { sentence } from "./format";

/** A message of the server, with what is between backticks set as code. */
export function Prose({ text }: { text: string }): VNode {
  const parts = text.split(/`([^`]*)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code>{part}</code> : part))}</>;
}

export function Notice(props: {
  tone: "good" | "warn" | "bad";
  children: ComponentChildren;
}): VNode {
  return (
    <div class={`notice ${props.tone}`} role={props.tone === "bad" ? "alert" : "status"}>
      {props.children}
    </div>
  );
}

export function Trouble({ problem }: { problem: Problem | null | undefined }): VNode | null {
  if (!problem) return null;
  const { line, column, message, hint, code } = problem;
  return (
    <Notice tone={code === "doubtful" ? "warn" : "bad"}>
      <div>
        {line !== undefined && <strong>{`Line ${line}, column ${column ?? 1}: `}</strong>}
        <Prose text={line === undefined ? sentence(message) : message} />
        {hint && (
          <div class="hint">
            <Prose text={sentence(hint)} />
          </div>
        )}
      </div>
    </Notice>
  );
}

export function Warnings({ texts }: { texts: string[] }): VNode {
  return (
    <>
      {texts.map((message) => (
        <Trouble problem={{ code: "doubtful", message }} />
      ))}
    </>
  );
}

export function Empty(props: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <strong>{props.title}</strong>
      {props.children}
    </div>
  );
}

/** Stands in for what has not come yet, or cannot. */
export function Loading({ problem }: { problem?: Problem }): VNode {
  if (problem) return <Trouble problem={problem} />;
  return (
    <div class="empty" role="status">
      <span class="spinner" />
      Loading
    </div>
  );
}
