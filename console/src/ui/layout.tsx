/** The pieces that pages are laid out with. */

import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";

export function Page(props: {
  title: string;
  parent?: { title: string; href: string };
  badge?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}): VNode {
  useEffect(() => void (document.title = `${props.title} · Freshet`), [props.title]);
  return (
    <>
      <header class="page-head">
        {props.parent && (
          <a class="crumb" href={props.parent.href}>
            {props.parent.title}
          </a>
        )}
        <h1>{props.title}</h1>
        {props.badge}
        <div class="actions">{props.actions}</div>
      </header>
      {props.children}
    </>
  );
}

export function Card(props: {
  title: string;
  href?: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}): VNode {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h2>{props.href ? <a href={props.href}>{props.title}</a> : props.title}</h2>
        <div class="actions">{props.aside}</div>
      </header>
      {props.children}
    </section>
  );
}

/** A short table. A heading that begins with `#` is that of a column of figures. */
export function Table(props: { headings: string[]; rows: ComponentChildren[][] }): VNode {
  const kinds = props.headings.map((heading) => (heading.startsWith("#") ? "figure" : ""));
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {props.headings.map((heading, column) => (
              <th class={kinds[column]}>{heading.replace("#", "")}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((cells) => (
            <tr>
              {cells.map((cell, column) => (
                <td class={kinds[column]}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Facts({ facts }: { facts: [string, ComponentChildren][] }): VNode {
  return (
    <dl class="facts">
      {facts.map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Tile(props: {
  label: string;
  value: string;
  note?: string;
  trend?: number[];
}): VNode {
  return (
    <div class="tile" role="group" aria-label={props.label}>
      <span class="muted">{props.label}</span>
      <strong>{props.value}</strong>
      <span class="muted">{props.note}</span>
      {props.trend && <Sparkline values={props.trend} />}
    </div>
  );
}

/** The last minute of a figure, from zero up. */
export function Sparkline({ values }: { values: number[] }): VNode {
  const recent = values.slice(-61).filter(Number.isFinite);
  const [top, step] = [Math.max(...recent) || 1, 60 / Math.max(1, recent.length - 1)];
  const points = recent.map((value, index) => `${index * step},${19 - (17 * value) / top}`);
  return (
    <svg class="sparkline" viewBox="0 0 60 20" preserveAspectRatio="none" aria-hidden="true">
      <polyline points={points.join(" ")} />
    </svg>
  );
}
