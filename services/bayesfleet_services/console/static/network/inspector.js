// Beside the graph: the evidence, what it moved, and one variable in full.

import { chance, percent, sentence, whole } from "../format.js";
import { Notice, Warnings } from "../parts/widgets.js";
import { html } from "../vendor/preact.min.js";
import { movements } from "./beliefs.js";
import { States } from "./states.js";

const MOST_MOVES = 6;

export function Evidence({ given, beliefs, onChange }) {
  const { evidence, error, isCurrent } = beliefs;
  const [low, high] = evidence?.probability_bounds ?? [];
  return html`
    <section aria-label="Evidence">
      <header>
        <h2>Evidence</h2>
        ${
          given.length > 0 &&
          html`
          <button class="link" onClick=${() => onChange([])}>Clear all</button>
        `
        }
      </header>
      ${!given.length && html`<p class="quiet">Press any state to take it as given.</p>`}
      <div class="chips">
        ${given.map(
          ([name, state]) => html`
          <button class="chip" title="Remove"
            onClick=${() => onChange(given.filter(([other]) => other !== name))}>
            ${name} = <b>${state}</b><span aria-hidden="true">×</span>
          </button>
        `,
        )}
      </div>
      ${
        error &&
        html`
        <${Notice} tone="bad">
          <p>${sentence(error.message)}</p>
          ${
            given.length > 0 &&
            html`
            <button class="link" onClick=${() => onChange(given.slice(0, -1))}>
              Take back the last
            </button>
          `
          }
        <//>
      `
      }
      ${
        given.length > 0 &&
        evidence &&
        html`
        <p class="quiet" aria-busy=${!isCurrent}>
          Probability <b>${chance(evidence.log_probability)}</b>
          ${0 < low && low < high && `, from ${chance(Math.log(low))} to ${chance(Math.log(high))}`}
        </p>
      `
      }
      ${
        evidence?.rows === 0 &&
        html`
        <${Notice} tone="warn">No rows have been counted yet, so these answers are the prior's.<//>
      `
      }
      <${Warnings} warnings=${evidence?.warnings ?? []} />
    </section>
  `;
}

export function Details({ variable, arcs, observed, beliefs, onToggle, onFind }) {
  const posterior = observed === undefined && beliefs.posteriors.get(variable.name);
  const relatives = (title, near, far) => {
    const names = arcs.filter((arc) => arc[near] === variable.name).map((arc) => arc[far]);
    const link = (name) =>
      html`<button class="link" onClick=${() => onFind(name)}>${name}</button>`;
    return names.length > 0 && html`<dt>${title}</dt><dd>${names.map(link)}</dd>`;
  };
  return html`
    <section class="details" aria-label="Selected variable">
      <header><h2>${variable.name}</h2></header>
      <div aria-busy=${!beliefs.isCurrent}>
        <${States} variable=${variable} observed=${observed} beliefs=${beliefs}
          onToggle=${onToggle} detailed />
      </div>
      <dl class="facts">
        ${
          posterior &&
          html`
          <dt title="Rows that agree with this question, in the thinnest table used">
            Rows behind it
          </dt>
          <dd>${whole(posterior.support)} of ${whole(beliefs.evidence.rows)}</dd>
          <dt>Bounds hold</dt>
          <dd>
            ${posterior.confidence < 1 ? `with probability ${posterior.confidence}` : "always"}
          </dd>
        `
        }
        ${relatives("Parents", 1, 0)}
        ${relatives("Children", 0, 1)}
      </dl>
      <${Warnings} warnings=${posterior ? posterior.warnings : []} />
    </section>
  `;
}

export function Movers({ variables, beliefs, onFind }) {
  const moves = movements(beliefs).slice(0, MOST_MOVES);
  return (
    moves.length > 0 &&
    html`
    <section aria-label="Moved most">
      <header><h2>Moved most</h2></header>
      <div aria-busy=${!beliefs.isCurrent}>
        ${moves.map(
          ({ name, state, from, to }) => html`
          <button class="row" key=${name} onClick=${() => onFind(name)}>
            <span class="name">
              ${name} <span class="quiet">${variables.get(name)?.states[state]}</span>
            </span>
            <span class="number">
              <span class="quiet">${percent(from, 0)} → </span>${percent(to, 0)}
            </span>
          </button>
        `,
        )}
      </div>
    </section>
  `
  );
}

export const Key = () => html`
  <ul class="key" aria-label="Key">
    <li><span class="belief"><i class="share" style="width: 100%"></i></span>Posterior</li>
    <li>
      <span class="belief"><i class="bounds" style="left: 15%; right: 15%"></i></span>
      Where the answer from pooled rows lies
    </li>
    <li><span class="belief"><i class="prior" style="left: 50%"></i></span>Without the evidence</li>
  </ul>
`;
