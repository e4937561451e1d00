// A variable's states, as bars that set evidence when pressed.

import { chance, percent } from "../format.js";
import { html } from "../vendor/preact.min.js";

const along = (share) => `${100 * share}%`;
const precise = (share) => chance(Math.log(share));

export function States({ variable, observed, beliefs, onToggle, most, detailed, tabbable = true }) {
  const posterior = observed === undefined ? beliefs.posteriors.get(variable.name) : null;
  const prior = posterior && beliefs.priors.get(variable.name);
  return variable.states.slice(0, most).map((state, at) => {
    const share = observed === undefined ? posterior?.shares[at] : Number(state === observed);
    const [low, high] = posterior?.bounds[at] ?? [];
    const bounds = low < high ? `${precise(low)} to ${precise(high)}` : posterior && "exact";
    return html`
      <button class="state" aria-pressed=${state === observed} tabindex=${tabbable ? 0 : -1}
        title=${bounds ? `${state}: ${bounds}` : state}
          onClick=${() => onToggle(variable.name, state)}>
        <span class="name">${state}</span>
        <span class="belief">
          <i class="share" style=${{ width: along(share ?? 0) }}></i>
          ${
            low < high &&
            html`
            <i class="bounds" style=${{ left: along(low), right: along(1 - high) }}></i>
          `
          }
          ${prior && html`<i class="prior" style=${{ left: along(prior.shares[at]) }}></i>`}
        </span>
        <span class="number">
          ${share === undefined ? "–" : (detailed ? precise : percent)(share)}
        </span>
        ${detailed && bounds && html`<small>${bounds}</small>`}
      </button>
    `;
  });
}
