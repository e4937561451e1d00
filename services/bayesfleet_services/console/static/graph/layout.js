// Where boxes and arcs go. An arc is [from, to].

import { Graph, layout } from "../vendor/dagre.min.js";

export const arcKey = (from, to) => JSON.stringify([from, to]);

/**
 * Layers that run down or across, whichever better fills a window `shape` times as wide as tall.
 * `sizes` maps names to {width, height}. Gives `boxes` by name, `routes` by arc key, and the extent.
 */
export function arrange(sizes, arcs, { gap = 24, shape = 1.4 } = {}) {
  const names = [...sizes.keys()];
  // Dagre keys plain objects by node, so it is given numbers, not users' names.
  const ids = new Map(names.map((name, at) => [name, `n${at}`]));
  const drawn = arcs.filter(([from, to]) => ids.has(from) && ids.has(to));
  const attempts = ["TB", "LR"].map((rankdir) => {
    const graph = new Graph().setGraph({ rankdir, nodesep: gap, ranksep: 2 * gap, edgesep: 10 });
    for (const name of names) graph.setNode(ids.get(name), { ...sizes.get(name) });
    for (const [from, to] of drawn) graph.setEdge(ids.get(from), ids.get(to), {});
    layout(graph);
    const route = ([from, to]) => graph.edge(ids.get(from), ids.get(to)).points;
    return {
      width: graph.graph().width,
      height: graph.graph().height,
      boxes: new Map(names.map((name) => [name, graph.node(ids.get(name))])),
      routes: new Map(drawn.map((arc) => [arcKey(...arc), route(arc)])),
    };
  });
  const bulk = ({ width, height }) => Math.max(width, shape * height);
  return attempts.sort((a, b) => bulk(a) - bulk(b))[0];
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
