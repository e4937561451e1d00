// The third scenario: new rows, and what it took to absorb them.

import { post } from "../api.js";
import { bytes, duration, tenths, whole } from "../format.js";
import { useAction } from "../parts/asking.js";
import { ChoiceField, submitting, useForm } from "../parts/fields.js";
import { Panel, Problem, Table } from "../parts/widgets.js";
import { html } from "../vendor/preact.min.js";
import { giveRows, RowFields } from "./rows.js";

const HEADINGS = ["Stage", "#New rows", "#Ticks", "#Time", "#Messages", "#Bytes", "#Watched score"];

export function Update({ job, follow, limits }) {
  const [form, bind] = useForm({ dataset: "file", rows: 10000, node: 0 });
  const action = useAction();
  const absorb = () => (job.live ? post(`jobs/${job.id}/again`) : giveRows(job, form, form.node));
  const nodes = job.names.map((name, at) => [at, `Node ${name}`]);
  return html`
    <${Panel} step="3" title="Update">
      <form class="inline"
        onSubmit=${submitting(() => action.run(async () => follow(await absorb())))}>
        ${
          job.live
            ? html`
          <p class="quiet wide">
            Rows stay at their sites: give them to a worker with <code>bayesfleet send</code>
            ${". Only the new ones are then counted."}
          </p>
        `
            : html`
          <${RowFields} label="New rows" bind=${bind} limits=${limits} />
          <${ChoiceField} label="Arriving at" choices=${nodes} ...${bind("node")} />
        `
        }
        <button disabled=${job.running || action.isBusy}>Absorb new rows</button>
      </form>
      <${Problem} reason=${action.error} />
      <${Table} label="Table of stages" headings=${HEADINGS}>
        ${job.phases.map(
          (phase, at) => html`
          <tr>
            <th scope="row">${at ? `Update ${at}` : "First run"}</th>
            <td class="number">${whole(phase.rows - (job.phases[at - 1]?.rows ?? 0))}</td>
            <td class="number">${tenths(phase.ticks)}</td>
            <td class="number">${duration(phase.seconds)}</td>
            <td class="number">${whole(phase.messages)}</td>
            <td class="number">${bytes(phase.bytes)}</td>
            <td class="number">${tenths(phase.watched_score)}</td>
          </tr>
        `,
        )}
      <//>
    <//>
  `;
}
