import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { QueryClient, useQuery } from "@tanstack/react-query";
import { DashboardService } from "./gen/underspan/v1/dashboard_pb";
import { LiveProbeService } from "./gen/underspan/v1/live_pb";
import { RecordingService, ReplayService } from "./gen/underspan/v1/replay_pb";
import { EvidenceService, ProbeService } from "./gen/underspan/v1/underspan_pb";
import { currentRoute, go, link } from "./route";

const CREDENTIALS = "underspan.authorization";

const transport = createConnectTransport({
  baseUrl: new URL(".", location.href).href,
  useBinaryFormat: true,
  interceptors: [
    (next) => (request) => {
      const authorization = sessionStorage.getItem(CREDENTIALS);
      if (authorization) request.header.set("Authorization", authorization);
      return next(request);
    },
  ],
});

export const dashboard = createClient(DashboardService, transport);
export const evidence = createClient(EvidenceService, transport);
export const probes = createClient(ProbeService, transport);
export const liveProbes = createClient(LiveProbeService, transport);
export const recordings = createClient(RecordingService, transport);
export const replays = createClient(ReplayService, transport);

export const codeOf = (error: unknown) => ConnectError.from(error).code;

export const queries = new QueryClient({
  defaultOptions: {
    queries: {
      retry: (failures, error) => failures < 1 && codeOf(error) === Code.Unavailable,
      refetchOnWindowFocus: false,
      // The server is on loopback or the intranet, whatever the browser thinks of the internet.
      networkMode: "always",
      // Structural sharing compares answers by copying their messages, and would walk a whole trace.
      structuralSharing: false,
    },
    mutations: { networkMode: "always" },
  },
});

/** signIn keeps credentials for this tab. With no user, the secret is a bearer token. */
export function signIn(secret: string, user = "") {
  const bytes = (text: string) => String.fromCharCode(...new TextEncoder().encode(text));
  sessionStorage.setItem(CREDENTIALS, user ? `Basic ${btoa(bytes(`${user}:${secret}`))}` : `Bearer ${bytes(secret.replace(/\s/g, ""))}`);
  void queries.resetQueries();
}

/** takeTokenFromAddress signs in with #/?token=…, a fragment that browsers never send, and removes the token from the address. */
export function takeTokenFromAddress() {
  const { path, params } = currentRoute();
  if (params.token) {
    signIn(params.token);
    go(link(path, { ...params, token: undefined }), true);
  }
}

export const useSettings = () =>
  useQuery({ queryKey: ["settings"], queryFn: ({ signal }) => dashboard.getSettings({}, { signal }), staleTime: 60_000 });
