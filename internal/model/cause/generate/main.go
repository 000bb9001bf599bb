// Command generate writes the tables of package cause into the dashboard, the docs and the
// alert rules. Its argument is the top of the repository.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/model/cause"
)

// target is the generated part of a file. Its pattern has two groups, the text before the part and the text after it.
type target struct {
	path, pattern, text string
}

func targets() []target {
	quiet := quietCauses()
	last := len(quiet) - 1
	return []target{
		{"web/src/tables.gen.ts", `(?s)\A().*()\z`, typeScript()},
		{"docs/causes.md", marked("causes"), causeTable()},
		{"docs/attributes.md", marked("states"), stateTable()},
		{"docs/attributes.md", marked("reasons"), reasonTable()},
		{"docs/metrics.md", `(Time lost to a cause other than )[^|]*( \|)`, "`" + strings.Join(quiet[:last], "`, `") + "` or `" + quiet[last] + "`"},
		{"distro/alerts/underspan.rules.yaml", `(causal_root_cause!~")[^"]*(")`, strings.Join(quiet, "|")},
	}
}

// marked is the pattern of a table between two Markdown comments.
func marked(table string) string {
	return `(?s)(<!-- The table of ` + table + ` is generated from internal/model/cause\. -->\n).*?(<!-- End of the generated table\. -->)`
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate REPOSITORY")
	}
	for _, t := range targets() {
		path := filepath.Join(os.Args[1], t.path)
		file, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		filled, err := t.fill(string(file))
		if err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(filled), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// fill returns a file's text with the generated part replaced, wherever the pattern matches.
func (t target) fill(file string) (string, error) {
	pattern := regexp.MustCompile(t.pattern)
	if !pattern.MatchString(file) {
		return "", fmt.Errorf("%s has no place for generated text: nothing matches %s", t.path, t.pattern)
	}
	return pattern.ReplaceAllString(file, "${1}"+strings.ReplaceAll(t.text, "$", "$$")+"${2}"), nil
}

// causes lists the causes for a reader: grouped by the first part of their names, with unknown last.
func causes() (list []cause.Cause) {
	for c := cause.Unknown + 1; int(c) < cause.Causes; c++ {
		list = append(list, c)
	}
	group := func(c cause.Cause) string {
		prefix, _, _ := strings.Cut(c.String(), ".")
		return prefix
	}
	slices.SortStableFunc(list, func(a, b cause.Cause) int { return strings.Compare(group(a), group(b)) })
	return append(list, cause.Unknown)
}

// quietCauses names the causes that raise no alert.
func quietCauses() (names []string) {
	for _, c := range causes() {
		if !c.Alerts() {
			names = append(names, c.String())
		}
	}
	return names
}
