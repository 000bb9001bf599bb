// Package cli is the command line of the core and the full build: the stock Collector's command,
// with Underspan's subcommands added. Each subcommand has a file, which parses its flags and calls
// the package that does the work.
package cli

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/confmap/provider/httpprovider"
	"go.opentelemetry.io/collector/confmap/provider/httpsprovider"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.opentelemetry.io/collector/otelcol"

	"github.com/underspan/underspan/converter/pipelineconverter"
)

// version must equal dist.version in builder-config.yaml.
const version = "0.1.0"

// Main runs the command line, and returns the exit status.
func Main(name string, factories func() (otelcol.Factories, error)) int {
	return Run(collectorSettings(name, factories))
}

// Run is like Main, but takes the settings that the collector builder generates.
func Run(settings otelcol.CollectorSettings) int {
	serveAsGateway(&settings)
	adviser := advise(&settings)
	root := stockCommand(settings)
	root.Short = "An OpenTelemetry Collector that explains slow spans from the kernel"
	root.AddCommand(runCommand(settings), explainCommand(), topCommand(), doctorCommand(), controlCommand())
	root.AddCommand(probeCommand(), recordCommand(), recordingsCommand(), replayCommand(), sandboxCommand())
	root.AddCommand(profileCommand(), reportCommand(), diffCommand(), dashboardCommand())
	err := root.Execute()
	if err == nil {
		return 0
	}
	for _, note := range adviser.notes(err) {
		root.PrintErrln("Note:", note)
	}
	if exit := (exitStatus(0)); errors.As(err, &exit) {
		return int(exit)
	}
	return 1 // cobra has printed the error
}

// exitStatus is the error of a command that has already printed its message, and only sets the exit
// status.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func collectorSettings(name string, factories func() (otelcol.Factories, error)) otelcol.CollectorSettings {
	return otelcol.CollectorSettings{
		BuildInfo: component.BuildInfo{Command: name, Description: "Underspan", Version: version},
		Factories: factories,
		ConfigProviderSettings: otelcol.ConfigProviderSettings{ResolverSettings: confmap.ResolverSettings{
			ProviderFactories: []confmap.ProviderFactory{
				envprovider.NewFactory(), fileprovider.NewFactory(), httpprovider.NewFactory(),
				httpsprovider.NewFactory(), yamlprovider.NewFactory(),
			},
			ConverterFactories: []confmap.ConverterFactory{pipelineconverter.NewFactory()},
		}},
		ProviderModules:  providerModules(),
		ConverterModules: []string{"github.com/underspan/underspan v" + version},
	}
}

// providerModules lists the config providers' modules for the components command, as the collector
// builder's generated code would.
func providerModules() map[string]string {
	modules := map[string]string{}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range info.Deps {
			if name, ok := strings.CutPrefix(m.Path, "go.opentelemetry.io/collector/confmap/provider/"); ok {
				modules[strings.TrimSuffix(name, "provider")] = m.Path + " " + m.Version
			}
		}
	}
	return modules
}
