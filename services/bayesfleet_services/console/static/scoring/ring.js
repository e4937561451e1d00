// The nodes in a ring. Bright lines are this moment's messages, and faint ones all so far.

import { html } from "../vendor/preact.min.js";

const RADIUS = 128;

export function Ring({ job, frames, chosen, onChoose }) {
  const count = job.names.length;
  const size = Math.min(15, (2.4 * RADIUS) / count);
  const spot = (node) => {
    const angle = (2 * Math.PI * node) / count;
    return [RADIUS * Math.sin(angle), -RADIUS * Math.cos(angle)];
  };
  const chord = (from, to) => {
    const [start, end] = [spot(from), spot(to)];
    return `M${start} Q${start.map((value, axis) => (value + end[axis]) / 4)} ${end}`;
  };
  const { nodes, links } = frames.at(-1);
  const used = frames.flatMap((frame) =>
    frame.links.map(([from, to]) => chord(...[from, to].sort())),
  );
  return html`
    <figure class="ring">
      <figcaption>Messages between nodes</figcaption>
      <svg viewBox="-152 -152 304 304" role="img" aria-label="Messages between nodes">
        <path class="used" d=${[...new Set(used)].join("")} />
        ${links.map(
          ([from, to, , , lost]) => html`
          <path class="message ${lost ? "lost" : ""}" d=${chord(from, to)} />
        `,
        )}
        ${nodes.map(
          ({ converged }, node) => html`
          <g class="node ${converged ? "converged" : ""} ${node === chosen ? "chosen" : ""}"
            transform="translate(${spot(node)})" onClick=${() => onChoose(node)}>
            <title>${job.names[node]}</title>
            ${job.watched_owners.includes(node) && html`<circle class="owner" r=${size + 4} />`}
            <circle r=${size} />
            ${size > 9 && html`<text>${node + 1}</text>`}
          </g>
        `,
        )}
      </svg>
      <ul class="key across">
        <li><i class="dot"></i>Converged</li>
        ${job.watched_owners.length > 0 && html`<li><i class="dot owner"></i>Owner</li>`}
        <li><i class="dash lost"></i>Lost</li>
      </ul>
    </figure>
  `;
}
