/** The frame around every page: navigation, theme, and the state of the connection. */

import type { VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { problemOf } from "./api/client";
import { ClusterPage } from "./pages/cluster";
import { HubList } from "./pages/hubs/list";
import { HubPage } from "./pages/hubs/page";
import { JobList } from "./pages/jobs/list";
import { JobPage } from "./pages/jobs/page";
import { Overview } from "./pages/overview";
import { QueryPage } from "./pages/query/page";
import { SignIn } from "./pages/sign-in";
import { link, route } from "./state/route";
import { isConnected } from "./state/server";
import { isAdmin, session, signOut } from "./state/session";
import { stored } from "./state/stored";
import { sentence } from "./ui/format";
import { Icon, type IconName } from "./ui/icon";
import { Loading, Notice, Trouble } from "./ui/notices";

const PAGES: { id: IconName; show: (name: string) => VNode }[] = [
  { id: "overview", show: () => <Overview /> },
  { id: "query", show: (name) => <QueryPage job={name} /> },
  { id: "jobs", show: (name) => (name ? <JobPage name={name} /> : <JobList />) },
  { id: "hubs", show: (name) => (name ? <HubPage name={name} /> : <HubList />) },
  { id: "cluster", show: () => <ClusterPage /> },
];

const THEMES = ["system", "light", "dark"];
const theme = stored("theme", "system");
theme.subscribe((name) => (document.documentElement.dataset.theme = name));

function nextTheme(): void {
  theme.value = THEMES[THEMES.indexOf(theme.value) + 1] ?? "system";
}

function Navigation({ current }: { current: string }): VNode {
  return (
    <aside>
      <a class="brand" href={link("")} aria-label="Freshet">
        <Icon name="waves" />
        <span>Freshet</span>
      </a>
      <nav aria-label="Pages">
        {PAGES.map(({ id }) => (
          <a href={link(id)} aria-current={id === current ? "page" : undefined}>
            <Icon name={id} />
            {sentence(id)}
          </a>
        ))}
      </nav>
      <footer>
        <button
          type="button"
          class="quiet"
          aria-label={`Theme: ${theme.value}`}
          onClick={nextTheme}
        >
          <Icon name="theme" />
          <span>Theme: {theme.value}</span>
        </button>
        <button type="button" class="quiet" aria-label="Sign out" onClick={() => signOut()}>
          <Icon name="leave" />
          <span>Sign out</span>
        </button>
        <small>
          Version {session.value?.version}
          {!isAdmin.value && " · read only"}
        </small>
      </footer>
    </aside>
  );
}

/** If a page fails, the others can still be reached. */
function Guarded({ children }: { children: VNode | undefined }): VNode | undefined {
  const error: unknown = useErrorBoundary()[0];
  const hint = "this is a bug in the console; reload the page to go on";
  return error ? <Trouble problem={{ ...problemOf(error), hint }} /> : children;
}

function Shell(): VNode {
  const { page, name } = route.value;
  const shown = PAGES.find(({ id }) => id === page) ?? PAGES[0];
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo({ top: 0 });
  }, [page, name]);
  return (
    <div class="shell">
      <Navigation current={shown?.id ?? ""} />
      <main ref={main} tabIndex={-1}>
        {!isConnected.value && (
          <Notice tone="bad">
            <span>
              <strong>Disconnected.</strong> This is what the server last said. The page carries on
              once it is back.
            </span>
            <span class="spinner" />
          </Notice>
        )}
        <Guarded key={`${page}/${name}`}>{shown?.show(name)}</Guarded>
      </main>
    </div>
  );
}

export function App(): VNode {
  if (session.value === undefined) return <Loading />;
  return session.value ? <Shell /> : <SignIn />;
}
