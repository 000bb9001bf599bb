import { Code } from "@connectrpc/connect";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Download, ExternalLink } from "lucide-react";
import { useMemo } from "react";
import { codeOf, dashboard, evidence, recordings, useSettings } from "../api";
import type { CauseName } from "../causes";
import { duration, moment, msOf, zone } from "../format";
import { groupBy, maxOf, sum } from "../lists";
import type { Event, GetGraphResponse, Span } from "../gen/underspan/v1/underspan_pb";
import { link } from "../route";
import { Card } from "../ui/Card";
import { Empty, Failure, Loaded, Loading, Notice } from "../ui/States";
import { Details } from "./Details";
import { Graph } from "./Graph";
import { linksOf } from "./links";
import { Profile } from "./Profile";
import { Timeline } from "./Timeline";
import { treeOf, type Row } from "./tree";
import { Verdict } from "./Verdict";
import { Waterfall } from "./Waterfall";

const REFRESH = 3000;
/** For this many milliseconds after a trace's last stored span ends, more spans may arrive. */
const FRESH_MS = 30_000;
const NONE: Event[] = [];

const isFresh = (spans: Span[]) => Math.abs(Date.now() - maxOf(spans, (s) => msOf(s.startTimeUnixNano + s.durationNano))) < FRESH_MS;

/** unlessGrown keeps the old answer unless the new one has more rows, so that a refresh does not reset folds and zoom. */
const unlessGrown = (was: unknown, now: unknown) => {
  const rows = (answer: unknown) => sum(Object.values(answer ?? {}), (field) => (Array.isArray(field) ? field.length : 0));
  return was && rows(was) === rows(now) ? was : now;
};

export function Trace({ id, chosen }: { id: string; chosen?: string }) {
  const graph = useQuery({
    queryKey: ["graph", id],
    queryFn: ({ signal }) => evidence.getGraph({ traceId: id }, { signal }),
    refetchInterval: ({ state }) =>
      (state.data ? isFresh(state.data.spans) : !state.error || codeOf(state.error) === Code.NotFound) && REFRESH,
    structuralSharing: unlessGrown,
    staleTime: REFRESH,
  });
  const unknown = graph.data
    ? graph.data.spans.length === 0
    : graph.error
      ? codeOf(graph.error) === Code.NotFound
      : graph.errorUpdateCount > 0;
  if (unknown) {
    return (
      <Empty title="The store does not have this trace">
        If it has just ended, it shows here within seconds. Otherwise it has expired, or none of its spans lasted as long as kernel_store's{" "}
        <code>keep_above</code>. Go to <a href="#/">the overview</a>.
      </Empty>
    );
  }
  return (
    <Loaded query={graph} what="Reading the trace">
      {(data) => <Evidence key={id} id={id} graph={data} chosen={chosen} />}
    </Loaded>
  );
}

function Evidence({ id, graph, chosen }: { id: string; graph: GetGraphResponse; chosen?: string }) {
  const tree = useMemo(() => treeOf(graph.spans), [graph]);
  const picked = tree.byId.get(chosen ?? "");
  // Only a wait for a peer can lead to another node.
  const explained = useQuery({
    queryKey: ["explanation", id, picked?.span.spanId, graph.spans.length],
    queryFn: ({ signal }) => evidence.explainTrace({ traceId: id, spanId: picked?.span.spanId, omitSpans: true }, { signal }),
    enabled: !picked || picked.span.verdict?.chain.includes("net.peer" satisfies CauseName) === true,
  });
  const timeline = useQuery({
    queryKey: ["timeline", id],
    queryFn: ({ signal }) =>
      evidence.getTimeline({ traceId: id }, { signal }).catch((error: unknown) => {
        if (codeOf(error) === Code.NotFound) return { events: NONE, truncated: false };
        throw error;
      }),
    refetchInterval: () => isFresh(graph.spans) && REFRESH,
    structuralSharing: unlessGrown,
  });
  const events = timeline.data?.events ?? NONE;
  const bySpan = useMemo(() => groupBy(events, (e) => e.spanId), [events]);
  const explanation = explained.data?.explanation;
  const focus = picked ?? tree.byId.get(explanation?.hops[0]?.spanId ?? "") ?? tree.rows[0];
  const verdict = explanation?.verdict ?? focus?.span.verdict;
  const causal = useMemo(() => focus && linksOf(graph.edges, focus, verdict), [graph, focus, verdict]);
  if (!focus || !causal || (!picked && explained.isLoading)) return <Loading what="Following the chain" />;
  return (
    <>
      <Heading root={tree.rows[0] ?? focus} focus={focus} length={tree.length} />
      {(graph.truncated || timeline.data?.truncated) && (
        <Notice>This trace is very large: only its first 20,000 spans, waits and events are shown.</Notice>
      )}
      {chosen && !picked && <Notice>The store does not have the span {chosen} of this trace.</Notice>}
      {explained.isError && <Failure error={explained.error} retry={explained.refetch} />}
      <Verdict span={focus.span} explanation={explanation} tree={tree} rootPid={causal.rootPid} />
      <Graph {...causal} focus={focus} />
      <div className="wide-narrow">
        <Waterfall tree={tree} events={bySpan} focus={focus} />
        <Details row={focus} />
      </div>
      <Card title="Threads on the path" hint="what each did while the request depended on it">
        <Loaded query={timeline} what="Reading the kernel's events">
          {() =>
            events.some((e) => e.kind !== "sample") ? (
              <Timeline tree={tree} events={events} focus={focus} />
            ) : (
              <Empty title="No kernel events are stored for this trace">
                Add the <code>evidence</code> connector to the traces pipeline's exporters, and a logs pipeline from it to{" "}
                <code>kernel_store</code>. Only spans with a full verdict keep their events.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {timeline.data && <Profile focus={focus} events={bySpan.get(focus.span.spanId)} />}
    </>
  );
}

function Heading({ root: { span }, focus, length }: { root: Row; focus: Row; length: number }) {
  const { traceId } = span;
  const tools = useSettings().data?.traceLinks;
  const recording = useQuery({
    queryKey: ["recordings", traceId],
    queryFn: ({ signal }) => recordings.listRecordings({ traceId }, { signal }),
  }).data?.recordings[0];
  const save = useMutation({
    mutationFn: () => dashboard.exportTrace({ traceId }),
    onSuccess: ({ json }) => {
      const href = URL.createObjectURL(new Blob([json.slice()], { type: "application/json" }));
      Object.assign(document.createElement("a"), { href, download: `trace-${traceId}.json` }).click();
      URL.revokeObjectURL(href);
    },
  });
  const start = msOf(span.startTimeUnixNano);
  const around = { from: Math.max(0, Math.floor(start) - 1_800_000), to: Math.floor(start) + 1_800_000 };
  return (
    <div className="heading">
      <h1 className="cut">{span.name}</h1>
      <span className="muted cut">
        {[span.service, duration(length), `${moment(start)} ${zone(start)}`, span.host].filter(Boolean).join(" · ")} ·{" "}
        <code>{traceId}</code>
      </span>
      <div className="tools">
        {recording && (
          <a className="button" href={link("/replay", { recording: recording.id })}>
            Replay it
          </a>
        )}
        <a className="button" href={link("/compare", { service: focus.span.service, name: focus.span.name, ...around })}>
          Compare slow with normal
        </a>
        <button className="button" title="Save a file that Perfetto opens" disabled={save.isPending} onClick={() => save.mutate()}>
          Perfetto <Download size={14} />
        </button>
        {save.isError && <Failure error={save.error} />}
        {tools?.map(({ name, url }) => (
          <a
            key={name}
            className="button"
            target="_blank"
            rel="noreferrer"
            href={url.replaceAll("{trace_id}", encodeURIComponent(traceId))}
          >
            Open in {name} <ExternalLink size={14} />
          </a>
        ))}
      </div>
    </div>
  );
}
