import { useCallback, useMemo, useState } from "react";
import { causeColour } from "../causes";
import { duration, msOf, percent } from "../format";
import { sum } from "../lists";
import type { Event } from "../gen/underspan/v1/underspan_pb";
import { Card } from "../ui/Card";
import { Flame } from "../ui/Flame";
import { Choice, Dot } from "../ui/Marks";
import { mainCause, type Frame } from "../ui/stacks";
import { Empty } from "../ui/States";
import type { Row } from "./tree";

export function NoProfiles({ title }: { title: string }) {
  return (
    <Empty title={title}>
      Set <code>profiles: {"{enabled: true}"}</code> on the <code>ebpf</code> receiver, and send the <code>evidence</code> connector's logs
      to <code>kernel_store</code>; <code>underspan run --store</code> does both. Only spans with a full verdict keep their samples, and
      healthy spans have none.
    </Empty>
  );
}

const colour = (frame: Frame) =>
  `color-mix(in oklab, ${causeColour(mainCause(frame))} ${frame.name.endsWith("_[k]") ? 35 : 60}%, var(--card))`;

export function Profile({ focus, events }: { focus: Row; events?: Event[] }) {
  const [whose, setWhose] = useState<"own" | "waker">("own");
  const samples = useMemo(() => (events ?? []).filter((e) => e.kind === "sample"), [events]);
  const hasWakers = samples.some((e) => e.wakerStack.length > 0);
  const wakers = hasWakers && whose === "waker";
  const stacks = useMemo(
    () =>
      samples
        .filter((e) => !wakers || e.wakerStack.length > 0)
        .map((e) => ({ frames: wakers ? e.wakerStack : e.stack, ms: e.weightMs || msOf(e.durationNano), cause: e.cause })),
    [samples, wakers],
  );
  const describe = useCallback(
    (f: Frame) => `${duration(f.ms)}, ${percent(f.ms / focus.ms)} of the span, mostly ${mainCause(f) || "unknown"}`,
    [focus],
  );
  const options = [
    ["own", "Its stacks"],
    ["waker", "Its wakers' stacks"],
  ] as const;
  return (
    <Card
      title="Flame graph"
      hint={
        samples.length > 0 &&
        `wall time of ${focus.span.name}; samples cover ${duration(sum(stacks, (s) => s.ms))} of ${duration(focus.ms)}`
      }
      tools={hasWakers && <Choice label="Stacks" value={whose} options={options} onChange={setWhose} />}
    >
      {samples.length === 0 ? (
        <NoProfiles title="This span has no stack samples" />
      ) : (
        <>
          <Flame stacks={stacks} colour={colour} describe={describe} />
          <div className="legend">
            {[...new Set(stacks.map((s) => s.cause))].sort().map((cause) => (
              <span key={cause} className="keyed">
                <Dot colour={causeColour(cause)} />
                {cause}
              </span>
            ))}
          </div>
        </>
      )}
    </Card>
  );
}
