// A compact layout for graphs whose layers would be far wider than any screen.
//
// Boxes take the places of a brick wall, and swap by simulated annealing (Kirkpatrick, Gelatt and
// Vecchi, 1983) until arcs are short and mostly point down. The same graph always looks the same.

const SPARE_PLACES = 1.12;
const SWAPS_PER_BOX = 2500;
const UPWARD_COST = 1;
const BOW = 0.12;

/** `sizes` is a list, and an arc is two positions in it. Gives `boxes` and `routes` in order. */
export function lattice(sizes, arcs, gap, shape) {
  const pitch = Math.max(...sizes.map(({ width }) => width)) + gap;
  const meanHeight = sizes.reduce((sum, { height }) => sum + height, 0) / sizes.length + 2 * gap;
  const columns = Math.ceil(Math.sqrt((SPARE_PLACES * sizes.length * shape * meanHeight) / pitch));
  const rows = Math.ceil((SPARE_PLACES * sizes.length) / columns);
  const places = Array.from({ length: rows * columns }, (_, at) => {
    const row = Math.floor(at / columns);
    return { row, x: pitch * ((at % columns) + (row % 2) / 2 + 0.5) };
  });
  const cost = (from, to) =>
    Math.hypot((from.x - to.x) / meanHeight, from.row - to.row) +
    UPWARD_COST * (to.row <= from.row);
  anneal(places, sizes.length, arcs, cost);

  const boxes = sizes.map((size, at) => ({ ...size, ...places[at] }));
  let top = 0;
  for (let row = 0; row < rows; row++) {
    const members = boxes.filter((box) => box.row === row);
    const height = Math.max(0, ...members.map((box) => box.height));
    for (const box of members) box.y = top + height / 2;
    top += height + 1.5 * gap;
  }
  const routes = arcs.map(([from, to]) => route(boxes[from], boxes[to]));
  return { boxes, routes, width: pitch * (columns + 0.5), height: top - 1.5 * gap };
}

/** Reorders `places`, of which the first `count` are the boxes' and the rest empty. */
function anneal(places, count, arcs, cost) {
  const touching = places.map((_, box) => arcs.filter((arc) => arc.includes(box)));
  const strain = (box) =>
    touching[box].reduce((sum, arc) => sum + cost(places[arc[0]], places[arc[1]]), 0);
  const swap = (a, b) => ([places[a], places[b]] = [places[b], places[a]]);
  let seed = 1;
  const random = () => (seed = (48271 * seed) % 2147483647) / 2147483647;
  const swaps = SWAPS_PER_BOX * count;
  for (let step = 0; step < swaps; step++) {
    const [a, b] = [Math.floor(random() * count), Math.floor(random() * places.length)];
    const tolerated = strain(a) + strain(b) - 3 * (1 - step / swaps) ** 2 * Math.log(random());
    swap(a, b);
    if (strain(a) + strain(b) > tolerated) swap(a, b);
  }
}

/** Bowed, so that arcs along one line can be told apart. */
function route(from, to) {
  const bend = {
    x: (from.x + to.x) / 2 + BOW * (to.y - from.y),
    y: (from.y + to.y) / 2 - BOW * (to.x - from.x),
  };
  const border = ({ x, y, width, height }) => {
    const share = Math.min(width / Math.abs(bend.x - x), height / Math.abs(bend.y - y)) / 2;
    return { x: x + share * (bend.x - x), y: y + share * (bend.y - y) };
  };
  return [border(from), bend, border(to)];
}
