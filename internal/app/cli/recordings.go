package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/host/access"
	"github.com/underspan/underspan/internal/present/terminal"
	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

func recordingsCommand() *cobra.Command {
	var location, add, out string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "recordings --store DIR [--add FILE | ID --out FILE]",
		Short:   "List the recordings in a store, add one, or copy one out",
		Example: "  underspan recordings --store /var/lib/underspan\n  underspan recordings --store tcp://clickhouse:9000 latest --out incident.rec",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case location == "":
				return errors.New("give --store: the embedded store's directory, or a ClickHouse URL")
			case (len(args) == 1) != (out != "") || out != "" && add != "":
				return errors.New("give either an id with --out FILE, or --add FILE, or neither")
			case out != "":
				return copyOut(cmd.Context(), location, args[0], out)
			}
			list, err := listOrAdd(cmd.Context(), location, add)
			return errors.Join(err, showRecordings(cmd.OutOrStdout(), list, asJSON))
		},
	}
	cmd.Flags().StringVar(&location, "store", "", "the embedded store in `DIR`, or ClickHouse at a URL")
	cmd.Flags().StringVar(&add, "add", "", "add the recording in `FILE`")
	cmd.Flags().StringVar(&out, "out", "", "write the recording to `FILE`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each")
	return cmd
}

func showRecordings(w io.Writer, list []*pb.Recording, asJSON bool) error {
	text := terminal.NewText(w)
	for _, r := range list {
		if asJSON {
			line, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(r) // its texts are valid
			text.Line("%s", line)
			continue
		}
		text.Line("%s  %s  %v  %s", terminal.Plain(r.Id), time.Unix(0, r.StartTimeUnixNano).Format(time.RFC3339), time.Duration(r.DurationNano).Round(time.Millisecond),
			terminal.Plain(fmt.Sprintf("%s (pid %d) on %s: %s", r.Program, r.Pid, r.Host, r.Reason)))
		for _, note := range append([]string{r.Incomplete}, r.Notes...) {
			if note != "" {
				text.Line("  %s", terminal.Plain(note))
			}
		}
	}
	return text.Err()
}

// storedRecording reads a recording by name: its id, the id of a trace for which it was saved, or
// "latest". traceID is set if the name was a trace's id.
func storedRecording(ctx context.Context, location, name string) (file []byte, traceID string, err error) {
	s, err := openStore(location, false)
	if err != nil {
		return nil, "", err
	}
	defer s.Close()
	name = strings.ToLower(strings.TrimSpace(name))
	if file, err = store.Recording(ctx, s, name); !errors.Is(err, store.ErrNoRecording) {
		return file, "", err
	}
	if id, notTrace := rows.ParseTraceID(name); notTrace == nil {
		traceID = id.String()
	} else if name != "latest" {
		return nil, "", err
	}
	list, failed := store.RecordingsOf(ctx, s, traceID)
	if len(list) == 0 {
		return nil, "", cmp.Or(failed, err)
	}
	file, err = store.Recording(ctx, s, list[0].Id)
	return file, traceID, err
}

func copyOut(ctx context.Context, location, name, path string) error {
	data, _, err := storedRecording(ctx, location, name)
	if err != nil {
		return err
	}
	return access.WriteOutput(path, data)
}

// listOrAdd adds the recording in a file to the store and returns it. If path is empty, it lists
// the store's recordings.
func listOrAdd(ctx context.Context, location, path string) ([]*pb.Recording, error) {
	s, err := openStore(location, path != "")
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if path == "" {
		return s.Recordings(ctx, "")
	}
	about, data, err := describeFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for logs := range rows.RecordingLogs(about, data, time.Now()) {
		b := rows.FromLogs(logs)
		if err := s.Write(ctx, b); err != nil {
			return nil, err
		} else if len(b.Refused) > 0 {
			return nil, fmt.Errorf("the store refused part of it: %v", b.Refused)
		}
	}
	if _, err := store.Recording(ctx, s, about.Id); err != nil {
		return nil, fmt.Errorf("it does not fit in the store: %w", err)
	}
	return []*pb.Recording{about}, nil
}

// describeFile reads a recording, and derives its id from its content, so that adding it again
// changes nothing.
func describeFile(path string) (*pb.Recording, []byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > rows.MaxRecordingBytes {
		return nil, nil, fmt.Errorf("a store takes a recording of up to %d MiB", rows.MaxRecordingBytes>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	r, err := recording.Read(bytes.NewReader(data))
	if err != nil {
		return nil, nil, err
	}
	sum := sha256.Sum256(data)
	host, _ := os.Hostname()
	about := &pb.Recording{
		Id: hex.EncodeToString(sum[:8]), StartTimeUnixNano: r.Clocks[unix.CLOCK_REALTIME], DurationNano: int64(r.End.Time), Host: host, Pid: uint32(r.PID),
		Program: strings.ToValidUTF8(r.Path, "?"), Reason: "it was added from a file", Bytes: uint64(len(data)), Incomplete: strings.ToValidUTF8(r.End.Incomplete, "?"),
	}
	for _, mark := range r.Marks[:min(len(r.Marks), 64)] {
		about.TraceIds = append(about.TraceIds, strings.ToValidUTF8(mark.TraceID, "?"))
	}
	return about, data, nil
}
