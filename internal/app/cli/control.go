package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/internal/present/terminal"
)

func controlCommand() *cobra.Command {
	var directory string
	var pid int
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "control [GROUP on|off|auto | stop | start | save [PID]]",
		Short: "Show a running collector's probes and their cost, or switch them",
		Long: "With no argument, shows each group of probes, its cost and what the governor has shed.\n" +
			"GROUP on keeps a group attached, off detaches it, and auto leaves it to the configuration and the governor.\n" +
			"The flight recorder is switched as the group recorder.\n" +
			"stop is the kill switch: it detaches everything, while spans keep flowing. start undoes it.\n" +
			"save has the flight recorder save the service that PID is part of, or every one.",
		Example: "  underspan control syscalls on\n  underspan control stop",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && strings.EqualFold(args[0], "save") {
				return saveRecordings(cmd, args[1:], directory, pid, asJSON)
			}
			group, to, err := parseControl(args)
			if err != nil {
				return err
			}
			sockets, err := control.Find(directory, pid)
			if err != nil {
				return err
			}
			text := terminal.NewText(cmd.OutOrStdout())
			for _, socket := range sockets {
				name := strings.TrimSuffix(filepath.Base(socket), ".sock")
				status, failed := control.Ask(cmd.Context(), socket, group, to)
				switch {
				case failed != nil: // go on: the kill switch must reach every receiver
					err = errors.Join(err, fmt.Errorf("%s: %w", name, failed))
				case asJSON:
					err = errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
						Receiver string `json:"receiver"`
						control.Status
					}{name, status}))
				default:
					showStatus(text, name, status)
				}
			}
			return errors.Join(err, text.Err())
		},
	}
	cmd.Flags().StringVar(&directory, "directory", control.Directory, "the receivers' 'control.directory'")
	cmd.Flags().IntVar(&pid, "pid", 0, "only the collector with this `PID`; by default, all of them")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each receiver")
	return cmd
}

// saveRecordings fails only if no receiver saved anything. Errors from some are normal: a receiver
// may have no flight recorder, or record another service.
func saveRecordings(cmd *cobra.Command, args []string, directory string, collector int, asJSON bool) error {
	pid, err := strconv.ParseUint(cmp.Or(strings.Join(args, " "), "0"), 10, 32)
	if err != nil {
		return fmt.Errorf("save takes one pid or none, not %q", strings.Join(args, " "))
	}
	sockets, err := control.Find(directory, collector)
	var all []*pb.Recording
	for _, socket := range sockets {
		saved, failed := control.Save(cmd.Context(), socket, uint32(pid))
		all = append(all, saved...)
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", filepath.Base(socket), failed))
		}
	}
	if len(all) == 0 {
		return err
	}
	return showRecordings(cmd.OutOrStdout(), all, asJSON)
}

func parseControl(args []string) (group string, to control.Setting, err error) {
	words := strings.Fields(strings.ToLower(strings.Join(args, " ")))
	switch {
	case len(words) == 0:
		return "", "", nil
	case len(words) == 2:
		return words[0], control.Setting(words[1]), nil
	case len(words) == 1 && words[0] == "stop":
		return control.All, control.Off, nil
	case len(words) == 1 && words[0] == "start":
		return control.All, control.Auto, nil
	}
	return "", "", fmt.Errorf("%q is no command: give stop, start, save, or a group and then on, off or auto", strings.Join(args, " "))
}

func showStatus(text *terminal.Text, name string, s control.Status) {
	text.Line("%s: %.2f%% of the node's CPU, with a budget of %g%%", terminal.Plain(name), 100*s.Cost, 100*s.Budget)
	if s.Stopped {
		text.Line("  The kill switch is thrown; `underspan control start` undoes it.")
	} else if len(s.Shed) > 0 {
		text.Line("  Shed: %s", terminal.Plain(strings.Join(s.Shed, ", ")))
	}
	for _, g := range s.Groups {
		state := fmt.Sprintf("attached, %.2f%%", 100*g.Cost)
		if !g.Attached {
			state = "detached: " + g.Why
		} else if slices.Contains(s.Shed, g.Name) {
			state += ", without its frequent probes"
		}
		text.Line("  %-10s %-5s %s", terminal.Plain(g.Name), terminal.Plain(string(g.Setting)), terminal.Plain(state))
	}
}
