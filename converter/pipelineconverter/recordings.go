package pipelineconverter

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/confmap"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/host/access"
	"github.com/underspan/underspan/internal/model/attr"
)

// The file exporter makes files with mode 0644, and has no key for that. It leaves the mode of a file
// that exists, so an extension, which starts before it, makes that file. With rotation or group_by the
// exporter makes more as it runs, and only a private directory protects those from their first byte.
const (
	protectorID = senderID + "/recordings"
	// privateSubdirectory takes such files if other users may enter the directory that the configuration names.
	privateSubdirectory = "underspan-recordings"
)

// protectRecordings keeps other users from the files of each file exporter that is given recordings.
func protectRecordings(target *confmap.Conf, logger *zap.Logger) error {
	conf := view(target)
	changes := map[string]any{}
	var files, directories []any
	for _, id := range recordingExporters(conf) {
		key := "exporters::" + id
		path, _ := conf.Get(key + "::path").(string)
		grouped, rotated := isTrue(conf, key+"::group_by::enabled"), conf.IsSet(key+"::rotation")
		if path == "" || grouped && (strings.Count(path, "*") != 1 || path[0] == '*') {
			continue // the exporter will say so
		}
		entry := map[string]any{}
		if grouped || rotated || isTrue(conf, key+"::create_directory") {
			permissions, _ := conf.Get(key + "::directory_permissions").(string)
			mode, _ := strconv.ParseUint(permissions, 8, 9) // the exporter reports a bad one
			entry["parent_mode"] = int(cmp.Or(mode, 0o755))
		}
		if !grouped && !rotated {
			entry["path"] = path
			files = append(files, entry)
			continue
		}
		directory, name := splitAtDirectory(path, grouped)
		if info, err := os.Stat(directory); err != nil || !access.IsOurs(info) || !access.IsPrivate(info) {
			directory = filepath.Join(directory, privateSubdirectory)
			if !grouped {
				entry["link"] = path
			}
			changes[key+"::path"] = filepath.Join(directory, name)
			logger.Warn(fmt.Sprintf("%s is given recordings, which other users must not read, so it writes in %s; "+
				"to choose the place, give it a directory of the collector's user with mode 0700", id, directory))
		}
		entry["path"], entry["files"] = directory, globsOf(name, grouped, rotated)
		directories = append(directories, entry)
	}
	if files == nil && directories == nil {
		return nil
	}
	changes["extensions::"+protectorID] = map[string]any{"private_files": files, "private_directories": directories}
	if extensions := ids(conf.Get("service::extensions")); !slices.Contains(extensions, protectorID) {
		changes["service::extensions"] = values(append(extensions, protectorID))
	}
	return apply(target, changes)
}

// splitAtDirectory returns the deepest directory that holds all of an exporter's files, and the rest of its path.
func splitAtDirectory(path string, grouped bool) (directory, name string) {
	fixed := path
	if grouped {
		fixed, _, _ = strings.Cut(path, "*")
	}
	directory, _ = filepath.Split(fixed)
	return filepath.Clean(directory), path[len(directory):]
}

// globsOf matches the files that an exporter makes of a name.
func globsOf(name string, grouped, rotated bool) []any {
	glob := strings.NewReplacer(`\`, `\\`, `?`, `\?`, `[`, `\[`).Replace(name)
	if !grouped {
		glob = strings.ReplaceAll(glob, "*", `\*`)
	}
	if ending := filepath.Ext(glob); rotated {
		return []any{glob, strings.TrimSuffix(glob, ending) + "-*" + ending}
	}
	return []any{glob}
}

// recordingExporters lists the file exporters that recordings reach, through connectors too.
func recordingExporters(conf *confmap.Conf) (exporters []string) {
	all, _ := conf.Get("service::pipelines").(map[string]any)
	var pipelines []pipeline
	for _, name := range ofType(slices.Sorted(maps.Keys(all)), "logs") {
		keys, _ := all[name].(map[string]any)
		pipelines = append(pipelines, pipeline{name: name, receivers: ids(keys["receivers"]), exporters: ids(keys["exporters"])})
	}
	for _, p := range pipelines {
		if slices.ContainsFunc(upstreamReceivers(pipelines, p), func(id string) bool { return givesRecordings(conf, id) }) {
			exporters = append(exporters, ofType(p.exporters, "file")...)
		}
	}
	slices.Sort(exporters)
	return slices.Compact(exporters)
}

func givesRecordings(conf *confmap.Conf, receiver string) bool {
	key := "receivers::" + receiver
	switch typeOf(receiver) {
	case "ebpf":
		return conf.IsSet(key + "::recorder")
	case "kafka":
		return slices.ContainsFunc(ids(conf.Get(key+"::logs::topics")), func(topic string) bool {
			matches, _ := regexp.MatchString(topic, attr.RecordingsStream) // the receiver reports a bad one
			return topic == attr.RecordingsStream || strings.HasPrefix(topic, "^") && matches
		})
	default:
		return false
	}
}
