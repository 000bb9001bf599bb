package replay

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// program is one of the corpus. Its recorded output must hold a text, so that one
// which fails alike in both runs does not pass.
type program struct {
	says    string
	status  int
	command func(s *stage) []string
}

func scene(language, name string, arg func(*stage) string) func(*stage) []string {
	return func(s *stage) []string {
		if arg == nil {
			return s.scene(language, name)
		}
		return s.scene(language, name, arg(s))
	}
}

func server(language string) func(*stage) []string {
	return func(s *stage) []string {
		s.visit("/one", "/two", "/three")
		return s.scene(language, "server", s.http())
	}
}

func shell(script string, tools ...string) func(*stage) []string {
	return func(s *stage) []string {
		for _, tool := range tools {
			s.tool(tool)
		}
		data(s)
		return []string{s.tool("bash"), "-ec", `cd "$HOME"; ` + script}
	}
}

func data(s *stage) string { return s.file("data", "pear\napple\npear\n"+rand.Text()+"\n") }

// dns answers any query with one address.
func dns(s *stage) string {
	return s.udp(fmt.Sprintf("127.%d.%d.53:53", 1+os.Getpid()>>8%250, os.Getpid()%256), func(query []byte) []byte {
		reply := bytes.Clone(query[:12+bytes.IndexByte(query[12:], 0)+5])
		copy(reply[2:], "\x81\x80\x00\x01\x00\x01\x00\x00\x00\x00")
		return append(reply, "\xc0\x0c\x00\x01\x00\x01\x00\x00\x00\x3c\x00\x04\x7f\x00\x00\x09"...)
	})
}

var (
	plain  = (*stage).http
	secure = (*stage).https
)

var corpus = map[string]program{
	"curl": {"/b is", 0, func(s *stage) []string {
		url := s.http()
		return []string{s.tool("curl"), "-sSi", "-w", "%{time_total} %{local_port}\n", url + "/a", "http://localhost:" + port(url) + "/b?sleep=20ms"}
	}},
	"curl parallel": {"/6 is", 0, func(s *stage) []string {
		return []string{s.tool("curl"), "--no-progress-meter", "--parallel", "--parallel-immediate", s.http() + "/[1-6]"}
	}},
	"curl tls":     {"/a is", 0, func(s *stage) []string { return []string{s.tool("curl"), "-sSk", s.https() + "/a"} }},
	"curl refused": {"", 7, func(s *stage) []string { return []string{s.tool("curl"), "-sS", s.refusing()} }},
	"redis-cli": {"redis_version", 0, func(s *stage) []string {
		s.stdin = "incr visits\ntime\nblpop none 0.05\ninfo server\n"
		return []string{s.tool("redis-cli"), "-p", s.redis()}
	}},
	"psql": {"(3 rows)", 0, func(s *stage) []string {
		return []string{s.tool(pgBin + "psql"), "-h", "127.0.0.1", "-p", s.postgres(), "-U", "test", "postgres",
			"-c", `\timing`, "-c", "select now(), random(), pg_sleep(0.01) from generate_series(1, 3)"}
	}},
	"shell pipeline": {"2 pear", 0, shell(`sort data | uniq -c | sort -rn | head -3; yes | head -1; head -c 9 /dev/urandom | base64`)},
	"shell jobs":     {"143", 0, shell(`echo $$ $RANDOM $EPOCHREALTIME; sleep 60 & sleep 0.1; kill $!; wait $! || echo $?; timeout 0.05 sleep 60 || date +%N`)},
	"shell files":    {"b/data", 0, shell(`mkdir -p a/b; cp data a/b; ln -s a c; mv a d; echo more >>data; ls -liR --full-time; find .; tar c d | gzip | md5sum; mktemp -p .; rm -r d`)},
	"shell machine":  {"MemFree", 0, shell(`uname -a; id; nproc; df /; cat /proc/loadavg /proc/sys/kernel/random/uuid; grep MemFree /proc/meminfo; grep State /proc/self/status`)},
	"shell parallel": {"6", 0, shell(`seq 6 | xargs -P6 -n1 echo`)},
	"git":            {"first", 0, shell(`git init -qb main; git add data; git -c user.name=a -c user.email=a@b commit -qm first; git log --stat`, "git")},
	"perl":           {"pear", 0, shell(`perl -ne '$seen{$_}++; END { print keys %seen, rand, time }' data`, "perl")},

	"c inputs":  {"apple", 0, scene("c", "inputs", data)},
	"c threads": {" 110 ", 0, scene("c", "threads", nil)},
	"c timers":  {"timerfd 1", 0, scene("c", "timers", nil)},
	"c edges":   {"1 0 of 7, 1 of 8", 0, scene("c", "edges", nil)},
	"c family":  {"got signal 15", 138, scene("c", "family", nil)},
	"c socket":  {"/a is", 0, func(s *stage) []string { return s.scene("c", "timeout", port(s.http()), "/a", "60000") }},

	"go client":  {"/b is", 0, scene("go", "client", plain)},
	"go tls":     {"/b is", 0, scene("go", "client", secure)},
	"go pool":    {"/7/4 is", 0, scene("go", "pool", plain)},
	"go many":    {"/299 is", 0, func(s *stage) []string { return s.scene("go", "many", s.http(), "300") }},
	"go server":  {"stopped: <nil>", 0, server("go")},
	"go inputs":  {"apple", 0, scene("go", "inputs", data)},
	"go within":  {" 3 3", 0, scene("go", "within", nil)},
	"go busy":    {"stopped", 0, scene("go", "busy", nil)},
	"go resolve": {"127.0.0.9", 0, scene("go", "resolve", dns)},

	"python client":    {"/b is", 0, scene("python", "client", plain)},
	"python tls":       {"/b is", 0, scene("python", "client", secure)},
	"python server":    {"listening", 7, server("python")},
	"python threads":   {"/11 is", 0, scene("python", "threads", plain)},
	"python processes": {"killed", 0, scene("python", "processes", nil)},
	"python upload":    {"b'", 0, scene("python", "upload", plain)},
	"python lasting":   {"/a is", 0, scene("python", "lasting", plain)},
	"python inputs": {"typed", 0, func(s *stage) []string {
		s.stdin = "typed"
		return s.scene("python", "inputs", data(s))
	}},
	"python datagram": {"TWO", 0, func(s *stage) []string {
		return s.scene("python", "datagram", s.udp("127.0.0.1:0", bytes.ToUpper))
	}},
	"python follow": {"more", 0, func(s *stage) []string {
		path := s.file("log", "first\n")
		s.drive = func(r *running) {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
			require.NoError(s, err)
			defer file.Close()
			for _, step := range [][2]string{{"first", "more"}, {"more", "end"}} {
				s.await(r, step[0])
				fmt.Fprintln(file, step[1])
			}
		}
		return s.scene("python", "follow", path)
	}},

	"node client": {"/b is", 0, scene("node", "client", plain)},
	"node fetch":  {"/3 is", 0, scene("node", "fetch", plain)},
	"node server": {"/three", 7, server("node")},
	"node inputs": {"apple", 0, scene("node", "inputs", data)},

	"java client": {"/a is", 0, func(s *stage) []string { return s.scene("java", s.http()) }},
}

// replays is how often a recording must give the same.
func replays(t *testing.T) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv("REPLAYS"), "2"))
	require.NoError(t, err)
	return n
}

func TestCorpus(t *testing.T) {
	for name, p := range corpus {
		t.Run(strings.ReplaceAll(name, " ", "-"), func(t *testing.T) {
			s := newStage(t)
			recorded := s.record(p.command(s))
			require.Equal(t, p.status, recorded.Status, recorded)
			require.Contains(t, recorded.Stdout, p.says)
			for n := range replays(t) {
				require.Equal(t, recorded, s.replay(), "replay %d", n+1)
			}
			require.NoDirExists(t, s.dir)
		})
	}
}
