# frozen_string_literal: true

require 'json'
require 'net/http'

# Sends spans as OTLP/HTTP JSON from a thread of its own, on the schedule of an SDK's batch processor.
class Exporter
  DELAY = 5
  BATCH = 512
  CAPACITY = 2048

  def self.attributes(pairs)
    pairs.map { |key, value| { key:, value: value.is_a?(Integer) ? { intValue: value.to_s } : { stringValue: value } } }
  end

  def initialize
    @url = URI("#{ENV.fetch('OTEL_EXPORTER_OTLP_ENDPOINT', 'http://localhost:4318').chomp('/')}/v1/traces")
    @spans = []
    @lock = Mutex.new
    @sending = Mutex.new
    @full = ConditionVariable.new
    Thread.new do
      loop do
        @lock.synchronize { @full.wait(@lock, DELAY) }
        flush
      end
    end
  end

  def add(span)
    @lock.synchronize do
      @spans << span if @spans.size < CAPACITY
      @full.signal if @spans.size >= BATCH
    end
  end

  def flush
    @sending.synchronize do
      @lock.synchronize { @spans.shift(CAPACITY) }.each_slice(BATCH) { |batch| post(batch) }
    end
  end

  private

  def post(spans)
    resource = { attributes: Exporter.attributes(
      'service.name' => ENV.fetch('OTEL_SERVICE_NAME'), 'process.pid' => Process.pid, 'telemetry.sdk.language' => 'ruby'
    ) }
    body = JSON.generate(resourceSpans: [{ resource:, scopeSpans: [{ scope: { name: 'stacks' }, spans: }] }])
    Net::HTTP.post(@url, body, 'Content-Type' => 'application/json').value
  rescue StandardError => e
    warn "exporting spans: #{e}"
  end
end
