/** The parts of the API's answers that the console reads. `/openapi.json` describes them in full. */

import type { Fields } from "./json";

export interface Problem {
  code: string;
  message: string;
  hint?: string | null;
  line?: number;
  column?: number;
  /** In bytes of UTF-8. */
  span?: [number, number];
  label?: string;
}

export interface Session {
  right: "admin" | "read" | "send" | "any";
  version: string;
}

export interface Lag {
  events: number;
  seconds: number;
}

export interface OutputStatus {
  name: string;
  revisable: boolean;
  added: number;
  retracted: number;
  sink: { url: string; rows: number; lag: number; error: string | null } | null;
}

export interface OperatorStatus {
  rows_in: number;
  rows_out: number;
  state_rows: number;
  state_bytes: number;
}

export interface Job {
  name: string;
  state: "recovering" | "running" | "stopped" | "failed";
  error: string | null;
  watermark: string | null;
  watermark_delay: number | null;
  horizon: string | null;
  waiting_on: string;
  next_result_at: string | null;
  events_in: number;
  rejected: Record<string, number>;
  lag: Lag;
  memory_bytes: number;
  inputs: { name: string; url: string; lag: Lag }[];
  outputs: OutputStatus[];
  operators: OperatorStatus[];
  processes: { member: string; workers: number }[];
  missed: { from: string; to: string; events: number } | null;
  warnings: string[];
}

export interface TimeSettings {
  out_of_order?: string;
  on_late?: string;
  revise_for?: string;
}

/** A job has further fields, which the console passes on as they came. */
export interface Definition {
  query: string;
  compat?: string;
  start?: string;
  inputs?: Record<string, string>;
  references?: Record<string, string>;
  outputs?: Record<string, string>;
  functions?: Record<string, { source?: string }>;
  time?: TimeSettings;
}

export interface PlanNode {
  id: number;
  title: string;
  inputs: number[];
  details: Record<string, string>;
  exchange: string | null;
  state: { keeps: string; seconds: number | null } | null;
}

export interface Plan {
  inputs: { name: string; reference: boolean }[];
  nodes: PlanNode[];
  outputs: { name: string; node: number; columns: string[] | null }[];
}

export interface Reject {
  reason: string;
  message: string;
  position: { input: string; partition?: number; offset: number } | null;
  event: string | null;
  arrival?: string | null;
}

export interface Outcome {
  outputs: Record<string, Fields[]>;
  rejects: Reject[];
  warnings: string[];
}

export interface Hub {
  name: string;
  partitions: number;
  retention: string;
  events: number;
  bytes: number;
  offsets: { start: number; end: number }[];
  groups: Record<string, Record<string, number>>;
  jobs: string[];
}

export interface HubEvent {
  partition: number;
  offset: number;
  arrival: string;
  key: string | null;
  properties?: Fields;
  event: Fields | null;
  text?: string;
  error?: string;
}

export interface Receipt {
  partition: number;
  offset: number;
  count: number;
  malformed: number;
  warning?: string;
}

export interface Decoded {
  events: Fields[];
  malformed: { line: number; message: string }[];
  more: boolean;
}

export interface Term {
  name: string;
  signature: string;
  summary: string;
}

export interface Example {
  name: string;
  query: string;
  input: { alias: string; file: string };
  reference: { alias: string; file: string } | null;
}

export interface Member {
  name: string;
  role: "server" | "worker";
  address: string | null;
  cores: number;
  joined: string | null;
  jobs: { job: string; process: number; workers: number; partitions: Record<string, number[]> }[];
}

export interface Cluster {
  listen: string | null;
  members: Member[];
}
