import { useMutation, useQuery } from "@tanstack/react-query";
import { scaleLinear } from "@visx/scale";
import { useState } from "react";
import { liveProbes, queries } from "../api";
import { count, duration, msOf, plural } from "../format";
import { maxOf } from "../lists";
import type { LiveProbe } from "../gen/underspan/v1/live_pb";
import { Card, Figure } from "../ui/Card";
import { useWidth } from "../ui/chart";
import { Failure, Loaded, Notice } from "../ui/States";

const refresh = () => queries.invalidateQueries({ queryKey: ["live probes"] });

export function LiveProbes({ mayControl }: { mayControl: boolean }) {
  const list = useQuery({
    queryKey: ["live probes"],
    queryFn: ({ signal }) => liveProbes.listLiveProbes({}, { signal }),
    refetchInterval: 1000,
  });
  const [pid, setPid] = useState("");
  const [probe, setProbe] = useState("");
  const [seconds, setSeconds] = useState("30");
  const start = useMutation({
    mutationFn: () =>
      liveProbes.startLiveProbe({ pid: Number(pid), probe: probe.trim(), duration: { seconds: BigInt(Math.round(Number(seconds))) } }),
    onSuccess: refresh,
  });
  return (
    <Card title="Live probes" hint="time one function of a watched process, or of the kernel, with no restart">
      <form
        className="row fields"
        onSubmit={(event) => {
          event.preventDefault();
          start.mutate();
        }}
      >
        <label>
          Process id
          <input type="number" required min={1} max={4194304} value={pid} onChange={(e) => setPid(e.target.value)} />
        </label>
        <label className="grow">
          Probe
          <input
            required
            spellCheck={false}
            placeholder="uprobe:main.charge, usdt:PROVIDER:NAME, fentry:FUNC, kprobe:FUNC or tracepoint:GROUP:NAME"
            value={probe}
            onChange={(e) => setProbe(e.target.value)}
          />
        </label>
        <label>
          Seconds
          <input type="number" required min={1} max={86400} value={seconds} onChange={(e) => setSeconds(e.target.value)} />
        </label>
        <button className="button primary" disabled={!mayControl || start.isPending}>
          Start the probe
        </button>
      </form>
      {start.isError && <Failure error={start.error} />}
      <Loaded query={list} what="Listing the live probes">
        {({ probes }) => probes.toReversed().map((p) => <Running key={p.id} probe={p} mayControl={mayControl} />)}
      </Loaded>
    </Card>
  );
}

function Running({ probe: p, mayControl }: { probe: LiveProbe; mayControl: boolean }) {
  const stop = useMutation({ mutationFn: () => liveProbes.stopLiveProbe({ id: p.id }), onSuccess: refresh });
  const uncounted = p.unmatched + p.unfinished + p.lost;
  return (
    <article className="probe" aria-label={p.probe}>
      <div className="row">
        <b className="cut">{p.probe}</b>
        <span className="muted cut grow">
          pid {p.pid} · {duration(msOf(p.elapsedNs))}
          {p.why && ` · ${p.why}`}
        </span>
        {p.ended ? <span className="tag plain">ended</span> : <span className="live">running</span>}
        {!p.ended && (
          <button className="button small" disabled={!mayControl} onClick={() => stop.mutate()}>
            Stop
          </button>
        )}
      </div>
      {stop.isError && <Failure error={stop.error} />}
      {p.count === 0n ? (
        <p className="muted">It has not been called{p.ended ? "" : " yet"}.</p>
      ) : (
        <div className="halves">
          <dl className="figures">
            <Figure label={p.measures} value={count(p.count)} />
            {Object.entries({ median: p.p50Ns, p90: p.p90Ns, p99: p.p99Ns, longest: p.maxNs }).map(([label, ns]) => (
              <Figure key={label} label={label} value={duration(msOf(ns))} />
            ))}
          </dl>
          <Histogram probe={p} />
        </div>
      )}
      {uncounted > 0 && <Notice>{plural(uncounted, "call")} had no beginning, no end or no room, and went uncounted.</Notice>}
      {p.notes.map((note) => (
        <Notice key={note}>{note}</Notice>
      ))}
    </article>
  );
}

const BARS = 40;
const FLOOR = 56;

/** Histogram puts the probe's fine buckets into bars on a logarithmic scale. */
function Histogram({ probe: { buckets } }: { probe: LiveProbe }) {
  const [ref, width] = useWidth();
  const log = (ns = 1n) => Math.log(Math.max(1, Number(ns)));
  const scale = scaleLinear({ domain: [log(buckets[0]?.fromNs) - 0.2, log(buckets.at(-1)?.toNs) + 0.2], range: [0, BARS] });
  const at = (bar: number) => duration(Math.exp(scale.invert(bar)) / 1e6);
  const bars = new Map<number, number>();
  for (const bucket of buckets) {
    const bar = Math.floor(scale(log(bucket.fromNs)));
    bars.set(bar, (bars.get(bar) ?? 0) + Number(bucket.count));
  }
  const tallest = maxOf(bars.values(), Number);
  return (
    <div ref={ref} className="chart">
      <svg width={width} height={FLOOR + 16} role="img" aria-label="Histogram of its latency">
        <line className="rule" x2={width} y1={FLOOR} y2={FLOOR} />
        {[...bars].map(([bar, n]) => {
          const height = Math.max(2, (FLOOR * n) / tallest);
          return (
            <rect
              key={bar}
              className="bucket"
              x={(bar * width) / BARS}
              width={Math.max(1, width / BARS - 2)}
              y={FLOOR - height}
              height={height}
            >
              <title>{`${count(n)} from ${at(bar)} to ${at(bar + 1)}`}</title>
            </rect>
          );
        })}
        {(["start", "middle", "end"] as const).map((anchor, i) => (
          <text key={anchor} className="tick" x={(i * width) / 2} y={FLOOR + 14} textAnchor={anchor}>
            {at((i * BARS) / 2)}
          </text>
        ))}
      </svg>
    </div>
  );
}
