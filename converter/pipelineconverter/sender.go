package pipelineconverter

import (
	"slices"

	"go.opentelemetry.io/collector/confmap"
)

const senderID = "sender"

// addSender puts the middleware on each OTLP/HTTP server that feeds causal.
func addSender(conf *confmap.Conf, pipelines []pipeline) map[string]any {
	changes := map[string]any{}
	for _, p := range pipelines {
		if _, causal := p.split(); causal == "" {
			continue
		}
		for _, receiver := range ofType(upstreamReceivers(pipelines, p), "otlp") {
			server := "receivers::" + receiver + "::protocols::http"
			middlewares, _ := conf.Get(server + "::middlewares").([]any)
			if conf.IsSet(server) && !slices.ContainsFunc(middlewares, isSender) {
				changes[server+"::middlewares"] = append(middlewares, map[string]any{"id": senderID})
			}
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if extensions := ids(conf.Get("service::extensions")); !slices.Contains(extensions, senderID) {
		changes["service::extensions"] = values(append(extensions, senderID))
	}
	if !conf.IsSet("extensions::" + senderID) {
		changes["extensions::"+senderID] = nil
	}
	return changes
}

func isSender(middleware any) bool {
	keys, _ := middleware.(map[string]any)
	id, _ := keys["id"].(string)
	return typeOf(id) == senderID
}
