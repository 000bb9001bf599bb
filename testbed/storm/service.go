package storm

import (
	"fmt"
	"time"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Service is one of testbed/services.
type Service struct {
	Name    string
	program string
	// grpc is set if that is the SDK's default protocol.
	grpc bool
	// serverSpans is how many spans the instrumentation makes of serving one request.
	serverSpans int
}

// The services, each with its stock instrumentation.
var (
	Go      = Service{Name: "Go", program: "gohttp", serverSpans: 1}
	Node    = Service{Name: "Node", program: "node", serverSpans: 1}
	FastAPI = Service{Name: "FastAPI", program: "fastapi", grpc: true, serverSpans: 3}
	Flask   = Service{Name: "Flask", program: "flask", grpc: true, serverSpans: 1}
	Java    = Service{Name: "Java", program: "java", serverSpans: 1}
)

func (s Service) start(env []string, to receiver, maxOpen int) (*harness.Process, error) {
	endpoint := to.http
	if s.grpc {
		endpoint = to.grpc
	}
	env = append(env, "OTEL_SERVICE_NAME="+s.program, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+endpoint, fmt.Sprint("THREADS=", maxOpen))
	if s == Go {
		return harness.Start(env, harness.Path("bin", s.program))
	}
	return harness.Start(env, harness.Path("testbed", "services", "start"), s.program, harness.Path(".tools"))
}

// Handler is what a service does for each request.
type Handler struct {
	fault string
	// wait is the length of each of the handler's waits, and lasts is their total.
	wait, lasts time.Duration
	// spans is the number of spans that the handler makes.
	spans int
	// answer is the root cause of a slow request, while the upstream is not watched.
	answer cause.Cause
}

func (h Handler) path() string {
	return fmt.Sprintf("/work?fault=%s&ms=%d", h.fault, h.wait.Milliseconds())
}

// Nothing answers at once.
func Nothing() Handler { return Handler{fault: "none"} }

// Sleep waits for a timer.
func Sleep(d time.Duration) Handler { return Handler{"sleep", d, d, 0, cause.Sleep} }

// SleepInSpan is Sleep inside a span of its own. It is the cheapest way to many slow spans. Only Go has it.
func SleepInSpan(d time.Duration) Handler { return Handler{"sleep_in_span", d, d, 1, cause.Sleep} }

// Call waits for the upstream, in a client span.
func Call(d time.Duration) Handler { return Handler{"peer", d, d, 1, cause.NetPeer} }

// Middleware is Call inside six nested spans. Only Go has it.
func Middleware(d time.Duration) Handler { return Handler{"middleware", d, d, 7, cause.NetPeer} }

// Queries waits for the upstream twelve times, with 3 ms between, in no span. Only Go has it.
func Queries(each time.Duration) Handler {
	return Handler{"queries", each, 12 * (each + 3*time.Millisecond), 0, cause.NetPeer}
}
