// One variable in the graph.

import { place } from "../graph/layout.js";
import { html } from "../vendor/preact.min.js";
import { States } from "./states.js";

// These agree with graph.css, since the layout needs sizes before anything is drawn.
const WIDTH = 212;
const HEAD = 38;
const ROW = 22;
const MOST_ROWS = 7;

export const cardSize = ({ states }) => ({
  width: WIDTH,
  height: HEAD + ROW * Math.min(states.length, MOST_ROWS),
});

export function Card({
  variable,
  box,
  observed,
  isSelected,
  isRelated,
  beliefs,
  onSelect,
  onToggle,
}) {
  const { name, states } = variable;
  const shown = states.length > MOST_ROWS ? MOST_ROWS - 1 : states.length;
  const warnings = beliefs.posteriors.get(name)?.warnings ?? [];
  const isObserved = observed !== undefined;
  const isObservedBelow = states.indexOf(observed) >= shown;
  const nearness = isSelected ? "selected" : isRelated ? "related" : "";
  return html`
    <div class="card ${isObserved ? "observed" : ""} ${nearness}"
      role="group" aria-label=${name} style=${place(box)}>
      <button class="title" title=${name} aria-pressed=${isSelected}
        onClick=${() => onSelect(isSelected ? null : name)}>
        <span class="name">${name}</span>
        ${
          !isObserved &&
          warnings.length > 0 &&
          html`
          <span class="caution" role="img" aria-label="Warning" title=${warnings.join("\n")}>
            !
          </span>
        `
        }
      </button>
      <${States} variable=${variable} observed=${observed} beliefs=${beliefs} onToggle=${onToggle}
        most=${shown} tabbable=${isSelected} />
      ${
        shown < states.length &&
        html`
        <button class="more" tabindex="-1" onClick=${() => onSelect(name)}>
          ${isObservedBelow ? `Given: ${observed}` : `${states.length - shown} more states…`}
        </button>
      `
      }
    </div>
  `;
}
