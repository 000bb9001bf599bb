import { timestampMs } from "@bufbuild/protobuf/wkt";
import { period } from "../format";
import { link, useRoute } from "../route";
import { Empty } from "../ui/States";
import type { Grid } from "./data";

export function NoSpans({ grid: { overview } }: { grid: Grid }) {
  const { path, params } = useRoute();
  if (!overview.firstStored || !overview.lastStored) {
    return (
      <Empty title="The store has no spans yet">
        Add <code>kernel_store</code> to the exporters of the traces pipeline, and send it some traffic; or explain one program with{" "}
        <code>underspan run --store DIR -- CMD</code>. Spans show here some seconds after they end.
      </Empty>
    );
  }
  return (
    <Empty title="No spans match">
      The store has spans from {period(timestampMs(overview.firstStored), timestampMs(overview.lastStored))}.{" "}
      <a href={link(path, { ...params, last: "all", from: undefined, to: undefined })}>Search all of that time</a>, or{" "}
      <a href={link(path)}>clear the filters</a>. Names must match exactly, and inner spans count only when their operation or business
      event is named.
    </Empty>
  );
}
