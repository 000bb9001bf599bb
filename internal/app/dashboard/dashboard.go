// Package dashboard serves the pages that `make generate` builds from web/.
package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"
)

//go:embed dist
var built embed.FS

// policy is the Content-Security-Policy: a page runs only its own script, and talks only to its own
// server.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// types maps file extensions to content types. Package mime's answer would depend on the host's
// files.
var types = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".svg": "image/svg+xml", ".woff2": "font/woff2", ".txt": "text/plain; charset=utf-8",
}

type file struct {
	content   []byte
	kind, tag string
}

var files = sync.OnceValue(func() map[string]file {
	all := map[string]file{}
	entries, _ := fs.ReadDir(built, "dist") // an embedded directory cannot fail
	for _, entry := range entries {
		content, _ := built.ReadFile("dist/" + entry.Name())
		all["/"+entry.Name()] = file{content, types[path.Ext(entry.Name())], fmt.Sprintf(`"%x"`, sha256.Sum256(content))}
	}
	all["/"] = all["/index.html"]
	return all
})

// Pages serves the dashboard's files, and passes any other request to next. The files need no
// authentication: they hold no data, and a browser could not send a token for them.
func Pages(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		f, ours := files()[r.URL.Path]
		if !ours || r.Method != http.MethodGet && r.Method != http.MethodHead {
			next.ServeHTTP(w, r)
			return
		}
		header.Set("Content-Type", f.kind)
		header.Set("ETag", f.tag)
		header.Set("Cache-Control", "no-cache")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.content))
	})
}

// CheckLink fails unless a trace link has a name, and its pattern is an http or https URL that
// contains {trace_id}.
func CheckLink(name, pattern string) error {
	parsed, err := url.Parse(strings.ReplaceAll(pattern, "{trace_id}", "0"))
	if name == "" || err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || !strings.Contains(pattern, "{trace_id}") {
		return fmt.Errorf("the link %q must have a name, and an http or https URL with {trace_id} in it, not %.200q", name, pattern)
	}
	return nil
}
