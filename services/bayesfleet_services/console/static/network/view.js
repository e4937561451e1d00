// The live model as a graph on which to set evidence.

import { counted } from "../format.js";
import { Arcs } from "../graph/arcs.js";
import { Finder } from "../graph/finder.js";
import { arrange, neighbourhood } from "../graph/layout.js";
import { Viewport } from "../graph/viewport.js";
import { html, useMemo, useState } from "../vendor/preact.min.js";
import { useBeliefs } from "./beliefs.js";
import { Card, cardSize } from "./card.js";
import { Details, Evidence, Key, Movers } from "./inspector.js";

export function NetworkView({ fleet, model, active }) {
  const [facts, setFacts] = useState([]);
  const [selected, setSelected] = useState(null);
  const [destination, setDestination] = useState(null);
  const variables = useMemo(
    () => new Map(model.variables.map((each) => [each.name, each])),
    [model],
  );
  const names = [...variables.keys()];
  const centre = variables.has(destination?.name) ? destination.name : names[0];
  const drawn = neighbourhood(names, model.arcs, centre, fleet.limits.drawn_variables);
  const plan = useMemo(
    () => arrange(new Map(drawn.map((name) => [name, cardSize(variables.get(name))])), model.arcs),
    [model, JSON.stringify(drawn)],
  );
  // The model may have changed since the evidence was set.
  const given = facts.filter(([name, state]) => variables.get(name)?.states.includes(state));
  const observed = new Map(given);
  const related = new Set(model.arcs.filter((arc) => arc.includes(selected)).flat());
  const beliefs = useBeliefs(fleet, given, drawn, active);

  function toggle(name, state) {
    const others = given.filter(([other]) => other !== name);
    setFacts(observed.get(name) === state ? others : [...others, [name, state]]);
  }

  function find(name) {
    setSelected(name);
    setDestination({ name });
  }

  const extent = `${counted(names.length, "variable")}, ${counted(model.arcs.length, "arc")}`;
  return html`
    <div class="stage" aria-busy=${!beliefs.isCurrent}
      onKeyDown=${({ key }) => key === "Escape" && setSelected(null)}>
      <${Viewport} label="Network" plan=${plan} destination=${destination}>
        <${Arcs} plan=${plan} arcs=${model.arcs.map(([from, to]) => ({ from, to }))}
          selected=${selected} />
        ${drawn.map(
          (name) => html`
          <${Card} key=${name} variable=${variables.get(name)} box=${plan.boxes.get(name)}
            observed=${observed.get(name)} isSelected=${name === selected}
              isRelated=${related.has(name)}
            beliefs=${beliefs} onSelect=${setSelected} onToggle=${toggle} />
        `,
        )}
      <//>
      <p class="caption">
        ${
          drawn.length < names.length
            ? `${extent}; showing the ${drawn.length} nearest to ${centre}`
            : extent
        }
      </p>
    </div>
    <aside class="inspector">
      <${Finder} names=${names} onFind=${find} />
      <${Evidence} given=${given} beliefs=${beliefs} onChange=${setFacts} />
      ${
        variables.has(selected)
          ? html`
        <${Details} variable=${variables.get(selected)} arcs=${model.arcs}
          observed=${observed.get(selected)} beliefs=${beliefs} onToggle=${toggle} onFind=${find} />
      `
          : html`
        <section>
          <p class="quiet">Press a variable's name for its bounds and the rows behind it.</p>
        </section>
      `
      }
      <${Movers} variables=${variables} beliefs=${beliefs} onFind=${find} />
      <${Key} />
    </aside>
  `;
}
