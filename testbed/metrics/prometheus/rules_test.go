package prometheus

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// Each series has its values for twenty minutes, a minute apart: healthy, and sick.
var series = map[string][2]string{
	`causal_time_lost_seconds_total{causal_root_cause="disk.sync"}`:      {"0+1x20", "0+600x20"},
	`causal_time_lost_seconds_total{causal_root_cause="cpu.user"}`:       {"0+600x20", "0+600x20"},
	`kernel_syscall_errors_total{error_type="EMFILE"}`:                   {"3+0x20", "0+5x20"},
	`kernel_syscall_errors_total{error_type="EAGAIN"}`:                   {"0+900x20", "0+900x20"},
	`kernel_runqueue_delay_seconds_sum`:                                  {"0+10x20", "0+60x20"},
	`kernel_runqueue_delay_seconds_count`:                                {"0+100000x20", "0+600x20"},
	`kernel_cpu_throttled_time_seconds_total`:                            {"0+1x20", "0+30x20"},
	`kernel_block_service_duration_seconds_sum`:                          {"0+1x20", "0+100x20"},
	`kernel_block_service_duration_seconds_count`:                        {"0+1000x20", "0+100x20"},
	`kernel_file_sync_duration_seconds_sum`:                              {"0+0x20", "0+30x20"},
	`kernel_file_sync_duration_seconds_count`:                            {"0+0x20", "0+100x20"},
	`kernel_memory_reclaim_duration_seconds_sum`:                         {"0+1x20", "0+40x20"},
	`kernel_lock_wait_duration_seconds_sum{kernel_lock_type="file"}`:     {"0+5x20", "0+120x20"},
	`kernel_lock_wait_duration_seconds_sum{kernel_lock_type="futex"}`:    {"0+900x20", "0+900x20"},
	`kernel_thread_pool_utilization_ratio{kernel_thread_name="pool-#"}`:  {"0.5+0x20", "0.5 1+0x19"},
	`kernel_thread_pool_utilization_ratio{kernel_thread_name="read-#"}`:  {"1+0x20", "1+0x20"},
	`kernel_goroutine_runnable`:                                          {"3+0x20", "500+0x20"},
	`go_memory_gc_pause_duration_seconds_sum`:                            {"0+0.1x20", "0+10x20"},
	`kernel_tcp_accept_queue_size`:                                       {"1+0x20", "128+0x20"},
	`kernel_tcp_retransmits_total`:                                       {"0+60x20", "0+6000x20"},
	`kernel_tcp_connections_total{kernel_tcp_event="failed"}`:            {"0+5x20", "0+600x20"},
	`kernel_probe_coverage_ratio{kernel_probe_group="scheduler"}`:        {"1+0x20", "0+0x20"},
	`kernel_probe_time_seconds_total{kernel_probe_group="syscalls"}`:     {"0+60x20", "0+6x20"},
	`kernel_probe_time_seconds_total{kernel_probe_group="locks"}`:        {"0+0x20", "0+0x20"},
	`kernel_syscall_count_total{otel_scope_name="underspan", ` + spilled: {"_", "0+5x20"},
}

const spilled = `otel_metric_overflow="true"}`

func TestEveryAlertFiresWhenItShouldAndNoneWhenAllIsWell(t *testing.T) {
	harness.Need(t, promtool)
	text, err := os.ReadFile(rules)
	require.NoError(t, err)
	type object = map[string]any
	firing := [2][]object{{}, {}}
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllSubmatch(text, -1) {
		firing[1] = append(firing[1], object{"labels": fmt.Sprintf("{alertname=%q}", alert[1]), "value": 1})
	}
	documented, err := os.ReadFile(manual)
	require.NoError(t, err)
	var tests []object
	for sick, want := range firing {
		var input []object
		for name, values := range series {
			input = append(input, object{"series": name, "values": values[sick]})
			name, _, _ = strings.Cut(name, "{")
			assert.True(t, strings.Contains(string(documented), "`"+family(name)+"`"), "the manual lacks %s", name)
		}
		tests = append(tests, object{"interval": "1m", "input_series": input, "promql_expr_test": []object{
			{"expr": `count by (alertname) (ALERTS{alertstate="firing"})`, "eval_time": "20m", "exp_samples": want},
		}})
	}
	suite, err := json.Marshal(object{"rule_files": []string{rules}, "evaluation_interval": "1m", "tests": tests})
	require.NoError(t, err)
	out, err := exec.Command(promtool, "test", "rules", harness.File(t, "suite.json", string(suite))).CombinedOutput()
	assert.NoError(t, err, "%s", out)
}
