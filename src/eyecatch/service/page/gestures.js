// Drawing, moving and resizing regions on an image, by mouse, touch and keyboard.

import { getElement } from "./dom.js";
import { moveBox, resizeBox } from "./geometry.js";
import * as state from "./state.js";

const DRAG_THRESHOLD = 4; // In CSS pixels. A shorter movement is a click.
const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const findRegion = (event) => state.getRegion(event.target.closest(".region")?.dataset.id);

export function attachGestures(stage, variant) {
  stage.onpointerdown = (event) => startDrag(stage, variant, event);
  stage.onkeydown = (event) => handleKey(stage, variant, event);
  stage.addEventListener("focusin", (event) => state.selectRegion(findRegion(event).id, variant.id));
  stage.onclick = (event) => {
    if (event.pointerType === "touch") state.selectRegion(findRegion(event)?.id, variant.id);
  };
}

function startDrag(stage, variant, down) {
  if (down.button !== 0 || !down.isPrimary) return;
  let region = findRegion(down);
  const isTouch = down.pointerType === "touch";
  // A finger scrolls the page, unless it is on the selected region.
  if (isTouch && !down.target.closest("[aria-pressed=true]")) return;
  state.selectRegion(region?.id, variant.id);

  const toImagePoint = ({ clientX, clientY }) => {
    const { left, top, width } = stage.getBoundingClientRect();
    return [clientX - left, clientY - top].map((value) => (value * variant.size[0]) / width);
  };
  const origin = toImagePoint(down);
  const isDrawing = !region;
  const startBox = isDrawing ? [...origin, 0, 0] : region.boxes[variant.id];
  const edges = isDrawing ? "se" : down.target.dataset.edges;
  let isDragging = false;

  const handleMove = (move) => {
    if (!isDragging) {
      if (Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) < DRAG_THRESHOLD) return;
      isDragging = true;
      state.recordUndoStep();
    }
    const delta = toImagePoint(move).map((value, axis) => value - origin[axis]);
    const box = edges ? resizeBox(startBox, edges, delta, variant.size) : moveBox(startBox, delta, variant.size);
    if (!region) region = state.addRegion(variant, box);
    else if (isDrawing) state.setBoxInAllVariants(region, variant, box);
    else state.setBox(region, variant, box);
  };
  const controller = new AbortController();
  const { signal } = controller;
  addEventListener("pointermove", (move) => move.isPrimary && handleMove(move), { signal });
  addEventListener("pointercancel", () => controller.abort(), { signal });
  addEventListener("pointerup", () => {
    controller.abort();
    if (region && !isTouch) focusRegion(stage, region);
  }, { signal });
}

export function focusRegion(container, region) {
  // After the render that creates its element.
  requestAnimationFrame(() => container.querySelector(`.region[data-id="${region.id}"]`)?.focus({ preventScroll: true }));
}

function handleKey(stage, variant, event) {
  const region = findRegion(event);
  if (event.key in ARROW_KEYS) {
    const box = region.boxes[variant.id];
    const delta = ARROW_KEYS[event.key].map((step) => step * (event.shiftKey ? 10 : 1));
    const sides = delta.map((step, axis) => Math.min(box[axis + 2] + step, variant.size[axis] - box[axis]));
    const isResize = event.ctrlKey || event.metaKey || event.altKey;
    if (!event.repeat) state.recordUndoStep();
    state.setBox(region, variant, isResize ? [box[0], box[1], ...sides] : moveBox(box, delta, variant.size));
    state.selectRegion(region.id, variant.id);
    requestAnimationFrame(() => event.target.scrollIntoView({ block: "nearest", inline: "nearest" }));
  } else if (event.key === "Enter") {
    const nameField = getElement("region-rows").querySelector(`[data-id="${region.id}"] input`);
    nameField.focus();
    nameField.select();
  } else if (["Delete", "Backspace", "Escape"].includes(event.key)) {
    stage.parentElement.focus({ preventScroll: true });
    if (event.key === "Escape") state.selectRegion(null);
    else state.deleteRegion(region);
  } else {
    return;
  }
  event.preventDefault();
}
