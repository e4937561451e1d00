// The posteriors on the screen, kept current as evidence is set and as the fleet learns.

import { post } from "../api.js";
import { useAsked } from "../parts/asking.js";

const byName = (answer) => new Map(answer?.posteriors.map((each) => [each.name, each]));

/** `given` is a list of [variable, state]. `priors` are the posteriors without it. */
export function useBeliefs(fleet, given, targets, active) {
  const beat = `${fleet.digest} ${fleet.revision} ${fleet.rows}`;
  const useAnswer = (question, isWanted) =>
    useAsked(() => post("posteriors", question), isWanted && JSON.stringify(question), beat);
  const answer = useAnswer({ given, targets }, active);
  const unmoved = useAnswer({ targets }, active && given.length > 0);
  // An outage has a notice of its own.
  const error = answer.isCurrent && answer.error?.status ? answer.error : null;
  return {
    evidence: answer.data?.evidence,
    posteriors: byName(answer.data),
    priors: byName(given.length ? unmoved.data : null),
    isCurrent: answer.isCurrent,
    error,
  };
}

/** The variables that the evidence moves, furthest first, each with the state that gains most. */
export function movements({ posteriors, priors }) {
  const moves = [...posteriors.values()].flatMap(({ name, shares }) => {
    const before = priors.get(name)?.shares;
    if (!before) return [];
    const gains = shares.map((share, state) => share - before[state]);
    const state = gains.indexOf(Math.max(...gains));
    return [{ name, state, gain: gains[state], from: before[state], to: shares[state] }];
  });
  return moves.filter(({ gain }) => gain >= 0.001).sort((a, b) => b.gain - a.gain);
}
