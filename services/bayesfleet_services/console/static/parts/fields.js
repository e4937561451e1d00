// Labelled inputs, each bound to one entry of a form's state.

import { SCORES } from "../format.js";
import { html, useId, useState } from "../vendor/preact.min.js";

/** Gives the values, and `bind(name)`, the properties that tie a field to one of them. */
export function useForm(initial) {
  const [values, setValues] = useState(initial);
  const bind = (name) => ({
    value: values[name],
    set: (value) => setValues((now) => ({ ...now, [name]: value })),
  });
  return [values, bind];
}

export const submitting = (work) => (event) => {
  event.preventDefault();
  work();
};

function Field({ label, wide, control }) {
  const id = useId();
  return html`
    <div class="field ${wide ? "wide" : ""}"><label for=${id}>${label}</label>${control(id)}</div>
  `;
}

/** The value stays text, as it was typed. */
export const NumberField = ({ label, wide, value, set, ...rules }) => html`
  <${Field} label=${label} wide=${wide} control=${(id) => html`
    <input id=${id} type="number" required value=${value}
      onInput=${(event) => set(event.target.value)} ...${rules} />
  `} />
`;

/** Each choice is [value, text]. */
export const ChoiceField = ({ label, wide, value, set, choices }) => html`
  <${Field} label=${label} wide=${wide} control=${(id) => html`
    <select id=${id} value=${value} onChange=${(event) => set(event.target.value)}>
      ${choices.map(([choice, text]) => html`<option value=${choice}>${text}</option>`)}
    </select>
  `} />
`;

export const FileField = ({ label, set }) => html`
  <${Field} label=${label} wide control=${(id) => html`
    <input id=${id} type="file" required onChange=${(event) => set(event.target.files[0])} />
  `} />
`;

export const CheckField = ({ label, value, set }) => html`
  <label class="check wide">
    <input type="checkbox" checked=${value} onChange=${(event) => set(event.target.checked)} />
    ${label}
  </label>
`;

export const ScoreFields = ({ bind }) => html`
  <${ChoiceField} label="Score" choices=${Object.entries(SCORES)} ...${bind("score")} />
  ${
    bind("score").value === "bdeu" &&
    html`
    <${NumberField} label="Equivalent rows" min="0" step="any" ...${bind("ess")} />
  `
  }
`;
