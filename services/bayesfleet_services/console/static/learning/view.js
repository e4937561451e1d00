// Search the fleet's kept rows for a better graph.

import { post } from "../api.js";
import { counted } from "../format.js";
import { useAction } from "../parts/asking.js";
import { NumberField, ScoreFields, submitting, useForm } from "../parts/fields.js";
import { useJob } from "../parts/job.js";
import { obstacle } from "../parts/obstacle.js";
import { Empty, Loading, Problem } from "../parts/widgets.js";
import { html } from "../vendor/preact.min.js";
import { Comparison } from "./comparison.js";

export function LearningView({ fleet, model }) {
  const [job, follow] = useJob("learning");
  const [form, bind] = useForm({ score: "bic", ess: 1, parents: "" });
  const action = useAction();
  const hindrance = obstacle(fleet, { needsKeptRows: true });
  const question = {
    score: form.score,
    ess: form.score === "bdeu" ? Number(form.ess) : undefined,
    max_parents: form.parents === "" ? null : Number(form.parents),
  };
  const search = () => action.run(async () => follow(await post("jobs/search", question)));

  return html`
    <form class="inline toolbar" onSubmit=${submitting(search)}>
      <${ScoreFields} bind=${bind} />
      <${NumberField} label="Most parents" min="0" required=${false} placeholder="Default"
        ...${bind("parents")} />
      <button class=${job?.learned ? "" : "primary"}
        disabled=${Boolean(hindrance) || action.isBusy || job?.running}>Learn a graph</button>
      ${job?.running && html`<button type="button" onClick=${() => follow(null)}>Stop</button>`}
      ${hindrance}
      <${Problem} reason=${action.error ?? job?.error} />
    </form>
    ${
      job?.learned
        ? html`<${Comparison} key=${job.id} fleet=${fleet} model=${model} job=${job} />`
        : job?.running
          ? html`<${Loading}>Searching: ${counted(job.tables, "table")} counted so far…<//>`
          : html`
        <${Empty} title="Learn the graph from the fleet's rows">
          ${
            "Sites send count tables, never rows. The best graph found appears beside the " +
            "current one, and nothing changes until you adopt it."
          }
        <//>
      `
    }
  `;
}
