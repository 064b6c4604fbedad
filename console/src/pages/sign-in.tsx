import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { refusal, signIn } from "../state/session";
import { Check, Form } from "../ui/controls";
import { Icon } from "../ui/icon";
import { Trouble } from "../ui/notices";

export function SignIn(): VNode {
  const [secret, setSecret] = useState("");
  const [isLasting, setLasting] = useState(false);
  const submit = (): Promise<void> => {
    refusal.value = null;
    return signIn(secret.trim(), isLasting);
  };
  return (
    <main class="sign-in">
      <section class="card">
        <div class="brand">
          <Icon name="waves" />
          <h1>Sign in to Freshet</h1>
        </div>
        <Form verb="Sign in" onSubmit={submit}>
          <Trouble problem={refusal.value && { ...refusal.value, hint: null }} />
          <div class="field">
            <label for="token">Token</label>
            <input
              id="token"
              type="password"
              autocomplete="off"
              autofocus
              required
              value={secret}
              onInput={(event) => setSecret(event.currentTarget.value)}
            />
            <small>
              On the server's machine, <code>freshet token admin</code> prints it.
            </small>
          </div>
          <Check label="Stay signed in on this browser" isOn={isLasting} onChange={setLasting} />
        </Form>
      </section>
    </main>
  );
}
