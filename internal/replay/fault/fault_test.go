package fault

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
)

func TestParseNamesTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                 "is not KEY=VALUE",
		"syscall=read":                     "it needs errno=",
		"errno=EIO":                        "it needs syscall=, path= or peer=",
		"syscall=raed,errno=EIO":           `no syscall "raed"`,
		"syscall=read,errno=5":             `no errno "5"`,
		"syscall=read,by=1s":               `unknown key "by"`,
		"syscall=read,nth=0,errno=EIO":     "nth counts from 1",
		"path=a,path=b,errno=EIO":          "path is given twice",
		"path=[,errno=EIO":                 "not a glob",
		"peer=5432,errno=EIO":              "not HOST:PORT",
		"peer=db:5432,errno=EIO":           "knows peers by address",
		"peer=*:99999,errno=EIO":           "up to 65535",
		"peer=*:1,path=/etc/app,errno=EIO": "both a path and a peer",
	} {
		_, err := Parse(Fail, text)
		require.ErrorContains(t, err, cause, text)
	}
	for _, by := range []string{"5", "-1s", "25h"} {
		_, err := Parse(Delay, "syscall=read,by="+by)
		require.ErrorContains(t, err, "not a duration")
	}
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		match, resource string
		want            bool
	}{
		{"syscall=open", "/a", true},
		{"syscall=openat", "/a", true},
		{"syscall=read", "/a", false},
		{"path=*.log", "/var/app.log", true},
		{"path=/var", "/var/log/app.log", true},
		{"path=/*.log", "/var/app.log", false},
		{"path=/var/**/app.log", "/var/a/b/app.log", true},
		{"path=*", "127.0.0.1:80", false},
		{"peer=localhost:80", "[::1]:80", true},
		{"peer=[::ffff:127.0.0.1]:80", "127.0.0.1:80", true},
		{"peer=*:80", "127.0.0.1:8080", false},
		{"peer=127.0.0.2:*", "127.0.0.1:80", false},
	} {
		f, err := Parse(Delay, c.match+",by=1s")
		require.NoError(t, err)
		require.Equal(t, c.want, f.Matches(Subject{[]string{"openat", "open"}, []string{c.resource}}), c)
	}
}

const scenario = "# a slow database\n\ndelay peer=127.0.0.1:5432,by=2s # each reply\n--fail syscall=connect,nth=2,errno=EPIPE\n"

func TestAScenarioReadsAlikeHoweverItWasSaved(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(scenario)
	require.NoError(t, err)
	for _, text := range []string{
		scenario, "\ufeff" + scenario, wide, strings.ToUpper(scenario), strings.TrimSpace(scenario),
		strings.ReplaceAll(scenario, "\n", "\r\n"), strings.ReplaceAll(scenario, "\n", "\r"),
		strings.ReplaceAll(scenario, " ", "\t"), strings.ReplaceAll(scenario, ",", ", "),
	} {
		faults, err := ReadScenario(strings.NewReader(text))
		require.NoError(t, err)
		for i := range faults {
			faults[i].Text = ""
		}
		require.Equal(t, []Fault{
			{Action: Delay, Host: "127.0.0.1", Port: "5432", Duration: 2 * time.Second},
			{Action: Fail, Syscall: "connect", Nth: 2, Errno: unix.EPIPE},
		}, faults)
	}
}

func TestABadScenarioNamesItsLine(t *testing.T) {
	for text, cause := range map[string]string{
		scenario + "drop peer=*:1":         "line 5: it must begin with fail, delay or timeout",
		"\ntimeout peer=*:1":               "line 2: --timeout peer=*:1: it needs to=",
		"# nothing":                        "no faults",
		strings.Repeat("#", MaxScenario+1): "it has over",
	} {
		_, err := ReadScenario(strings.NewReader(text))
		require.ErrorContains(t, err, cause)
	}
}

func FuzzReadScenario(f *testing.F) {
	f.Add(scenario)
	f.Add("timeout path=/run/**/*.sock,to=1ms")
	f.Fuzz(func(t *testing.T, text string) {
		faults, _ := ReadScenario(strings.NewReader(text))
		for _, fault := range faults {
			again, err := Parse(fault.Action, fault.Text)
			require.NoError(t, err)
			require.Equal(t, fault, again)
			fault.Matches(Subject{Resources: []string{"/run/a.sock", "127.0.0.1:1"}})
		}
	})
}
