// Command generate writes the catalog's table, and those of docs/components.md, from the three
// manifests. Its argument is the top of the repository.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	ours   = "github.com/underspan/underspan"
	marker = "<!-- `make generate` writes the rest of this page. -->\n"
)

var sections = []string{"receivers", "processors", "exporters", "connectors", "extensions", "providers"}

// manifest holds the version of each package, by section.
type manifest map[string]map[string]string

func main() {
	if err := errors.Join(os.Chdir(os.Args[1]), generate()); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	core, err1 := read("distro/core/builder-config.yaml")
	full, err2 := read("builder-config.yaml")
	contrib, err3 := read("distro/contrib/builder-config.yaml")
	page, err4 := os.ReadFile("docs/components.md")
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	head, _, _ := strings.Cut(string(page), marker)
	var table, tables strings.Builder
	for _, section := range sections {
		fmt.Fprintf(&tables, "\n## %s%s\n\n| Package | Type, and its older spelling | In | Version |\n|---|---|---|---|\n", strings.ToUpper(section[:1]), section[1:])
		all := maps.Clone(contrib[section])
		maps.Copy(all, full[section])
		var lacking []string
		for _, pkg := range slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Compare(path.Base(a), path.Base(b)) }) {
			if full[section][pkg] == "" {
				fmt.Fprintf(&table, "%s\t%s\t%s\t-\n", section, pkg, all[pkg])
				lacking = append(lacking, fmt.Sprintf("| %s | | no | |\n", path.Base(pkg)))
				continue
			}
			if strings.HasPrefix(pkg, ours) && contrib[section][pkg] == "" {
				return fmt.Errorf("distro/contrib/builder-config.yaml lacks %s", pkg)
			}
			fmt.Fprintf(&table, "%s\t%s\t%s\tfull\n", section, pkg, all[pkg])
			spellings, err := types(pkg, all[pkg])
			if err != nil {
				return err
			}
			flavours, version := "full", all[pkg]
			if core[section][pkg] != "" {
				flavours = "core, full"
			}
			if strings.HasPrefix(pkg, ours) {
				version = "ours"
			}
			fmt.Fprintf(&tables, "| %s | %s | %s | %s |\n", path.Base(pkg), spellings, flavours, version)
		}
		tables.WriteString(strings.Join(lacking, ""))
	}
	return errors.Join(os.WriteFile("internal/app/catalog/components.tsv", []byte(table.String()), 0o644),
		os.WriteFile("docs/components.md", []byte(head+marker+tables.String()), 0o644))
}

func read(file string) (manifest, error) {
	var keys map[string]yaml.Node
	if err := decode(file, &keys); err != nil {
		return nil, err
	}
	m := manifest{}
	for _, section := range sections {
		var lines []struct{ Gomod, Import string }
		node := keys[section]
		if err := node.Decode(&lines); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		m[section] = map[string]string{}
		for _, line := range lines {
			module, version, _ := strings.Cut(line.Gomod, " ")
			m[section][cmp.Or(line.Import, module)] = version
		}
	}
	return m, nil
}

// types returns a component's type and its deprecated spelling, from the package's metadata.yaml.
func types(pkg, version string) (string, error) {
	module := struct{ Dir string }{strings.TrimPrefix(pkg, ours+"/")}
	if module.Dir == pkg {
		out, err := exec.Command("go", "mod", "download", "-json", pkg+"@"+version).Output()
		if err = cmp.Or(err, json.Unmarshal(out, &module)); err != nil {
			return "", fmt.Errorf("go mod download: %w\n%s", err, out)
		}
	}
	var metadata struct {
		Type string
		Old  string `yaml:"deprecated_type"`
	}
	if err := decode(filepath.Join(module.Dir, "metadata.yaml"), &metadata); err != nil {
		return "", err
	}
	return strings.TrimSuffix(fmt.Sprintf("`%s`, `%s`", metadata.Type, metadata.Old), ", ``"), nil
}

func decode(file string, into any) error {
	text, err := os.ReadFile(file)
	if err == nil {
		if err = yaml.Unmarshal(text, into); err != nil {
			err = fmt.Errorf("%s: %w", file, err)
		}
	}
	return err
}
