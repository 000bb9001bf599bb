package proc

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/underspan/underspan/internal/model/record"
)

const maxEnvironment = 256 << 10

// Service is the name that an SDK would take from a process's environment. It is "" if there
// is none, if the process has ended, or if we may not look into it.
func (Node) Service(pid record.PID) string {
	file, err := os.Open(fmt.Sprintf("/proc/%d/environ", pid))
	if err != nil {
		return ""
	}
	defer file.Close()
	variables, _ := io.ReadAll(io.LimitReader(file, maxEnvironment))
	return serviceIn(string(variables))
}

func serviceIn(variables string) string {
	var own, listed string
	for variable := range strings.SplitSeq(variables, "\x00") {
		if name, ok := strings.CutPrefix(variable, "OTEL_SERVICE_NAME="); ok {
			own = name
		} else if list, ok := strings.CutPrefix(variable, "OTEL_RESOURCE_ATTRIBUTES="); ok {
			for pair := range strings.SplitSeq(list, ",") {
				if key, value, _ := strings.Cut(pair, "="); strings.TrimSpace(key) == "service.name" {
					decoded, _ := url.PathUnescape(value)
					listed = cmp.Or(decoded, value)
				}
			}
		}
	}
	return strings.Clone(cmp.Or(strings.TrimSpace(own), strings.TrimSpace(listed)))
}
