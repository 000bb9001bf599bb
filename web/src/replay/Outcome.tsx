import type { Duration } from "@bufbuild/protobuf/wkt";
import { useMutation } from "@tanstack/react-query";
import { replays } from "../api";
import { duration, msOfDuration, plural } from "../format";
import { maxOf } from "../lists";
import type { Replay } from "../gen/underspan/v1/replay_pb";
import { Card } from "../ui/Card";
import { Meter } from "../ui/Marks";
import { Failure, Loading, Notice } from "../ui/States";

const msOr0 = (d?: Duration) => (d ? msOfDuration(d) : 0);

function Reply({ line, latency, longest }: { line: string; latency?: Duration; longest: number }) {
  return latency ? (
    <div className="reply">
      <span className="cut" title={line}>
        {line}
      </span>
      <b className="number">{duration(msOr0(latency))}</b>
      <Meter share={msOr0(latency) / longest} />
    </div>
  ) : (
    <span className="muted">no reply</span>
  );
}

export function Outcome({ id, replay, output }: { id: string; replay?: Replay; output: string }) {
  const cancel = useMutation({ mutationFn: () => replays.cancelReplay({ id }) });
  const requests = replay?.requests ?? [];
  const longest = maxOf(requests, (r) => Math.max(msOr0(r.latencyBefore), msOr0(r.latencyAfter)));
  const served = requests.filter((r) => r.served);
  const changed = served.filter((r) => r.replyBefore !== r.replyAfter).length;
  const stop = (
    <button className="button small" onClick={() => cancel.mutate()}>
      Cancel
    </button>
  );
  return (
    <Card
      title="Before and after"
      hint={replay && (replay.request?.faults.join("; ") || "with no faults")}
      tools={replay ? <span className="tag plain">{replay.state}</span> : stop}
    >
      {!replay && <Loading what="Replaying" />}
      {cancel.isError && <Failure error={cancel.error} />}
      {replay?.problem && <Notice>{replay.problem}</Notice>}
      {replay?.state === "finished" && (
        <h3 className="outcome">
          {served.length === 0
            ? `The program exited with ${replay.exitStatusBefore} when it was recorded, and with ${replay.exitStatusAfter} now`
            : changed > 0
              ? `${plural(changed, "request")} ended differently${changed < served.length ? `, of ${served.length}` : ""}`
              : `${plural(served.length, "request")} ended as recorded`}
        </h3>
      )}
      {served.length > 0 && replay && replay.exitStatusAfter !== replay.exitStatusBefore && (
        <Notice>The program exited with {replay.exitStatusAfter}. Its output may say why.</Notice>
      )}
      {requests.length > 0 && (
        <table className="requests">
          <thead>
            <tr>
              <th>Request</th>
              <th>As recorded</th>
              <th>In the replay</th>
            </tr>
          </thead>
          <tbody>
            {requests.map((r, i) => (
              <tr key={i}>
                <td>
                  <b className="cut" title={r.line}>
                    {r.line}
                  </b>
                  <span className="muted cut">
                    {r.served ? "served on" : "sent to"} {r.peer}{" "}
                    {r.replyBefore !== r.replyAfter && <span className="tag sure">changed</span>}
                  </span>
                </td>
                <td>
                  <Reply line={r.replyBefore} latency={r.latencyBefore} longest={longest} />
                </td>
                <td>
                  <Reply line={r.replyAfter} latency={r.latencyAfter} longest={longest} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {replay?.notes.map((note, i) => (
        <Notice key={i}>{note}</Notice>
      ))}
      {output && (
        <details open={replay?.state !== "finished" || served.length === 0}>
          <summary>The program's output</summary>
          <pre className="scroll short" tabIndex={0}>
            {output}
          </pre>
        </details>
      )}
    </Card>
  );
}
