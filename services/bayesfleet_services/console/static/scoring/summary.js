// The fourth scenario: what the run cost, how near it came, and the scores.

import { bytes, counted, familyName, percent, SCORES, tenths, whole } from "../format.js";
import { Figures, Notice, Panel, Warnings } from "../parts/widgets.js";
import { html } from "../vendor/preact.min.js";

export function Summary({ job }) {
  const phase = job.phases.at(-1);
  const total = phase.so_far;
  const error = job.frames[phase.frames - 1]?.mean_error;
  const ticks = job.phases.reduce((sum, each) => sum + each.ticks, 0);
  const truth = job.live ? "" : `; from true counts, ${tenths(phase.true_watched_score)}`;
  const leftOut = phase.incomplete_rows
    ? `; ${whole(phase.incomplete_rows)} more lack a value`
    : "";
  const figures = [
    ["Families", whole(job.families), `on ${counted(phase.rows, "row")}${leftOut}`],
    [
      "Watched score",
      tenths(phase.watched_score),
      `${SCORES[job.score]} of ${familyName(job.watched)}${truth}`,
    ],
    !job.live && ["Mean relative error", percent(error, 2), "of counts at the owners, sampled"],
    ["Mean list size", tenths(total.mean_list_size), "families a node"],
    ["Bandwidth", bytes(total.bytes), ticks > 0 && `${bytes(total.bytes / ticks)} a tick`],
    ["Messages", whole(total.messages), `in ${tenths(ticks)} ticks`],
    ["Packet loss", percent(total.loss)],
    ["Compression gain", `${tenths(total.compression_gain)}×`, "over 64-bit numbers"],
  ];
  const download = html`
    <a class="button primary" href="api/jobs/${job.id}/scores.csv" download>Download scores</a>
  `;
  return html`
    <${Panel} step="4" title="Summary" aside=${download}>
      <${Figures} figures=${figures} />
      ${
        job.cell_error > 0 &&
        html`
        <${Notice} tone="warn">
          ${
            `Each count has a standard deviation of ${percent(job.cell_error)}. That noise ` +
            "favours larger families, so do not choose a graph by these scores."
          }
        <//>
      `
      }
      <${Warnings} warnings=${job.warnings} />
    <//>
  `;
}
