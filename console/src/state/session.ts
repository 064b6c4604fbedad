/** Signing in and out. */

import { computed, effect, signal } from "@preact/signals";
import { ApiError, call, isTokenRefused, pause, problemOf, token } from "../api/client";
import type { Problem, Session } from "../api/types";
import { takeParameter } from "./route";

const KEY = "freshet.token";

/** Undefined while a token from before is being tried. */
export const session = signal<Session | null | undefined>(undefined);
/** Why the user is not signed in, if not by choice. */
export const refusal = signal<Problem | null>(null);
export const isAdmin = computed(() => session.value?.right === "admin");

function bearer(secret: string): { headers: Record<string, string> } {
  return { headers: { authorization: `Bearer ${secret}` } };
}

/** The token is kept until the tab closes, or if `isLasting` until the user signs out. */
export async function signIn(secret: string, isLasting: boolean): Promise<void> {
  if (!/^[ -~]+$/.test(secret)) throw new Error("a token has only ASCII letters, digits and signs");
  const granted = await call<Session>("GET v1/session", bearer(secret));
  if (granted.right !== "admin" && granted.right !== "read") {
    throw new Error("this token may not read; use the admin token, or one with the right `read`");
  }
  (isLasting ? localStorage : sessionStorage).setItem(KEY, secret);
  [token.value, isTokenRefused.value, refusal.value] = [secret, false, null];
  session.value = granted;
}

export function signOut(reason: Problem | null = null): void {
  localStorage.removeItem(KEY);
  sessionStorage.removeItem(KEY);
  [token.value, refusal.value, session.value] = [null, reason, null];
}

async function redeem(ticket: string): Promise<void> {
  const granted = await call<{ token: string }>("POST v1/session", bearer(ticket));
  await signIn(granted.token, true);
}

/** Signs in with the link's ticket, or else with the token from before. */
async function resume(ticket: string | null): Promise<void> {
  if (ticket !== null) await redeem(ticket).catch(() => undefined);
  const usedUp = { code: "ticket", message: "this link has been used, or is over an hour old" };
  while (!session.peek()) {
    const [ofTab, lasting] = [sessionStorage.getItem(KEY), localStorage.getItem(KEY)];
    const secret = ofTab ?? lasting;
    try {
      if (secret !== null) await signIn(secret, ofTab === null);
      else signOut(ticket === null ? null : usedUp);
      return;
    } catch (error) {
      if (!(error instanceof ApiError && error.isPassing)) return signOut(problemOf(error));
      await pause(1000);
    }
  }
}

export function startSession(): void {
  void resume(takeParameter("ticket"));
  // A link that is pasted into an open tab changes only the fragment.
  addEventListener("hashchange", () => {
    const ticket = takeParameter("ticket");
    if (ticket !== null) void resume(ticket);
  });
  effect(() => {
    const message = "the server no longer accepts your token";
    if (isTokenRefused.value) signOut({ code: "unauthorized", message });
  });
}
