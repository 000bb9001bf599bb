package replayextension

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"

	"github.com/underspan/underspan/api/underspan/v1/underspanv1connect"
	"github.com/underspan/underspan/extension/replayextension/internal/metadata"
	"github.com/underspan/underspan/internal/app/api"
	"github.com/underspan/underspan/internal/replay/service"
	"github.com/underspan/underspan/internal/storage/storehost"
)

// NewFactory returns the factory of the replay extension.
func NewFactory() extension.Factory {
	return extension.NewFactory(metadata.Type, func() component.Config { return &Config{MaxRunning: 1, Timeout: 10 * time.Minute} }, create, metadata.ExtensionStability)
}

func create(_ context.Context, _ extension.Settings, config component.Config) (extension.Extension, error) {
	c := config.(*Config)
	programs, err := c.programs()
	return &replayExtension{c.Store, &service.Handler{Programs: programs, MaxRunning: c.MaxRunning, Timeout: c.Timeout}}, err
}

type replayExtension struct {
	store   *component.ID
	service *service.Handler
}

var _ api.Replayer = (*replayExtension)(nil)

func (e *replayExtension) Replays() underspanv1connect.ReplayServiceHandler { return e.service }

func (e *replayExtension) Start(_ context.Context, host component.Host) error {
	holder, err := storehost.Find(host, e.store)
	if err == nil {
		e.service.Open(holder.Store())
	}
	return err
}

func (e *replayExtension) Shutdown(context.Context) error {
	e.service.Close()
	return nil
}
