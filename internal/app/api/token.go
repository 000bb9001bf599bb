package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// tokenPath is where an admitted client can POST to get the token, to pass it to a browser.
const tokenPath = "/token"

// tokenAnswer has the token, or the message of a Connect error.
type tokenAnswer struct {
	Token   string `json:"token"`
	Message string `json:"message,omitempty"`
}

func serveToken(token string) http.Handler {
	return onlyFromOwnOrigin(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(tokenAnswer{Token: token}) // the client may have gone
	}))
}

// FetchToken asks the API at a loopback address for the token of its [Admission].
func FetchToken(ctx context.Context, address string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+tokenPath, nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) // no proxy, and no redirect
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer tokenAnswer
	_ = json.NewDecoder(io.LimitReader(response.Body, maxRequestBytes)).Decode(&answer) // the status says enough
	switch {
	case answer.Token != "":
		return answer.Token, nil
	case answer.Message != "":
		return "", fmt.Errorf("%.300q", answer.Message)
	default:
		return "", fmt.Errorf("it answered with status %d, so it has 'auth' or 'tls', or is another program", response.StatusCode)
	}
}
