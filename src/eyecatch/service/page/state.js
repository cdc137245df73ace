// The page's state, and every operation that edits it.

import { fitBox, transferBox } from "./geometry.js";

const MAX_UNDO_STEPS = 50;
const MAX_REGIONS = 100; // The server's limit of boxes in one request.

/** What survives a reload. */
export const workspace = {
  variants: [], // At most two of {id, file, bytes, size}.
  regions: [], // {id, name, keep, boxes: {[variant id]: box}}
  sizes: ["600x600", "1200x630", "720x1280", "1500x500"],
  view: "overlay",
  zoom: 1,
  model: "gaze",
  contentType: "auto",
  viewport: "",
};

/** What does not. */
export const session = {
  regionId: null,
  variantId: null,
  tasks: new Set(), // {label} of each action in progress
  error: null, // {message, retry}
  undoStack: [],
};

export const events = new EventTarget();
export const requestRender = () => events.dispatchEvent(new Event("render"));

/** Apply `changes` to the workspace, save it and render it. */
export function updateWorkspace(changes = {}) {
  Object.assign(workspace, changes);
  events.dispatchEvent(new Event("edit"));
  requestRender();
}

export function recordUndoStep() {
  const step = { variants: [...workspace.variants], regions: structuredClone(workspace.regions) };
  session.undoStack = [...session.undoStack, step].slice(-MAX_UNDO_STEPS);
}

export const undoEdit = () => updateWorkspace(session.undoStack.pop());

/** Run `action` with a busy sign, and show its error, with a retry if that can help. */
export async function runTask(label, action) {
  const task = { label };
  session.tasks.add(task);
  session.error = null;
  requestRender();
  try {
    await action();
  } catch (error) {
    showError(error.message, error.isTransient && (() => runTask(label, action)));
  }
  session.tasks.delete(task);
  requestRender();
}

export function showError(message, retry) {
  session.error = { message, retry };
  requestRender();
}

// crypto.randomUUID is missing where the page is served over plain HTTP.
const createId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");
const findById = (items, id) => items.find((item) => item.id === id);

export const getVariant = (id) => findById(workspace.variants, id);
export const getRegion = (id) => findById(workspace.regions, id);
export const getSelectedRegion = () => getRegion(session.regionId);
export const getActiveVariant = () => getVariant(session.variantId) ?? workspace.variants[0];
export const getLetter = (variant) => "AB"[workspace.variants.indexOf(variant)];
export const getRegionsIn = (variant) => workspace.regions.filter(({ boxes }) => boxes[variant.id]);

export function selectRegion(regionId, variantId = session.variantId) {
  Object.assign(session, { regionId, variantId });
  requestRender();
}

/** Put an image at `index`, with the regions of the image that it replaces or is compared with. */
export function setVariant(index, image) {
  recordUndoStep();
  const variant = { id: createId(), ...image };
  const replaced = workspace.variants[index];
  const source = replaced ?? workspace.variants[0];
  // An image of another width is an unrelated one rather than a new version of the same.
  const isUnrelated = workspace.variants.length === 1 && replaced && replaced.size[0] !== image.size[0];
  for (const { boxes } of source && !isUnrelated ? getRegionsIn(source) : []) {
    boxes[variant.id] = transferBox(boxes[source.id], source.size, variant.size);
  }
  setVariants(workspace.variants.toSpliced(index, 1, variant));
}

export function removeVariants(...ids) {
  recordUndoStep();
  setVariants(workspace.variants.filter(({ id }) => !ids.includes(id)));
}

function setVariants(variants) {
  const regions = workspace.regions.filter(({ boxes }) => variants.some(({ id }) => boxes[id]));
  updateWorkspace({ variants, regions });
}

/** Return `name`, with a number if another region has it. Exports match regions by name. */
function makeUniqueName(name, region) {
  const names = workspace.regions.filter((other) => other !== region).map((other) => other.name);
  const stem = name.trim().replace(/ \d+$/, "") || "Region";
  let candidate = name.trim() || `${stem} 1`;
  for (let number = 2; names.includes(candidate); number++) candidate = `${stem} ${number}`;
  return candidate;
}

/** Add and select a region at `box` in `variant`, and at the same position in the other one. */
export function addRegion(variant, box, name = "") {
  if (workspace.regions.length >= MAX_REGIONS) {
    return showError(`A workspace holds at most ${MAX_REGIONS} regions.`);
  }
  const region = { id: createId(), name: makeUniqueName(name), keep: false, boxes: {} };
  workspace.regions.push(region);
  setBoxInAllVariants(region, variant, box);
  selectRegion(region.id, variant.id);
  return region;
}

export function setBoxInAllVariants(region, variant, box) {
  for (const { id, size } of workspace.variants) region.boxes[id] = transferBox(box, variant.size, size);
  updateWorkspace();
}

export function setBox(region, variant, box) {
  region.boxes[variant.id] = box && fitBox(box, variant.size);
  updateWorkspace();
}

export function renameRegion(region, name) {
  region.name = makeUniqueName(name, region);
  updateWorkspace();
}

export function deleteRegion(region) {
  recordUndoStep();
  updateWorkspace({ regions: workspace.regions.filter((other) => other !== region) });
}
