package timeline_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func TestAPoolsConnectionStaysListedAmongManyShortOnes(t *testing.T) {
	const pooled, accepted record.Object = 1, 2
	b := tt.New()
	thread := b.Thread(10, 10).Dialed(pooled, "10.0.0.1:30000", "10.0.0.2:80").Accepted(accepted, "10.0.0.1:80", "10.0.0.2:80")
	thread.Transfer(tt.Transfer{Socket: pooled, Bytes: 9}).Transfer(tt.Transfer{Socket: accepted, Bytes: 9, Send: true})
	for n := range record.Object(1000) {
		thread.Run(time.Millisecond).Dialed(10+n, fmt.Sprint("10.0.0.1:", 40000+n), "10.0.0.2:80").
			Transfer(tt.Transfer{Socket: 10 + n, Bytes: 9, Send: true}).Transfer(tt.Transfer{Socket: pooled, Bytes: 9, Send: true})
	}
	tl := b.Timeline(2 * time.Second)
	clients := tl.Process(10, tt.Origin).Clients(tl.Socket(pooled))
	assert.LessOrEqual(t, len(clients), 128)
	assert.Contains(t, clients, tl.Socket(pooled), "although it was first seen to receive")
	assert.NotContains(t, clients, tl.Socket(accepted), "although it was first seen to send")
}
