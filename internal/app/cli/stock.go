package cli

import (
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/otelcol"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/underspan/underspan/converter/pipelineconverter"
)

// stockCommand returns the Collector's own command, with the flag --explain added.
func stockCommand(settings otelcol.CollectorSettings) *cobra.Command {
	// otelcol.NewCommand copies the settings before the flags are parsed. So it gets one converter
	// factory, which decides on the real converters when it is called.
	wanted := &converters{factories: settings.ConfigProviderSettings.ResolverSettings.ConverterFactories}
	settings.ConfigProviderSettings.ResolverSettings.ConverterFactories = []confmap.ConverterFactory{confmap.NewConverterFactory(wanted.create)}
	root := otelcol.NewCommand(settings)
	for _, cmd := range append(root.Commands(), root) {
		if cmd.Flags().Lookup("config") == nil {
			continue
		}
		cmd.Flags().BoolVar(&wanted.explain, "explain", false, "Add the ebpf receiver and the causal processor to the config's traces pipelines. "+
			"Every process is watched, unless the config or --set gives receivers.ebpf.targets")
		if cmd != root { // validate and print-config never show the log
			cmd.PreRun = func(cmd *cobra.Command, _ []string) { wanted.logger = warningsTo(cmd.ErrOrStderr()) }
		}
	}
	return root
}

type converters struct {
	factories []confmap.ConverterFactory
	explain   bool
	logger    *zap.Logger // nil to use the collector's logger
}

func (c *converters) create(settings confmap.ConverterSettings) confmap.Converter {
	factories := c.factories
	if c.explain {
		factories = slices.Concat([]confmap.ConverterFactory{pipelineconverter.NewExplainFactory()}, factories)
	}
	if c.logger != nil {
		settings.Logger = c.logger
	}
	var all chain
	for _, factory := range factories {
		all = append(all, factory.Create(settings))
	}
	return all
}

type chain []confmap.Converter

func (c chain) Convert(ctx context.Context, conf *confmap.Conf) error {
	for _, converter := range c {
		if err := converter.Convert(ctx, conf); err != nil {
			return err
		}
	}
	return nil
}

func warningsTo(w io.Writer) *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{
		MessageKey: "message", LevelKey: "level", ConsoleSeparator: " ",
		EncodeLevel: func(_ zapcore.Level, out zapcore.PrimitiveArrayEncoder) { out.AppendString("Warning:") },
	})
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(w), zap.WarnLevel))
}
