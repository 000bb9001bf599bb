# frozen_string_literal: true

require 'securerandom'
require_relative 'exporter'

# Makes the spans that OpenTelemetry's SDK would. The current span is kept per thread.
class Tracer
  SERVER = 2
  CLIENT = 3
  ERROR = 2
  TRACEPARENT = /\A00-(\h{32})-(\h{16})-(\h{2})\z/

  Span = Struct.new(:trace_id, :id, :sampled, :attributes, :failed) do
    def traceparent = "00-#{trace_id}-#{id}-#{sampled ? '01' : '00'}"
  end

  # Wraps each request in a server span that continues the caller's trace.
  class Middleware
    def initialize(app, tracer)
      @app = app
      @tracer = tracer
    end

    def call(env)
      method, path, traceparent = env.values_at('REQUEST_METHOD', 'PATH_INFO', 'HTTP_TRACEPARENT')
      parent = TRACEPARENT.match(traceparent) { |field| Span.new(field[1], field[2], field[3].hex.odd?) }
      @tracer.span("#{method} #{path}", SERVER, { 'http.request.method' => method, 'url.path' => path }, parent) do |span|
        @app.call(env).tap do |status, _headers, _body|
          span.attributes['http.response.status_code'] = status
          span.failed = status >= 500
        end
      end
    end
  end

  def initialize(exporter)
    @exporter = exporter
  end

  def span(name, kind, attributes, parent = Thread.current[:span])
    outer = Thread.current[:span]
    span = Span.new(parent&.trace_id || SecureRandom.hex(16), SecureRandom.hex(8), parent.nil? || parent.sampled, attributes)
    Thread.current[:span] = span
    start = now
    yield span
  rescue StandardError
    span.failed = true
    raise
  ensure
    Thread.current[:span] = outer
    if span.sampled
      @exporter.add(traceId: span.trace_id, spanId: span.id, parentSpanId: parent&.id.to_s, name:, kind:,
                    startTimeUnixNano: start, endTimeUnixNano: now, attributes: Exporter.attributes(span.attributes),
                    status: { code: span.failed ? ERROR : 0 })
    end
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond).to_s
end
