// The server's results for the current state. Rendering asks for what it needs; a result is
// requested again when its query changes, and dropped when a render no longer asks for it.

import { createForm, parseJson, request, wait } from "./api.js";
import { getRegionsIn, requestRender, workspace } from "./state.js";

const DEBOUNCE_MILLISECONDS = 120;
const MAX_VIEW_WIDTH = 2000;
const MAX_VIEW_PIXELS = 30e6;
const MAX_JPEG_SIDE = 65_000;
const MAX_PNG_PIXELS = 4e6;

const results = new Map();
let cropQueue = Promise.resolve();

/** Return `{value, isLoading, error}`. While it is loading, `value` is the previous one. */
function getResult(name, key, load) {
  let result = results.get(name);
  if (result?.key !== key) {
    result?.controller.abort();
    const delay = result ? DEBOUNCE_MILLISECONDS : 0;
    result = { key, value: result?.value, isLoading: true, controller: new AbortController() };
    results.set(name, result);
    loadResult(result, load, delay);
  }
  result.isUsed = true;
  return result;
}

async function loadResult(result, load, delay) {
  await wait(delay);
  try {
    result.value = await load(result.controller.signal);
  } catch (error) {
    Object.assign(result, { value: undefined, error });
  }
  result.isLoading = false;
  requestRender();
}

/** Call after each render. Return the results that it used. */
export function pruneResults() {
  for (const [name, result] of results) {
    if (!result.isUsed) {
      result.controller.abort();
      results.delete(name);
    }
    result.isUsed = false;
  }
  return [...results.values()];
}

export function retryFailedResults() {
  for (const result of results.values()) if (result.error) result.key = null;
  requestRender();
}

export const getModels = () => getResult("models", "", () => request("models").then(parseJson));
export const getLegend = () => getResult("legend", "", () => request("legend").then(parseJson));

/** Return the query parameters that choose the prediction. */
export function getModelQuery() {
  const { model, contentType, viewport } = workspace;
  const query = { model, content_type: model === "gaze" && contentType, viewport };
  return Object.entries(query).filter(([, value]) => value);
}

/** The screens, hot spots, faces and text of `variant`; `byRegion` maps region ids to shares. */
export function getAnalysis(variant) {
  const regions = getRegionsIn(variant);
  const query = [...getModelQuery(), ...regions.map(({ boxes }) => ["box", boxes[variant.id]])];
  const key = JSON.stringify([query, regions.map(({ id }) => id)]);
  return getResult(`analysis ${variant.id}`, key, async (signal) => {
    const analysis = await request("analysis", { query, body: createForm(variant.file), signal }).then(parseJson);
    return { ...analysis, byRegion: new Map(regions.map(({ id }, index) => [id, analysis.boxes[index]])) };
  });
}

export function getView(variant) {
  const [width, height] = variant.size;
  const scale = Math.min(1, MAX_VIEW_WIDTH / width, Math.sqrt(MAX_VIEW_PIXELS / (width * height)));
  const side = Math.min(MAX_JPEG_SIDE, Math.ceil(scale * Math.max(width, height)));
  const isLossless = variant.file.type !== "image/jpeg" && width * height * scale ** 2 < MAX_PNG_PIXELS;
  const format = isLossless || workspace.view === "mask" ? "png" : "jpg";
  const query = [...getModelQuery(), ...Object.entries({ view: workspace.view, side, format })];
  return getResult(`view ${variant.id}`, JSON.stringify(query), async (signal) => {
    return (await request("map", { query, body: createForm(variant.file), signal })).blob;
  });
}

/** The crop of `variant` to `shape`: a size if it holds an "x", and otherwise an aspect. */
export function getCrop(variant, shape) {
  const query = [
    ...getModelQuery().filter(([name]) => name !== "viewport"),
    [shape.includes("x") ? "size" : "aspect", shape],
    ...getRegionsIn(variant).flatMap(({ keep, boxes }) => (keep ? [["keep", boxes[variant.id]]] : [])),
  ];
  const result = getResult(`crop ${variant.id} ${shape}`, JSON.stringify(query), async (signal) => {
    // One at a time, which leaves the browser's other connections free.
    const response = cropQueue.then(() => request("crop", { query, body: createForm(variant.file), signal }));
    cropQueue = response.catch(() => {});
    const { blob, headers } = await response;
    const name = decodeURIComponent(headers.get("Content-Disposition").split("''")[1]);
    return { blob, name, ...JSON.parse(headers.get("X-Crop")) };
  });
  result.showsOwnError = true;
  return result;
}
