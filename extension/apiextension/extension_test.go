package apiextension

import (
	"context"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"

	"github.com/underspan/underspan/internal/hub"
)

type doorman struct {
	component.StartFunc
	component.ShutdownFunc
}

func (doorman) Authenticate(ctx context.Context, headers map[string][]string) (context.Context, error) {
	if http.Header(headers).Get("Authorization") != "sesame" {
		return ctx, errors.New("no")
	}
	return ctx, nil
}

func (d doorman) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{component.MustNewID("doorman"): d}
}

func serve(t *testing.T, keys map[string]any) (get func(path string, headers ...string) (int, http.Header)) {
	socket, config := filepath.Join(t.TempDir(), "s"), createDefaultConfig().(*Config)
	keys["endpoint"], keys["transport"] = socket, "unix"
	require.NoError(t, confmap.NewFromStringMap(keys).Unmarshal(config))
	e := &apiExtension{config: config, settings: componenttest.NewNopTelemetrySettings(), owner: new(hub.Owner)}
	require.NoError(t, e.Start(t.Context(), doorman{}))
	t.Cleanup(func() { assert.NoError(t, e.Shutdown(t.Context())) })
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}
	return func(path string, headers ...string) (int, http.Header) {
		request, err := http.NewRequest(http.MethodGet, "http://localhost"+path, nil)
		require.NoError(t, err)
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		response, err := transport.RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode, response.Header
	}
}

func TestOnlyThePagesAreServedWithoutCredentials(t *testing.T) {
	const call = "/underspan.v1.DashboardService/GetSettings?encoding=json&message={}"
	get := serve(t, map[string]any{"auth::authenticator": "doorman", "cors::allowed_origins": []any{"https://*.ours.example"}})
	status, header := get("/")
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, header.Get("Content-Security-Policy"), "script-src 'self';")
	for _, c := range []struct {
		path    string
		headers []string
		want    int
	}{
		{"/", []string{"If-None-Match", header.Get("ETag")}, http.StatusNotModified},
		{call, nil, http.StatusUnauthorized},
		{"/index.html/.." + call, nil, http.StatusUnauthorized},
		{call, []string{"Authorization", "sesame"}, http.StatusOK},
		{call, []string{"Authorization", "sesame", "Origin", "https://a.ours.example"}, http.StatusOK},
		{call, []string{"Authorization", "sesame", "Origin", "https://theirs.example"}, http.StatusForbidden},
	} {
		status, _ := get(c.path, c.headers...)
		assert.Equal(t, c.want, status, c)
	}
	status, _ = serve(t, map[string]any{"dashboard::enabled": false})("/")
	assert.Equal(t, http.StatusNotFound, status)
}
