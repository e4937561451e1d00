// A window on a drawing, panned and zoomed by mouse, touch or keyboard.

import { select, zoom, zoomIdentity, zoomTransform } from "../vendor/d3-zoom.min.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../vendor/preact.min.js";

const MARGIN = 24;
const CONTROLS = 48;
const STEP = 80;
const READABLE = 0.55;
const FULL_SIZE = 1.15;
const stillness = matchMedia("(prefers-reduced-motion: reduce)");

/** It fits the `plan` until the user moves it, and goes to each new `destination`: {name}. */
export function Viewport({ label, plan, destination, children }) {
  const frame = useRef();
  const scene = useRef();
  const [camera, setCamera] = useState();

  useLayoutEffect(() => {
    const made = makeCamera(frame.current, scene.current, plan);
    const sizes = new ResizeObserver(made.keepFitted);
    sizes.observe(frame.current);
    setCamera(made);
    return () => sizes.disconnect();
  }, [plan]);

  useEffect(() => {
    const box = plan.boxes.get(destination?.name);
    if (box) camera?.visit(box);
  }, [destination, camera]);

  function onKeyDown(event) {
    const action = {
      "+": () => camera.scale(1.4),
      "=": () => camera.scale(1.4),
      "-": () => camera.scale(1 / 1.4),
      0: () => camera.fit(),
      ArrowLeft: () => camera.shift(STEP, 0),
      ArrowRight: () => camera.shift(-STEP, 0),
      ArrowUp: () => camera.shift(0, STEP),
      ArrowDown: () => camera.shift(0, -STEP),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  return html`
    <div class="viewport" role="group" aria-label=${label} onKeyDown=${onKeyDown}>
      <div class="frame" ref=${frame} tabindex="0"
        onFocusIn=${({ target }) => camera.reveal(target)}>
        <div class="scene" ref=${scene}>${children}</div>
      </div>
      <div class="zoom">
        <button aria-label="Zoom out" title="Zoom out (−)"
          onClick=${() => camera.scale(1 / 1.4)}>−</button>
        <button aria-label="Zoom in" title="Zoom in (+)"
          onClick=${() => camera.scale(1.4)}>+</button>
        <button title="Fit (0)" onClick=${() => camera.fit()}>Fit</button>
      </div>
    </div>
  `;
}

function makeCamera(frame, scene, plan) {
  let isFitted = true;
  const zooming = zoom().scaleExtent([0.02, 2.5]).clickDistance(4);
  zooming.on("zoom", ({ transform: { x, y, k }, sourceEvent }) => {
    if (sourceEvent) isFitted = false;
    scene.style.transform = `translate(${x}px, ${y}px) scale(${k})`;
    scene.style.setProperty("--zoom", k);
    scene.classList.toggle("far", k < READABLE);
  });
  const still = select(frame).call(zooming).on("dblclick.zoom", null);
  const moving = () => (stillness.matches ? still : still.transition().duration(250));
  const looking = (x, y, k) =>
    zoomIdentity
      .translate(frame.clientWidth / 2, frame.clientHeight / 2)
      .scale(k)
      .translate(-x, -y);

  function whole() {
    const across = (frame.clientWidth - 2 * MARGIN) / plan.width;
    const down = (frame.clientHeight - 2 * CONTROLS) / plan.height;
    return looking(plan.width / 2, plan.height / 2, Math.min(across, down, FULL_SIZE));
  }

  function move(how, ...amounts) {
    isFitted = false;
    moving().call(how, ...amounts);
  }

  const shift = (x, y) => {
    const { k } = zoomTransform(frame);
    move(zooming.translateBy, x / k, y / k);
  };

  return {
    shift,
    scale: (factor) => move(zooming.scaleBy, factor),
    visit: ({ x, y }) =>
      move(zooming.transform, looking(x, y, Math.max(zoomTransform(frame).k, 0.9))),
    keepFitted: () => isFitted && frame.clientWidth && still.call(zooming.transform, whole()),
    fit() {
      move(zooming.transform, whole());
      isFitted = true;
    },
    /** Bring what the keyboard has reached into sight. */
    reveal(element) {
      const [inner, outer] = [element, frame].map((each) => each.getBoundingClientRect());
      const overhang = (low, high) =>
        Math.max(outer[low] - inner[low], 0) + Math.min(outer[high] - inner[high], 0);
      const [x, y] = [overhang("left", "right"), overhang("top", "bottom")];
      if ((x || y) && element.matches(":focus-visible")) {
        shift(x + 2 * MARGIN * Math.sign(x), y + 2 * MARGIN * Math.sign(y));
      }
    },
  };
}
