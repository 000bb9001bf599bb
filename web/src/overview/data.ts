import { timestampMs } from "@bufbuild/protobuf/wkt";
import { keepPreviousData, queryOptions, useQuery } from "@tanstack/react-query";
import { dashboard } from "../api";
import { filterOf, shared } from "../filter";
import { msOf, msOfDuration } from "../format";
import type { GetOverviewResponse } from "../gen/underspan/v1/dashboard_pb";
import type { Params } from "../route";

export const REFRESH = 5000;
/** The API cuts each list to this length. */
export const MAX_LISTED = 50;

export function overviewQuery(params: Params) {
  const chosen = shared(params);
  return queryOptions({
    queryKey: ["overview", chosen],
    queryFn: ({ signal }) => dashboard.getOverview({ filter: filterOf(chosen) }, { signal }),
    staleTime: 1000, // the answer that main.tsx asks for may come before the page
  });
}

export function useOverview(params: Params, refresh: boolean) {
  return useQuery({
    ...overviewQuery(params),
    placeholderData: keepPreviousData,
    refetchInterval: refresh && !params.to && REFRESH,
    select: gridOf,
  });
}

/** Spot sums the spans of a heat map's column or cell, and their lost time by cause. */
export interface Spot {
  spans: number;
  lost: Map<string, number>;
}

export const ranked = (lost: Map<string, number>) => [...lost].sort((a, b) => b[1] - a[1]);

/** gridOf lays an answer out in columns of time and rows of duration. */
function gridOf(overview: GetOverviewResponse) {
  const from = overview.from ? timestampMs(overview.from) : 0;
  const to = overview.to ? timestampMs(overview.to) : 0;
  const step = overview.step ? msOfDuration(overview.step) : 1;
  // timestampMs rounds, so an end can lie a step from its cells.
  const first = Math.min(Math.floor(from / step), Number(overview.cells[0]?.step ?? Infinity));
  const last = Math.max(first, Math.ceil(to / step) - 1, Number(overview.cells.at(-1)?.step ?? 0));
  const spot = (): Spot => ({ spans: 0, lost: new Map() });
  const columns = Array.from({ length: last - first + 1 }, () => ({ ...spot(), cells: new Map<number, Spot>() }));
  const whole = spot();
  let [low, high] = [Infinity, 0];
  for (const { step, bound, rootCause, spans, lostMs } of overview.cells) {
    const column = columns[Number(step) - first];
    if (!column) continue;
    const cell = column.cells.get(bound) ?? spot();
    column.cells.set(bound, cell);
    [low, high] = [Math.min(low, bound), Math.max(high, bound)];
    for (const each of [whole, column, cell]) {
      each.spans += Number(spans);
      if (lostMs > 0) each.lost.set(rootCause, (each.lost.get(rootCause) ?? 0) + lostMs);
    }
  }
  const bounds = overview.boundsNano.map(msOf);
  return { overview, from, to, step, start: first * step, columns, whole, bounds, low: Math.max(0, Math.min(low, high - 7)), high };
}

export type Grid = ReturnType<typeof gridOf>;
