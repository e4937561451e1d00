// A layout in layers, with parents before their children.

import { Graph, layout } from "../vendor/dagre.min.js";

/** As `lattice`. `rankdir` is "TB" for layers that run down, or "LR" for across. */
export function layers(sizes, arcs, gap, rankdir) {
  const graph = new Graph().setGraph({ rankdir, nodesep: gap, ranksep: 2 * gap, edgesep: 10 });
  sizes.forEach((size, at) => graph.setNode(`n${at}`, { ...size }));
  for (const [from, to] of arcs) graph.setEdge(`n${from}`, `n${to}`, {});
  layout(graph);
  const boxes = sizes.map((_, at) => graph.node(`n${at}`));
  const routes = arcs.map(([from, to]) => {
    const between = graph.edge(`n${from}`, `n${to}`).points.slice(1, -1);
    return route(boxes[from], between, boxes[to], rankdir === "TB");
  });
  return { ...graph.graph(), boxes, routes };
}

/**
 * Dagre's own routes cut behind other boxes. These move sideways only in the gaps between layers,
 * which is where the first, third and so on of the points `between` lie.
 */
function route(from, between, to, isDown) {
  const [along, depth] = isDown ? ["y", "height"] : ["x", "width"];
  const [across, breadth] = isDown ? ["x", "width"] : ["y", "height"];
  const port = (box, other) => ({
    [along]: box[along] + (Math.sign(other[along] - box[along]) * box[depth]) / 2,
    [across]: box[across] + 0.35 * box[breadth] * Math.tanh((other[across] - box[across]) / 400),
  });
  return [port(from, to), ...between, port(to, from)].flatMap((point, at, points) =>
    at % 2
      ? [at - 1, at + 1].map((side) => ({ ...point, [across]: points[side][across] }))
      : [point],
  );
}
