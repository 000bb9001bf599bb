package domain

import (
	"fmt"
	"regexp"
)

// configErrors collects the errors below one YAML key, so that one start reports them all.
type configErrors struct {
	key  string
	list *[]error
}

func (f configErrors) under(key string) configErrors { return configErrors{f.key + key + ".", f.list} }

func (f configErrors) add(key, format string, args ...any) {
	*f.list = append(*f.list, fmt.Errorf("'%s%s' %s", f.key, key, fmt.Sprintf(format, args...)))
}

// within reports whether a list has at most limit entries, and adds an error if not.
func (f configErrors) within(key string, count, limit int) bool {
	if count > limit {
		f.add(key, "has %d entries, and the limit is %d", count, limit)
	}
	return count <= limit
}

var validName = regexp.MustCompile(`^[\pL\pM\pN_.-]+$`)

const maxName = 64

func (f configErrors) checkName(key, name string) {
	if len(name) > maxName || !validName.MatchString(name) {
		f.add(key, "needs a name of 1 to %d bytes, of letters, digits and _.-, not %.80q", maxName, name)
	}
}
