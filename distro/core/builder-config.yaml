# The core flavour. `make generate` writes components.go from this file. The
# collector builder takes it too, when run at the top of the repository.
dist:
  module: underspan.build/core
  name: underspan-core
  description: Underspan
  version: 0.1.0
  output_path: ./_build

receivers:
  - gomod: github.com/underspan/underspan v0.1.0
    import: github.com/underspan/underspan/receiver/ebpfreceiver
    path: .
  - gomod: go.opentelemetry.io/collector/receiver/nopreceiver v0.165.0
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0

processors:
  - gomod: github.com/underspan/underspan v0.1.0
    import: github.com/underspan/underspan/processor/causalprocessor
  - gomod: github.com/underspan/underspan v0.1.0
    import: github.com/underspan/underspan/processor/domainprocessor
  - gomod: go.opentelemetry.io/collector/processor/batchprocessor v0.165.0
  - gomod: go.opentelemetry.io/collector/processor/memorylimiterprocessor v0.165.0

exporters:
  - gomod: github.com/underspan/underspan v0.1.0
    import: github.com/underspan/underspan/exporter/kernelstoreexporter
  - gomod: github.com/underspan/underspan v0.1.0
    import: github.com/underspan/underspan/exporter/neo4jexporter
  - gomod: go.opentelemetry.io/collector/exporter/debugexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/nopexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter v0.165.0

connectors:
  - gomod: github.com/underspan/underspan v0.1.0
    import: github.com/underspan/underspan/connector/evidenceconnector

extensions:
  - gomod: github.com/underspan/underspan v0.1.0
    import: github.com/underspan/underspan/extension/apiextension
  - gomod: github.com/underspan/underspan v0.1.0
    import: github.com/underspan/underspan/extension/replayextension
  - gomod: github.com/underspan/underspan v0.1.0
    import: github.com/underspan/underspan/extension/senderextension
  - gomod: github.com/underspan/underspan v0.1.0
    import: github.com/underspan/underspan/extension/storeextension
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/bearertokenauthextension v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/healthcheckextension v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.165.0

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/httpprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/httpsprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.71.0

converters:
  - gomod: github.com/underspan/underspan v0.1.0
    import: github.com/underspan/underspan/converter/pipelineconverter
