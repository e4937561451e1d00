// Why scoring or learning cannot start, said before anyone tries.

import { listing } from "../format.js";
import { html } from "../vendor/preact.min.js";
import { Notice } from "./widgets.js";

/** A notice, or null if nothing is known to be in the way. The coordinator has the last word. */
export function obstacle(fleet, { needsKeptRows }) {
  if (!fleet.is_operator) {
    return html`<${Notice}>You are signed in as a reader. This needs an operator's token.<//>`;
  }
  if (!needsKeptRows) return null;
  if (fleet.without_kept_rows.length) {
    return html`
      <${Notice} tone="warn">
        ${`No rows are kept at ${listing(fleet.without_kept_rows)}. Workers need `}
        <code>--keep-rows</code> to count other families.
      <//>
    `;
  }
  return fleet.rows ? null : html`<${Notice} tone="warn">The fleet has no rows yet.<//>`;
}
