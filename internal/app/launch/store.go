package launch

import (
	"context"
	"errors"
	"strings"

	"go.opentelemetry.io/collector/confmap"

	"github.com/underspan/underspan/internal/storage/store/embedded"
)

// The components that --store adds.
const (
	storeID    = "store/run"
	writerID   = "kernel_store/run"
	evidenceID = "evidence/run"
)

// checkStore finds a bad directory before anything has run. The extension would only warn of it.
func checkStore(directory string) error {
	if directory == "" {
		return nil
	} else if strings.Contains(directory, "://") {
		return errors.New("it takes a directory; for ClickHouse, give --config a store extension and a kernel_store exporter")
	}
	s, err := embedded.New(embedded.Options{Directory: directory, Limits: embedded.DefaultLimits, KeepLimits: true})
	if err != nil {
		return err
	}
	return errors.Join(s.Ready(context.Background()), s.Close())
}

// addStore adds an embedded store that keeps every span.
// The directory may be a running collector's, whose limits must hold.
func addStore(conf *confmap.Conf, changes map[string]any, directory string) {
	changes["extensions::"+storeID] = map[string]any{"directory": directory, "keep_limits": true}
	changes["service::extensions"] = append(list(conf, "service::extensions"), storeID)
	if !conf.IsSet("connectors::" + evidenceID) {
		changes["connectors::"+evidenceID] = nil
	}
	changes["exporters::"+writerID] = map[string]any{
		"store": storeID, "keep_above": "0s", "shed": false,
		"sending_queue": map[string]any{"queue_size": 256 << 20, "batch": map[string]any{"flush_timeout": "1s"}},
	}
	changes["service::pipelines::logs/run_store"] = pipeline([]string{evidenceID}, nil, []string{writerID})
	// A component of the user's that names no store would fail on finding two, so it is told which to use.
	for _, section := range []string{"exporters", "extensions"} {
		for _, id := range keys(conf, section) {
			if key := section + "::" + id + "::store"; (kind(id) == "kernel_store" || kind(id) == "api") && !conf.IsSet(key) {
				changes[key] = storeID
				for _, theirs := range list(conf, "service::extensions") {
					if kind(theirs) == "store" {
						changes[key] = theirs
					}
				}
			}
		}
	}
}
