import { AxisTop } from "@visx/axis";
import { scaleLinear } from "@visx/scale";
import { ZoomIn, ZoomOut } from "lucide-react";
import { useEffect, useMemo, useRef, useState, type KeyboardEvent, type PointerEvent } from "react";
import { causeColour } from "../causes";
import { bytes, duration, plural } from "../format";
import { groupBy, maxOf, sum } from "../lists";
import type { Event } from "../gen/underspan/v1/underspan_pb";
import { AXIS, clamp, fit, pointOf, useTip, useWidth } from "../ui/chart";
import { Cause, Dot } from "../ui/Marks";
import { Notice } from "../ui/States";
import { lanesOf, type Lane, type Slice } from "./lanes";
import type { Row, Tree } from "./tree";

const LEFT = 210;
const LANE = 32;
const MAX_LANES = 300;
const MAX_ARROWS = 200;
/** The width of the view at full zoom, in milliseconds. */
const MIN_VIEW_MS = 0.002;

type View = [from: number, to: number];

const colourOf = ({ kind, cause }: Event) => causeColour(kind === "block" ? "disk.io" : cause);
const labelOf = (e: Event) =>
  e.kind === "block" ? "block request" : [e.cause, e.syscall, e.kind === "connection" && e.detail, e.resource].filter(Boolean).join("  ");

/** moved zooms a view by factor around the point about, and pans it by shift. Both are shares of the view's width. */
function moved([from, to]: View, length: number, factor: number, about = 0.5, shift = 0): View {
  const width = clamp((to - from) * factor, MIN_VIEW_MS, length);
  const start = clamp(from + (to - from) * (about + shift) - width * about, 0, length - width);
  return [start, start + width];
}

export function Timeline({ tree, events, focus }: { tree: Tree; events: Event[]; focus: Row }) {
  const { length } = tree;
  const [ref, width] = useWidth();
  const [tip, showTip] = useTip();
  const [view, setView] = useState<View>([0, length]);
  const [drag, setDrag] = useState<View>();
  const all = useMemo(() => lanesOf(events, tree.origin), [events, tree]);
  const lanes = useMemo(() => all.lanes.slice(0, MAX_LANES), [all]);
  const plot = Math.max(1, width - LEFT - 16);
  const x = useMemo(() => scaleLinear({ domain: view, range: [LEFT, LEFT + plot], clamp: true }), [view, plot]);
  const height = lanes.length * LANE;

  // React's own wheel listener is passive, and could not keep the browser from zooming the page.
  const svg = useRef<SVGSVGElement>(null);
  useEffect(() => {
    const element = svg.current;
    const wheel = (event: WheelEvent) => {
      const about = clamp((event.clientX - (element?.getBoundingClientRect().left ?? 0) - LEFT) / plot, 0, 1);
      if (event.ctrlKey || event.metaKey) setView((was) => moved(was, length, Math.exp(clamp(event.deltaY, -50, 50) / 100), about));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) setView((was) => moved(was, length, 1, 0, event.deltaX / plot));
      else return;
      event.preventDefault();
    };
    element?.addEventListener("wheel", wheel, { passive: false });
    return () => element?.removeEventListener("wheel", wheel);
  }, [plot, length]);

  const press = (event: KeyboardEvent) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const factor = { w: 0.7, "+": 0.7, s: 1 / 0.7, "-": 1 / 0.7, "0": Infinity }[event.key];
    const shift = { a: -0.15, ArrowLeft: -0.15, d: 0.15, ArrowRight: 0.15 }[event.key];
    if (factor ?? shift) {
      event.preventDefault();
      setView(moved(view, length, factor ?? 1, 0.5, shift));
    }
  };
  const move = (event: PointerEvent) => {
    const point = pointOf(event);
    if (drag) setDrag([drag[0], x.invert(point.x)]);
    const lane = lanes[Math.floor(point.y / LANE)];
    const slice = lane?.slices.findLast(
      (s) => s.end >= view[0] && s.start <= view[1] && x(s.start) - 1 <= point.x && point.x <= x(s.end) + 1,
    );
    showTip(event, !drag && slice && <About slice={slice} />);
  };
  const release = () => {
    if (drag && Math.abs(x(drag[1]) - x(drag[0])) > 4) setView(moved([Math.min(...drag), Math.max(...drag)], length, 1));
    setDrag(undefined);
  };

  const drawn = useMemo(() => lanes.map((lane, i) => <Track key={i} lane={lane} top={i * LANE} x={x} view={view} />), [lanes, x, view]);
  const wakes = all.wakes.filter((w) => w.at >= view[0] && w.at <= view[1] && Math.max(w.from, w.to) < lanes.length);
  const causes = useMemo(
    () => [...new Set(lanes.flatMap((lane) => lane.slices.map((s) => s.event.cause)))].filter(Boolean).sort(),
    [lanes],
  );
  const omitted = useMemo(() => sum(groupBy(events, (e) => e.spanId).values(), (own) => maxOf(own, (e) => e.omitted)), [events]);
  const zoomed = view[0] > 0;
  const ticks = scaleLinear({ domain: [0, view[1] - view[0]], range: [LEFT, LEFT + plot] });
  return (
    <div ref={ref} className="timeline">
      <div className="row controls">
        <button className="icon" aria-label="Zoom in" onClick={() => setView(moved(view, length, 0.5))}>
          <ZoomIn size={16} />
        </button>
        <button className="icon" aria-label="Zoom out" onClick={() => setView(moved(view, length, 2))}>
          <ZoomOut size={16} />
        </button>
        <button className="button small" onClick={() => setView(moved([focus.start, focus.start + focus.ms], length, 1.04))}>
          This span
        </button>
        <button className="button small" onClick={() => setView([0, length])}>
          Whole trace
        </button>
      </div>
      <svg width={width} height={22} aria-hidden>
        <text className="tick" y={14}>
          {duration(view[1] - view[0])} from {zoomed ? `${view[0].toFixed(3)} ms` : "the start"}
        </text>
        <AxisTop {...AXIS} top={21} scale={ticks} numTicks={plot / 140} tickFormat={(ms) => (zoomed ? "+" : "") + duration(ms.valueOf())} />
      </svg>
      <div
        className="lanes"
        tabIndex={0}
        role="application"
        aria-label="Threads. W and S zoom, A and D pan, and 0 shows all."
        onKeyDown={press}
      >
        <svg
          ref={svg}
          width={LEFT + plot}
          height={height}
          onPointerDown={(event) => {
            event.currentTarget.setPointerCapture(event.pointerId);
            setDrag([x.invert(pointOf(event).x), x.invert(pointOf(event).x)]);
          }}
          onPointerMove={move}
          onPointerUp={release}
          onPointerLeave={() => showTip()}
        >
          <marker id="head" viewBox="0 0 8 8" refX={7} refY={4} markerWidth={5} markerHeight={5} orient="auto">
            <path d="M0,0 L8,4 L0,8 z" className="head" />
          </marker>
          <rect className="band" x={x(focus.start)} width={x(focus.start + focus.ms) - x(focus.start)} height={height} />
          {drawn}
          {wakes
            .sort((a, b) => b.waited - a.waited)
            .slice(0, MAX_ARROWS)
            .map(({ from, to, at }, i) => {
              const [y0, y1] = [(from + 0.5) * LANE, (to + 0.5) * LANE];
              return (
                <path
                  key={i}
                  className="wake"
                  markerEnd="url(#head)"
                  d={`M${x(at)},${y0} Q${x(at) - 26},${(y0 + y1) / 2} ${x(at) - 1},${y1}`}
                />
              );
            })}
          {drag && <rect className="selection" x={x(Math.min(...drag))} width={Math.abs(x(drag[1]) - x(drag[0]))} height={height} />}
        </svg>
      </div>
      <div className="legend">
        {causes.map((cause) => (
          <span key={cause} className="keyed">
            <Dot colour={causeColour(cause)} />
            {cause}
          </span>
        ))}
        <span className="muted">
          An arrow is a wake-up{wakes.length > MAX_ARROWS && `, for the longest ${MAX_ARROWS} waits in view`}. Drag or Ctrl-scroll to zoom;
          W, A, S and D work too.
        </span>
      </div>
      {omitted > 0 && <Notice>The collector left out {plural(omitted, "short event")}, so a lane may have gaps.</Notice>}
      {all.lanes.length > MAX_LANES && (
        <Notice>
          Only {MAX_LANES} of the {all.lanes.length} threads are shown.
        </Notice>
      )}
      {tip}
    </div>
  );
}

function Track({ lane, top, x, view }: { lane: Lane; top: number; x: (ms: number) => number; view: View }) {
  // The thin slices of a colour are one path, which keeps thousands of them quick.
  const thin = new Map<string, Set<number>>();
  const wide: Slice[] = [];
  for (const slice of lane.slices) {
    if (slice.end < view[0] || slice.start > view[1]) continue;
    const colour = colourOf(slice.event);
    if (x(slice.end) - x(slice.start) >= 1) wide.push(slice);
    else thin.set(colour, (thin.get(colour) ?? new Set<number>()).add(Math.floor(x(slice.start))));
  }
  return (
    <g transform={`translate(0,${top})`}>
      <line className="rule" x2={x(view[1])} />
      <text y={20}>
        <title>{`${lane.name}, ${lane.note}`}</title>
        <tspan className="who">{fit(lane.name, 120)}</tspan>{" "}
        <tspan className="tick">{fit(lane.note, LEFT - 12 - 7.2 * Math.min(18, lane.name.length), 5.6)}</tspan>
      </text>
      {wide.map(({ event, start, end }, i) => (
        <g key={i} className="slice">
          <rect
            x={x(start)}
            y={5}
            width={x(end) - x(start) - (x(end) - x(start) > 8 ? 1 : 0)}
            height={LANE - 10}
            rx={2}
            style={{ fill: colourOf(event) }}
          />
          <text x={x(start) + 6} y={20}>
            {fit(labelOf(event), x(end) - x(start) - 10)}
          </text>
        </g>
      ))}
      {[...thin].map(([colour, places]) => (
        <path key={colour} d={[...places].map((at) => `M${at},5h1v${LANE - 10}h-1z`).join("")} style={{ fill: colour }} />
      ))}
    </g>
  );
}

function About({ slice: { event: e, start, end } }: { slice: Slice }) {
  return (
    <>
      <span className="spread">
        {e.cause && <Cause cause={e.cause} />}
        <b>
          {e.kind} of {duration(end - start)}
        </b>
      </span>
      {[
        `At ${start.toFixed(3)} ms${e.cpu === undefined ? "" : `, on CPU ${e.cpu}`}${e.task?.pid ? `, in pid ${e.task.pid}` : ""}`,
        e.syscall && `${e.syscall}(${e.fd === undefined ? "" : `fd ${e.fd}`})`,
        e.resource,
        e.detail + (e.bytes ? `, ${bytes(e.bytes)}` : ""),
        e.culprit && `${e.kind === "block" ? "Sent by" : "Held up by"} ${e.culprit.name} (pid ${e.culprit.pid})`,
      ].map((line, i) => line && <span key={i}>{line}</span>)}
    </>
  );
}
