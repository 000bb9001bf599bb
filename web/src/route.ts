// A view's whole state is in the address's fragment, which needs no routes on a server or a proxy.
import { useMemo, useSyncExternalStore } from "react";

export type Params = Partial<Record<string, string>>;
export type Changes = Partial<Record<string, string | number>>;

function routeOf(hash: string) {
  const [path = "", ...query] = hash.slice(1).split("?");
  const params: Params = Object.fromEntries(new URLSearchParams(query.join("?")));
  return { path: path || "/", params };
}

export const currentRoute = () => routeOf(location.hash);

export function link(path: string, params: Changes = {}) {
  const query = new URLSearchParams(
    Object.entries(params).flatMap(([key, value]) => (value === undefined || value === "" ? [] : [[key, String(value)]])),
  );
  return query.size > 0 ? `#${path}?${query.toString()}` : `#${path}`;
}

export const traceLink = (span: { traceId: string; spanId?: string }) =>
  link(`/trace/${encodeURIComponent(span.traceId)}`, { span: span.spanId });

export function go(to: string, replace = false) {
  if (replace) location.replace(to);
  else location.assign(to);
}

/** change goes to the same page with some parameters changed. */
export function change(changes: Changes, replace = false) {
  const { path, params } = currentRoute();
  go(link(path, { ...params, ...changes }), replace);
}

function subscribe(changed: () => void) {
  addEventListener("hashchange", changed);
  return () => removeEventListener("hashchange", changed);
}

export function useRoute() {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => routeOf(hash), [hash]);
}
