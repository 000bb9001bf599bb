<?php

declare(strict_types=1);

/** A span such as OpenTelemetry's SDK would make. It starts when it is made. */
final class Span
{
    private const SERVER = 2;
    private const CLIENT = 3;
    private const ERROR = 2;

    /** The request's sampled spans that have ended, as OTLP has them. */
    private static array $ended = [];

    public bool $failed = false;
    private readonly string $id;
    private readonly string $start;

    private function __construct(
        private readonly string $name,
        private readonly int $kind,
        public array $attributes,
        private readonly string $traceId,
        private readonly string $parentId,
        private readonly bool $sampled,
    ) {
        $this->id = bin2hex(random_bytes(8));
        $this->start = self::now();
    }

    /** Continues the trace of the traceparent, or starts one if that is not valid. */
    public static function server(string $name, array $attributes, string $traceparent): self
    {
        if (preg_match('/^00-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})$/', $traceparent, $field)) {
            return new self($name, self::SERVER, $attributes, $field[1], $field[2], hexdec($field[3]) % 2 === 1);
        }
        return new self($name, self::SERVER, $attributes, bin2hex(random_bytes(16)), '', true);
    }

    /** Calls the function with a child span, which ends when it returns. */
    public function client(string $name, array $attributes, callable $call): void
    {
        $span = new self($name, self::CLIENT, $attributes, $this->traceId, $this->id, $this->sampled);
        try {
            $call($span);
        } catch (Throwable $error) {
            $span->failed = true;
            throw $error;
        } finally {
            $span->end();
        }
    }

    public function traceparent(): string
    {
        return sprintf('00-%s-%s-%02d', $this->traceId, $this->id, $this->sampled);
    }

    public function end(): void
    {
        if (!$this->sampled) {
            return;
        }
        self::$ended[] = [
            'traceId' => $this->traceId,
            'spanId' => $this->id,
            'parentSpanId' => $this->parentId,
            'name' => $this->name,
            'kind' => $this->kind,
            'startTimeUnixNano' => $this->start,
            'endTimeUnixNano' => self::now(),
            'attributes' => self::attributes($this->attributes),
            'status' => ['code' => $this->failed ? self::ERROR : 0],
        ];
    }

    /** Sends the spans that have ended as OTLP/HTTP JSON. */
    public static function export(): void
    {
        if (!self::$ended) {
            return;
        }
        $resource = ['service.name' => getenv('OTEL_SERVICE_NAME'), 'process.pid' => getmypid(), 'telemetry.sdk.language' => 'php'];
        $curl = curl_init(rtrim(getenv('OTEL_EXPORTER_OTLP_ENDPOINT') ?: 'http://localhost:4318', '/') . '/v1/traces');
        curl_setopt_array($curl, [
            CURLOPT_HTTPHEADER => ['Content-Type: application/json'],
            CURLOPT_POSTFIELDS => json_encode(['resourceSpans' => [[
                'resource' => ['attributes' => self::attributes($resource)],
                'scopeSpans' => [['scope' => ['name' => 'stacks'], 'spans' => self::$ended]],
            ]]], JSON_INVALID_UTF8_SUBSTITUTE),
            CURLOPT_RETURNTRANSFER => true,
            CURLOPT_FAILONERROR => true,
            CURLOPT_TIMEOUT => 10,
        ]);
        if (curl_exec($curl) === false) {
            error_log('exporting spans: ' . curl_error($curl));
        }
    }

    private static function attributes(array $pairs): array
    {
        return array_map(
            fn ($key, $value) => ['key' => $key, 'value' => [is_int($value) ? 'intValue' : 'stringValue' => (string) $value]],
            array_keys($pairs),
            $pairs,
        );
    }

    private static function now(): string
    {
        $time = gettimeofday();
        return sprintf('%d%06d000', $time['sec'], $time['usec']);
    }
}
