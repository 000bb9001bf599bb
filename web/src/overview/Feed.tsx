import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Pause, Play } from "lucide-react";
import { useEffect, useState, useSyncExternalStore } from "react";
import { evidence, useSettings } from "../api";
import { filterOf, shared } from "../filter";
import { clock, duration, moment, msOf, plural } from "../format";
import type { Span } from "../gen/underspan/v1/underspan_pb";
import { traceLink, type Params } from "../route";
import { Card } from "../ui/Card";
import { Cause } from "../ui/Marks";
import { Empty, Loaded } from "../ui/States";
import { REFRESH, type Grid } from "./data";

const SHOWN = 30;

const chooses = (params: Params) => ({ ...filterOf(params), entry: !(params.name ?? params.event ?? params.id) });

function onVisibility(changed: () => void) {
  document.addEventListener("visibilitychange", changed);
  return () => document.removeEventListener("visibilitychange", changed);
}

/** useWatch streams the verdicts that match key, the JSON of a filter. A hidden tab closes its stream, as a browser allows few connections to a server. */
function useWatch(key: string, wanted: boolean) {
  const visible = useSyncExternalStore(onVisibility, () => !document.hidden);
  const [state, setState] = useState({ key, open: false, spans: [] as Span[], missed: 0n });
  useEffect(() => {
    if (!wanted || !visible) return;
    const abort = new AbortController();
    let now = { key, open: false, spans: [] as Span[], missed: 0n };
    let again: ReturnType<typeof setTimeout> | undefined;
    const watch = async () => {
      try {
        const filter = { ...chooses(JSON.parse(key) as Params), to: undefined };
        for await (const { spans, missed } of evidence.watchVerdicts({ filter }, { signal: abort.signal })) {
          now = { key, open: true, spans: [...now.spans, ...spans].slice(-SHOWN), missed: now.missed + missed };
        }
      } catch {
        // The feed shows as not live, and goes on polling the store.
      }
      now = { ...now, open: false };
      if (!abort.signal.aborted) again = setTimeout(() => void watch(), REFRESH);
    };
    void watch();
    const drawing = setInterval(() => setState(now), 500);
    return () => {
      abort.abort();
      clearTimeout(again);
      clearInterval(drawing);
    };
  }, [key, wanted, visible]);
  return state.key === key ? state : { open: false, spans: [], missed: 0n };
}

/** recentOf is the latest start time that leaves enough spans to show, so that the store need not search the whole window. */
function recentOf({ columns, start, step, from }: Grid) {
  let spans = 0;
  return Math.max(0, from - 1, start + step * columns.findLastIndex((column) => (spans += column.spans) >= SHOWN));
}

export function Feed({ grid, params }: { grid: Grid; params: Params }) {
  const [paused, setPaused] = useState(false);
  const chosen = shared(params);
  const moving = !paused && !params.to;
  const from = String(Math.max(recentOf(grid), Number(params.from ?? 0)));
  const stored = useQuery({
    queryKey: ["feed", chosen, from],
    queryFn: ({ signal }) => evidence.searchSpans({ filter: chooses({ ...chosen, from }), pageSize: SHOWN }, { signal }),
    enabled: !(Number(from) > Number(params.to)), // the grid may still be that of another window
    placeholderData: keepPreviousData,
    refetchInterval: moving && REFRESH,
  });
  const watch = useWatch(JSON.stringify(chosen), useSettings().data?.live === true && moving);
  const status = paused ? "Paused" : watch.open ? "Live" : `Read every ${REFRESH / 1000} s`;
  const tools = !params.to && (
    <>
      <span className={status === "Live" ? "live" : "muted"}>{status}</span>
      <button className="icon" aria-label={paused ? "Resume the feed" : "Pause the feed"} onClick={() => setPaused(!paused)}>
        {paused ? <Play size={15} /> : <Pause size={15} />}
      </button>
    </>
  );
  return (
    <Card title="Latest spans" hint={watch.missed > 0 && `${plural(watch.missed, "verdict")} came too fast to be shown`} tools={tools}>
      <Loaded query={stored} what="Searching">
        {({ spans }) => {
          const latest = [...new Map([...spans, ...watch.spans].map((s) => [s.traceId + s.spanId, s]))]
            .sort(([, a], [, b]) => Number(b.startTimeUnixNano - a.startTimeUnixNano))
            .slice(0, SHOWN);
          if (latest.length === 0) return <Empty title="None yet">Spans show here as they arrive.</Empty>;
          return (
            <div className="scroll short feed">
              {latest.map(([key, span]) => (
                <a key={key} href={traceLink(span)} title={span.verdict?.summary}>
                  <time className="muted" title={moment(msOf(span.startTimeUnixNano))}>
                    {clock(msOf(span.startTimeUnixNano))}
                  </time>
                  <span className="cut">
                    <b>{span.name}</b> <span className="muted">{span.service}</span> {span.failed && <span className="tag">failed</span>}
                  </span>
                  <span className="number">{duration(msOf(span.durationNano))}</span>
                  <span>{span.verdict && <Cause cause={span.verdict.rootCause} />}</span>
                  <span className="cut muted">{[span.business?.description, span.verdict?.summary].filter(Boolean).join(" · ")}</span>
                </a>
              ))}
            </div>
          );
        }}
      </Loaded>
    </Card>
  );
}
