// Line icons, each one path on a grid of 20.

const RING = "M10 2.5a7.5 7.5 0 1 0 0 15a7.5 7.5 0 1 0 0-15";

const PATHS = {
  overview: "M4 16v-5M8 16V4M12 16V8M16 16v-3",
  queue: "M7.5 5H17M7.5 10H17M7.5 15H17M3.5 5h0M3.5 10h0M3.5 15h0",
  feed: "M3 9V8a3 3 0 0 1 3-3h10l-2.5-2.5M17 11v1a3 3 0 0 1-3 3H4l2.5 2.5",
  site: `${RING}M2.5 10h15M10 2.5c-4 4-4 11 0 15c4-4 4-11 0-15`,
  search: "M9 3.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 1 0 0-11M13 13l4 4",
  good: `${RING}M7 10.3l2 2l4-4.5`,
  bad: `${RING}M10 6.5v4M10 13.5h0`,
  warn: "M10 3l8 13.5H2zM10 8.5v3M10 14h0",
  info: `${RING}M10 9.5v4M10 6.5h0`,
  clock: `${RING}M10 6v4l2.5 2`,
  run: "M6 4l10 6l-10 6z",
  retry: "M4 10a6 6 0 1 0 2-4.5L4 7.5M4 3.5v4h4",
  skip: "M4 4.5l8 5.5l-8 5.5zM15.5 4.5v11",
  move: "M3.5 5h13v11.5h-13zM3.5 8.5h13M7 3v3M13 3v3",
  pause: "M7 4.5v11M13 4.5v11",
  cancel: "M5 5l10 10M15 5L5 15",
  apply: "M10 3v9M6.5 8.5L10 12l3.5-3.5M4 16h12",
  add: "M10 4v12M4 10h12",
  previous: "M12 5l-5 5l5 5",
  next: "M8 5l5 5l-5 5",
  theme: "M16.5 12A7 7 0 0 1 8 3.5a7 7 0 1 0 8.5 8.5",
  leave: "M8 3.5H4v13h4M8.5 10H17M14 7l3 3l-3 3",
};

/** @param {string} name */
export function icon(name) {
  const create = (/** @type {string} */ tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = create("svg");
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(create("path")).setAttribute("d", PATHS[name]);
  return svg;
}
