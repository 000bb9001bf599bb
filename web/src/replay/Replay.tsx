import { experimental_streamedQuery as streamedQuery, useMutation, useQuery } from "@tanstack/react-query";
import { Play } from "lucide-react";
import { useState } from "react";
import { probes, queries, recordings, replays, useSettings } from "../api";
import { bytes, duration, moment, msOf } from "../format";
import type { Recording } from "../gen/underspan/v1/replay_pb";
import { change, link, traceLink, type Params } from "../route";
import { Card } from "../ui/Card";
import { Choice } from "../ui/Marks";
import { Empty, Failure, Loaded, Notice } from "../ui/States";
import { Faults, lineOf, type Fault } from "./Faults";
import { Outcome } from "./Outcome";

const nameOf = (r: Recording) => r.service || (r.program.split("/").at(-1) ?? "");

export function Replay({ params }: { params: Params }) {
  const list = useQuery({
    queryKey: ["recordings"],
    queryFn: ({ signal }) => recordings.listRecordings({}, { signal }),
    refetchInterval: 5000,
  });
  return (
    <Loaded query={list} what="Listing the recordings">
      {({ recordings: all }) => {
        const chosen = params.recording ? all.find((r) => r.id === params.recording) : all[0];
        return (
          <div className="narrow-wide">
            <Card title="Recordings" tools={<Save />}>
              <div className="picks scroll">
                {all.map((r) => (
                  <a key={r.id} href={link("/replay", { recording: r.id })} aria-current={r === chosen || undefined}>
                    <span className="spread">
                      <b className="cut">{nameOf(r)}</b>
                      <time className="muted">{moment(msOf(r.startTimeUnixNano))}</time>
                    </span>
                    <span className="muted">{r.reason}</span>
                  </a>
                ))}
                {all.length === 0 && <p className="muted">None yet.</p>}
              </div>
            </Card>
            {chosen ? (
              <RecordingPanel key={chosen.id} recording={chosen} run={params.run} />
            ) : (
              <Empty title={all.length > 0 ? "The store does not have that recording" : "Nothing has been recorded"}>
                Set <code>recorder</code> on the <code>ebpf</code> receiver, with a logs pipeline from it to <code>kernel_store</code>, to
                save the seconds around an incident. Or add a file of <code>underspan record</code>'s with{" "}
                <code>underspan recordings --store DIR --add FILE</code>.
              </Empty>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}

function Save() {
  const may = useSettings().data?.mayControl;
  const receivers = useQuery({ queryKey: ["probes"], queryFn: ({ signal }) => probes.listProbes({}, { signal }) }).data?.receivers;
  const save = useMutation({ mutationFn: () => recordings.saveRecordings({}) });
  if (!may || !receivers?.length) return null;
  return (
    <>
      <button className="button small" disabled={save.isPending} title="Save the flight recorder's windows" onClick={() => save.mutate()}>
        Save one now
      </button>
      {save.isError && <Failure error={save.error} />}
    </>
  );
}

function RecordingPanel({ recording, run }: { recording: Recording; run?: string }) {
  const enabled = useSettings().data?.replays === true;
  const known = useQuery({
    queryKey: ["replays"],
    queryFn: ({ signal }) => replays.listReplays({}, { signal }),
    enabled,
    refetchInterval: 3000,
  });
  const follow = useQuery({
    queryKey: ["replay", run],
    queryFn: streamedQuery({ streamFn: ({ signal }) => replays.followReplay({ id: run }, { signal }) }),
    enabled: enabled && run !== undefined,
  });
  const replay = follow.data?.at(-1)?.replay;
  const decoder = new TextDecoder();
  const output = (follow.data ?? []).map((message) => decoder.decode(message.output, { stream: true })).join("");
  const earlier = known.data?.replays.filter((r) => r.request?.recordingId === recording.id) ?? [];
  return (
    <div className="stack">
      <Card
        title={`Replay ${nameOf(recording)}`}
        hint={[duration(msOf(recording.durationNano)), recording.host, bytes(Number(recording.bytes))].join(" · ")}
      >
        {recording.traceIds.length > 0 && (
          <p>
            Saved for{" "}
            {recording.traceIds.map((traceId) => (
              <a key={traceId} className="id" href={traceLink({ traceId })}>
                {traceId}
              </a>
            ))}
          </p>
        )}
        {[recording.incomplete, ...recording.notes].map((note, i) => note && <Notice key={i}>{note}</Notice>)}
        {enabled ? (
          <Loaded query={known} what="Listing the programs">
            {({ programs }) => (
              <Plan recording={recording} programs={programs} peers={replay?.requests.filter((r) => !r.served).map((r) => r.peer) ?? []} />
            )}
          </Loaded>
        ) : (
          <Empty title="This server runs no replays">
            Give the collector the <code>replay</code> extension, with the programs that it may run, and the API <code>auth</code>. Or at a
            terminal: <code>underspan replay {recording.id} --store DIR</code>.
          </Empty>
        )}
      </Card>
      {follow.isError ? (
        <Failure error={follow.error} retry={follow.refetch} />
      ) : (
        enabled && run && <Outcome key={run} id={run} replay={replay} output={output} />
      )}
      {earlier.length > 0 && (
        <Card title="Its replays">
          <div className="picks scroll short">
            {earlier.map(({ id, request, state }) => (
              <a
                key={id}
                className="spread"
                href={link("/replay", { recording: recording.id, run: id })}
                aria-current={id === run || undefined}
              >
                <span className="cut">
                  <b>{request?.program}</b> <span className="muted">{request?.faults.join("; ") || "with no faults"}</span>
                </span>
                <span className="tag plain">{id === replay?.id ? replay.state : state}</span>
              </a>
            ))}
          </div>
        </Card>
      )}
    </div>
  );
}

const SCOPES = [
  ["traces", "Those that it was saved for"],
  ["all", "All in the window"],
] as const;

function Plan({ recording, programs, peers }: { recording: Recording; programs: string[]; peers: string[] }) {
  const [program, setProgram] = useState(programs.find((name) => name === nameOf(recording)) ?? programs[0]);
  const [scope, setScope] = useState<"traces" | "all">("traces");
  const [faults, setFaults] = useState<Fault[]>([]);
  const start = useMutation({
    mutationFn: () =>
      replays.startReplay({
        recordingId: recording.id,
        program,
        faults: faults.map(lineOf),
        traceIds: scope === "traces" ? recording.traceIds : [],
      }),
    onSuccess: ({ replay }) => {
      change({ recording: recording.id, run: replay?.id });
      void queries.invalidateQueries({ queryKey: ["replays"] });
    },
  });
  return (
    <form
      className="plan"
      onSubmit={(event) => {
        event.preventDefault();
        start.mutate();
      }}
    >
      <label htmlFor="program">Program</label>
      <select id="program" value={program} onChange={(event) => setProgram(event.target.value)}>
        {programs.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      {recording.traceIds.length > 0 && (
        <>
          <span>Requests</span>
          <Choice label="Requests" value={scope} options={SCOPES} onChange={setScope} />
        </>
      )}
      <span>Faults</span>
      <Faults faults={faults} peers={[...new Set(peers)]} onChange={setFaults} />
      <span />
      <button className="button primary" disabled={start.isPending}>
        <Play size={14} /> Run the replay
      </button>
      {start.isError && <Failure error={start.error} />}
    </form>
  );
}
