# frozen_string_literal: true

require 'net/http'
require 'pg'
require_relative 'tracer'

# The routes, as a Rack application.
class Service
  POOL_SIZE = 10

  # What one request's handler measured, for its Server-Timing header.
  class Timings
    def self.now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)

    def initialize
      @metrics = []
    end

    def measure(metric)
      start = Timings.now
      yield
    ensure
      @metrics << format('%s;dur=%.3f', metric, Timings.now - start)
    end

    def answer(status, body) = [status, { 'Content-Type' => 'text/plain', 'Server-Timing' => @metrics.join(', ') }, [body]]
  end

  def initialize(tracer)
    @tracer = tracer
    # A nil stands for a connection that is not open yet.
    @pool = Queue.new(Array.new(POOL_SIZE))
  end

  def call(env)
    timings = Timings.new
    query = URI.decode_www_form(env['QUERY_STRING']).to_h
    ms = query['ms'].to_i
    case env['PATH_INFO']
    when '/ready', '/healthy' then nil
    when '/sql' then sql(timings, 'SELECT pg_sleep($1)', ms / 1000.0)
    when '/call' then timings.measure('call') { get(URI(query['url']), query['timeout']&.to_i) }
    when '/compute' then timings.measure('work') { spin(ms) }
    when '/pause' then timings.measure('work') { sleep(ms / 1000.0) }
    else return timings.answer(404, 'not found')
    end
    timings.answer(200, 'ok')
  rescue StandardError => e
    timings.answer(e.is_a?(Timeout::Error) ? 504 : 500, e.message)
  end

  private

  def sql(timings, statement, *parameters)
    connection = timings.measure('pool') { @pool.pop || PG.connect(sslmode: 'disable') }
    attributes = { 'db.system.name' => 'postgresql', 'db.query.text' => statement,
                   'server.address' => connection.host, 'server.port' => connection.port }
    timings.measure('sql') { @tracer.span('SELECT', Tracer::CLIENT, attributes) { connection.exec_params(statement, parameters).clear } }
  ensure
    @pool << (connection if connection&.status == PG::CONNECTION_OK)
  end

  def get(url, timeout_ms)
    attributes = { 'http.request.method' => 'GET', 'url.full' => url.to_s, 'server.address' => url.host, 'server.port' => url.port }
    @tracer.span('GET', Tracer::CLIENT, attributes) do |span|
      http = client(url)
      http.open_timeout = http.read_timeout = timeout_ms ? timeout_ms / 1000.0 : 60
      http.start unless http.started?
      response = http.get(url.request_uri, 'traceparent' => span.traceparent)
      span.attributes['http.response.status_code'] = response.code.to_i
      response.value
    end
  end

  # Net::HTTP is not thread-safe, so each thread keeps its own connections alive.
  # By default it sends a GET again when it times out, which doubles the timeout.
  def client(url)
    clients = Thread.current[:clients] ||= {}
    clients[[url.host, url.port]] ||= Net::HTTP.new(url.hostname, url.port).tap { |http| http.max_retries = 0 }
  end

  def spin(ms)
    finish = Timings.now + ms
    1000.times.sum { |i| i * i } while Timings.now < finish
  end
end
