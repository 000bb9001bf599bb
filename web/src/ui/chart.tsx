import { useCallback, useState, type PointerEvent, type ReactNode } from "react";
import { createPortal } from "react-dom";

/** useWidth follows the width of the element that gets its ref. */
export function useWidth() {
  const [width, setWidth] = useState(0);
  const ref = useCallback((element: HTMLElement | null) => {
    if (!element) return;
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    setWidth(element.clientWidth);
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}

/** pointOf is where the pointer is in the element that has the handler. */
export function pointOf(event: PointerEvent) {
  const box = event.currentTarget.getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}

export const clamp = (value: number, min: number, max: number) => Math.max(min, Math.min(max, value));

/** useTip gives a tooltip to draw, and a function that shows content in it, or hides it if given none. */
export function useTip() {
  const [tip, setTip] = useState<{ x: number; y: number; content: ReactNode }>();
  const show = useCallback((event?: PointerEvent, content?: ReactNode) => {
    setTip(event && content ? { x: event.clientX, y: event.clientY, content } : undefined);
  }, []);
  const away = (at: number, size: number) => (at > size * 0.65 ? "calc(-100% - 14px)" : "14px");
  const element =
    tip &&
    createPortal(
      <div
        className="tip"
        role="tooltip"
        style={{ left: tip.x, top: tip.y, translate: `${away(tip.x, innerWidth)} ${away(tip.y, innerHeight)}` }}
      >
        {tip.content}
      </div>,
      document.body,
    );
  return [element, show] as const;
}

/** AXIS makes visx's axes follow the theme. */
export const AXIS = {
  hideAxisLine: true,
  tickLength: 4,
  tickStroke: "var(--line)",
  tickLabelProps: { fill: "var(--muted)", fontSize: 11, fontFamily: "inherit" },
};

/** fit cuts a text to a width in pixels, since SVG does not. */
export function fit(text: string, width: number, glyph = 6.4) {
  const room = Math.floor(width / glyph);
  return text.length <= room ? text : room < 4 ? "" : `${text.slice(0, room - 1)}…`;
}
