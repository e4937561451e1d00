// Family scores by gossip, in the four scenarios of the DiSC demonstration.

import { useJob } from "../parts/job.js";
import { Empty, Loading, Problem } from "../parts/widgets.js";
import { html } from "../vendor/preact.min.js";
import { Configure } from "./configure.js";
import { Summary } from "./summary.js";
import { Update } from "./update.js";
import { Watch } from "./watch.js";

export function ScoringView({ fleet, model }) {
  const [job, follow] = useJob("scoring");
  return html`
    <${Configure} fleet=${fleet} model=${model} job=${job} follow=${follow} />
    <div class="stack" key=${job?.id}>
      ${
        !job &&
        html`
        <${Empty} title="Score families by gossip">
          ${
            "Each node counts its own rows, then trades tables with random peers until every " +
            "family's owners hold the sum. Start a run to watch it converge, add rows, and " +
            "download the scores."
          }
        <//>
      `
      }
      <${Problem} reason=${job?.error} />
      ${job?.running && !job.frames.length && html`<${Loading}>Counting…<//>`}
      ${job?.frames.length > 0 && html`<${Watch} job=${job} />`}
      ${
        job?.phases.length > 0 &&
        html`
        <${Update} job=${job} follow=${follow} limits=${fleet.limits} />
        <${Summary} job=${job} />
      `
      }
    </div>
  `;
}
