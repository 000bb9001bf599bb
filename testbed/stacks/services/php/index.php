<?php

declare(strict_types=1);

require __DIR__ . '/Service.php';
require __DIR__ . '/Span.php';

$method = $_SERVER['REQUEST_METHOD'];
$path = explode('?', $_SERVER['REQUEST_URI'])[0];
$span = Span::server("$method $path", ['http.request.method' => $method, 'url.path' => $path], $_SERVER['HTTP_TRACEPARENT'] ?? '');

$service = new Service($span);
[$status, $body] = $service->handle($path, $_GET);
http_response_code($status);
header('Content-Type: text/plain');
header('Server-Timing: ' . implode(', ', $service->timings));
echo $body;

$span->attributes['http.response.status_code'] = $status;
$span->failed = $status >= 500;
$span->end();

// As under PHP's SDK, the caller has its answer by the time of the export, but the worker is still busy.
fastcgi_finish_request();
Span::export();
