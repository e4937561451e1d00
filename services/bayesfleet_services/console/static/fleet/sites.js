// Every site and its standing, those in trouble first.

import { bytes, duration, sentence, whole } from "../format.js";
import { Panel, Table } from "../parts/widgets.js";
import { html, useState } from "../vendor/preact.min.js";

const MOST_SHOWN = 200;
const TONES = { held: "bad", stale: "warn", live: "good", left: "", retired: "" };
const rank = (site) => Object.keys(TONES).indexOf(site.standing);

export function Sites({ fleet }) {
  const [wanted, setWanted] = useState("");
  const sites = fleet.sites
    .filter(({ name }) => name.toLowerCase().includes(wanted.toLowerCase()))
    .sort((a, b) => rank(a) - rank(b));
  const filter =
    (fleet.sites.length > 8 || wanted) &&
    html`
    <input type="search" placeholder="Filter sites" aria-label="Filter sites" value=${wanted}
      onInput=${(event) => setWanted(event.target.value)} />
  `;
  return html`
    <${Panel} title="Sites" aside=${filter}>
      <${Table} label="Table of sites"
        headings=${["Site", "Standing", "#Rows", "#Rows/s", "#Up", "#Down"]}>
        ${sites.slice(0, MOST_SHOWN).map(
          (site) => html`
          <tr key=${site.name}>
            <th scope="row">${site.name}</th>
            <td>
              <span class="tag dotted ${TONES[site.standing]}">${site.standing}</span>
              ${
                site.since &&
                html`
                <small> for ${duration(Math.max(fleet.time - site.since, 0))}</small>
              `
              }
              ${site.reason && html`<small class="reason">${sentence(site.reason)}</small>`}
            </td>
            <td class="number">${whole(site.rows)}</td>
            <td class="number">${site.rate === undefined ? "–" : whole(site.rate)}</td>
            <td class="number">${bytes(site.bytes.up)}</td>
            <td class="number">${bytes(site.bytes.down)}</td>
          </tr>
        `,
        )}
      <//>
      ${
        sites.length > MOST_SHOWN &&
        html`
        <small>${`${whole(sites.length - MOST_SHOWN)} more; filter to find them.`}</small>
      `
      }
    <//>
  `;
}
