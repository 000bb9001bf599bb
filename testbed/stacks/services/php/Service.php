<?php

declare(strict_types=1);

/** The routes, for one request. */
final class Service
{
    /** What the handler measured, as the entries of Server-Timing. */
    public array $timings = [];

    public function __construct(private readonly Span $request)
    {
    }

    /** Returns the answer's status and body. */
    public function handle(string $path, array $query): array
    {
        $ms = (int) ($query['ms'] ?? 0);
        $route = match ($path) {
            '/ready', '/healthy' => fn () => null,
            '/sql' => fn () => $this->sql('SELECT pg_sleep($1)', [$ms / 1000]),
            '/call' => fn () => $this->measure('call', fn () => $this->get($query['url'], (int) ($query['timeout'] ?? 0))),
            '/compute' => fn () => $this->measure('work', fn () => self::spin($ms)),
            '/pause' => fn () => $this->measure('work', fn () => usleep($ms * 1000)),
            default => null,
        };
        if ($route === null) {
            return [404, 'not found'];
        }
        try {
            $route();
            return [200, 'ok'];
        } catch (Throwable $error) {
            return [$error->getCode() === CURLE_OPERATION_TIMEDOUT ? 504 : 500, $error->getMessage()];
        }
    }

    /** PHP has no pool: each worker keeps one persistent connection. */
    private function sql(string $statement, array $parameters): void
    {
        $connection = $this->measure('pool', fn () => pg_pconnect('sslmode=disable')) ?: throw new RuntimeException('no database');
        $attributes = [
            'db.system.name' => 'postgresql',
            'db.query.text' => $statement,
            'server.address' => pg_host($connection),
            'server.port' => (int) pg_port($connection),
        ];
        $query = fn () => pg_query_params($connection, $statement, $parameters) ?: throw new RuntimeException(pg_last_error($connection));
        $this->measure('sql', fn () => $this->request->client('SELECT', $attributes, $query));
    }

    /** Nothing of curl's outlives a request, so each call connects anew. A timeout of 0 waits for ever. */
    private function get(string $url, int $timeout): void
    {
        $attributes = [
            'http.request.method' => 'GET',
            'url.full' => $url,
            'server.address' => parse_url($url, PHP_URL_HOST),
            'server.port' => parse_url($url, PHP_URL_PORT) ?? 80,
        ];
        $this->request->client('GET', $attributes, function (Span $span) use ($url, $timeout): void {
            $curl = curl_init($url);
            curl_setopt_array($curl, [
                CURLOPT_PROTOCOLS => CURLPROTO_HTTP,
                CURLOPT_HTTPHEADER => ['traceparent: ' . $span->traceparent()],
                CURLOPT_RETURNTRANSFER => true,
                CURLOPT_FAILONERROR => true,
                CURLOPT_TIMEOUT_MS => $timeout,
            ]);
            $body = curl_exec($curl);
            if ($status = curl_getinfo($curl, CURLINFO_RESPONSE_CODE)) {
                $span->attributes['http.response.status_code'] = $status;
            }
            if ($body === false) {
                throw new RuntimeException(curl_error($curl), curl_errno($curl));
            }
        });
    }

    private static function spin(int $ms): void
    {
        for ($end = hrtime(true) + $ms * 1_000_000, $state = 1; hrtime(true) < $end;) {
            for ($i = 0; $i < 1000; $i++) {
                $state = $state * 48271 % 2147483647;
            }
        }
    }

    private function measure(string $metric, callable $step): mixed
    {
        $start = hrtime(true);
        try {
            return $step();
        } finally {
            $this->timings[] = sprintf('%s;dur=%.3F', $metric, (hrtime(true) - $start) / 1e6);
        }
    }
}
