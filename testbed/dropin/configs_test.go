package dropin

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

var others = flag.String("configs", harness.Path("..", "shared", "configs"),
	"a directory of further configs, whose README.md has a row `| FILE | loads…, needs… or stale… |` for each")

// offline runs a command that starts no component, and without a network all the same.
func offline(t *testing.T, env []string, command ...string) (output string, status int) {
	t.Helper()
	cmd := exec.Command("unshare", append([]string{"-n"}, command...)...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	require.NotNil(t, cmd.ProcessState, "%v", err)
	return string(out), cmd.ProcessState.ExitCode()
}

func contents(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// variables gives each environment variable that a config refers to a value of the kind that its name suggests.
func variables(t *testing.T, config string) (env []string) {
	values := [][2]string{{"_WAIT", "5s"}, {"_PERCENTAGE", "10"}, {"_LEVEL", "info"}, {"_PORT", "4317"}, {"_ENDPOINT", "http://localhost:4318"}, {"_DIR", t.TempDir()}, {"", "localhost"}}
	for _, match := range regexp.MustCompile(`\$\{(?:env:)?([A-Z_0-9]+)`).FindAllStringSubmatch(config, -1) {
		for _, v := range values {
			if strings.Contains(match[1], v[0]) {
				env = append(env, match[1]+"="+v[1])
				break
			}
		}
	}
	return env
}

// check validates a config as it is and as Windows saves it, and returns our notes on it.
func check(t *testing.T, config string, loads bool) (notes string) {
	env := variables(t, config)
	crlf := strings.ReplaceAll(strings.ReplaceAll(config, "\r\n", "\n"), "\n", "\r\n")
	for i, text := range []string{config, crlf, "\ufeff" + strings.TrimPrefix(crlf, "\ufeff")} {
		output, status := offline(t, env, harness.Full(), "validate", "--config", harness.File(t, "config.yaml", text))
		if loads {
			require.Zero(t, status, "form %d: %s", i, output)
			require.Empty(t, output)
			continue
		}
		require.Equal(t, 1, status, output)
		_, these, found := strings.Cut(output, "\nNote: ")
		require.True(t, found, output)
		if i == 0 {
			notes = these
		}
		assert.Equal(t, notes, these, "form %d", i)
	}
	if loads {
		output, status := offline(t, env, harness.Full(), "validate", "--explain", "--config", harness.File(t, "config.yaml", config))
		assert.Zero(t, status, "with --explain: %s", output)
	}
	return notes
}

// A config with "# note:" lines must be refused with those words, and any other must load.
func TestConfigs(t *testing.T) {
	harness.Need(t, harness.Full())
	files, _ := filepath.Glob("testdata/configs/*.yaml")
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			config := contents(t, file)
			wanted := regexp.MustCompile(`(?m)^# note: (.*)`).FindAllStringSubmatch(config, -1)
			notes := check(t, config, len(wanted) == 0)
			for _, want := range wanted {
				assert.Contains(t, notes, want[1])
			}
		})
	}
	readme, _ := os.ReadFile(filepath.Join(*others, "README.md")) // there need be none
	for _, row := range regexp.MustCompile(`(?m)^\| (\S+\.yaml) \| (loads|needs|stale):? ?(\w*)`).FindAllStringSubmatch(string(readme), -1) {
		t.Run(row[1], func(t *testing.T) {
			t.Parallel()
			notes := check(t, contents(t, filepath.Join(*others, row[1])), row[2] == "loads")
			assert.Contains(t, notes, map[string]string{"needs": "  - gomod: ", "stale": "was removed upstream: "}[row[2]])
		})
	}
}

func TestWindowsLineEndsAndMarksChangeNoValue(t *testing.T) {
	harness.Need(t, harness.Full())
	config := contents(t, "testdata/configs/gateway.yaml")
	resolved := func(text string) string {
		output, status := offline(t, variables(t, config), harness.Full(), "print-config", "--explain", "--config", harness.File(t, "config.yaml", text))
		require.Zero(t, status, output)
		return output
	}
	want := resolved(config)
	assert.Contains(t, want, "région")
	assert.Equal(t, want, resolved("\ufeff"+config))
	assert.Equal(t, want, resolved(strings.ReplaceAll(config, "\n", "\r\n")))
}

func TestTheGuidesConfigsLoad(t *testing.T) {
	harness.Need(t, harness.Full())
	for _, page := range []string{"jaeger.md", "tempo.md", "builder.md"} {
		configs := regexp.MustCompile("(?s)```yaml\n(receivers:\n  otlp:.*?)```").FindAllStringSubmatch(contents(t, harness.Path("docs", page)), -1)
		require.NotEmpty(t, configs, page)
		for _, config := range configs {
			output, status := offline(t, nil, harness.Full(), "validate", "--config", "yaml:"+config[1])
			assert.Zero(t, status, page)
			assert.Empty(t, output, page)
		}
	}
}
