package judge

import (
	"fmt"
	"strings"
)

// InPod returns a summary with a pod after the last mention of a pid, if there is room.
func InPod(summary string, pid uint32, pod string) string {
	mention := fmt.Sprintf(" (pid %d)", pid)
	at, added := strings.LastIndex(summary, mention), ", pod "+pod
	if at < 0 || len(summary)+len(added) > maxValue {
		return summary
	}
	at += len(mention) - 1
	return summary[:at] + added + summary[at:]
}
