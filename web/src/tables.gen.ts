// Code generated from internal/model/cause by go generate. DO NOT EDIT.

export type StateName =
  | "user"
  | "system"
  | "runqueue"
  | "throttled"
  | "disk"
  | "memory"
  | "lock"
  | "network"
  | "pipe"
  | "sleep"
  | "child"
  | "runtime"
  | "unattributed";

/** The title of each state, in the order in which states are shown. */
export const STATES = new Map<string, string>([
  ["user", "On a CPU, in its own code"],
  ["system", "On a CPU, in the kernel"],
  ["runqueue", "Waiting for a CPU"],
  ["throttled", "Throttled or stopped"],
  ["disk", "Waiting for a disk"],
  ["memory", "Waiting for memory"],
  ["lock", "Waiting for a lock"],
  ["network", "Waiting for the network"],
  ["pipe", "Waiting for a pipe"],
  ["sleep", "Asleep on its own timer"],
  ["child", "Waiting for a child process"],
  ["runtime", "Held up by its runtime"],
  ["unattributed", "Not known"],
]);

export type CauseName =
  | "cpu.user"
  | "cpu.syscall"
  | "cpu.contention"
  | "cpu.throttled"
  | "cpu.steal"
  | "disk.io"
  | "disk.sync"
  | "lock.futex"
  | "lock.file"
  | "lock.kernel"
  | "lock.pool"
  | "lock.database"
  | "memory.fault"
  | "memory.reclaim"
  | "net.peer"
  | "net.round_trips"
  | "net.retransmit"
  | "net.connect"
  | "net.accept_queue"
  | "net.backpressure"
  | "net.dns"
  | "net.nagle"
  | "pipe.backpressure"
  | "process.child"
  | "process.stopped"
  | "queue.worker"
  | "runtime.gc"
  | "runtime.scheduler"
  | "sleep"
  | "unknown";

/** A cause's shade, if it has one, is mixed into its state's colour. */
export const CAUSES = new Map<string, { title: string; state: StateName; shade: string }>([
  ["cpu.user", { title: "Computation", state: "user", shade: "" }],
  ["cpu.syscall", { title: "Costly syscalls", state: "system", shade: "" }],
  ["cpu.contention", { title: "Contention for the CPU", state: "runqueue", shade: "" }],
  ["cpu.throttled", { title: "CPU throttling", state: "throttled", shade: "" }],
  ["cpu.steal", { title: "CPU stolen by the hypervisor", state: "runqueue", shade: "black 25%" }],
  ["disk.io", { title: "Slow disk I/O", state: "disk", shade: "white 35%" }],
  ["disk.sync", { title: "Slow disk syncs", state: "disk", shade: "" }],
  ["lock.futex", { title: "A contended lock", state: "lock", shade: "white 35%" }],
  ["lock.file", { title: "A held file lock", state: "lock", shade: "" }],
  ["lock.kernel", { title: "A contended kernel lock", state: "lock", shade: "black 22%" }],
  ["lock.pool", { title: "An exhausted pool", state: "lock", shade: "var(--network) 35%" }],
  ["lock.database", { title: "A lock in the database", state: "lock", shade: "black 40%" }],
  ["memory.fault", { title: "Page faults", state: "memory", shade: "" }],
  ["memory.reclaim", { title: "Memory reclaim", state: "memory", shade: "white 35%" }],
  ["net.peer", { title: "A slow peer", state: "network", shade: "" }],
  ["net.round_trips", { title: "Many round trips", state: "network", shade: "var(--user) 35%" }],
  ["net.retransmit", { title: "TCP retransmits", state: "network", shade: "black 25%" }],
  ["net.connect", { title: "Slow connects", state: "network", shade: "white 25%" }],
  ["net.accept_queue", { title: "A full accept queue", state: "network", shade: "var(--child) 50%" }],
  ["net.backpressure", { title: "Network backpressure", state: "network", shade: "var(--system) 40%" }],
  ["net.dns", { title: "Slow DNS", state: "network", shade: "white 55%" }],
  ["net.nagle", { title: "Nagle's delay", state: "network", shade: "gray 55%" }],
  ["pipe.backpressure", { title: "A stalled pipe", state: "pipe", shade: "" }],
  ["process.child", { title: "A slow child process", state: "child", shade: "" }],
  ["process.stopped", { title: "A stopped process", state: "throttled", shade: "black 25%" }],
  ["queue.worker", { title: "No free worker", state: "runtime", shade: "white 35%" }],
  ["runtime.gc", { title: "Garbage collection", state: "runtime", shade: "" }],
  ["runtime.scheduler", { title: "A busy runtime scheduler", state: "runtime", shade: "black 18%" }],
  ["sleep", { title: "Sleeping", state: "sleep", shade: "" }],
  ["unknown", { title: "An unknown cause", state: "unattributed", shade: "" }],
]);

export type ReasonName =
  | "no_probes"
  | "remote"
  | "not_watched"
  | "refused"
  | "expired"
  | "gap"
  | "shed"
  | "ambiguous";

/** What happened, and what to do, for each value of causal.unexplained. */
export const UNEXPLAINED = new Map<string, string>([
  ["no_probes", "There was no timeline, or the kill switch was thrown. Run underspan doctor on its node."],
  ["remote", "It came from another node. Send spans to their own node's collector."],
  ["not_watched", "Its process is no target, or could not be identified. Widen the ebpf receiver's targets."],
  ["refused", "Its sender may not speak for the process that it names. If that is a relay of yours, list it under causal's senders.trusted."],
  ["expired", "It began before the history that its collector held, or its times are wrong. Health or underspan doctor there says whether memory is short."],
  ["gap", "Kernel records were lost or late, or the clock was stepped. Raise the ebpf receiver's buffer_kib."],
  ["shed", "Its detail was left out for its cost. Raise the ebpf receiver's overhead_budget."],
  ["ambiguous", "The evidence fits several threads, or singles out no cause."],
]);
