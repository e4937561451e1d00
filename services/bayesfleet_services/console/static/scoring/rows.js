// Where a simulated run gets its rows, at the start and at each update.

import { post, upload } from "../api.js";
import { ChoiceField, FileField, NumberField } from "../parts/fields.js";
import { html } from "../vendor/preact.min.js";

const SOURCES = [
  ["sample", "From the model"],
  ["file", "From a file"],
];

export const RowFields = ({ label, bind, limits }) => html`
  <${ChoiceField} label=${label} choices=${SOURCES} ...${bind("dataset")} />
  ${
    bind("dataset").value === "sample"
      ? html`<${NumberField} label="Rows" min="1" max=${limits.rows} ...${bind("rows")} />`
      : html`<${FileField} label="File of rows" ...${bind("file")} />`
  }
`;

export const giveRows = (job, { dataset, rows, file }, node = 0) =>
  dataset === "sample"
    ? post(`jobs/${job.id}/sample?node=${node}`, { rows: Number(rows) })
    : upload(`jobs/${job.id}/upload`, file, { node });
