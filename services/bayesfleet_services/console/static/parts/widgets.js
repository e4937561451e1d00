// Small pieces that every view uses.

import { sentence } from "../format.js";
import { html } from "../vendor/preact.min.js";

export const Panel = ({ title, step, aside, children }) => html`
  <section class="panel" aria-label=${title}>
    <header>
      <h2>${step && html`<span class="step">${step}</span>`}${title}</h2>
      ${aside}
    </header>
    ${children}
  </section>
`;

/** Each figure is [label, value, note]. */
export const Figures = ({ figures }) => html`
  <dl class="figures">
    ${figures.filter(Boolean).map(
      ([label, value, note]) => html`
        <div>
          <dt>${label}</dt>
          <dd><b>${value}</b>${note && html`<small>${note}</small>`}</dd>
        </div>
      `,
    )}
  </dl>
`;

export const Notice = ({ tone = "info", children }) => html`
  <div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}>${children}</div>
`;

export const Problem = ({ reason }) =>
  reason && html`<${Notice} tone="bad">${sentence(reason)}<//>`;

export const Warnings = ({ warnings }) =>
  warnings.map((text) => html`<${Notice} tone="warn">${sentence(text)}<//>`);

export const Empty = ({ title, children }) => html`
  <div class="empty">
    <h2>${title}</h2>
    <p>${children}</p>
  </div>
`;

export const Loading = ({ children }) => html`
  <div class="empty" role="status">
    <span class="spinner"></span>
    <p>${children}</p>
  </div>
`;

export const Meter = ({ share, tone = "" }) => html`
  <span class="meter ${tone}"><i style=${{ width: `${100 * (share || 0)}%` }}></i></span>
`;

/** Columns whose heading starts with # hold numbers. */
export const Table = ({ label, headings, children }) => html`
  <div class="scroller" tabindex="0" role="group" aria-label=${label}>
    <table>
      <thead>
        <tr>
          ${headings
            .filter(Boolean)
            .map(
              (text) =>
                html`<th class=${text[0] === "#" ? "number" : ""}>${text.replace("#", "")}</th>`,
            )}
        </tr>
      </thead>
      <tbody>${children}</tbody>
    </table>
  </div>
`;
