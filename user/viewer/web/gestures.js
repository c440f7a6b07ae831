// Tells clicks, drags and pinches on a canvas apart, by mouse or by touch.
import { LEAST_DRAG } from "./scale.js";

/**
 * @typedef {{drag: (across: number, down: number) => void, pinch: (factor: number, x: number) => void,
 *   click: (event: MouseEvent, isTouch: boolean) => void}} Gestures `factor` is above 1 when fingers close.
 */

/** @param {HTMLElement} canvas @param {Gestures} gestures */
export function listenToGestures(canvas, gestures) {
  /** @type {Map<number, {x: number, y: number}>} */
  const pointers = new Map();
  let travelled = 0, isTouch = false;
  canvas.addEventListener("pointerdown", event => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    travelled = pointers.size > 1 ? Infinity : 0;
    isTouch = event.pointerType === "touch";
  });
  canvas.addEventListener("pointermove", event => {
    const from = pointers.get(event.pointerId), to = { x: event.clientX, y: event.clientY };
    if (!from) return;
    const other = [...pointers.values()].find(pointer => pointer !== from);
    pointers.set(event.pointerId, to);
    travelled += Math.hypot(to.x - from.x, to.y - from.y);
    if (!other) return gestures.drag(to.x - from.x, to.y - from.y);
    // Fingers report one at a time, so the other is still and the time under it stays.
    const [before, after] = [from, to].map(({ x, y }) => Math.max(Math.hypot(x - other.x, y - other.y), 1));
    gestures.pinch(before / after, other.x - canvas.getBoundingClientRect().left);
  });
  for (const type of /** @type {const} */ (["pointerup", "pointercancel"]))
    canvas.addEventListener(type, event => pointers.delete(event.pointerId));
  canvas.addEventListener("click", event => {
    if (travelled < LEAST_DRAG * (isTouch ? 3 : 1)) gestures.click(event, isTouch);
  });
}
