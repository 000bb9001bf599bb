package engine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/replay/ptracer"
)

var scriptSuffixes = []string{".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".bash", ".pl", ".rb", ".php", ".lua", ".jar", ".java"}

// locate makes the paths of the plan's program and scripts absolute, since the program will run in
// the recorded directory. It also marks them as live, or the recorded copy would replace a file
// that was fixed in place.
func (p *Plan) locate() error {
	if len(p.Command) == 0 {
		return nil
	}
	p.Command, p.Live = slices.Clone(p.Command), slices.Clone(p.Live)
	program, err := exec.LookPath(p.Command[0])
	if err != nil {
		return fmt.Errorf("cannot run the command: %w", err)
	}
	p.Command[0] = program
	quote := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	for i, arg := range p.Command {
		if info, err := os.Stat(arg); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if i > 0 && !slices.Contains(scriptSuffixes, strings.ToLower(filepath.Ext(arg))) && ptracer.Interpreter(arg) == "" {
			continue
		}
		if p.Command[i], err = filepath.Abs(arg); err != nil {
			return err
		}
		resolved, err := filepath.EvalSymlinks(p.Command[i])
		if err != nil {
			return err
		}
		p.Live = append(p.Live, quote.Replace(p.Command[i]), quote.Replace(resolved))
	}
	return nil
}
