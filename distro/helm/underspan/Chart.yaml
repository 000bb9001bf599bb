apiVersion: v2
name: underspan
description: An OpenTelemetry Collector on every node that explains slow spans from the kernel
type: application
version: 0.1.0
appVersion: 0.1.0
# A Service's internalTrafficPolicy is stable from here.
kubeVersion: ">=1.26.0-0"
home: https://github.com/underspan/underspan
