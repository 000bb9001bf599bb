package domain

import (
	"fmt"
	"regexp"
)

// faults collects what is wrong below one YAML key, so that one start reports it all.
type faults struct {
	key  string
	list *[]error
}

func (f faults) under(key string) faults { return faults{f.key + key + ".", f.list} }

func (f faults) add(key, format string, args ...any) {
	*f.list = append(*f.list, fmt.Errorf("'%s%s' %s", f.key, key, fmt.Sprintf(format, args...)))
}

// within reports whether a list is short enough.
func (f faults) within(key string, count, limit int) bool {
	if count > limit {
		f.add(key, "has %d entries, and the limit is %d", count, limit)
	}
	return count <= limit
}

var validName = regexp.MustCompile(`^[\pL\pM\pN_.-]+$`)

const maxName = 64

func (f faults) checkName(key, name string) {
	if len(name) > maxName || !validName.MatchString(name) {
		f.add(key, "needs a name of 1 to %d bytes, of letters, digits and _.-, not %.80q", maxName, name)
	}
}
