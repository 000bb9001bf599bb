# frozen_string_literal: true

require_relative 'exporter'
require_relative 'service'
require_relative 'tracer'

exporter = Exporter.new
at_exit { exporter.flush }
tracer = Tracer.new(exporter)

use Tracer::Middleware, tracer
run Service.new(tracer)
