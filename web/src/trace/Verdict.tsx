import { useSettings } from "../api";
import { causeColour, titleOf, UNEXPLAINED } from "../causes";
import { duration, percent } from "../format";
import type { Explanation, Span } from "../gen/underspan/v1/underspan_pb";
import { traceLink } from "../route";
import { Card } from "../ui/Card";
import { Chain } from "../ui/Marks";
import { Notice } from "../ui/States";
import { textOf, type Tree } from "./tree";

/** Verdict shows the chain across nodes, or the span's own verdict until that chain has loaded. */
export function Verdict({ span, explanation, tree, rootPid }: { span: Span; explanation?: Explanation; tree: Tree; rootPid?: number }) {
  const verdict = explanation?.verdict ?? span.verdict;
  const why = textOf(span, "causal.unexplained");
  const unexplained = why && (
    <Notice>
      Unexplained ({why}). {UNEXPLAINED.get(why)}
    </Notice>
  );
  if (!verdict) {
    return (
      <section className="card headline" aria-label="Verdict">
        <div className="story">
          <span className="eyebrow">{span.name}</span>
          <h2>This span has no verdict</h2>
          {unexplained || <p>It was healthy, or did not pass through the causal processor. Choose a slower span below.</p>}
        </div>
      </section>
    );
  }
  const hops = explanation?.hops ?? [];
  const last = tree.byId.get(hops.at(-1)?.spanId ?? "")?.span ?? span;
  const { culprit } = verdict;
  const usual = Number(textOf(span, "causal.baseline_ms"));
  const pod = textOf(last, "causal.culprit.pod");
  const missed = textOf(span, "domain.missed") === "true";
  const queued = Number(textOf(span, "causal.queued_ms"));
  const calls = Number(textOf(span, "causal.calls"));
  const facts = Object.entries({
    Culprit: culprit && [culprit.name, culprit.pid && `pid ${culprit.pid}`].filter(Boolean).join(", "),
    Pod: pod && `${textOf(last, "causal.culprit.namespace")}/${pod}`,
    Container: !pod && culprit?.container.slice(0, 12),
    Resource: verdict.resource,
    Queued: queued > 0 && `${duration(queued)} before the span began`,
    Calls: calls > 1 && `${calls} round trips`,
    "Timed out": textOf(span, "causal.timed_out") === "true" && "A wait on the chain was ended by its own timeout",
    Business:
      span.business &&
      span.business.description +
        (missed
          ? `, which missed its ${textOf(span, "domain.miss.kind") === "deadline" ? "deadline" : "window"} by ${duration(Number(textOf(span, "domain.miss.by_ms")))}`
          : ""),
    "Joined by": textOf(span, "causal.join"),
  });
  const missing = textOf(span, "causal.missing");
  return (
    <div className="verdict">
      <section className="card headline" aria-label="Verdict" style={{ borderLeftColor: causeColour(verdict.rootCause) }}>
        <div className="story">
          <span className="eyebrow">
            Verdict on {span.name}
            {usual > 0 && `, which usually takes ${duration(usual)}`}
          </span>
          <h2>
            {titleOf(verdict.rootCause)}
            {culprit?.name && (
              <>
                , caused by <em>{culprit.name}</em>
              </>
            )}
          </h2>
          {hops.length > 1 ? (
            hops.map((hop) => (
              <p key={hop.spanId}>
                <b>{hop.name}</b> in {hop.service}
                {hop.host && ` on ${hop.host}`}: {hop.verdict?.summary}
              </p>
            ))
          ) : (
            <p>{verdict.summary}</p>
          )}
          <div className="row">
            <Chain chain={verdict.chain} />
            <span className="tag plain" title="Of verdicts at 90%, nine in ten are right">
              {percent(verdict.confidence)} confidence
            </span>
            {culprit?.traceId && <a href={traceLink({ traceId: culprit.traceId })}>The trace that the culprit worked for</a>}
          </div>
          <dl className="facts">
            {facts.map(
              ([name, value]) =>
                value && (
                  <div key={name}>
                    <dt>{name}</dt>
                    <dd>{value}</dd>
                  </div>
                ),
            )}
          </dl>
          {unexplained}
          {explanation?.stoppedBecause && <Notice>The chain stops at a remote peer: {explanation.stoppedBecause}.</Notice>}
          {textOf(span, "causal.brief") === "true" && (
            <Notice>
              This verdict is brief: its waits, events and stacks were left out, since a span below it has them or to bound their cost.
            </Notice>
          )}
          {missing && <Notice>The timeline lacked some detail: {missing.replaceAll(",", ", ")}.</Notice>}
        </div>
      </section>
      <Runbook cause={verdict.rootCause} pid={rootPid ?? last.task?.pid} />
    </div>
  );
}

/** Runbook shows a cause's entry, with $PID replaced by the process that suffered the root cause, which may be far down the chain. */
function Runbook({ cause, pid }: { cause: string; pid?: number }) {
  const entry = useSettings().data?.runbook.find((e) => e.cause === cause);
  const prose = (text: string) =>
    text
      .replaceAll("$PID", pid ? String(pid) : "$$PID")
      .split("`")
      .map((part, i) => (i % 2 ? <code key={i}>{part}</code> : part));
  return (
    entry && (
      <Card title="Runbook" hint={cause} className="runbook">
        <p>{prose(entry.meaning)}</p>
        <p>
          <b>Confirm:</b> {prose(entry.confirm)}
        </p>
        <p>
          <b>Fix:</b> {prose(entry.fix)}
        </p>
      </Card>
    )
  );
}
