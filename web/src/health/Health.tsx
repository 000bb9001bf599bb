import { timestampMs } from "@bufbuild/protobuf/wkt";
import { useQuery } from "@tanstack/react-query";
import { dashboard, probes, useSettings } from "../api";
import { UNEXPLAINED } from "../causes";
import { count, duration, moment, msOfDuration, percent, plural } from "../format";
import { groupBy, sum } from "../lists";
import type { GetHealthResponse, History, JoinCount } from "../gen/underspan/v1/dashboard_pb";
import type { Receiver } from "../gen/underspan/v1/underspan_pb";
import { Card, Figure } from "../ui/Card";
import { Meter } from "../ui/Marks";
import { Empty, Loaded, Notice } from "../ui/States";
import { LiveProbes } from "./LiveProbes";
import { cost, Probes } from "./Probes";

const REFRESH = 2000;

const METHODS = new Map([
  ["traceparent", "Its trace header was seen on a socket."],
  ["socket", "By its socket's attributes."],
  ["thread", "By its thread's id, or by a joined relative."],
  ["timing", "By what was on a CPU at its start and its end."],
  ["process", "The process is known, and the thread is not."],
  ["none", "Not joined."],
]);

export function Health() {
  const health = useQuery({ queryKey: ["health"], queryFn: ({ signal }) => dashboard.getHealth({}, { signal }), refetchInterval: REFRESH });
  const probeList = useQuery({
    queryKey: ["probes"],
    queryFn: ({ signal }) => probes.listProbes({}, { signal }),
    refetchInterval: REFRESH,
  });
  const mayControl = useSettings().data?.mayControl === true;
  return (
    <Loaded query={health} what="Asking the collector">
      {(counts) => (
        <Loaded query={probeList} what="Asking the collector">
          {({ receivers }) =>
            receivers.length === 0 && counts.joins.length === 0 && counts.records === 0n ? (
              <Empty title="This server has no probes, and has joined no spans">
                It may only read a store, or be a gateway. Open the dashboard of a collector on a node, with the <code>ebpf</code> receiver
                and the <code>api</code> extension. If this is one, <code>underspan doctor</code> says why its probes did not load.
              </Empty>
            ) : (
              <>
                <Summary counts={counts} receivers={receivers} />
                {!mayControl && (
                  <Notice>
                    To switch probes and start live ones from here, give the api extension <code>auth</code>, or set its{" "}
                    <code>allow_control</code>.
                  </Notice>
                )}
                <div className="wide-narrow">
                  <div className="stack">
                    {receivers.map((receiver) => (
                      <Probes key={receiver.id} receiver={receiver} mayControl={mayControl} />
                    ))}
                    {receivers.length === 0 && (
                      <Empty title="No probes can be seen">
                        They did not load, which <code>underspan doctor</code> explains, or the receiver's <code>control.enabled</code> is
                        off.
                      </Empty>
                    )}
                  </div>
                  <Joins counts={counts} />
                </div>
                {receivers.length > 0 && <LiveProbes mayControl={mayControl} />}
              </>
            )
          }
        </Loaded>
      )}
    </Loaded>
  );
}

const spansOf = (joins: JoinCount[]) => sum(joins, (j) => Number(j.spans));

function Summary({ counts, receivers }: { counts: GetHealthResponse; receivers: Receiver[] }) {
  const spans = spansOf(counts.joins);
  const joined = spansOf(counts.joins.filter((j) => j.join !== "none" && j.join !== "process"));
  const { history } = counts;
  const isShort = history?.state === "short_of_memory";
  const troubles = [
    receivers.length === 0 && "No probes can be seen",
    receivers.some((r) => r.stopped) && "The kill switch is thrown",
    counts.advice.length > 0 && "Many spans go unexplained",
    isShort && "The history is cut short",
    counts.lostRecords > 0 && "Kernel records were lost",
    counts.unwatchedThreads > 0 && `${plural(counts.unwatchedThreads, "thread")} could not be watched`,
    receivers.some((r) => r.cost > r.budget) && "The probes are over their budget",
    receivers.some((r) => r.shed.length > 0) && "Some detail is shed to keep within the budget",
  ].filter((trouble) => trouble !== false);
  return (
    <section
      className="card headline"
      aria-label="Health"
      style={{ borderLeftColor: troubles.length > 0 ? "var(--warn)" : "var(--accent)" }}
    >
      <div className="story">
        <span className="eyebrow">This collector{counts.since && `, since ${moment(timestampMs(counts.since))}`}</span>
        <h1>{troubles[0] ?? "The probes are running, and nothing was lost"}</h1>
        {[...troubles.slice(1), ...counts.advice].map((text) => (
          <p key={text}>{text}.</p>
        ))}
        {history && history.state !== "complete" && <p>{history.meaning}.</p>}
        {counts.lostRecords > 0 && <p>Spans in the gaps say so. If the count grows, raise the ebpf receiver's buffer_kib.</p>}
      </div>
      <dl className="figures">
        {receivers.map((r) => (
          <Figure
            key={r.id}
            label={receivers.length > 1 ? `Overhead of ${r.id}` : "Overhead"}
            value={cost(r.cost)}
            note={`of the CPU; budget ${cost(r.budget)}`}
          />
        ))}
        <Figure label="Join rate" value={spans > 0 ? percent(joined / spans) : "–"} note={`of ${plural(spans, "span")}`} />
        {history && <Held history={history} />}
        <Figure label="Records lost" value={count(counts.lostRecords)} note={`of ${count(counts.records + counts.lostRecords)}`} />
      </dl>
    </section>
  );
}

function Held({ history: { held, detailed, memoryLimitBytes } }: { history: History }) {
  const time = (d: History["held"]) => duration(d ? msOfDuration(d) : 0);
  return (
    <Figure label="History" value={time(held)} note={`${time(detailed)} in full detail; limit ${count(memoryLimitBytes >> 20n)} MiB`} />
  );
}

function Joins({ counts: { joins } }: { counts: GetHealthResponse }) {
  const all = spansOf(joins);
  const list = (key: "join" | "unexplained", words: Map<string, string>, colour?: string) =>
    [...groupBy(joins, (j) => j[key])].map(
      ([name, some]) =>
        name && (
          <li key={name}>
            <div className="spread">
              <b>{name}</b>
              <span className="number">
                {count(spansOf(some))} <span className="muted">{percent(spansOf(some) / all)}</span>
              </span>
            </div>
            <Meter share={spansOf(some) / all} colour={colour} />
            <span className="muted">{words.get(name)}</span>
          </li>
        ),
    );
  return (
    <Card title="How spans found their thread" className="joins">
      {all === 0 && (
        <Empty title="No spans have come">
          Point an SDK at this collector, with <code>causal</code> in its traces pipeline.
        </Empty>
      )}
      <ul>{list("join", METHODS)}</ul>
      {joins.some((j) => j.unexplained) && (
        <>
          <h2>Why some are unexplained</h2>
          <ul>{list("unexplained", UNEXPLAINED, "var(--warn)")}</ul>
        </>
      )}
    </Card>
  );
}
