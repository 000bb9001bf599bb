package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/otelcol"

	"github.com/underspan/underspan/internal/app/launch"
)

func runCommand(settings otelcol.CollectorSettings) *cobra.Command {
	var options launch.Options
	var protocol string
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD [ARG...]",
		Short: "Run a program, and explain its slowest spans",
		Long: "Starts a collector on free loopback ports, and CMD with the OTEL_EXPORTER_OTLP_* variables pointing at it.\n" +
			"Watches CMD and its descendants. When CMD exits, prints its slowest operations to stderr and exits with its status.",
		Example: "  underspan run --out spans.jsonl -- python3 app.py",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("no program to run: give it after --, as in `run -- python3 app.py`")
			}
			options.GRPC = protocol == "grpc"
			if !options.GRPC && protocol != "http/protobuf" {
				return fmt.Errorf("--protocol must be http/protobuf or grpc, not %q", protocol)
			}
			options.Command = args
			status, err := launch.Run(settings, options)
			if err != nil {
				cmd.PrintErrln("Error:", err)
			}
			cmd.SilenceErrors = true
			return exitStatus(status)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&options.Out, "out", "", "write the explained spans to `FILE`, as OTLP JSON lines")
	flags.StringVar(&options.Store, "store", "", "add the spans and their kernel events to the embedded store in `DIR`")
	flags.StringArrayVar(&options.Configs, "config", nil, "take processors and exporters from a Collector config `FILE`; may be repeated")
	flags.BoolVar(&options.PerfMaps, "perf-maps", false, "have Python, Node and .NET name their functions for the stacks of slow spans")
	flags.StringVar(&protocol, "protocol", "http/protobuf", "the OTLP protocol that CMD is told to use: http/protobuf or grpc")
	return cmd
}
