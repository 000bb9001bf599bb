package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// IsLoopback reports whether a host is a loopback address, or localhost.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// OnlyByLoopbackNames refuses a request whose Host is not a loopback name. That defeats DNS
// rebinding, in which a web page's own name is made to resolve to loopback.
func OnlyByLoopbackNames(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "without 'auth', the API answers only to localhost and loopback addresses", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// onlyFromOwnOrigin refuses requests from another site's page, on whose behalf a browser would
// reach loopback and present the user's client certificate. The Collector's 'cors' handler runs
// earlier, and sets Access-Control-Allow-Origin for the origins that it allows.
func onlyFromOwnOrigin(next http.Handler) http.Handler {
	var protection http.CrossOriginProtection
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asPost := *r
		asPost.Method = http.MethodPost // CrossOriginProtection lets every GET pass
		if w.Header().Get("Access-Control-Allow-Origin") == "" && protection.Check(&asPost) != nil {
			http.Error(w, "the API answers only its own pages, and those of 'cors::allowed_origins'", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
