// Where boxes and arcs go. An arc is [from, to].

import { lattice } from "./lattice.js";
import { layers } from "./layers.js";

// Layers show direction best, so they are used while they fit a screen at a size that can be read.
const MOST_IN_LAYERS = 50;
const READABLE_SPAN = 1300;

export const arcKey = (from, to) => JSON.stringify([from, to]);

/**
 * Lays out `sizes`, a map from names to {width, height}, for a window `shape` times as wide as it
 * is tall. Gives `boxes` by name, `routes` by arc key, and the `width` and `height` of the whole.
 */
export function arrange(sizes, arcs, { gap = 24, shape = 1.4 } = {}) {
  const names = [...sizes.keys()];
  const drawn = arcs.filter(([from, to]) => sizes.has(from) && sizes.has(to));
  const numbered = [
    [...sizes.values()],
    drawn.map((arc) => arc.map((name) => names.indexOf(name))),
  ];
  const span = ({ width, height }) => Math.max(width / shape, height);
  const directions = names.length <= MOST_IN_LAYERS ? ["TB", "LR"] : [];
  const { boxes, routes, width, height } =
    directions
      .map((direction) => layers(...numbered, gap, direction))
      .filter((attempt) => span(attempt) <= READABLE_SPAN)
      .sort((a, b) => span(a) - span(b))[0] ?? lattice(...numbered, gap, shape);
  return {
    width,
    height,
    boxes: new Map(names.map((name, at) => [name, boxes[at]])),
    routes: new Map(drawn.map((arc, at) => [arcKey(...arc), routes[at]])),
  };
}

/** All of `names`, or if they are too many, the `most` that are fewest arcs from `centre`. */
export function neighbourhood(names, arcs, centre, most) {
  if (names.length <= most) return names;
  const beside = new Map(names.map((name) => [name, []]));
  for (const [from, to] of arcs) {
    beside.get(from).push(to);
    beside.get(to).push(from);
  }
  const near = new Set([centre]);
  for (const name of near) {
    for (const next of beside.get(name)) if (near.size < most) near.add(next);
  }
  return names.filter((name) => near.has(name));
}

export const place = ({ x, y, width, height }) => ({
  left: `${x - width / 2}px`,
  top: `${y - height / 2}px`,
  width: `${width}px`,
  height: `${height}px`,
});
