// Boxes are [x, y, width, height] in whole pixels of an image; sizes are [width, height].

export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

/** Move `box`, and shrink it if necessary, so that it lies within `size`. */
export function fitBox(box, size) {
  const sides = [0, 1].map((axis) => clamp(Math.round(box[axis + 2]), 1, size[axis]));
  const corner = [0, 1].map((axis) => clamp(Math.round(box[axis]), 0, size[axis] - sides[axis]));
  return [...corner, ...sides];
}

export const moveBox = ([x, y, width, height], [dx, dy], size) =>
  fitBox([x + dx, y + dy, width, height], size);

/** Move the `edges` of `box` (letters of "nesw"). An edge may cross the opposite one. */
export function resizeBox([x, y, width, height], edges, [dx, dy], size) {
  const moveEdge = (edge, position, delta, max) =>
    clamp(Math.round(position + (edges.includes(edge) ? delta : 0)), 0, max);
  const xs = [moveEdge("w", x, dx, size[0]), moveEdge("e", x + width, dx, size[0])];
  const ys = [moveEdge("n", y, dy, size[1]), moveEdge("s", y + height, dy, size[1])];
  const sides = [Math.abs(xs[1] - xs[0]), Math.abs(ys[1] - ys[0])];
  return fitBox([Math.min(...xs), Math.min(...ys), ...sides], size);
}

/** Scale `box` by the ratio of the widths. Return undefined if it starts below the target. */
export function transferBox(box, sourceSize, targetSize) {
  const scaled = box.map((value) => (value * targetSize[0]) / sourceSize[0]);
  return scaled[1] < targetSize[1] ? fitBox(scaled, targetSize) : undefined;
}

/** Return the CSS properties that position an element over `box`. */
export function getBoxStyle(box, size) {
  const [left, top, width, height] = box.map((value, index) => `${(100 * value) / size[index % 2]}%`);
  return { left, top, width, height };
}
