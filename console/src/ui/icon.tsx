import type { VNode } from "preact";

/** Strokes on a grid of 20 by 20. */
const PATHS = {
  waves: "M2 5q4-4 8 0t8 0M2 10q4-4 8 0t8 0M2 15q4-4 8 0t8 0",
  overview: "M2 11h3.5L8 4l4 12 2.5-5H18",
  query: "M7 5l-5 5 5 5M13 5l5 5-5 5",
  jobs: "M2 3h6v5H2zM12 12h6v5h-6zM5 8v6.5h7",
  hubs: "M3 4h14M3 8h10M3 12h14M3 16h7",
  cluster: "M3 3h14v5.5H3zM3 11.5h14V17H3zM6 5.7h.5M6 14.2h.5",
  theme: "M10 3a7 7 0 100 14 7 7 0 000-14v14M10 7l5-2M10 11l7-2.5M10 15l6.5-2.5",
  leave: "M8 3H4v14h4M8 10h9M14 6.5l3.5 3.5-3.5 3.5",
  play: "M6 4l10 6-10 6z",
  stop: "M5 5h10v10H5z",
  close: "M5 5l10 10M15 5L5 15",
  plus: "M10 4v12M4 10h12",
  upload: "M10 13V3M6 7l4-4 4 4M3 13v4h14v-4",
  download: "M10 3v10M6 9l4 4 4-4M3 13v4h14v-4",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
