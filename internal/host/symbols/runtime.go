package symbols

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The runtimes that are treated in a way of their own.
const (
	Native = "native"
	Go     = "go"
	JVM    = "jvm"
	Python = "cpython"
	Node   = "nodejs"
	DotNet = "dotnet"
)

type runtime struct {
	name  string
	files *regexp.Regexp
	// advice says how to make the runtime write a perf map. variables are environment
	// variables that do so.
	advice    string
	variables []string
}

var runtimes = []runtime{
	{JVM, regexp.MustCompile(`^libjvm\.so$`), "start it with -XX:+PreserveFramePointer, and run `jcmd PID Compiler.perfmap` once it is warm", nil},
	{DotNet, regexp.MustCompile(`^libcoreclr\.so$`), "start it with DOTNET_PerfMapEnabled=3 and DOTNET_ReadyToRun=0", []string{"DOTNET_PerfMapEnabled=3", "DOTNET_ReadyToRun=0"}},
	{
		Node, regexp.MustCompile(`^(node|nodejs|libnode\.so.*)$`), "start it with --perf-basic-prof --interpreted-frames-native-stack",
		[]string{"NODE_OPTIONS=--perf-basic-prof --interpreted-frames-native-stack"},
	},
	{Python, regexp.MustCompile(`^(lib)?python\d[\d.]*[dmt]*(\.so.*)?$`), "start Python 3.12 or later with -X perf", []string{"PYTHONPERFSUPPORT=1"}},
	{name: "ruby", files: regexp.MustCompile(`^(lib)?ruby[\d.-]*(\.so.*)?$`)},
	{name: "php", files: regexp.MustCompile(`^(lib)?php(-fpm|-cgi)?[\d.]*(\.so)?$`)},
	{name: "beam", files: regexp.MustCompile(`^beam\.smp$`)},
}

// runtimeOf is nil for a file that is no runtime's.
func runtimeOf(path string) *runtime {
	name := filepath.Base(path)
	for i := range runtimes {
		if runtimes[i].files.MatchString(name) {
			return &runtimes[i]
		}
	}
	return nil
}

// WithPerfMaps returns an environment in which every runtime that needs one writes its perf map. The
// environment's own settings prevail: its variables are kept, and its options come after ours.
func WithPerfMaps(env []string) []string {
	env = slices.Clone(env)
	for _, r := range runtimes {
		for _, variable := range r.variables {
			name, _, _ := strings.Cut(variable, "=")
			if i := slices.IndexFunc(env, func(set string) bool { return strings.HasPrefix(set, name+"=") }); i < 0 {
				env = append(env, variable)
			} else if strings.HasSuffix(name, "_OPTIONS") {
				env[i] = variable + " " + env[i][len(name)+1:]
			}
		}
	}
	return env
}
